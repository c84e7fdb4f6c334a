//! Learning counts each call once, and an export loses nothing.

use toolcue_cooccur::{CoOccurrenceTracker, Entry, Pair, Placement, Transcript, Turn};

use crate::support::{calls, counts, entries, session, sessions};

fn learn_in_turn(sessions: &[(&str, &str)]) -> CoOccurrenceTracker {
    let tracker = CoOccurrenceTracker::new();
    for (request, text) in sessions {
        tracker.learn([session("1", request, text)]).unwrap();
    }
    tracker
}

#[test]
fn a_session_that_has_grown_adds_only_its_new_calls() {
    let tracker = learn_in_turn(&[("go", "a b")]);
    let learned = tracker
        .learn([session("1", "go", "a b c"), session("1", "go", "a")])
        .unwrap();
    assert_eq!((learned.sessions, learned.calls, learned.known), (2, 1, 3));
    assert_eq!(counts(&tracker), "a>b:1 b>c:1");
}

#[test]
fn a_late_failure_is_amended_once_and_never_undone() {
    let tracker = learn_in_turn(&[("go", "a b")]);
    let amended =
        ["a !b c", "a !b c", "a b c"].map(|text| tracker.learn([session("1", "go", text)]).unwrap().amended);
    assert_eq!(amended, [1, 0, 0]);
    assert_eq!(counts(&tracker), "a>c:1");
}

#[test]
fn different_sessions_that_share_a_name_both_count_whole() {
    assert_eq!(
        counts(&learn_in_turn(&[("go", "a b"), ("other", "a b")])),
        "a>b:2"
    );
    let forks = [
        "a b c", "a b d", "a b d e", "a b d f", "a b c", "a b d e", "a b d f",
    ]
    .map(|text| ("go", text));
    let tracker = learn_in_turn(&forks);
    assert_eq!(counts(&tracker), "a>b:3 b>c:1 b>d:2 d>e:1 d>f:1");
    assert_eq!(sessions(&tracker).len(), 3);
}

#[test]
fn identical_runs_count_once_for_each_origin() {
    let run = |origin: Option<&str>| {
        let mut session = Transcript::new([Turn::new("go").with_calls(["a", "b"])]);
        session.origin = origin.map(str::to_owned);
        session
    };
    let tracker = CoOccurrenceTracker::new();
    tracker
        .learn([Some("log:1"), Some("log:2"), Some("log:1"), None, None].map(run))
        .unwrap();
    assert_eq!(counts(&tracker), "a>b:4");
}

#[test]
fn an_export_recreates_the_store_and_adds_nothing_to_it() {
    let tracker = learn_in_turn(&[
        ("mail dana@example.com", "a +b !c ~d"),
        ("other", "a b"),
        ("other", "a !b"),
    ]);
    tracker.learn([Entry::from(Pair::new("p", "q"))]).unwrap();
    let mut recorder = tracker.session_named("live");
    recorder.ask("unanswered");
    recorder.ask("answered");
    for (mut call, placement) in calls("a b")
        .into_iter()
        .zip([Placement::Rank(3), Placement::Missed])
    {
        call.placement = placement;
        recorder.record(call).unwrap();
    }

    let (exported, copy) = (entries(&tracker), CoOccurrenceTracker::new());
    assert_eq!(exported.len(), 4);
    copy.learn(exported.clone()).unwrap();
    tracker.learn(exported.clone()).unwrap();
    assert_eq!((entries(&copy), entries(&tracker)), (exported.clone(), exported));
    assert_eq!(counts(&copy), counts(&tracker));
    assert_eq!(sessions(&copy)[2].turns[1].calls[0].placement, Placement::Rank(3));
}

#[test]
fn four_learners_of_the_same_sessions_count_each_call_once() {
    let folder = tempfile::tempdir().unwrap();
    let learn = || {
        let sessions = (0..5000).map(|number| session(&number.to_string(), "go", "a b"));
        CoOccurrenceTracker::open(&folder)
            .unwrap()
            .learn(sessions)
            .unwrap()
            .calls
    };
    let new_calls = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(learn))
            .map(|thread| thread.join().unwrap())
    });
    assert_eq!(new_calls.iter().sum::<u64>(), 10_000);
    assert_eq!(counts(&CoOccurrenceTracker::open(&folder).unwrap()), "a>b:5000");
}
