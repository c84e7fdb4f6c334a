//! The conversation layer: steps, the search tool, prediction, resuming and the pool.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use toolcue::internal::{RelayedSearch, SessionPool};
use toolcue::{
    Catalog, ChangeReason, Delivery, Entry, LeftOut, Limits, Link, Outcome, Placement, Router, Session,
    Signal, SignalResult, StepInput, Tool, Transcript, Turn, Verdict,
};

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
fn the_calls_that_answer_one_model_call_are_one_step() {
    let router = router(office(), "0");
    let session = router.session();
    session.ask("inbox");
    for step in [&["search_emails", "git__status"][..], &["send_email"]] {
        session
            .step(StepInput::new(&Transcript::default()), &Limits::new())
            .unwrap();
        step.iter()
            .for_each(|tool| session.record(tool, Outcome::Ok).unwrap());
    }
    let links: Vec<_> = session.transcript().calls().map(|call| call.link).collect();
    assert_eq!(links, [Link::Next, Link::Together, Link::Next]);
}

#[test]
fn a_call_that_began_before_the_last_result_is_in_its_step() {
    let router = router(office(), "0");
    let session = router.session();
    session.add_search(RelayedSearch::new(vec![(
        "mail".to_owned(),
        vec![Tool::new("a", ""), Tool::new("b", "")],
    )]));
    let finish = |call, outcome| session.finish_call(call, outcome, "").write().unwrap();
    let (first, second) = (session.begin_call("b"), session.begin_call("c"));
    finish(first, Outcome::Ok);
    finish(second, Outcome::Failed);
    session.add_schema(&Tool::new("d", ""), true);
    finish(session.begin_call("d"), Outcome::Ok);
    let turn = stored_turns(&router).remove(0);
    let seen: Vec<_> = turn
        .calls
        .iter()
        .map(|call| (call.link, call.placement))
        .collect();
    let wanted = [
        (Link::Next, Placement::Rank(2)),
        (Link::Together, Placement::Missed),
        (Link::Next, Placement::Rank(1)),
    ];
    assert_eq!((&*turn.request, &seen[..]), ("mail", &wanted[..]));
}

/// A signal runs in the middle of a ranking. This one takes the conversation's lock, and would hang if that were held.
struct Onlooker(Arc<OnceLock<Session>>);

impl Signal for Onlooker {
    fn name(&self) -> &str {
        "onlooker"
    }

    fn scores(&self, _: &Transcript, _: &Catalog) -> SignalResult {
        Ok(Vec::from_iter(
            self.0
                .get()
                .map(Session::transcript)
                .map(|_| ("send_email".to_owned(), 1.0)),
        ))
    }
}

#[test]
fn a_relayed_search_ranks_without_the_conversations_lock() {
    let session = Arc::new(OnceLock::new());
    let router = Router::builder(office())
        .signal(Onlooker(Arc::clone(&session)))
        .build()
        .unwrap();
    let found = session
        .get_or_init(|| router.session())
        .search_all(&["inbox".to_owned()], &Limits::new());
    assert!(found.unwrap().names().contains(&"send_email"));
}

#[test]
fn a_session_with_no_tool_hook_takes_each_call_from_the_messages_once() {
    let router = router(office(), "0");
    let session = router.session();
    let steps = [
        &[][..],
        &["search_emails"],
        &["search_emails"],
        &["search_emails", "made_up"],
        &["search_emails", "made_up", "send_email"],
    ];
    for calls in steps {
        let messages = Transcript::new([turn("inbox", calls)]);
        session
            .step(
                StepInput {
                    records_calls: true,
                    ..StepInput::new(&messages)
                },
                &Limits::new(),
            )
            .unwrap();
    }
    let stored = stored_turns(&router).remove(0);
    assert_eq!(
        Vec::from_iter(stored.calls.iter().map(|call| &*call.tool)),
        ["search_emails", "send_email"]
    );
}

#[test]
fn a_working_set_notices_that_a_listed_schema_has_changed() {
    let (router, limits) = (router(office(), "0"), Limits::new().working_set(Delivery::Inline));
    let session = router.session();
    session.ask("inbox");
    session.route(&limits).unwrap();
    assert!(!session.route(&limits).unwrap().evicted());
    router.insert(Tool::new("send_email", "Send a message, now with copies"));
    let list = session.route(&limits).unwrap();
    assert!(list.evicted() && list.added().iter().any(|hit| hit.name() == "send_email"));

    router.insert(Tool::new("send_email", "Send a message, now with blind copies"));
    let step = session
        .step(StepInput::new(&session.transcript()), &limits)
        .unwrap();
    assert_eq!(step.report.unwrap().reason, ChangeReason::Tools);
}

