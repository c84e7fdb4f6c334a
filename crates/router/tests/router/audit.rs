use toolcue::{Audit, AuditRow, CoOccurrenceTracker, Limits, Router, Settings, Tier, Tool};

use crate::support::*;

fn row<'a>(audit: &'a Audit, name: &str) -> &'a AuditRow {
    audit
        .tools
        .iter()
        .chain(&audit.servers)
        .find(|row| row.name == name)
        .unwrap()
}

#[test]
fn tiers_begin_above_their_shares() {
    let router = router(office(), "0");
    let uses = [
        ("search_emails", 51),
        ("send_email", 50),
        ("git__status", 20),
        ("git__commit", 5),
        ("other", 100),
    ];
    for session in 0..100 {
        let calls: Vec<_> = uses
            .iter()
            .filter(|(_, sessions)| session < *sessions)
            .map(|(tool, _)| *tool)
            .collect();
        run(
            &router,
            1,
            "",
            &[&calls[..], if session < 5 { &["!git__commit"] } else { &[] }].concat(),
        );
    }
    let audit = router.audit(&Limits::new()).unwrap();
    let tiers = [
        "search_emails",
        "send_email",
        "git__status",
        "git__commit",
        "create_event",
    ]
    .map(|name| row(&audit, name).tier.unwrap());
    assert_eq!(
        tiers,
        [
            Tier::Core,
            Tier::Extended,
            Tier::OnDemand,
            Tier::Deferred,
            Tier::NeverUsed
        ]
    );
    assert_eq!(
        (
            row(&audit, "git").session_share,
            row(&audit, "git__commit").failure_rate
        ),
        (0.2, 0.5)
    );
    assert_eq!(
        audit.tokens_saved,
        Some(audit.catalog_tokens - row(&audit, "search_emails").tokens)
    );

    let profiles: Settings = audit.profiles().unwrap().parse().unwrap();
    assert_eq!(
        profiles.profile("extended").unwrap(),
        Limits::new().pin("search_emails").pin("send_email")
    );
}

#[test]
fn it_declines_to_judge_on_too_few_sessions() {
    let router = router(office(), "0");
    run(&router, 19, "", &["send_email"]);
    let audit = router.audit(&Limits::new()).unwrap();
    assert_eq!(
        (
            row(&audit, "send_email").tier,
            audit.tokens_saved,
            audit.profiles()
        ),
        (None, None, None)
    );
}

#[test]
fn sessions_of_a_hosts_own_tools_do_not_count() {
    let router = router(catalog(&[("git__status", ""), ("notes__read", "")]), "0");
    run(&router, 20, "", &["Read", "mcp__git__status", "mcp__gone__find"]);
    run(&router, 80, "", &["Bash", "Read", "ANewBuiltIn"]);
    let audit = router.audit(&Limits::new()).unwrap();
    assert_eq!((audit.sessions, audit.calls_not_in_catalog), (20, 20));
    let tiers = ["git__status", "notes__read"].map(|name| row(&audit, name).tier);
    assert_eq!(tiers, [Some(Tier::Core), Some(Tier::NeverUsed)]);
}

#[test]
fn it_never_advises_dropping_the_whole_catalog() {
    let router = router(office(), "0");
    run(&router, 20, "", &["another_agents_tool"]);
    let audit = router.audit(&Limits::new()).unwrap();
    assert_eq!((audit.tokens_saved, audit.profiles()), (None, None));
    assert!(audit.tools.iter().all(|row| row.tier.is_none()));

    run(&router, 10, "", &["send_email"]);
    let audit = router.audit(&Limits::new()).unwrap();
    assert_eq!(
        (audit.tokens_saved, row(&audit, "send_email").tier),
        (None, Some(Tier::Extended))
    );
    assert!(audit.profiles().unwrap().contains("send_email"));
    assert!(!audit.profiles().unwrap().contains("[profiles.core]"));
}

#[test]
fn a_tool_of_a_bare_pair_is_used() {
    let router = router(office(), "0");
    run(&router, 20, "", &["send_email"]);
    router.tracker().record("git__status", "git__commit").unwrap();
    let audit = router.audit(&Limits::new()).unwrap();
    let uses = ["git__commit", "git"].map(|name| (row(&audit, name).calls, row(&audit, name).tier));
    assert_eq!(uses, [(1, Some(Tier::Deferred)), (2, Some(Tier::Deferred))]);
}

