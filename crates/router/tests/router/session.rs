//! The conversation layer: steps, the search tool, prediction, resuming and the pool.

use std::ops::ControlFlow;
use std::sync::Arc;

use toolcue::internal::{Conversation, LeftOut, SessionPool};
use toolcue::{Entry, Limits, Link, Outcome, Placement, Router, Tool, Transcript, Turn, Verdict};

use crate::support::{catalog, office, router, run, turn};

fn stored_turns(router: &Router) -> Vec<Turn> {
    let mut turns = Vec::new();
    let visit = |entry| {
        if let Entry::Session(session) = entry {
            turns.extend(session.turns);
        }
        ControlFlow::Continue(())
    };
    router.tracker().for_each_entry(visit).unwrap();
    turns
}

/// The tools that an answer of the search tool says can be called.
fn promised(answer: &str) -> Vec<&str> {
    answer
        .lines()
        .filter_map(|line| line.strip_prefix("- ")?.split(':').next())
        .collect()
}

fn cost(router: &Router, names: &[&str]) -> usize {
    let limits = names
        .iter()
        .fold(Limits::tools(0).tokens(1_000_000), |limits, name| {
            limits.pin(*name)
        });
    router
        .route(&Transcript::default(), &limits)
        .unwrap()
        .tokens()
        .unwrap()
}

#[test]
fn the_calls_that_answer_one_route_are_one_step() {
    let router = router(office(), "0");
    let mut session = router.session();
    session.ask("inbox");
    for step in [&["search_emails", "git__status"][..], &["send_email"]] {
        session.route(&Limits::new()).unwrap();
        step.iter()
            .for_each(|tool| session.record_in_step(tool, Outcome::Ok).unwrap());
    }
    let links: Vec<_> = session.transcript().calls().map(|call| call.link).collect();
    assert_eq!(links, [Link::Next, Link::Together, Link::Next]);
}

#[test]
fn a_call_that_began_before_the_last_result_is_in_its_step() {
    let mut conversation = Conversation::default();
    conversation.ask_by_search("mail", vec![Tool::new("a", ""), Tool::new("b", "")]);
    let (first, second) = (conversation.begin_call("b"), conversation.begin_call("c"));
    let mut calls = vec![conversation.finish_call(first, Outcome::Ok)];
    calls.push(conversation.finish_call(second, Outcome::Failed));
    conversation.add_prediction("d");
    calls.push(conversation.finish_call(conversation.begin_call("d"), Outcome::Ok));
    let seen: Vec<_> = calls.iter().map(|call| (call.link, call.placement)).collect();
    let wanted = [
        (Link::Next, Placement::Rank(2)),
        (Link::Together, Placement::Missed),
        (Link::Next, Placement::Rank(1)),
    ];
    assert_eq!(seen, wanted);
}

#[test]
fn a_result_informs_the_conversation_and_is_not_recorded() {
    let mut conversation = Conversation::default();
    let mut call = conversation.begin_call("a");
    call.set_result(&"é".repeat(2000));
    assert_eq!(conversation.finish_call(call, Outcome::Ok).result, "");
    assert_eq!(
        conversation.transcript().turns[0].calls[0].result,
        "é".repeat(500)
    );
}

#[test]
fn the_next_list_holds_all_that_the_searches_of_a_step_promised() {
    let router = router(office(), "0");
    let limits = Limits::new()
        .tokens(cost(&router, &["create_event", "summarize_text"]))
        .pin("create_event");
    let mut session = router.session();
    session.ask("inbox");
    session.route(&limits).unwrap();
    assert_eq!(
        promised(&session.answer_search("shorten", &limits).unwrap()),
        ["summarize_text"]
    );
    assert!(
        session
            .answer_search("send", &limits)
            .unwrap()
            .starts_with("There is no room for send_email")
    );
    assert_eq!(
        promised(&session.answer_search("passage", &limits).unwrap()),
        ["summarize_text"]
    );
    assert_eq!(
        session.route(&limits).unwrap().names(),
        ["create_event", "summarize_text"]
    );
    assert_eq!(
        promised(&session.answer_search("send", &limits).unwrap()),
        ["send_email"]
    );
}

#[test]
fn a_search_that_matches_no_word_finds_nothing_whatever_is_popular() {
    let router = router(office(), "auto");
    run(&router, 20, "inbox", &["search_emails", "summarize_text"]);
    let mut session = router.session();
    session.record("search_emails", Outcome::Ok).unwrap();
    assert_eq!(
        session.answer_search("xylophone", &Limits::new()).unwrap(),
        "No tool matches. Try other words."
    );
}

