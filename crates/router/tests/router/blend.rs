use std::time::{Duration, SystemTime};

use toolcue::{
    Catalog, CoOccurrenceTracker, Error, Limits, MAX_QUERY_BYTES, Pair, Router, Transcript, Turn, Verdict,
    Weight,
};

use crate::support::*;

fn taught(weight: &str) -> Router {
    let router = router(office(), weight);
    run(&router, 8, "morning", &["search_emails", "summarize_text"]);
    run(&router, 1, "morning", &["search_emails", "archive_emails"]);
    run(&router, 1, "morning", &["search_emails", "retired_tool"]);
    router.refit();
    router
}

#[test]
fn the_default_weight_is_text_ranking_exactly() {
    let router = Router::builder(office())
        .tracker(taught("0").tracker().clone())
        .build()
        .unwrap();
    let found = toolcue_bm25::Index::new(office()).search("inbox messages", 100);
    let names: Vec<_> = found.iter().map(|found| found.tool().name()).collect();
    let shortlist = route(&router, "inbox messages", &["search_emails"]);
    assert_eq!(shortlist.names(), names);
    assert_eq!(shortlist.hits()[0].score(), 1.0);
}

#[test]
fn a_fixed_weight_follows_the_formula() {
    let [text, blended] =
        ["0", "0.3"].map(|weight| route(&taught(weight), "inbox messages", &["search_emails"]));
    for (tool, follows) in [
        ("summarize_text", 0.8),
        ("archive_emails", 0.1),
        ("send_email", 0.0),
    ] {
        assert_close(
            score_of(&blended, tool),
            0.7 * score_of(&text, tool) + 0.3 * follows,
        );
    }
}

#[test]
fn what_usually_follows_is_no_good_match_for_a_new_request() {
    let so_far = Transcript::new([
        Turn::new("").with_calls(["search_emails"]),
        Turn::new("paint the fence"),
    ]);
    let shortlist = taught("0.5").route(&so_far, &Limits::new()).unwrap();
    assert_eq!(
        (shortlist.verdict(), shortlist.names()[0]),
        (Verdict::Weak, "summarize_text")
    );
}

#[test]
fn a_follower_is_listed_without_sharing_a_word_and_says_why() {
    let shortlist = route(&taught("0.5"), "carry on", &["search_emails"]);
    assert_eq!(shortlist.names(), ["summarize_text", "archive_emails"]);
    assert_eq!(shortlist.verdict(), Verdict::Good);
    assert_eq!(
        shortlist.hits()[0].explanation().to_string(),
        "followed search_emails in 8 of 10 runs"
    );
}

#[test]
fn the_parts_of_a_score_add_up() {
    for hit in &route(&taught("0.4"), "archive my inbox", &["search_emails"]) {
        assert_close(
            hit.explanation().parts.iter().map(|part| part.value).sum(),
            hit.score(),
        );
    }
    let best = route(&taught("0.4"), "archive my inbox", &["search_emails"]).hits()[0].explanation();
    assert_eq!(best.words, ["archive", "inbox"]);
    assert_eq!((best.follows[0].count, best.follows[0].total), (1.0, 10.0));
}

#[test]
fn the_last_call_is_the_latest_that_succeeded_in_any_turn() {
    let transcript = Transcript::new([
        turn("a", &["search_emails", "!send_email"]),
        turn("carry on", &[]),
    ]);
    assert_close(
        score_of(
            &taught("1").route(&transcript, &Limits::new()).unwrap(),
            "summarize_text",
        ),
        0.8,
    );
}

#[test]
fn a_parallel_step_gives_the_mean() {
    assert_close(
        score_of(
            &route(&taught("1"), "", &["search_emails", "+create_event"]),
            "summarize_text",
        ),
        0.4,
    );
}

#[test]
fn history_under_several_names_is_pooled() {
    let router = router(office(), "1");
    run(&router, 1, "", &["mcp__git__status", "mcp__git__commit"]);
    run(&router, 2, "", &["status", "commit"]);
    run(&router, 1, "", &["git__status", "send_email"]);
    assert_close(
        score_of(&route(&router, "", &["git__status"]), "git__commit"),
        0.75,
    );
}

#[test]
fn a_last_tool_outside_the_catalog_still_has_followers() {
    let router = router(office(), "1");
    run(&router, 1, "", &["Bash", "git__commit"]);
    assert_eq!(route(&router, "", &["Bash"]).names(), ["git__commit"]);
}

#[test]
fn a_window_leaves_out_old_counts() {
    let tracker = CoOccurrenceTracker::builder()
        .window(Duration::from_secs(3_600))
        .build()
        .unwrap();
    let mut old = Pair::new("search_emails", "send_email");
    old.at = Some(SystemTime::now() - Duration::from_secs(86_400));
    tracker.learn([old]).unwrap();
    tracker.record("search_emails", "summarize_text").unwrap();
    let router = builder(office(), "1").tracker(tracker).build().unwrap();
    assert_eq!(route(&router, "", &["search_emails"]).names(), ["summarize_text"]);
}

#[test]
fn ties_go_by_name_whatever_the_order_of_the_catalog() {
    for weight in ["0", "auto"] {
        for tools in [
            [("b1", "boil water"), ("a1", "boil water")],
            [("a1", "boil water"), ("b1", "boil water")],
        ] {
            assert_eq!(
                route(&router(catalog(&tools), weight), "boil", &[]).names(),
                ["a1", "b1"]
            );
        }
    }
}

#[test]
fn a_batch_equals_single_routes() {
    let router = taught("auto");
    let requests = ["inbox", "", "commit files", "meeting"]
        .map(|request| Transcript::new([turn(request, &["search_emails"])]));
    for (batched, request) in router
        .route_batch(&requests, &Limits::new())
        .into_iter()
        .zip(&requests)
    {
        assert_eq!(
            scores(&batched.unwrap()),
            scores(&router.route(request, &Limits::new()).unwrap())
        );
    }
}

#[test]
fn a_weight_out_of_range_is_refused() {
    for number in [-0.1, 1.1, f64::NAN, f64::INFINITY] {
        assert!(matches!(Weight::fixed(number), Err(Error::Weight { .. })));
    }
    assert_eq!(
        "NaN".parse::<Weight>().unwrap_err().to_string(),
        "\"NaN\" is not a weight; use auto, or a number from 0 to 1"
    );
}

#[test]
fn emptiness_is_no_error() {
    for weight in ["0", "0.5", "auto"] {
        assert_eq!(route(&router(office(), weight), "", &[]).verdict(), Verdict::None);
        assert_eq!(
            route(&router(Catalog::default(), weight), "inbox", &["x"]).verdict(),
            Verdict::None
        );
        assert_eq!(
            route(&router(office(), weight), "calendar", &["unknown"]).names(),
            ["create_event"]
        );
        let router = router(office(), weight);
        assert!(
            router
                .route(&Transcript::default(), &Limits::tools(usize::MAX))
                .unwrap()
                .hits()
                .is_empty()
        );
        assert!(
            route_within(&router, "inbox", &[], &Limits::tools(0))
                .hits()
                .is_empty()
        );
    }
}

#[test]
fn an_overlong_request_keeps_its_ends_and_says_so() {
    let request = format!("calendar {} branch", "é ".repeat(MAX_QUERY_BYTES));
    let shortlist = route(&router(office(), "0"), &request, &[]);
    assert_eq!(shortlist.to_json(false)["truncated"], true);
    assert_eq!(shortlist.names(), ["git__delete_branch", "create_event"]);
}
