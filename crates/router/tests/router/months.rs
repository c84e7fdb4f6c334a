//! What months of use bring: outages, loops and jobs that run all day.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use toolcue::{CoOccurrenceTracker, Limits, Router, Transcript, Turn};

use crate::support::*;

#[test]
fn an_outage_fades_without_a_call_and_counts_again_if_it_goes_on() {
    const START: u32 = 100_000;
    const YEAR: u32 = 365 * 24;
    let hour = Arc::new(AtomicU32::new(START));
    let shown = Arc::clone(&hour);
    let clock = move || UNIX_EPOCH + Duration::from_hours(1) * shown.load(Ordering::SeqCst);
    let tracker = CoOccurrenceTracker::builder().clock(clock).build().unwrap();
    let tools = catalog(&[
        ("forecast_a", "The weather ahead"),
        ("forecast_b", "The weather ahead"),
    ]);
    let router = builder(tools, "auto").tracker(tracker).build().unwrap();
    let at = |now| {
        hour.store(now, Ordering::SeqCst);
        let shortlist = route(&router, "weather", &[]);
        let has_warning = shortlist.hits().iter().any(|hit| hit.warning().is_some());
        (shortlist.names()[0].to_owned(), has_warning)
    };
    let [sunk, back] = [("forecast_b".to_owned(), true), ("forecast_a".to_owned(), false)];

    run(&router, 5, "weather", &["forecast_a"]);
    hour.store(START + 1, Ordering::SeqCst);
    run(&router, 16, "weather", &["!forecast_a"]);
    assert_eq!(at(START + 2), sunk);
    assert_eq!(at(START + 24), back);
    assert_eq!(at(START - YEAR), back, "the clock was ahead during the outage");
    assert_eq!(at(START + YEAR), back);

    run(&router, 3, "weather", &["!forecast_a"]);
    assert!(at(START + YEAR).1);
}

fn after_starter_and(flood: Vec<Transcript>, weight: &str) -> Router {
    let tracker = CoOccurrenceTracker::new();
    // Named, so that their keys, and with them the fit, are the same on every run.
    let sessions = starter_sessions("train.jsonl")
        .into_iter()
        .chain(flood)
        .enumerate();
    tracker
        .learn(sessions.map(|(number, session)| session.named(number.to_string())))
        .unwrap();
    builder(starter_catalog(), weight)
        .tracker(tracker)
        .build()
        .unwrap()
}

/// In percent, over the starter set's test sessions.
fn hit_at_5(router: &Router) -> f32 {
    let (mut hits, mut calls) = (0, 0);
    for session in starter_sessions("test.jsonl") {
        let mut so_far = Transcript::default();
        for (at, turn) in session.turns.into_iter().enumerate() {
            so_far.turns.push(Turn::new(turn.request));
            for call in turn.calls {
                let shortlist = router.route(&so_far, &Limits::tools(5)).unwrap();
                hits += u32::from(shortlist.names().contains(&&*call.tool));
                calls += 1;
                so_far.turns[at].calls.push(call);
            }
        }
    }
    100.0 * hits as f32 / calls as f32
}

fn job() -> Vec<Transcript> {
    let run = |number| {
        Transcript::new([turn(
            &format!("nightly run {number}"),
            &["search_emails", "create_event"],
        )])
    };
    (0..25_000).map(run).collect()
}

/// The starter set has 96 calls to predict, so the margin is wide. `.ci/floors` holds a public set to
/// three points.
#[test]
fn a_loop_or_a_repeated_job_does_not_crowd_out_the_history() {
    let before = hit_at_5(&after_starter_and(Vec::new(), "auto"));
    let looping = vec![Transcript::new([turn(
        "check my mail",
        &["search_emails"; 70_000],
    )])];
    for flood in [looping, job()] {
        let after = hit_at_5(&after_starter_and(flood, "auto"));
        assert!(after > before - 10.0, "hit@5 fell from {before} to {after}");
    }
}

#[test]
fn a_numeric_weight_counts_every_run_of_a_job() {
    let router = after_starter_and(job(), "1");
    let counts = &router.tracker().export()["search_emails"];
    assert!(counts["create_event"] >= 25_000);
    let share = counts["create_event"] as f32 / counts.values().sum::<u64>() as f32;
    assert_close(
        score_of(&route(&router, "", &["search_emails"]), "create_event"),
        share,
    );
}

#[test]
fn the_commoner_of_two_busy_routines_stays_first() {
    for (common, rare) in [("send_email", "create_event"), ("create_event", "send_email")] {
        let tracker = CoOccurrenceTracker::new();
        let run = |number: u32| {
            let next = if number.is_multiple_of(5) { rare } else { common };
            Transcript::new([turn("go on", &["search_emails", next])]).named(number.to_string())
        };
        tracker.learn((0..30_000).map(run)).unwrap();
        let router = builder(office(), "auto").tracker(tracker).build().unwrap();
        assert_eq!(
            route(&router, "go on", &["search_emails"]).names()[..2],
            [common, rare]
        );
    }
}
