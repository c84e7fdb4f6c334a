use serde_json::json;
use toolcue::{Catalog, Error, Limits, Tool, Transcript, Verdict};

use crate::support::*;

fn names(request: &str, limits: Limits) -> Vec<String> {
    route_within(&router(office(), "0"), request, &[], &limits)
        .names()
        .into_iter()
        .map(str::to_owned)
        .collect()
}

fn error(limits: Limits) -> String {
    router(office(), "0")
        .route(&Transcript::default(), &limits)
        .unwrap_err()
        .to_string()
}

#[test]
fn pins_come_first_in_their_order_and_do_not_count_toward_k() {
    let limits = Limits::tools(1)
        .pin("send_email")
        .pin("search_emails")
        .pin("send_email");
    assert_eq!(
        names("inbox", limits),
        ["send_email", "search_emails", "archive_emails"]
    );
}

#[test]
fn a_server_can_be_pinned() {
    for pin in ["git", "server:git", "git__*"] {
        assert_eq!(
            names("", Limits::new().pin(pin)),
            ["git__commit", "git__delete_branch", "git__status"]
        );
    }
}

#[test]
fn pins_alone_are_no_match() {
    let shortlist = route_within(
        &router(office(), "auto"),
        "zzz",
        &[],
        &Limits::new().pin("status"),
    );
    assert_eq!(
        (shortlist.verdict(), shortlist.names()),
        (Verdict::None, vec!["git__status"])
    );
}

#[test]
fn an_unknown_pin_suggests_the_nearest_allowed_name() {
    assert_eq!(
        error(Limits::new().pin("serch_emails")),
        "the pin \"serch_emails\" matches no allowed tool; did you mean \"search_emails\"?"
    );
    assert!(!error(Limits::new().pin("serch_emails").deny("search_*")).contains("search_emails"));
    assert!(error(Limits::new().pin("svn__status")).contains("did you mean \"git__status\"?"));
}

#[test]
fn filters_apply_before_the_best_score_is_taken() {
    let shortlist = route_within(
        &router(office(), "0"),
        "archive the inbox",
        &[],
        &Limits::new().deny("archive_*"),
    );
    assert_eq!(scores(&shortlist), [("search_emails".to_owned(), 1.0)]);
}

#[test]
fn a_pattern_matches_with_or_without_the_server() {
    for deny in ["delete_*", "git__delete_branch", "mcp__git__delete_?ranch"] {
        assert_eq!(names("repository", Limits::new().deny(deny)), ["git__commit"]);
    }
}

#[test]
fn deny_beats_allow_and_an_empty_allow_list_allows_nothing() {
    assert_eq!(
        names("files inbox", Limits::new().allow(["server:git"]).deny("commit")),
        ["git__status"]
    );
    assert!(names("files inbox", Limits::new().allow([""; 0])).is_empty());
}

#[test]
fn read_only_and_tags_filter() {
    let reader =
        Tool::from_definition(&json!({"name": "read_file", "annotations": {"readOnlyHint": true}})).unwrap();
    let router = router(
        Catalog::new([reader, Tool::new("write_file", "").with_tags(["risky"])]),
        "0",
    );
    for limits in [Limits::new().read_only(true), Limits::new().deny("tag:risky")] {
        assert_eq!(route_within(&router, "file", &[], &limits).names(), ["read_file"]);
        assert!(
            !router.allows("write_file", &limits).unwrap() && router.allows("read_file", &limits).unwrap()
        );
        assert_eq!(router.suggest("write_file", &limits).unwrap(), ["read_file"]);
    }
}

#[test]
fn a_bad_pattern_names_its_key() {
    assert_eq!(
        error(Limits::new().deny("^git|svn")),
        "deny: \"^git|svn\" is not a pattern; the only wildcards are * and ?"
    );
    assert!(error(Limits::new().allow(["tag:"])).starts_with("allow: "));
    assert!(error(Limits::new().tokens(9).share("git*", 0.7).share("s*", 0.7)).starts_with("shares: "));
    let bad_floor = router(office(), "0").route(&Transcript::default(), &Limits::new().floor(f64::NAN));
    assert!(matches!(bad_floor, Err(Error::Setting { .. })));
}

