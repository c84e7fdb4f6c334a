//! Recording, scores, and what the router reads.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use toolcue_cooccur::internal::{self, EPISODE_STEPS, Tally};
use toolcue_cooccur::{CoOccurrenceTracker, Link, Recorder, StoreError, TrackerBuilder};

use crate::support::{calls, counts, save_weights, session, sessions};

const DAY: Duration = Duration::from_secs(86_400);

fn record(recorder: &mut Recorder, text: &str) {
    calls(text)
        .into_iter()
        .for_each(|call| recorder.record(call).unwrap());
}

/// A builder whose clock shows the day that the second value is set to.
fn with_calendar() -> (TrackerBuilder, Arc<AtomicU64>) {
    let day = Arc::new(AtomicU64::new(1000));
    let shown = day.clone();
    (
        CoOccurrenceTracker::builder().clock(move || UNIX_EPOCH + DAY * shown.load(Ordering::SeqCst) as u32),
        day,
    )
}

#[test]
fn a_score_is_the_share_of_successors_and_ties_go_by_name() {
    let tracker = CoOccurrenceTracker::new();
    for after in ["d", "b", "c", "b"] {
        tracker.record("a", after).unwrap();
    }
    assert_eq!(
        (
            tracker.score("a", "b"),
            tracker.score("b", "a"),
            tracker.score("a", "z")
        ),
        (0.5, 0.0, 0.0)
    );
    assert_eq!(
        tracker.top_k("a", 2),
        [("b".to_owned(), 0.5), ("c".to_owned(), 0.25)]
    );
    assert_eq!(tracker.top_k("unknown", 2), []);
}

#[test]
fn each_call_of_a_step_follows_each_success_of_the_step_before() {
    let tracker = CoOccurrenceTracker::new();
    record(&mut tracker.session(), "a +b !c d +!x +e ~f g");
    assert_eq!(counts(&tracker), "a>d:1 a>e:1 b>d:1 b>e:1 f>g:1");
}

#[test]
fn a_chain_runs_through_turns_but_never_between_sessions() {
    let tracker = CoOccurrenceTracker::new();
    let (mut first, mut second) = (tracker.session_named("same"), tracker.session_named("same"));
    record(&mut first, "a");
    record(&mut second, "x");
    first.ask("go on");
    record(&mut first, "+b");
    record(&mut second, "y");
    assert_eq!(counts(&tracker), "a>b:1 x>y:1");
    assert_eq!(sessions(&tracker).len(), 2);
}

#[test]
fn a_folder_is_created_by_the_first_write_and_shared_from_then_on() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("deep/store");
    let [reader, writer] = [(); 2].map(|()| CoOccurrenceTracker::open(&folder).unwrap());
    save_weights(&reader, b"1");
    assert_eq!((counts(&reader).as_str(), folder.exists()), ("", false));
    writer.record("a", "b").unwrap();
    reader.record("a", "c").unwrap();
    assert_eq!(counts(&reader), "a>b:1 a>c:1");
    assert_eq!(counts(&writer), "a>b:1 a>c:1");
    save_weights(&reader, b"2");
    assert_eq!(internal::read_cache(&writer, "weights").unwrap(), b"2");
}

#[test]
fn a_window_leaves_out_old_pairs_but_the_export_does_not() {
    let (builder, day) = with_calendar();
    let tracker = builder.window(7 * DAY).build().unwrap();
    tracker.record("a", "old").unwrap();
    day.fetch_add(5, Ordering::SeqCst);
    tracker.record("a", "new").unwrap();
    assert_eq!(tracker.score("a", "new"), 0.5);
    day.fetch_add(3, Ordering::SeqCst);
    assert_eq!(tracker.top_k("a", 5), [("new".to_owned(), 1.0)]);
    assert_eq!(counts(&tracker), "a>new:1 a>old:1");
}

#[test]
fn a_half_life_fades_a_lone_pair_against_the_prior() {
    let (builder, day) = with_calendar();
    let tracker = builder.half_life(DAY).build().unwrap();
    tracker.record("a", "b").unwrap();
    assert_eq!(tracker.score("a", "b"), 1.0 / 2.0);
    day.fetch_add(2, Ordering::SeqCst);
    assert_eq!(tracker.score("a", "b"), 0.25 / 1.25);
}

#[test]
fn a_running_tracker_agrees_with_a_new_one_once_a_clock_that_was_ahead_is_corrected() {
    let settings: [fn(TrackerBuilder) -> TrackerBuilder; 2] = [
        |builder| builder.window(7 * DAY),
        |builder| builder.half_life(DAY),
    ];
    for setting in settings {
        let (folder, (builder, day)) = (tempfile::tempdir().unwrap(), with_calendar());
        let open = || setting(builder.clone()).path(folder.path()).build().unwrap();
        let running = open();
        running.record("a", "early").unwrap();
        assert!(running.score("a", "early") > 0.0);

        day.fetch_add(365, Ordering::SeqCst);
        running.record("a", "early").unwrap();
        let opened_while_ahead = open();
        assert_eq!(running.top_k("a", 5), opened_while_ahead.top_k("a", 5));

        day.fetch_sub(365, Ordering::SeqCst);
        assert_eq!(
            opened_while_ahead.top_k("a", 5),
            open().top_k("a", 5),
            "before any new call"
        );
        running.record("a", "late").unwrap();
        assert!(running.score("a", "late") > 0.0);
        assert_eq!(running.top_k("a", 5), open().top_k("a", 5));
    }
}

#[test]
fn a_zero_half_life_is_refused() {
    let error = CoOccurrenceTracker::builder()
        .half_life(Duration::ZERO)
        .build()
        .unwrap_err();
    assert!(
        matches!(
            error,
            StoreError::Invalid {
                name: "the half-life",
                ..
            }
        ),
        "{error}"
    );
}

#[test]
fn a_tally_keeps_the_latest_outcomes_newest_first() {
    let tracker = CoOccurrenceTracker::new();
    tracker
        .learn([session("s", "go", &format!("!a {} !a a", "a ".repeat(20)))])
        .unwrap();
    let history = internal::history(&tracker);
    let tally = history.tally(history.name_id("a").unwrap());
    assert_eq!(
        tally,
        Tally {
            ok: 21,
            failed: 2,
            recent: 0b10,
            recent_len: 16
        }
    );
}

#[test]
fn a_long_turn_is_cut_into_episodes_that_repeat_its_request() {
    let tracker = CoOccurrenceTracker::new();
    let mut recorder = tracker.session();
    recorder.ask("loop");
    record(&mut recorder, &"a ".repeat(EPISODE_STEPS as usize));
    internal::refresh(&tracker);
    let version = internal::history(&tracker).version();
    record(&mut recorder, "b c");
    internal::refresh(&tracker);

    let history = internal::history(&tracker);
    let last = history.episodes().next_back().unwrap();
    assert_eq!(
        (history.episodes().len(), last.part, &*last.turns[0].request),
        (2, 1, "loop")
    );
    let links: Vec<Link> = last.turns[0].calls.iter().map(|call| call.link).collect();
    assert_eq!(links, [Link::AfterGap, Link::Next]);
    assert!(
        history
            .changed_since(version)
            .unwrap()
            .contains(&((last.session, 1), Some(last)))
    );
    assert_eq!(history.changed_since(history.version()), Some(Vec::new()));
}
