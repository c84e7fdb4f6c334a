//! A snapshot only saves time, and neither opening nor routing reads the log over and over.

use std::sync::Arc;

use super::disk::{Stop, TestDisk};
use super::model::{Seen, bounded};
use crate::log::disk::{Disk, LOG};
use crate::replay::bounds::Bounds;
use crate::{CoOccurrenceTracker, Recorder, TrackerBuilder, Transcript, Turn, internal};

const SNAPSHOT: &str = "snapshot.cache";

fn settings() -> TrackerBuilder {
    bounded(Bounds {
        window_items: 40,
        sessions: 16,
        snapshot_lag: 0,
        ..Bounds::default()
    })
}

fn learn(disk: &Arc<TestDisk>, sessions: std::ops::Range<usize>) {
    let session = |number: usize| {
        let calls = (1..4).map(|step| format!("tool{}", number * step % 5));
        Transcript::new([Turn::new(format!("request {number}")).with_calls(calls)]).named(number.to_string())
    };
    disk.open_tracker(settings())
        .learn(sessions.map(session))
        .unwrap();
}

fn store(sessions: usize) -> Arc<TestDisk> {
    let disk = Arc::default();
    learn(&disk, 0..sessions);
    disk
}

fn replayed(disk: &TestDisk) -> Seen {
    let copy = disk.after(Stop::Killed);
    copy.remove(SNAPSHOT).unwrap();
    Seen::by(&copy.open_tracker(settings()))
}

fn bytes_read_to_open(disk: &Arc<TestDisk>) -> u64 {
    disk.take_bytes_read();
    disk.open_tracker(settings());
    disk.take_bytes_read()
}

#[test]
fn opening_reads_as_little_of_a_long_log_as_of_a_short_one() {
    let [short, long] = [100, 10_000].map(|sessions| bytes_read_to_open(&store(sessions)));
    assert!(long < short * 3 / 2, "{long} bytes against {short}");
}

#[test]
fn a_stale_missing_foreign_or_damaged_snapshot_is_rebuilt() {
    let disk = store(100);
    let stale = disk.contents()[SNAPSHOT].clone();
    learn(&disk, 100..200);
    let (sound, expected) = (disk.contents()[SNAPSHOT].clone(), replayed(&disk));
    let flipped = (0..sound.len()).map(|at| [&sound[..at], &[sound[at] ^ 0x10], &sound[at + 1..]].concat());
    let others = [
        stale,
        store(200).contents()[SNAPSHOT].clone(),
        sound[..sound.len() / 2].to_vec(),
        Vec::new(),
    ];
    for snapshot in flipped.chain(others).map(Some).chain([None]) {
        disk.remove(SNAPSHOT).unwrap();
        snapshot.inspect(|bytes| disk.put(SNAPSHOT, bytes));
        assert_eq!(Seen::by(&disk.open_tracker(settings())), expected);
        assert!(
            bytes_read_to_open(&disk) < 2 * sound.len() as u64,
            "a sound one has taken its place"
        );
    }
}

#[test]
fn a_snapshot_of_events_that_the_log_has_lost_is_not_used() {
    let disk = store(100);
    let short_log = disk.contents()[LOG].clone();
    learn(&disk, 100..150);
    let ahead = disk.contents()[SNAPSHOT].clone();
    for regrown in [0..0, 500..600] {
        disk.put(LOG, &short_log);
        learn(&disk, regrown);
        disk.put(SNAPSHOT, &ahead);
        assert_eq!(Seen::by(&disk.open_tracker(settings())), replayed(&disk));
    }
}

/// Records a call in each session in turn, with a route after each, and returns the bytes read per call.
fn bytes_read_per_call(disk: &TestDisk, tracker: &CoOccurrenceTracker, sessions: &mut [Recorder]) -> u64 {
    disk.take_bytes_read();
    for session in &mut *sessions {
        session.record("again".into()).unwrap();
        internal::refresh(tracker);
    }
    disk.take_bytes_read() / sessions.len() as u64
}

#[test]
fn thousands_of_sessions_that_have_left_the_window_go_on_without_a_scan() {
    let disk = Arc::new(TestDisk::default());
    let tracker = disk.open_tracker(bounded(Bounds {
        window_items: 100,
        ..Bounds::default()
    }));
    let mut sessions: Vec<Recorder> = (0..5000).map(|_| tracker.session()).collect();
    sessions.iter_mut().for_each(|session| session.ask("keep going"));
    for _ in 0..4 {
        let bytes = bytes_read_per_call(&disk, &tracker, &mut sessions);
        assert!(bytes < 2000, "{bytes} bytes read per call");
    }
    assert_eq!(tracker.export()["again"]["again"], 15_000);
}

#[test]
fn a_session_that_memory_has_let_go_of_costs_one_scan() {
    let disk = Arc::new(TestDisk::default());
    let tracker = disk.open_tracker(settings());
    let mut old = [tracker.session()];
    bytes_read_per_call(&disk, &tracker, &mut old);
    learn(&disk, 0..1000);
    internal::refresh(&tracker);
    let [first, second] = [(); 2].map(|()| bytes_read_per_call(&disk, &tracker, &mut old));
    assert!(first > 100_000 && second < 2000, "{first}, then {second}");
    assert_eq!(tracker.export()["again"]["again"], 2);
}
