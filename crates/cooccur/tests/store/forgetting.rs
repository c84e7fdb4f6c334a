//! Forgetting removes the bytes, for good. Renaming keeps the history.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use toolcue_cooccur::{CoOccurrenceTracker, Forget, Forgotten, StoreError, Transcript, Turn, internal};

use crate::format::sample_log;
use crate::support::{counts, is_on_disk, save_weights, session, sessions};

const DAY: Duration = Duration::from_secs(86_400);

fn private() -> Transcript {
    let mut session = session("patient-notes", "about the diagnosis", "open_chart lab_results");
    session.turns[0]
        .calls
        .iter_mut()
        .for_each(|call| call.at = Some(SystemTime::now() - 100 * DAY));
    session
}

#[test]
fn what_is_forgotten_leaves_every_file_and_is_not_learned_again() {
    let all = [
        "patient-notes",
        "about the diagnosis",
        "open_chart",
        "lab_results",
    ];
    let cases = [
        (Forget::session("patient-notes"), &all[..], 2),
        (Forget::older_than(30 * DAY), &all[..], 2),
        (Forget::tool("lab_results"), &all[3..], 1),
    ];
    for (what, texts, calls) in cases {
        let folder = tempfile::tempdir().unwrap();
        let [tracker, other] = [(); 2].map(|()| CoOccurrenceTracker::open(&folder).unwrap());
        tracker
            .learn(
                (0..5000)
                    .map(|number| session(&number.to_string(), "go", "a b"))
                    .chain([private()]),
            )
            .unwrap();
        save_weights(&tracker, all.concat().as_bytes());
        assert!(folder.path().join("snapshot.cache").exists());
        assert_eq!(counts(&other), "a>b:5000 open_chart>lab_results:1");
        let epoch = internal::history(&other).epoch();

        let preview = tracker.forget(&what.clone().dry_run(true)).unwrap();
        assert_eq!(
            (preview.sessions, preview.calls, tracker.stats().unwrap().calls),
            (1, calls, 10_002)
        );
        assert_eq!(tracker.forget(&what).unwrap(), preview);
        // This tracker has not heard yet, and must not put back what it remembers.
        save_weights(&other, all.concat().as_bytes());
        assert_eq!(tracker.learn([private()]).unwrap().calls, 0);

        assert!(!texts.iter().any(|text| is_on_disk(&folder, text)), "{what:?}");
        assert_eq!([counts(&tracker), counts(&other)], ["a>b:5000"; 2]);
        assert_ne!(internal::history(&other).epoch(), epoch);
    }
}

#[test]
fn forgetting_the_middle_of_a_chain_does_not_join_its_ends() {
    let tracker = CoOccurrenceTracker::new();
    tracker.learn([session("s", "go", "x a b c b")]).unwrap();
    tracker.record("b", "x").unwrap();
    tracker.forget(&Forget::tool("b")).unwrap();
    tracker.learn([session("s", "go", "x a b c b d e")]).unwrap();
    assert_eq!(counts(&tracker), "d>e:1 x>a:1");
}

#[test]
fn a_key_picks_one_of_the_sessions_that_share_a_name() {
    let tracker = CoOccurrenceTracker::new();
    tracker
        .learn([session("s", "first", "a b"), session("s", "second", "c d")])
        .unwrap();
    assert_eq!(
        tracker
            .forget(&Forget::session("s").dry_run(true))
            .unwrap()
            .sessions,
        2
    );
    tracker
        .forget(&Forget::session(sessions(&tracker)[0].key.unwrap().to_string()))
        .unwrap();
    assert_eq!(counts(&tracker), "c>d:1");
}

#[test]
fn a_forgotten_session_whose_log_has_grown_is_forgotten_again_by_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let tracker = CoOccurrenceTracker::open(&folder).unwrap();
    let (mut log, by_name) = (
        session("patient-notes", "first", "a b"),
        Forget::session("patient-notes"),
    );
    tracker
        .learn([log.clone(), session("other", "kept", "x y")])
        .unwrap();
    tracker.forget(&by_name).unwrap();

    log.turns[0].calls.push("c".into());
    tracker.learn([log.clone()]).unwrap();
    assert_eq!(tracker.forget(&by_name).unwrap().calls, 1);

    log.turns
        .push(Turn::new("about the diagnosis").with_calls(["d", "e"]));
    tracker.learn([log]).unwrap();
    assert_eq!(
        tracker.forget(&Forget::session("someone else")).unwrap(),
        Forgotten::default()
    );
    let gone = tracker.forget(&by_name).unwrap();
    assert_eq!((gone.sessions, gone.turns, gone.calls), (1, 1, 2));
    assert!(!is_on_disk(&folder, "diagnosis") && !is_on_disk(&folder, "patient-notes"));
    assert_eq!(
        (counts(&tracker).as_str(), tracker.stats().unwrap().forgotten),
        ("x>y:1", 7)
    );
}

