use toolcue::{Audit, AuditRow, Limits, Settings, Tier};

use crate::support::*;

fn row<'a>(audit: &'a Audit, name: &str) -> &'a AuditRow {
    audit.tools.iter().chain(&audit.servers).find(|row| row.name == name).unwrap()
}

#[test]
fn tiers_begin_above_their_shares() {
    let router = router(office(), "0");
    let uses =
        [("search_emails", 51), ("send_email", 50), ("git__status", 20), ("git__commit", 5), ("other", 100)];
    for session in 0..100 {
        let calls: Vec<_> =
            uses.iter().filter(|(_, sessions)| session < *sessions).map(|(tool, _)| *tool).collect();
        run(&router, 1, "", &[&calls[..], if session < 5 { &["!git__commit"] } else { &[] }].concat());
    }
    let audit = router.audit(&Limits::new()).unwrap();
    let tiers = ["search_emails", "send_email", "git__status", "git__commit", "create_event"]
        .map(|name| row(&audit, name).tier.unwrap());
    assert_eq!(tiers, [Tier::Core, Tier::Extended, Tier::OnDemand, Tier::Deferred, Tier::NeverUsed]);
    assert_eq!((row(&audit, "git").session_share, row(&audit, "git__commit").failure_rate), (0.2, 0.5));
    assert_eq!(audit.tokens_saved, Some(audit.catalog_tokens - row(&audit, "search_emails").tokens));

    let profiles: Settings = audit.profiles().unwrap().parse().unwrap();
    assert_eq!(profiles.profile("extended").unwrap(), Limits::new().pin("search_emails").pin("send_email"));
}

#[test]
fn it_declines_to_judge_on_too_few_sessions() {
    let router = router(office(), "0");
    run(&router, 19, "", &["send_email"]);
    let audit = router.audit(&Limits::new()).unwrap();
    assert_eq!((row(&audit, "send_email").tier, audit.tokens_saved, audit.profiles()), (None, None, None));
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
        run(&router, 1, &format!("schedule a meeting today about topic{at}"), &["create_event"])
    });
    run(&router, 6, "post a message today", &["send_email"]);
    let audit = router.audit(&Limits::new()).unwrap();
    assert_eq!(row(&audit, "blank").flags, ["has no description"]);
    assert!(row(&audit, "get_data").flags[0].contains("vague"));
    assert_eq!(row(&audit, "old_export").flags, ["is nearly identical to new_export"]);
    assert_eq!(row(&audit, "create_event").flags, ["lacks words that its requests keep using: schedule"]);
    assert!(row(&audit, "send_email").flags.is_empty());
}
