use proptest::prelude::*;
use toolcue_catalog::Tool;
use toolcue_catalog::internal::{Matching, Pattern, split_server, without_mcp};
use wildmatch::WildMatch;

fn matches(pattern: &str, matching: Matching, name: &str) -> bool {
    Pattern::new(pattern, matching).matches(&Tool::new(name, "").with_tags(["Billing"]))
}

#[test]
fn a_loose_pattern_ignores_case_and_separators_and_an_exact_one_does_not() {
    for (pattern, name) in [
        ("*delete*", "Delete_Repo"),
        ("delete_repo", "git__deleteRepo"),
        ("delete_repo", "DELETEREPO"),
        ("deleterepo", "delete-repo"),
        ("delete?repo", "DeleteRepo"),
        ("delete_*", "DeleteRepo"),
        ("*_request", "sendHTTPRequest"),
        ("*_delete_*", "delete.repo"),
        ("server:github", "GitHub__fork"),
        ("server:io.github/x", "io_github_x__fork"),
        ("my server", "mcp__My_Server__fork"),
        ("mcp__brave-search__*", "brave_search__web"),
        ("git__push", "git.push"),
        ("tag:billing", "refund"),
        ("löschen", "LÖSCHEN"),
    ] {
        assert!(matches(pattern, Matching::Loose, name), "{pattern} {name}");
        assert!(!matches(pattern, Matching::Exact, name), "{pattern} {name}");
    }
}

#[test]
fn a_loose_pattern_keeps_to_whole_words_and_servers() {
    for (pattern, name) in [
        ("git__*", "GitHub__fork"),
        ("git__*", "git-lab__fork"),
        ("git__*", "shell__git_status"),
        ("git", "github__fork"),
        ("server:git", "github__fork"),
        ("delete_*", "deleted_items"),
        ("*_delete", "undelete"),
        ("_*", "list"),
        ("git___*", "git__status"),
        ("rm?", "rm"),
    ] {
        assert!(!matches(pattern, Matching::Loose, name), "{pattern} {name}");
    }
}

#[test]
fn some_patterns_stand_for_a_whole_server() {
    let pattern = |text| Pattern::new(text, Matching::Loose);
    for text in [
        "server:git",
        "server:g*",
        "Git",
        "git__*",
        "mcp__git__*",
        "mcp__git",
        "*",
    ] {
        assert!(pattern(text).matches_server("git"), "{text}");
    }
    for text in ["git__push", "tag:git", "*it", "github"] {
        assert!(!pattern(text).matches_server("git"), "{text}");
    }
    for text in ["git", "server:git", "mcp__git__status"] {
        assert_eq!(pattern(text).server_part(), Some("git"));
    }
}

#[test]
fn in_a_log_the_mcp_prefix_tells_a_servers_tools_from_the_hosts() {
    let pattern = Pattern::new("mcp__*", Matching::Exact);
    assert!(pattern.matches_logged("mcp__git__status") && !pattern.matches_logged("Bash"));
}

#[test]
fn empty_patterns_and_regular_expressions_are_refused() {
    for text in ["", "server: ", "mcp__", "^git", "a|b", "git$", "[a-z]*", "[a"] {
        assert!(Pattern::parse(text, Matching::Loose).is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_exact_pattern_is_a_plain_glob_and_a_loose_one_matches_no_less(
        text in "(mcp__)?(a|B|_|__|\\*|\\?){1,4}",
        name in "(mcp__)?(a|B|_|__){1,5}",
    ) {
        let (plain, (server, own)) = (without_mcp(&text), split_server(&name));
        let glob = WildMatch::new(plain);
        let expected = glob.matches(without_mcp(&name)) || glob.matches(own) || server == Some(plain);
        prop_assert_eq!(matches(&text, Matching::Exact, &name), expected);
        prop_assert!(!expected || matches(&text, Matching::Loose, &name));

        let is_logged_so = [&name, without_mcp(&name), own].iter().any(|name| WildMatch::new(&text).matches(name));
        prop_assert!(!is_logged_so || Pattern::new(&text, Matching::Exact).matches_logged(&name));
    }
}