#[test]
fn a_result_informs_the_conversation_and_is_not_recorded() {
    let router = router(office(), "0");
    let session = router.session();
    session
        .finish_call(session.begin_call("a"), Outcome::Ok, &"é".repeat(2000))
        .write()
        .unwrap();
    assert_eq!(stored_turns(&router)[0].calls[0].result, "");
    assert_eq!(session.transcript().turns[0].calls[0].result, "é".repeat(500));
}

#[test]
fn the_next_list_holds_all_that_the_searches_of_a_step_promised() {
    let router = router(office(), "0");
    let limits = Limits::new()
        .tokens(cost(&router, &["create_event", "summarize_text"]))
        .pin("create_event");
    let session = router.session();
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
    let session = router.session();
    session.record("search_emails", Outcome::Ok).unwrap();
    assert_eq!(
        session.answer_search("xylophone", &Limits::new()).unwrap(),
        "No tool matches. Try other words."
    );
}

#[test]
fn an_unlisted_tool_is_listed_next_unless_that_call_denies_it() {
    let router = router(office(), "0");
    let session = router.session();
    session.ask("inbox");
    let answer = |name, limits: Limits| session.answer_unlisted(name, &limits).unwrap();
    assert!(answer("git__commit", Limits::new().deny("git")).contains("not available"));
    assert!(answer("made_up", Limits::new()).contains("not available"));
    assert!(answer("git__commit", Limits::new()).contains("Call it again"));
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
    let queries = ["weigh crate", "send mail or tune a piano", "xylophone"].map(str::to_owned);
    let found = router.session().search_all(&queries[..2], &limits).unwrap();
    assert_eq!(
        found.hits.iter().map(|hit| hit.name()).collect::<Vec<_>>(),
        ["weigh", "mail"]
    );
    let left_out = |name: &str, is_too_large| LeftOut {
        name: name.to_owned(),
        is_too_large,
    };
    assert_eq!(found.left_out, [left_out("lift", false), left_out("tune", true)]);
    let found = router.session().search_all(&queries, &Limits::new()).unwrap();
    assert_eq!(
        (found.verdicts[0], found.verdicts[2], found.hits.len()),
        (Verdict::Good, Verdict::None, 4)
    );
}

#[test]
fn one_earlier_run_is_enough_to_predict_and_words_alone_are_not() {
    let router = router(office(), "auto");
    let session = router.session();
    session.ask("send the changed files");
    let likely = |limits: &Limits, tokens| {
        let likely = session.likely_after_call("git__status", limits, (0.5, tokens))().unwrap();
        Vec::from_iter(likely.into_iter().map(|next| next.tool.name().to_owned()))
    };
    assert!(likely(&Limits::new(), 1_000).is_empty());
    run(&router, 1, "", &["git__status", "send_email"]);
    assert_eq!(likely(&Limits::new(), 1_000), ["send_email"]);
    assert!(likely(&Limits::new(), 1).is_empty() && likely(&Limits::new().deny("send_*"), 1_000).is_empty());
    session.add_schema(office().get("send_email").unwrap(), false);
    assert!(likely(&Limits::new(), 1_000).is_empty());
}

#[test]
fn a_resumed_session_keeps_its_list_and_stores_no_request_twice() {
    let (router, limits) = (router(office(), "0"), Limits::new().working_set(Delivery::List));
    let first = router.session();
    first.ask("inbox");
    let shown = first.route(&limits).unwrap();
    first.record("search_emails", Outcome::Ok).unwrap();

    let second = router.session();
    let so_far = Transcript::new([turn("inbox", &["search_emails"]), turn("calendar", &[])]);
    second.resume(&so_far, &[shown.names(), vec!["gone"]].concat());
    assert_eq!(second.transcript(), so_far);
    assert_eq!(second.route(&limits).unwrap().names(), shown.names());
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
    for key in ["b", "a", "b", "a", "c"] {
        pool.get_or_start(key, || 1);
    }
    assert_eq!(
        (pool.get_or_start("a", || 2), pool.get_or_start("b", || 2)),
        (1, 2)
    );
}

#[test]
fn the_pool_bounds_the_sum_of_sizes_but_keeps_the_latest() {
    let pool = SessionPool::new(100).max_bytes(10);
    for (key, bytes) in [("a", 4), ("b", 9), ("b", 6)] {
        pool.get_or_start(key, || 1);
        pool.set_size(key, bytes);
    }
    assert_eq!(
        (pool.get_or_start("b", || 2), pool.get_or_start("a", || 2)),
        (1, 2)
    );
    pool.set_size("a", 50);
    assert_eq!(
        (pool.get_or_start("a", || 3), pool.get_or_start("b", || 3)),
        (2, 3)
    );
}
