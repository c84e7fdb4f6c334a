use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use toolcue::{Error, Limits, Provider, Router, TaskBudget, Tool, Transcript, Turn};

use crate::support::*;

/// Each tool costs the number that its name ends in.
fn priced(tools: &[(&str, &str)]) -> Router {
    let price = |json: &str| {
        json.split('"')
            .nth(3)
            .unwrap()
            .rsplit('_')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    };
    Router::builder(catalog(tools))
        .token_counter(price)
        .build()
        .unwrap()
}

#[test]
fn a_tool_that_is_too_large_is_passed_over_and_reported() {
    let router = priced(&[
        ("a_30", "x1 x2 x3"),
        ("b_80", "x1 x2"),
        ("c_50", "x1"),
        ("d_5", "other"),
    ]);
    let shortlist = route_within(&router, "x1 x2 x3", &[], &Limits::new().tokens(100));
    assert_eq!(shortlist.names(), ["a_30", "c_50"]);
    let reply = shortlist.to_json(false);
    assert_eq!(
        [&reply["tokens"], &reply["budget"], &reply["catalog_tokens"]],
        [80, 100, 165]
    );
    assert_eq!(
        reply["near_misses"][0]["reason"],
        "takes 80 tokens, and 70 were left"
    );
}

#[test]
fn pins_count_toward_the_budget() {
    let router = priced(&[("a_30", "x1"), ("p_80", "")]);
    assert_eq!(
        route_within(&router, "x1", &[], &Limits::new().tokens(100).pin("p_80")).names(),
        ["p_80"]
    );
    let error = router
        .route(&Transcript::default(), &Limits::new().tokens(79).pin("p_80"))
        .unwrap_err();
    assert!(matches!(
        error,
        Error::PinsOverBudget {
            tokens: 80,
            budget: 79,
            ..
        }
    ));
}

#[test]
fn a_share_is_kept_for_its_server_and_otherwise_flows_to_the_rest() {
    let router = priced(&[("a__p_40", "x1 x2"), ("a__q_40", "x1 x2"), ("b__r_40", "x1")]);
    let limits = Limits::new().tokens(90).share("server:b", 0.5);
    assert_eq!(
        route_within(&router, "x1 x2", &[], &limits).names(),
        ["a__p_40", "b__r_40"]
    );
    assert_eq!(
        route_within(&router, "x2", &[], &limits).names(),
        ["a__p_40", "a__q_40"]
    );
}

#[test]
fn a_tool_costs_the_o200k_tokens_of_what_is_sent() {
    let router = Router::builder(catalog(&[("ping", "Checks a host. Then waits.")]))
        .build()
        .unwrap();
    let cost = |limits: Limits| {
        let shortlist = route_within(&router, "ping", &[], &limits.tokens(999));
        (
            shortlist.definitions()[0].to_string(),
            shortlist.tokens().unwrap(),
        )
    };
    let full =
        r#"{"name":"ping","description":"Checks a host. Then waits.","inputSchema":{"type":"object"}}"#;
    assert_eq!(cost(Limits::new()), (full.to_owned(), 21));
    assert_eq!(
        cost(Limits::new().brief(true)),
        (r#"{"name":"ping","description":"Checks a host."}"#.to_owned(), 12)
    );
    assert!(cost(Limits::new().provider(Provider::OpenAi)).1 > 21);
}

#[test]
fn each_tool_is_counted_once() {
    let counts = Arc::new(AtomicUsize::new(0));
    let tally = Arc::clone(&counts);
    let router = Router::builder(office())
        .token_counter(move |_: &str| tally.fetch_add(1, Relaxed) % 2)
        .build()
        .unwrap();
    route_within(&router, "inbox", &[], &Limits::new().tokens(50));
    route_within(&router, "inbox", &[], &Limits::new().tokens(50).pin("git"));
    router.insert(Tool::new("new", ""));
    route_within(&router, "inbox", &[], &Limits::new().tokens(70));
    assert_eq!(counts.load(Relaxed), office().len() + 1);
}

fn task_budget(like_requests: usize, complexity: u8, turns: &[Turn]) -> (usize, String) {
    let router = router(office(), "0");
    run(&router, 5, "something quite different", &["send_email"]);
    run(&router, like_requests, "tidy the inbox", &["archive_emails"]);
    let limits = Limits::new().task_budget(TaskBudget::for_complexity(complexity));
    let shortlist = router.route(&Transcript::new(turns.to_vec()), &limits).unwrap();
    (
        shortlist.budget().unwrap(),
        shortlist.budget_arithmetic().unwrap(),
    )
}

#[test]
fn the_base_goes_by_complexity() {
    let budgets = (1..=10).map(|complexity| task_budget(3, complexity, &[turn("tidy the inbox", &[])]).0);
    assert_eq!(
        Vec::from_iter(budgets),
        [2000, 2000, 2000, 4000, 4000, 4000, 6000, 6000, 6000, 6000]
    );
}

#[test]
fn raises_compound_and_show_their_arithmetic() {
    let third_turn = [
        turn("hello", &[]),
        turn("look", &["search_emails"]),
        turn("tidy the inbox", &[]),
    ];
    let sum = "6000 (complexity 8) x 1.15 (after the first turn) x 1.10 (the session has calls) = 7590";
    assert_eq!(task_budget(3, 8, &third_turn), (7590, sum.to_owned()));
    assert_eq!(task_budget(0, 1, &[turn("tidy the inbox", &[])]).0, 2600);
    assert_eq!(task_budget(2, 1, &[turn("tidy the inbox", &[])]).0, 2300);
    assert_eq!(
        task_budget(3, 1, &[turn("tidy the inbox", &["!archive_emails"])]).0,
        2640
    );
}

#[test]
fn complexity_is_estimated_from_the_request() {
    let budget = |request| {
        route_within(
            &router(office(), "0"),
            request,
            &[],
            &Limits::new().task_budget(TaskBudget::default()),
        )
        .budget()
    };
    assert_eq!(budget("what time is it"), Some(2600));
    assert_eq!(
        budget("Find the mail. Shorten it, then send it. Book a room, then invite Dana. Commit, then push."),
        Some(7800)
    );
}

#[test]
fn the_floor_eases_for_a_new_task() {
    let count = |limits: Limits| {
        route_within(&router(office(), "0"), "inbox messages", &[], &limits.floor(0.6))
            .hits()
            .len()
    };
    assert_eq!(
        (
            count(Limits::new().tokens(9_999)),
            count(Limits::new().task_budget(TaskBudget::default()))
        ),
        (2, 3)
    );
}
