//! A session's name is not stored, and neither is a request that was on its way when it was forgotten.

use std::time::{Duration, SystemTime};

use toolcue_cooccur::{
    Call, CoOccurrenceTracker, Forget, Recorder, RequestStorage, Transcript, Turn, internal,
};

use crate::format::sample_log;
use crate::support::{counts, is_on_disk, session, sessions};

const DANA: &str = "dana@example.com";
const HOUR: Duration = Duration::from_secs(3600);

fn requests(tracker: &CoOccurrenceTracker) -> Vec<String> {
    let turns = sessions(tracker).into_iter().flat_map(|session| session.turns);
    turns.map(|turn| turn.request).collect()
}

fn call(recorder: &mut Recorder) {
    recorder.record("read".into()).unwrap();
}

#[test]
fn a_name_is_stored_as_its_hash_and_still_finds_its_sessions() {
    let folder = tempfile::tempdir().unwrap();
    let tracker = CoOccurrenceTracker::open(&folder).unwrap();
    call(&mut tracker.session_named(DANA));
    tracker.learn([session(DANA, "go", "a b")]).unwrap();
    assert!(!is_on_disk(&folder, "dana"));

    let copy = CoOccurrenceTracker::new();
    copy.learn(sessions(&tracker)).unwrap();
    for (store, name) in [(tracker, DANA), (copy, "name-07e2f1394b0ea80e2adca010ea8318df")] {
        let names: Vec<_> = sessions(&store)
            .into_iter()
            .flat_map(|session| session.name)
            .collect();
        assert_eq!(names, ["name-07e2f1394b0ea80e2adca010ea8318df"; 2]);
        assert_eq!(store.forget(&Forget::session(name)).unwrap().sessions, 2);
    }
}

#[test]
fn a_name_finds_what_the_first_release_stored_under_it_and_what_came_later() {
    let tracker = internal::decode_log(&sample_log()).unwrap();
    call(&mut tracker.session_named("logged"));
    let gone = tracker.forget(&Forget::session("logged")).unwrap();
    assert_eq!((gone.sessions, gone.calls), (2, 6));
}

#[test]
fn a_waiting_request_is_not_stored_after_another_process_forgets_it() {
    let targets: [fn(&Recorder) -> Forget; 3] = [
        |_| Forget::session(DANA),
        |recorder| Forget::session(recorder.key().to_string()),
        |_| Forget::before(SystemTime::now()),
    ];
    for (target, has_begun) in targets
        .into_iter()
        .flat_map(|target| [(target, false), (target, true)])
    {
        let folder = tempfile::tempdir().unwrap();
        let [tracker, other] = [(); 2].map(|()| CoOccurrenceTracker::open(&folder).unwrap());
        tracker.record("a", "b").unwrap();
        let mut recorder = tracker.session_named(DANA);
        if has_begun {
            call(&mut recorder);
        }
        recorder.ask("the diagnosis");
        std::thread::sleep(Duration::from_millis(1));
        other.forget(&target(&recorder)).unwrap();
        call(&mut recorder);
        recorder.ask("something new");
        call(&mut recorder);
        assert_eq!(
            requests(&tracker),
            ["", "something new"],
            "{:?}",
            target(&recorder)
        );
        assert!(counts(&tracker).contains("read>read:1"));
    }
}

#[test]
fn a_resumed_session_does_not_store_again_what_it_asked_before_a_forget() {
    let tracker = CoOccurrenceTracker::new();
    tracker.forget(&Forget::session(DANA)).unwrap();
    for name in [DANA, "someone else"] {
        let mut repeated = tracker.session_named(name);
        repeated.ask("earlier");
        repeated.ask("new");
        call(&mut repeated);

        let mut paused = tracker.session_named(name);
        paused.recall("paused");
        call(&mut paused);

        let (mut queued, mut old_call) = (tracker.session_named(name), Call::from("read"));
        old_call.at = Some(SystemTime::now() - HOUR);
        queued.ask("queued");
        queued.record(old_call).unwrap();
    }
    assert_eq!(
        requests(&tracker),
        ["", "new", "", "", "earlier", "new", "paused", "queued"]
    );
}