#[test]
fn a_live_session_that_goes_on_keeps_its_name_however_its_start_was_forgotten() {
    for start in [Forget::session("ticket"), Forget::before(SystemTime::now() + DAY)] {
        let tracker = CoOccurrenceTracker::new();
        let mut recorder = tracker.session_named("ticket");
        recorder.record("a".into()).unwrap();
        tracker.forget(&start).unwrap();
        recorder.ask("about the diagnosis");
        recorder.record("b".into()).unwrap();
        let gone = tracker.forget(&Forget::session("ticket")).unwrap();
        assert_eq!(
            (gone.turns, gone.calls, sessions(&tracker)),
            (1, 1, vec![]),
            "{start:?}"
        );
    }
}

#[test]
fn a_session_that_the_first_release_forgot_can_be_forgotten_again() {
    let tracker = internal::decode_log(&sample_log()).unwrap();
    assert_eq!(
        tracker
            .learn([session("forgotten", "private", "a b c")])
            .unwrap()
            .calls,
        1
    );
    assert_eq!(tracker.forget(&Forget::session("forgotten")).unwrap().calls, 1);
}

#[test]
fn forgetting_nothing_creates_nothing() {
    let scratch = tempfile::tempdir().unwrap();
    let tracker = CoOccurrenceTracker::open(scratch.path().join("store")).unwrap();
    assert_eq!(tracker.forget(&Forget::tool("a")).unwrap(), Forgotten::default());
    assert!(!tracker.path().unwrap().exists());
}

#[test]
fn writers_lose_nothing_while_the_log_is_replaced_under_them() {
    let (folder, done) = (tempfile::tempdir().unwrap(), AtomicBool::new(false));
    let write = || {
        let (tracker, mut calls) = (CoOccurrenceTracker::open(&folder).unwrap(), 0);
        let mut recorder = tracker.session();
        while calls < 2 || !done.load(Ordering::SeqCst) {
            recorder.record("live".into()).unwrap();
            calls += 1;
            assert_eq!(tracker.score("live", "gone"), 0.0);
            std::thread::sleep(Duration::from_micros(200));
        }
        calls
    };
    let tracker = CoOccurrenceTracker::open(&folder).unwrap();
    let (forgotten, calls) = std::thread::scope(|scope| {
        let writers = [(); 3].map(|()| scope.spawn(write));
        let forget = |_| {
            tracker
                .record("gone", "gone")
                .and_then(|()| tracker.forget(&Forget::tool("gone")))
        };
        let forgotten: Result<Vec<Forgotten>, StoreError> = (0..20).map(forget).collect();
        done.store(true, Ordering::SeqCst);
        (
            forgotten,
            writers.map(|writer| writer.join().unwrap()).iter().sum::<u64>(),
        )
    });
    assert!(forgotten.unwrap().iter().all(|forgotten| forgotten.pairs == 1));
    assert_eq!(counts(&tracker), format!("live>live:{}", calls - 3));
}

#[test]
fn a_renamed_tool_keeps_its_history_and_frees_its_old_name() {
    let folder = tempfile::tempdir().unwrap();
    let [tracker, other] = [(); 2].map(|()| CoOccurrenceTracker::open(&folder).unwrap());
    tracker.learn([session("s", "go", "a old b new b")]).unwrap();
    assert_eq!(other.score("a", "old"), 1.0);
    assert_eq!(tracker.rename("old", "new").unwrap(), 1);
    assert_eq!(
        tracker
            .learn([session("s", "go", "a old b new b")])
            .unwrap()
            .calls,
        0
    );
    let later = CoOccurrenceTracker::builder()
        .path(folder.path())
        .clock(|| SystemTime::now() + DAY);
    later.build().unwrap().record("old", "z").unwrap();
    assert_eq!(counts(&other), "a>new:1 b>new:1 new>b:2 old>z:1");
    assert_eq!(sessions(&other)[0].turns[0].calls[1].tool, "new");
}

#[test]
fn renames_chain_can_be_undone_and_are_forgotten_with_their_tool() {
    let folder = tempfile::tempdir().unwrap();
    let tracker = CoOccurrenceTracker::open(&folder).unwrap();
    tracker.learn([session("s", "go", "x y first_name")]).unwrap();
    for (old, new) in [
        ("first_name", "second_name"),
        ("second_name", "first_name"),
        ("first_name", "third_name"),
    ] {
        tracker.rename(old, new).unwrap();
        assert_eq!(counts(&tracker), format!("x>y:1 y>{new}:1"));
    }
    assert!(matches!(
        tracker.rename("first_name", "z"),
        Err(StoreError::Invalid { .. })
    ));
    assert_eq!(tracker.forget(&Forget::tool("third_name")).unwrap().calls, 1);
    assert!(!is_on_disk(&folder, "third_name"));
    assert_eq!(counts(&tracker), "x>y:1");
}
