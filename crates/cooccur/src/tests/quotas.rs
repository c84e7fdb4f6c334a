//! No session and no task takes more than its share of the window.

use std::sync::Arc;

use fastrand::Rng;

use super::disk::{Stop, TestDisk};
use super::model::{Seen, bounded};
use crate::log::disk::Disk;
use crate::replay::bounds::Bounds;
use crate::{CoOccurrenceTracker, Transcript, Turn, internal};

fn session(request: &str, tools: impl IntoIterator<Item = String>) -> Transcript {
    Transcript::new([Turn::new(request).with_calls(tools)])
}

/// The requests and calls in the window whose request starts with this.
fn items(tracker: &CoOccurrenceTracker, start: &str) -> usize {
    let turns = Seen::by(tracker)
        .episodes
        .into_iter()
        .flat_map(|episode| episode.turns);
    turns
        .filter(|(request, _)| request.starts_with(start))
        .map(|(_, calls)| 1 + calls.len())
        .sum()
}

#[test]
fn a_flood_leaves_the_other_episodes_in_the_window_and_is_counted_exactly() {
    let random = &mut Rng::with_seed(1);
    let job = |run| session(&format!("flood number {run}"), ["a".into(), "b".into()]);
    let floods = [
        (
            vec![session("flood", (0..70_000).map(|_| "a".into()))],
            1024 + 512,
        ),
        (
            vec![session(
                "flood",
                (0..70_000).map(|_| format!("tool{}", random.u8(..))),
            )],
            1024 + 2048,
        ),
        ((0..25_000).map(job).collect(), 1024 + 512),
    ];
    for (flood, quota) in floods {
        let tracker = CoOccurrenceTracker::new();
        let ordinary = |number| {
            session(
                "ordinary",
                ["a".into(), "b".into(), format!("tool{}", number % 50)],
            )
        };
        tracker.learn((0..500).map(ordinary)).unwrap();
        let pairs: usize = flood.iter().map(|session| session.calls().count() - 1).sum();
        tracker.learn(flood).unwrap();

        assert_eq!(items(&tracker, "ordinary"), 2000);
        // An episode has up to 65 items, and stays or leaves whole.
        assert!(
            items(&tracker, "flood").abs_diff(quota) <= 2 * 65,
            "{}",
            items(&tracker, "flood")
        );
        assert_eq!(
            tracker
                .export()
                .values()
                .flat_map(|row| row.values())
                .sum::<u64>(),
            1000 + pairs as u64
        );
    }
}

#[test]
fn the_commoner_of_two_routines_keeps_more_of_the_window() {
    let tracker = CoOccurrenceTracker::new();
    let run = |number| {
        let kind = if number % 10 == 0 { "rare" } else { "common" };
        session(kind, ["a".into(), kind.into()])
    };
    tracker.learn((0..30_000).map(run)).unwrap();
    assert!(items(&tracker, "common") > 2 * items(&tracker, "rare"));
}

#[test]
fn a_running_tracker_a_snapshot_and_a_replay_keep_the_same_episodes_of_a_flood() {
    let bounds = Bounds {
        recent_items: 200,
        items_per_task: 150,
        items_per_session: 150,
        snapshot_lag: 0,
        ..Bounds::default()
    };
    let (disk, random) = (Arc::new(TestDisk::default()), &mut Rng::with_seed(2));
    let running = disk.open_tracker(bounded(bounds));
    for run in 0..600 {
        let mut recorder = running.session();
        recorder.ask("flood");
        for _ in 0..if run % 200 == 7 { 500 } else { random.u32(1..3) } {
            recorder
                .record(random.char('a'..='b').to_string().into())
                .unwrap();
            internal::refresh(&running);
        }
    }
    let without_snapshot = disk.after(Stop::Killed);
    without_snapshot.remove("snapshot.cache").unwrap();
    assert!(items(&running, "flood") <= 200 + 3 * 150);
    assert_eq!(Seen::by(&running), Seen::by(&disk.open_tracker(bounded(bounds))));
    assert_eq!(
        Seen::by(&running),
        Seen::by(&without_snapshot.open_tracker(bounded(bounds)))
    );
}