#[test]
fn descriptions_that_hurt_routing_are_flagged() {
    let tools = catalog(&[
        ("blank", ""),
        ("get_data", "Gets the data"),
        ("old_export", "Writes the ledger to a spreadsheet"),
        ("new_export", "Writes the ledger to a spreadsheet"),
        ("create_event", "Put a meeting in the calendar"),
        ("send_email", "Post a message to someone"),
    ]);
    let router = router(tools, "0");
    (0..6).for_each(|at| {
        run(
            &router,
            1,
            &format!("schedule a meeting today about topic{at}"),
            &["create_event"],
        )
    });
    run(&router, 6, "post a message today", &["send_email"]);
    let audit = router.audit(&Limits::new()).unwrap();
    assert_eq!(row(&audit, "blank").flags, ["has no description"]);
    assert!(row(&audit, "get_data").flags[0].contains("vague"));
    assert_eq!(
        row(&audit, "old_export").flags,
        ["is nearly identical to new_export"]
    );
    assert_eq!(
        row(&audit, "create_event").flags,
        ["lacks words that its requests keep using: schedule"]
    );
    assert!(row(&audit, "send_email").flags.is_empty());
}

/// The arguments of each `store rename` that an audit suggests.
fn renames(router: &Router) -> Vec<String> {
    let flags = router
        .audit(&Limits::new())
        .unwrap()
        .tools
        .into_iter()
        .flat_map(|row| row.flags);
    flags
        .filter_map(|flag| Some(flag.split_once("toolcue store rename --store DIR ")?.1.to_owned()))
        .collect()
}

#[test]
fn a_new_tool_with_nearly_the_definition_of_one_that_left_gets_a_rename() {
    let folder = tempfile::tempdir().unwrap();
    let open = |tools| builder(tools, "auto").store(folder.path()).build().unwrap();
    run(
        &open(office()),
        3,
        "",
        &["summarize_text", "create_event", "send_email"],
    );
    open(office());

    let mut tools = office();
    tools.remove("create_event");
    tools.remove("send_email");
    tools.insert(Tool::new("book it's time", "Put a new meeting in the calendar"));
    tools.insert(Tool::new("cancel_event", "Take a meeting out of the calendar"));
    let router = open(tools);
    assert_eq!(renames(&router), [r"create_event 'book it'\''s time'"]);
    router.tracker().rename("create_event", "book it's time").unwrap();
    assert_eq!(renames(&router), [""; 0]);
}

#[test]
fn a_running_router_notices_a_rename_too() {
    let folder = tempfile::tempdir().unwrap();
    let router = builder(office(), "0").store(folder.path()).build().unwrap();
    run(&router, 1, "", &["summarize_text"]);
    router.remove("summarize_text");
    router.insert(Tool::new("tldr", "Shorten a long passage"));
    run(&router, 1, "", &["tldr", "!summarize_text"]);
    assert_eq!(renames(&router), ["summarize_text tldr"]);
}

#[test]
fn without_the_old_definition_its_name_and_requests_stand_in() {
    for (old, request, expected) in [
        ("mcp__vcs__Status", "", Some("git__status")),
        ("sendEmails", "", Some("send_email")),
        ("create_event_v1", "", Some("create_event")),
        (
            "find_mail",
            "find Dana's messages in my inbox",
            Some("search_emails"),
        ),
        ("flag_emails", "flag the messages in my inbox", None),
        ("Bash", "show me the changed files", None),
    ] {
        let router = builder(office(), "0")
            .tracker(CoOccurrenceTracker::new())
            .build()
            .unwrap();
        run(&router, 4, request, &[old]);
        assert_eq!(
            renames(&router),
            Vec::from_iter(expected.map(|new| format!("{old} {new}"))),
            "{old}"
        );
    }

    let side_by_side = router(office(), "0");
    run(&side_by_side, 4, "", &["git__status", "svn__Status"]);
    assert_eq!(renames(&side_by_side), [""; 0]);
}