#[test]
fn near_duplicates_can_be_dropped() {
    let text = "Reads the whole contents of one text file from the local disk, decoded as UTF-8";
    let router = router(
        catalog(&[
            ("a1__read", text),
            ("b1__read", text),
            ("list_dir", "Names each file"),
        ]),
        "0",
    );
    let shortlist = route_within(&router, "read file", &[], &Limits::tools(2).distinct(true));
    assert_eq!(shortlist.names(), ["a1__read", "list_dir"]);
    assert_eq!(shortlist.near_misses()[0].reason, "nearly the same as a1__read");
}

#[test]
fn a_floor_drops_the_faint_matches() {
    assert_eq!(
        names("archive messages", Limits::new().floor(0.5)),
        ["archive_emails"]
    );
    assert_eq!(names("archive messages", Limits::new()).len(), 3);
}

#[test]
fn a_servers_name_is_a_pattern_for_its_tools() {
    assert_eq!(
        names("changed files inbox", Limits::new().allow(["git"])),
        ["git__status", "git__commit"]
    );
    assert_eq!(names("changed files", Limits::new().deny("git")), [""; 0]);
}

fn allowed(tools: &[&'static str], limits: &Limits) -> Vec<&'static str> {
    let router = router(tools.iter().map(|name| Tool::new(name, "")).collect(), "0");
    tools
        .iter()
        .copied()
        .filter(|name| router.allows(name, limits).unwrap())
        .collect()
}

#[test]
fn deny_ignores_case_and_separators_and_allow_does_not() {
    let deleters = [
        "Delete_Repo",
        "deleteRepo",
        "delete-repo",
        "DELETE.REPO",
        "Git-Hub__delete_repo",
    ];
    let tools = [&deleters[..], &["list_repos"]].concat();
    for pattern in ["*delete*", "delete_repo", "DeleteRepo", "delete_*"] {
        assert_eq!(
            allowed(&tools, &Limits::new().deny(pattern)),
            ["list_repos"],
            "{pattern}"
        );
    }
    for pattern in ["server:github", "git_hub", "github__*"] {
        assert_eq!(
            allowed(&tools[3..], &Limits::new().deny(pattern)),
            ["DELETE.REPO", "list_repos"],
            "{pattern}"
        );
    }
    assert_eq!(
        allowed(&tools, &Limits::new().allow(["delete_*"])),
        ["Git-Hub__delete_repo"]
    );
    assert!(allowed(&tools, &Limits::new().allow(["server:github", "LIST_REPOS"])).is_empty());
}

#[test]
fn a_pattern_that_matches_nothing_is_reported() {
    let warnings = |limits: Limits| limits.warnings(&office()).unwrap();
    assert_eq!(
        warnings(Limits::new().deny("server:gti")),
        [r#"deny: "server:gti" matches no tool; did you mean "git"?"#]
    );
    assert_eq!(
        warnings(Limits::new().allow(["zzz"])),
        [
            r#"allow: "zzz" matches no tool"#,
            "the filters allow none of the 8 tools"
        ]
    );
    assert!(warnings(Limits::new().deny("SendEmail").deny("send_*").allow(["git"])).is_empty());
    assert!(warnings(Limits::new().allow([""; 0])).is_empty());
}

#[test]
fn a_denied_server_that_no_tool_has_still_denies_by_prefix_and_says_so() {
    let limits = Limits::new().deny("server:github");
    let tools = [
        "github_create_issue",
        "githubber",
        "create_issue",
        "lab__github_link",
    ];
    assert_eq!(allowed(&tools, &limits), tools[1..]);
    let warnings = |tools: &[&str]| {
        limits
            .warnings(&tools.iter().map(|name| Tool::new(name, "")).collect())
            .unwrap()
    };
    assert!(warnings(&tools)[0].ends_with("denies only the 1 whose names start with it"));
    assert!(warnings(&tools[1..3])[0].contains("no tool's name has a server"));
    assert_eq!(
        allowed(&["github__fork", "github_helper"], &limits),
        ["github_helper"]
    );
}
