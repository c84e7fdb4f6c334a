//! Fails every write, sync and rename of one script in turn.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::Arc;

use super::disk::{Fault, Stop, TestDisk};
use super::model::{Counts, Seen, bounded, count, entries};
use crate::internal::decode_log;
use crate::log::disk::LOG;
use crate::replay::bounds::Bounds;
use crate::{CoOccurrenceTracker, Entry, Forget, Recorder, StoreError, TrackerBuilder, Transcript, Turn};

const SECRET: &str = "the secret request";

fn settings() -> TrackerBuilder {
    bounded(Bounds {
        snapshot_lag: 0,
        ..Bounds::default()
    })
    .fsync(true)
}

fn logged(name: &str, request: &str) -> Transcript {
    Transcript::new([Turn::new(request).with_calls((0..3).map(|number| format!("{name}-{number}")))])
        .named(name)
}

/// Every call is of a tool of its own, `chain-number`, so the set of tools says what the counts must be.
struct Run {
    disk: Arc<TestDisk>,
    tracker: CoOccurrenceTracker,
    recorder: Recorder,
    live_calls: usize,
    acknowledged: BTreeSet<String>,
    has_forgotten: bool,
    errors: Vec<StoreError>,
}

impl Run {
    fn new(fault: Fault) -> Self {
        let disk = Arc::new(TestDisk::default());
        disk.set_fault(fault);
        let tracker = disk.open_tracker(settings());
        let (recorder, acknowledged) = (tracker.session(), BTreeSet::new());
        let mut run = Self {
            disk,
            tracker,
            recorder,
            live_calls: 0,
            acknowledged,
            has_forgotten: false,
            errors: Vec::new(),
        };
        run.play();
        run
    }

    fn play(&mut self) {
        self.record_turn();
        let learned = self
            .tracker
            .learn([logged("secret", SECRET), logged("kept", "a kept request")]);
        if self.succeeded(learned) {
            self.acknowledged
                .extend(logged("kept", "").calls().map(|call| call.tool.clone()));
        }
        self.record_turn();
        let forgotten = self.tracker.forget(&Forget::session("secret"));
        self.has_forgotten = self.succeeded(forgotten);
        self.record_turn();
    }

    fn record_turn(&mut self) {
        self.recorder.ask("go on");
        for _ in 0..2 {
            let tool = format!("live-{}", self.live_calls);
            self.live_calls += 1;
            let recorded = self.recorder.record(tool.as_str().into());
            if self.succeeded(recorded) {
                self.acknowledged.insert(tool);
            }
        }
    }

    /// Also checks that routing goes on, with counts that match the log.
    fn succeeded<T>(&mut self, result: Result<T, StoreError>) -> bool {
        let is_ok = result.map_err(|error| self.errors.push(error)).is_ok();
        let log = self.disk.contents().remove(LOG).unwrap_or_default();
        assert_eq!(Seen::by(&self.tracker), Seen::by(&decode_log(&log).unwrap()));
        is_ok
    }

    fn check(&self, disk: &TestDisk, tracker: &CoOccurrenceTracker) {
        let sessions: Vec<Transcript> = entries(tracker)
            .into_iter()
            .filter_map(|entry| {
                if let Entry::Session(s) = entry {
                    Some(s)
                } else {
                    None
                }
            })
            .collect();
        let calls: Vec<String> = sessions
            .iter()
            .flat_map(Transcript::calls)
            .map(|call| call.tool.clone())
            .collect();
        let present: BTreeSet<String> = calls.iter().cloned().collect();
        assert!(
            present.is_superset(&self.acknowledged),
            "{present:?} lacks some of {:?}",
            self.acknowledged
        );
        let (stats, turns) = (
            tracker.stats().unwrap(),
            sessions.iter().map(|session| session.turns.len() as u64),
        );
        assert_eq!(
            (stats.calls, stats.turns),
            (present.len() as u64, turns.sum()),
            "nothing is there twice"
        );

        let mut expected = Counts::new();
        for tool in &present {
            let (chain, number) = tool.split_once('-').unwrap();
            let next = format!("{chain}-{}", number.parse::<u32>().unwrap() + 1);
            if present.contains(&next) {
                count(&mut expected, tool, &next);
            }
        }
        assert_eq!(tracker.export(), expected);
        assert_eq!(tracker.verify().unwrap().damage, []);

        let holds_secret = |bytes: &Vec<u8>| {
            bytes
                .windows(SECRET.len())
                .any(|window| window == SECRET.as_bytes())
        };
        let contents = disk.contents();
        let is_in_log = contents.get(LOG).is_some_and(holds_secret);
        assert!(!(self.has_forgotten && is_in_log));
        assert!(
            is_in_log || !contents.values().any(holds_secret),
            "no file outlives the log with it"
        );
    }
}

fn each_change() -> std::ops::Range<u64> {
    let run = Run::new(Fault::None);
    assert!(run.errors.is_empty() && run.disk.contents().contains_key("snapshot.cache"));
    0..run.disk.changes()
}

#[test]
fn after_any_failure_the_error_is_typed_and_writing_resumes() {
    let mut actions = BTreeSet::new();
    for fault in each_change().flat_map(|number| [Fault::Once(number), Fault::FullFrom(number)]) {
        let mut run = Run::new(fault);
        for error in run.errors.drain(..) {
            let StoreError::Io { action, cause, .. } = &error else {
                panic!("{fault:?}: {error}")
            };
            let is_full =
                cause.kind() == ErrorKind::StorageFull && error.to_string().contains("free some space");
            assert_eq!(is_full, matches!(fault, Fault::FullFrom(_)), "{fault:?}: {error}");
            actions.insert(*action);
        }
        run.disk.set_fault(Fault::None);
        run.has_forgotten = false;
        run.check(&run.disk, &run.tracker);
        run.play();
        assert!(run.errors.is_empty(), "{fault:?}: {:?}", run.errors);
        run.check(&run.disk, &run.tracker);
        run.check(&run.disk, &run.disk.open_tracker(settings()));
    }
    assert_eq!(
        Vec::from_iter(actions),
        ["create", "open", "remove", "replace", "sync", "write"]
    );
}

#[test]
fn a_kill_or_a_loss_of_power_at_any_point_keeps_what_was_acknowledged() {
    for number in each_change() {
        for stop in [Stop::Killed, Stop::PowerLost, Stop::PowerLostAfterRenames] {
            let mut run = Run::new(Fault::CrashAt(number));
            // A forget that found nothing to do says nothing about a torn frame.
            run.has_forgotten &= run.errors.is_empty();
            let disk = run.disk.after(stop);
            let tracker = disk.open_tracker(settings());
            run.check(&disk, &tracker);

            tracker.learn([logged("secret", SECRET)]).unwrap();
            tracker.forget(&Forget::session("secret")).unwrap();
            run.has_forgotten = true;
            run.check(&disk, &tracker);
        }
    }
}
