use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use toolcue::{
    Catalog, CoOccurrenceTracker, Error, Limits, Outcome, RequestStorage, Router, Signal, SignalResult,
};
use toolcue::{Tool, Transcript, Verdict};

use crate::support::*;

fn test_rankings(router: &Router) -> Vec<Vec<(String, f32)>> {
    let sessions = starter_sessions("test.jsonl");
    router
        .route_batch(&sessions, &Limits::tools(10))
        .into_iter()
        .map(|reply| scores(&reply.unwrap()))
        .collect()
}

#[test]
fn a_recorded_call_counts_on_the_very_next_route() {
    let router = router(office(), "auto");
    assert_eq!(
        score_of(&route(&router, "brief me", &["search_emails"]), "create_event"),
        0.0
    );
    run(&router, 1, "brief me", &["search_emails", "create_event"]);
    assert_eq!(
        route(&router, "brief me", &["search_emails"]).names()[0],
        "create_event"
    );
}

#[test]
fn a_tool_that_the_turn_has_used_gets_its_true_share() {
    let names = ["open", "read", "edit", "close"];
    let tools = || catalog(&names.map(|name| (name, "Works on a file")));
    let learner = router(tools(), "0");
    let endings = [["open"; 5].as_slice(), &["read"; 3], &["close"; 2]].concat();
    let runs = endings.repeat(20).into_iter().enumerate().map(|(run, ending)| {
        Transcript::new([turn("tidy up", &["open", "read", "edit", ending])]).named(run.to_string())
    });
    learner.tracker().learn(runs).unwrap();
    let router = builder(tools(), "auto")
        .tracker(learner.tracker().clone())
        .build()
        .unwrap();

    let shortlist = route(&router, "tidy up", &["open", "read", "edit"]);
    assert!(
        (0.15..0.4).contains(&score_of(&shortlist, "read")),
        "{:?}",
        scores(&shortlist)
    );
    assert!((0.35..0.65).contains(&score_of(&shortlist, "open")));
    assert!(
        (0.1..0.35).contains(&score_of(&shortlist, "close")),
        "{:?}",
        scores(&shortlist)
    );
}

#[test]
fn routing_teaches_it_nothing() {
    let router = router(office(), "auto");
    let before = scores(&route(&router, "inbox", &[]));
    for _ in 0..30 {
        let session = router.session();
        session.ask("inbox");
        session.route(&Limits::new()).unwrap();
    }
    assert_eq!(scores(&route(&router, "inbox", &[])), before);
}

#[test]
fn a_session_is_not_its_own_precedent() {
    let router = router(office(), "auto");
    let stateless = scores(&route(&router, "file my inbox", &["search_emails"]));
    let session = router.session();
    session.ask("file my inbox");
    session.record("search_emails", Outcome::Ok).unwrap();
    assert_eq!(scores(&session.route(&Limits::tools(100)).unwrap()), stateless);
}

#[test]
fn routers_on_one_log_rank_alike_however_they_got_there() {
    let folder = tempfile::tempdir().unwrap();
    let open = |catalog| builder(catalog, "auto").store(folder.path()).build().unwrap();
    let running = open(office());
    for session in starter_sessions("train.jsonl") {
        running.tracker().learn([session.clone()]).unwrap();
        running.route(&session, &Limits::new()).unwrap();
    }
    running.set_catalog(starter_catalog());
    let fitted_afresh = test_rankings(&open(starter_catalog()));
    assert_eq!(test_rankings(&open(starter_catalog())), fitted_afresh);
    running.refit();
    assert_eq!(test_rankings(&running), fitted_afresh);
}

#[test]
fn scores_are_probabilities_in_order_for_any_k() {
    let router = router(starter_catalog(), "auto");
    router.tracker().learn(starter_sessions("train.jsonl")).unwrap();
    router.refit();
    for session in starter_sessions("test.jsonl") {
        let [few, all] = [3, 1_000].map(|k| scores(&router.route(&session, &Limits::tools(k)).unwrap()));
        assert_eq!(few, all[..3]);
        assert!(all.is_sorted_by(|a, b| a.1 >= b.1) && all.iter().all(|hit| hit.1 > 0.0));
        assert!(all.iter().map(|hit| hit.1).sum::<f32>() < 1.0001);
    }
}

