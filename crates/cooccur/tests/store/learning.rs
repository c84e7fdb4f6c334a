//! Learning counts each call once, and an export loses nothing.

use std::time::{Duration, UNIX_EPOCH};

use toolcue_cooccur::{CoOccurrenceTracker, Entry, Forget, Pair, Placement, Transcript, Turn};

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

/// A session named "1" whose calls were made at these seconds.
fn timed(request: &str, text: &str, seconds: &[u64]) -> Transcript {
    let mut session = session("1", request, text);
    for (call, &second) in session.turns[0].calls.iter_mut().zip(seconds) {
        call.at = Some(UNIX_EPOCH + Duration::from_secs(second));
    }
    session
}

/// The number of calls that each session adds, when they are learned one after the other.
fn added<const N: usize>(tracker: &CoOccurrenceTracker, sessions: [Transcript; N]) -> [u64; N] {
    sessions.map(|session| tracker.learn([session]).unwrap().calls)
}

#[test]
fn a_session_that_is_read_differently_adds_only_its_later_calls() {
    let tracker = CoOccurrenceTracker::new();
    let mut grown = timed("go", "a b +c d", &[2, 3, 3, 4]);
    grown.turns.extend(timed("more", "e", &[5]).turns);
    let readings = [
        timed("<context> go", "wrapper a misspelt", &[1, 2, 3]),
        timed("go", "a b", &[2, 3]),
        timed("go", "a b +c", &[2, 3, 3]),
        grown.clone(),
        grown,
        timed("<context> go", "wrapper a misspelt +c d", &[1, 2, 3, 3, 4]),
    ];
    assert_eq!(added(&tracker, readings), [3, 0, 1, 2, 0, 0]);
    assert_eq!(
        counts(&tracker),
        "a>c:1 a>misspelt:1 c>d:1 d>e:1 misspelt>d:1 wrapper>a:1"
    );
    let [stored] = &sessions(&tracker)[..] else {
        panic!("not one session")
    };
    assert_eq!(
        Vec::from_iter(stored.turns.iter().map(|turn| &turn.request)),
        ["<context> go", "more"]
    );
}

#[test]
fn two_copies_of_a_session_that_is_read_differently_count_once() {
    let tracker = CoOccurrenceTracker::new();
    tracker.learn([timed("misread", "a", &[1])]).unwrap();
    let copies = [timed("go", "a b", &[1, 2]), timed("go", "a b c", &[1, 2, 3])];
    assert_eq!(tracker.learn(copies).unwrap().calls, 2);
    assert_eq!(counts(&tracker), "a>b:1 b>c:1");
}

#[test]
fn a_call_that_was_added_by_its_time_can_be_amended_and_forgotten() {
    let tracker = CoOccurrenceTracker::new();
    added(
        &tracker,
        [timed("misread", "a", &[1]), timed("go", "a b", &[1, 2])],
    );
    assert_eq!(tracker.learn([timed("go", "a !b", &[1, 2])]).unwrap().amended, 1);
    tracker.forget(&Forget::tool("b")).unwrap();
    assert_eq!(added(&tracker, [timed("go", "a b c", &[1, 2, 3])]), [1]);
    assert_eq!(counts(&tracker), "");
}

#[test]
fn a_branch_keeps_its_own_calls_though_they_are_older_than_the_stored_ones() {
    let tracker = CoOccurrenceTracker::new();
    let branch = timed("go", "a c d", &[1, 2, 3]);
    assert_eq!(
        added(&tracker, [timed("go", "a b", &[1, 9]), branch.clone(), branch]),
        [2, 2, 0]
    );
    assert_eq!(counts(&tracker), "a>b:1 c>d:1");
}

#[test]
fn sessions_that_share_a_name_and_at_most_a_minute_count_whole() {
    let tracker = CoOccurrenceTracker::new();
    let sessions = [("w", [7, 8]), ("x", [1, 2]), ("y", [60, 60]), ("z", [60, 60])];
    assert_eq!(
        added(
            &tracker,
            sessions.map(|(request, seconds)| timed(request, "a b", &seconds))
        ),
        [2; 4]
    );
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