#[test]
fn a_forget_keeps_what_was_derived_from_the_other_requests() {
    let folder = tempfile::tempdir().unwrap();
    let tracker = CoOccurrenceTracker::open(&folder).unwrap();
    let logs = [
        (DANA, "own"),
        (DANA, "shared"),
        ("other", "shared"),
        ("other", "kept"),
    ];
    tracker
        .learn(logs.map(|(name, request)| session(name, request, "a")))
        .unwrap();
    let entries = ["own", "shared", "kept"].map(|request| (request, request.to_uppercase().into_bytes()));
    let epoch = internal::history(&tracker).epoch();
    internal::write_by_request(&tracker, epoch, "upper", entries.into_iter());
    tracker.forget(&Forget::session(DANA)).unwrap();
    assert_eq!(
        internal::read_by_request(&tracker, "upper"),
        [&b"SHARED"[..], b"KEPT"]
    );
    assert!(!is_on_disk(&folder, "OWN"));
}

#[test]
fn a_log_that_is_learned_after_a_forget_brings_no_request_from_before_it() {
    let tracker = CoOccurrenceTracker::new();
    tracker.forget(&Forget::session(DANA)).unwrap();
    for (request, at) in [
        ("earlier", SystemTime::now() - HOUR),
        ("later", SystemTime::now() + HOUR),
    ] {
        let mut log = session(DANA, request, "a");
        log.turns[0].calls[0].at = Some(at);
        tracker.learn([log]).unwrap();
    }
    assert_eq!(requests(&tracker), ["", "later"]);
}

#[test]
fn no_id_depends_on_a_redacted_value() {
    let ids = |address: &str, storage| {
        let tracker = CoOccurrenceTracker::builder().requests(storage).build().unwrap();
        let turn = |verb| Turn::new(format!("{verb} {address}")).with_calls(["a"]);
        let log = Transcript::new(["find", "mail"].map(turn)).named("s");
        assert_eq!(
            [(); 2].map(|()| tracker.learn([log.clone()]).unwrap().calls),
            [2, 0]
        );
        let stored = sessions(&tracker).remove(0);
        let turns = stored
            .turns
            .iter()
            .map(|turn| (turn.id.unwrap(), turn.calls[0].id.unwrap()));
        (stored.key.unwrap(), Vec::from_iter(turns))
    };
    for storage in [
        RequestStorage::Redacted,
        RequestStorage::Off,
        RequestStorage::Full,
    ] {
        assert_eq!(
            ids(DANA, storage),
            ids("lee@example.org", RequestStorage::Redacted)
        );
    }
}

#[test]
fn a_session_that_the_first_release_knew_by_its_unredacted_request_still_grows() {
    let tracker = internal::decode_log(&sample_log()).unwrap();
    let mut grown = session(
        "logged",
        "answer dana@example.com",
        "search read +list !send reply",
    );
    grown
        .turns
        .push(Turn::new("and lee@example.org").with_calls(["send"]));
    assert_eq!(
        [(); 2].map(|()| tracker.learn([grown.clone()]).unwrap().calls),
        [1, 0]
    );
    assert_eq!(tracker.stats().unwrap().sessions, 2);
}

#[test]
fn what_was_forgotten_stays_out_of_a_log_that_is_read_differently() {
    let start = SystemTime::now() - 2 * HOUR;
    let reading = |turns: &[(&str, &str)]| {
        let timed = turns.iter().zip(0..).map(|(&(request, tool), hours)| {
            let mut call = Call::from(tool);
            call.at = Some(start + hours * 3 * HOUR / 2);
            Turn::new(request).with_calls([call])
        });
        Transcript::new(timed).named(DANA)
    };
    for target in [Forget::session(DANA), Forget::older_than(Duration::ZERO)] {
        let tracker = CoOccurrenceTracker::new();
        tracker
            .learn([reading(&[("go", "a"), ("<x> private", "misspelt")])])
            .unwrap();
        tracker.forget(&target).unwrap();
        let corrected = reading(&[("go", "a"), ("private", "b"), ("later", "c")]);
        assert_eq!(
            [(); 2].map(|()| tracker.learn([corrected.clone()]).unwrap().calls),
            [1, 0]
        );
        assert_eq!(requests(&tracker).concat(), "later");
        let mut never_stored = reading(&[("old", "a")]);
        never_stored.name = Some("someone else".into());
        assert_eq!(tracker.learn([never_stored]).unwrap().calls, 1);
    }
}

#[test]
fn git_is_told_to_ignore_a_new_store_but_no_folder_that_has_other_files() {
    let project = tempfile::tempdir().unwrap();
    for (store, ignored) in [
        (project.path().join(".toolcue"), Some("*\n")),
        (project.path().into(), None),
    ] {
        CoOccurrenceTracker::open(&store)
            .unwrap()
            .record("a", "b")
            .unwrap();
        assert_eq!(
            std::fs::read_to_string(store.join(".gitignore")).ok().as_deref(),
            ignored
        );
    }
}