#[test]
fn an_unlisted_tool_is_listed_next_unless_that_call_denies_it() {
    let router = router(office(), "0");
    let mut session = router.session();
    session.ask("inbox");
    assert_eq!(
        session
            .answer_unlisted("git__commit", &Limits::new().deny("git"))
            .unwrap(),
        None
    );
    assert_eq!(session.answer_unlisted("made_up", &Limits::new()).unwrap(), None);
    assert!(
        session
            .answer_unlisted("git__commit", &Limits::new())
            .unwrap()
            .is_some()
    );
    assert!(
        session
            .route(&Limits::new())
            .unwrap()
            .names()
            .contains(&"git__commit")
    );
    assert!(
        !session
            .route(&Limits::new().deny("git"))
            .unwrap()
            .names()
            .contains(&"git__commit")
    );
}

#[test]
fn queries_share_the_budget_and_name_what_it_leaves_out() {
    let long = format!("Tune a piano {}", "lorem ".repeat(400));
    let tools = [
        ("tune", long.as_str()),
        ("weigh", "Weigh a crate"),
        ("lift", "Lift a crate"),
        ("mail", "Send mail"),
    ];
    let router = router(catalog(&tools), "0");
    let limits = Limits::new().tokens(2 * cost(&router, &["weigh"]));
    let queries = ["weigh crate", "send mail or tune a piano", "xylophone"];
    let found = Conversation::default()
        .search(&router, &queries[..2], &limits)
        .unwrap();
    assert_eq!(
        found.hits.iter().map(|hit| hit.name()).collect::<Vec<_>>(),
        ["weigh", "mail"]
    );
    let left_out = |name: &str, is_too_large| LeftOut {
        name: name.to_owned(),
        is_too_large,
    };
    assert_eq!(found.left_out, [left_out("lift", false), left_out("tune", true)]);
    let found = Conversation::default()
        .search(&router, &queries, &Limits::new())
        .unwrap();
    assert_eq!(
        (found.verdicts[0], found.verdicts[2], found.hits.len()),
        (Verdict::Good, Verdict::None, 4)
    );
}

#[test]
fn one_earlier_run_is_enough_to_predict_and_words_alone_are_not() {
    let router = router(office(), "auto");
    let mut conversation = Conversation::default();
    conversation.ask("changed files");
    let predict = |limits: &Limits, listed: &str| {
        let next = conversation
            .predict(&router, "git__status", limits, |tool| tool.name() == listed)
            .unwrap();
        next.map(|next| (next.tool.name().to_owned(), next.score >= 0.5))
    };
    assert_eq!(predict(&Limits::new(), ""), None);
    run(&router, 1, "", &["git__status", "send_email"]);
    assert_eq!(predict(&Limits::new(), ""), Some(("send_email".to_owned(), true)));
    assert_eq!(predict(&Limits::new(), "send_email"), None);
    assert_eq!(predict(&Limits::new().deny("send_*"), ""), None);
}

#[test]
fn a_resumed_session_keeps_its_list_and_stores_no_request_twice() {
    let (router, limits) = (router(office(), "0"), Limits::tools(2).stable(true));
    let mut first = router.session();
    first.ask("inbox");
    let shown = first.route(&limits).unwrap();
    first.record("search_emails", Outcome::Ok).unwrap();

    let mut second = router.session();
    let so_far = Transcript::new([turn("inbox", &["search_emails"]), turn("calendar", &[])]);
    second.resume(&so_far, &[shown.names(), vec!["gone"]].concat());
    assert_eq!(second.transcript(), &so_far);
    assert_eq!(
        second.route(&limits).unwrap().names(),
        [shown.names(), vec!["create_event"]].concat()
    );
    second.record("create_event", Outcome::Ok).unwrap();
    let mut requests: Vec<_> = stored_turns(&router)
        .into_iter()
        .map(|turn| turn.request)
        .collect();
    requests.sort();
    assert_eq!(requests, ["calendar", "inbox"]);
}

#[test]
fn the_pool_lets_go_of_the_conversation_that_was_idle_longest() {
    let pool = SessionPool::new(2);
    let held = pool.get_or_start("b", || 1);
    for key in ["a", "b", "a", "c"] {
        pool.get_or_start(key, || 1);
    }
    assert_eq!(
        (*pool.get_or_start("a", || 2), *pool.get_or_start("b", || 2)),
        (1, 2)
    );
    assert_eq!(Arc::strong_count(&held), 1);
}

#[test]
fn the_pool_bounds_the_sum_of_sizes_but_keeps_the_latest() {
    let pool = SessionPool::new(100).max_bytes(10);
    for (key, bytes) in [("a", 4), ("b", 9), ("b", 6)] {
        pool.get_or_start(key, || 1);
        pool.set_size(key, bytes);
    }
    assert_eq!(
        (*pool.get_or_start("b", || 2), *pool.get_or_start("a", || 2)),
        (1, 2)
    );
    pool.set_size("a", 50);
    assert_eq!(
        (*pool.get_or_start("a", || 3), *pool.get_or_start("b", || 3)),
        (2, 3)
    );
}