#[test]
fn a_habit_gets_about_its_true_share() {
    let router = router(office(), "auto");
    for _ in 0..20 {
        run(&router, 4, "morning round", &["search_emails", "summarize_text"]);
        run(&router, 1, "morning round", &["search_emails", "create_event"]);
    }
    router.refit();
    let shortlist = route(&router, "morning round", &["search_emails"]);
    assert!(
        (0.65..0.95).contains(&score_of(&shortlist, "summarize_text")),
        "{shortlist:?}"
    );
    assert!(
        shortlist.hits()[0]
            .explanation()
            .to_string()
            .contains("followed search_emails in 80 of 100 runs")
    );
}

#[test]
fn a_failed_call_teaches_no_preference() {
    let router = router(office(), "auto");
    run(&router, 2, "morning round", &["search_emails", "!create_event"]);
    assert_eq!(
        score_of(
            &route(&router, "morning round", &["search_emails"]),
            "create_event"
        ),
        0.0
    );
}

#[test]
fn a_tool_that_keeps_failing_sinks_with_a_warning_and_can_recover() {
    let router = router(
        catalog(&[
            ("forecast_a", "The weather ahead"),
            ("forecast_b", "The weather ahead"),
        ]),
        "auto",
    );
    run(&router, 5, "weather", &["forecast_a"]);
    assert_eq!(
        route(&router, "weather", &[]).names(),
        ["forecast_a", "forecast_b"]
    );
    run(&router, 16, "weather", &["!forecast_a"]);
    let shortlist = route(&router, "weather", &[]);
    assert_eq!(shortlist.names(), ["forecast_b", "forecast_a"]);
    assert_eq!(
        shortlist.hits()[1].warning().unwrap(),
        "failed 16 of its last 16 calls"
    );
    run(&router, 9, "weather", &["forecast_a"]);
    let shortlist = route(&router, "weather", &[]);
    assert_eq!(
        (shortlist.names()[0], shortlist.hits()[0].warning()),
        ("forecast_a", None)
    );
}

fn set_in_its_ways() -> Router {
    let router = router(office(), "auto");
    run(
        &router,
        200,
        "catch me up on my inbox",
        &["search_emails", "summarize_text"],
    );
    router.refit();
    router
}

#[test]
fn a_tools_name_gets_that_tool_first_whatever_the_history() {
    let router = set_in_its_ways();
    for tool in office().tools() {
        assert_eq!(
            route(&router, tool.name(), &["search_emails"]).names()[0],
            tool.name()
        );
    }
}

#[test]
fn a_new_tool_wins_on_its_text() {
    let router = set_in_its_ways();
    router.insert(Tool::new(
        "convert_currency",
        "Changes an amount between euros, yen and dollars",
    ));
    router.refit();
    assert_eq!(
        route(&router, "how many yen are 40 euros", &[]).names()[0],
        "convert_currency"
    );
}

#[test]
fn a_routine_does_not_claim_the_requests_that_resemble_it() {
    let tools = catalog(&[
        ("kiln_heat", "Heats the kiln"),
        ("kiln_cool", "Cools the kiln"),
        ("east__drain_tank", "Drains the tank"),
        ("west__drain_tank", "Drains the tank"),
        ("weigh_clay", "Reads the scales"),
    ]);
    let router = router(tools, "auto");
    for _ in 0..30 {
        run(&router, 1, "heat the kiln", &["kiln_heat"]);
        run(&router, 1, "drain the tank", &["east__drain_tank"]);
    }
    router.refit();
    for (request, tool) in [
        ("drain the tank", "east__drain_tank"),
        ("drain the west tank", "west__drain_tank"),
        ("cool the kiln", "kiln_cool"),
        ("porcelain scales", "weigh_clay"),
        ("heat the kiln, but use weigh_clay first", "weigh_clay"),
    ] {
        assert_eq!(route(&router, request, &[]).names()[0], tool, "{request}");
    }
}

#[test]
fn popularity_alone_is_a_weak_match() {
    let shortlist = route(&set_in_its_ways(), "juggle flaming torches", &[]);
    assert_eq!(
        (shortlist.verdict(), shortlist.names()[0]),
        (Verdict::Weak, "search_emails")
    );
}

#[test]
fn past_requests_lend_a_tool_their_words() {
    let router = router(office(), "auto");
    run(&router, 3, "pencil in lunch", &["create_event"]);
    run(&router, 6, "ping Dana", &["send_email"]);
    let shortlist = route(&router, "pencil in lunch on Friday", &[]);
    assert_eq!(
        (shortlist.verdict(), shortlist.names()[0]),
        (Verdict::Good, "create_event")
    );
}

#[test]
fn it_learns_sequences_with_requests_turned_off() {
    let tracker = CoOccurrenceTracker::builder()
        .requests(RequestStorage::Off)
        .build()
        .unwrap();
    let router = builder(office(), "auto").tracker(tracker).build().unwrap();
    run(&router, 40, "brief me", &["search_emails", "summarize_text"]);
    router.refit();
    assert_eq!(
        route(&router, "brief me", &["search_emails"]).names()[0],
        "summarize_text"
    );
    assert_eq!(
        route(&router, "commit the changed files", &[]).names()[0],
        "git__commit"
    );
}

struct Custom<F>(F);

impl<F: Fn(&str) -> SignalResult + Send + Sync + 'static> Signal for Custom<F> {
    fn name(&self) -> &str {
        "custom"
    }

    fn scores(&self, transcript: &Transcript, _: &Catalog) -> SignalResult {
        self.0(&transcript.turns.last().unwrap().request)
    }
}

#[test]
fn a_users_signal_brings_candidates_and_is_trusted_as_it_deserves() {
    let hunch = || {
        Custom(|_: &str| {
            Ok(vec![
                ("create_event".to_owned(), 1.0),
                ("unknown".to_owned(), 1.0),
                ("send_email".to_owned(), f32::NAN),
            ])
        })
    };
    let router = builder(office(), "auto").signal(hunch()).build().unwrap();
    let cold = route(&router, "zzz", &[]);
    assert_eq!(cold.names(), ["create_event"]);
    assert_eq!(cold.hits()[0].explanation().to_string(), "custom scores it 1.00");

    let weight_after = |called: &str| {
        let router = builder(office(), "auto").signal(hunch()).build().unwrap();
        (0..100).for_each(|at| {
            run(
                &router,
                1,
                &format!("job{at}"),
                &[if at % 2 == 0 { called } else { "git__status" }],
            )
        });
        router.refit();
        score_of(&route(&router, "job", &[]), "create_event")
    };
    assert!(weight_after("create_event") > 5.0 * weight_after("send_email"));
}

#[test]
fn a_signals_failure_is_reported_and_a_fixed_weight_refuses_signals() {
    let broken = || Custom(|_: &str| Err("model not loaded".into()));
    let router = builder(office(), "auto").signal(broken()).build().unwrap();
    let error = router
        .route(&Transcript::new([turn("x", &[])]), &Limits::new())
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "the signal \"custom\" failed: model not loaded"
    );
    assert!(matches!(
        builder(office(), "0.5").signal(broken()).build(),
        Err(Error::Setting { .. })
    ));
}

#[test]
fn routes_go_on_while_a_refit_is_stuck() {
    let (entered, fitting) = mpsc::channel();
    let (gate, first) = (Arc::new(Mutex::new(())), AtomicBool::new(true));
    let (closed, waits_at) = (gate.lock(), Arc::clone(&gate));
    let stuck = Custom(move |request: &str| {
        if request == "past" && first.swap(false, SeqCst) {
            entered.send(()).unwrap();
            drop(waits_at.lock());
        }
        Ok(Vec::new())
    });
    let router = builder(office(), "auto").signal(stuck).build().unwrap();
    run(&router, 200, "past", &["git__status"]);
    route(&router, "now", &[]);
    fitting.recv().unwrap();
    run(&router, 3, "other", &["send_email", "create_event"]);
    assert_eq!(
        route(&router, "other", &["send_email"]).names()[0],
        "create_event"
    );
    drop(closed);
}

#[test]
fn steps_for_which_a_signal_fails_are_left_out_of_a_fit_and_reported() {
    let fitted = |answer: fn() -> SignalResult| {
        let signal = Custom(move |request: &str| match request {
            "now" => Ok(vec![("create_event".to_owned(), 1.0)]),
            _ => answer(),
        });
        let router = builder(office(), "auto").signal(signal).build().unwrap();
        (0..100).for_each(|at| run(&router, 1, &format!("job{at}"), &["git__status"]));
        let unfitted = scores(&route_paused(&router));
        router.refit();
        (scores(&route_paused(&router)) != unfitted, router.fit_warning())
    };
    assert_eq!(fitted(|| Ok(Vec::new())), (true, None));
    let (has_learned, warning) = fitted(|| Err("model not loaded".into()));
    assert!(!has_learned, "failures were taken for scores of zero");
    assert!(
        warning
            .unwrap()
            .ends_with("the signal \"custom\" failed: model not loaded")
    );
}

fn route_paused(router: &Router) -> toolcue::Shortlist {
    toolcue::internal::pause_refits(router);
    route(router, "now", &[])
}
