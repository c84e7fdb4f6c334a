//! A history depends on which events it has, and not on how they arrived.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::disk::TestDisk;
use super::model::{NamedEpisode, Seen, bounded, counts_of, entries};
use crate::internal::{self, Episode};
use crate::replay::bounds::Bounds;
use crate::{Call, CoOccurrenceTracker, Entry, Forget, Link, Outcome, Pair, Transcript, Turn};

const SMALL: Bounds = Bounds {
    window_items: 150,
    window_request_bytes: 1500,
    recent_items: 60,
    items_per_task: usize::MAX,
    items_per_session: usize::MAX,
    sessions: 4,
    session_items: 200,
    snapshot_lag: 0,
};

fn tool(random: &mut Rng) -> String {
    random.char('a'..='f').into()
}

fn session(random: &mut Rng, number: usize) -> Transcript {
    let mut second = random.u64(..300);
    let mut time = |random: &mut Rng| {
        second = (second + random.u64(..4)).saturating_sub(1);
        Some(UNIX_EPOCH + Duration::from_secs(second))
    };
    let (turns, calls) = random
        .choice([(3, 4), (3, 4), (3, 4), (3, 4), (3, 120), (200, 1), (100, 2)])
        .unwrap();
    let turns = (0..random.usize(1..=turns)).map(|_| {
        let mut turn = Turn {
            at: time(random),
            ..Turn::new("?".repeat(random.usize(..20)))
        };
        for _ in 0..random.usize(..=calls) {
            let outcome = if random.u8(..6) == 0 {
                Outcome::Failed
            } else {
                Outcome::Ok
            };
            let link = [Link::Together, Link::Together, Link::AfterGap]
                .get(random.usize(..12))
                .copied();
            turn.calls.push(Call {
                link: link.unwrap_or_default(),
                at: time(random),
                ..Call::new(tool(random), outcome)
            });
        }
        turn
    });
    Transcript::new(turns.collect::<Vec<_>>()).named(number.to_string())
}

/// A store with every kind of record.
fn source(random: &mut Rng) -> CoOccurrenceTracker {
    let clock = || UNIX_EPOCH + Duration::from_secs(200);
    let tracker = CoOccurrenceTracker::builder().clock(clock).build().unwrap();
    let mut sessions: Vec<Transcript> = (0..random.usize(1..20))
        .map(|number| session(random, number))
        .collect();
    tracker.learn(sessions.clone()).unwrap();
    for call in sessions
        .iter_mut()
        .flat_map(|session| &mut session.turns)
        .flat_map(|turn| &mut turn.calls)
    {
        if random.u8(..40) == 0 {
            call.outcome = Outcome::Failed;
        }
    }
    tracker.learn(sessions.clone()).unwrap();
    assert_eq!(
        tracker.export(),
        counts_of(&sessions.into_iter().map(Entry::from).collect::<Vec<_>>())
    );

    tracker
        .learn([Pair {
            origin: Some("pairs:1".into()),
            ..Pair::new("a", tool(random))
        }])
        .unwrap();
    match random.u8(..6) {
        0 => {
            tracker.rename("a", "b").unwrap();
        }
        1 => {
            tracker.forget(&Forget::tool("c")).unwrap();
        }
        2 => {
            tracker
                .forget(&Forget::older_than(Duration::from_secs(100)))
                .unwrap();
        }
        _ => {}
    }
    tracker
}

/// The frames of a log, with their sessions interleaved or in any order at all.
fn rearranged(tracker: &CoOccurrenceTracker, random: &mut Rng) -> Vec<Vec<u8>> {
    let view = tracker.shared.log.view().unwrap().unwrap();
    let (mut frames, mut latest) = (Vec::new(), BTreeMap::new());
    let disorder = random.choice([0, 0, 300, 100_000]).unwrap();
    view.for_each(view.all(), |frame, record| {
        let time = latest.entry(record.session()).or_insert(0);
        *time += random.u32(1..100);
        frames.push((*time + random.u32(..=disorder), frame.bytes.to_vec()));
    })
    .unwrap();
    frames.sort_by_key(|(time, _)| *time);
    frames.into_iter().map(|(_, frame)| frame).collect()
}

/// The longest run of latest episodes that fits.
fn window_of(mut episodes: Vec<NamedEpisode>) -> Vec<NamedEpisode> {
    let fits = |episodes: &[NamedEpisode]| {
        let turns = || episodes.iter().flat_map(|episode| &episode.turns);
        turns().map(|(_, calls)| 1 + calls.len()).sum::<usize>() <= SMALL.window_items
            && turns().map(|(request, _)| request.len() as u64).sum::<u64>() <= SMALL.window_request_bytes
    };
    while !fits(&episodes) {
        episodes.remove(0);
    }
    episodes
}

/// A copy of the window that is kept up from the journal, as a router keeps its own.
#[derive(Default)]
struct Mirror {
    version: Option<u64>,
    episodes: BTreeMap<(u64, u32), Arc<Episode>>,
}

impl Mirror {
    fn follow(&mut self, tracker: &CoOccurrenceTracker) {
        internal::refresh(tracker);
        let history = internal::history(tracker);
        let window = history
            .episodes()
            .map(|episode| ((episode.session, episode.part), episode))
            .collect();
        if let Some(changes) = self.version.and_then(|version| history.changed_since(version)) {
            for (id, episode) in changes {
                self.episodes.remove(&id);
                self.episodes.extend(episode.map(|episode| (id, episode)));
            }
            assert_eq!(self.episodes, window);
        }
        (self.version, self.episodes) = (Some(history.version()), window);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn any_order_any_pace_and_any_restarts_give_the_same_history(seed: u64) {
        let random = &mut Rng::with_seed(seed);
        let source = source(random);
        let mut expected = Seen::by(&source);
        prop_assert_eq!(&expected.counts, &counts_of(&entries(&source)));
        expected.episodes = window_of(expected.episodes);

        let disk = Arc::new(TestDisk::default());
        let (mut tracker, mut mirror) = (disk.open_tracker(bounded(SMALL)), Mirror::default());
        for frames in rearranged(&source, random).chunks(random.choice([1, 7, 100, 10_000]).unwrap()) {
            assert!(tracker.shared.log.writer().unwrap().append(&frames.concat()).is_ok());
            if random.u8(..20) == 0 {
                (tracker, mirror) = (disk.open_tracker(bounded(SMALL)), Mirror::default());
            }
            mirror.follow(&tracker);
        }
        prop_assert_eq!(Seen::by(&tracker), expected);
    }

    #[test]
    fn an_export_gives_the_same_history_elsewhere_and_nothing_new_at_home(seed: u64) {
        let source = source(&mut Rng::with_seed(seed));
        let (exported, stats, copy) = (entries(&source), source.stats().unwrap(), CoOccurrenceTracker::new());
        copy.learn(exported.clone()).unwrap();
        source.learn(exported).unwrap();
        prop_assert_eq!(Seen::by(&copy), Seen::by(&source));
        prop_assert_eq!(source.stats().unwrap(), stats);
    }

    #[test]
    fn faded_scores_do_not_depend_on_the_order_either(seed: u64) {
        let random = &mut Rng::with_seed(seed);
        let source = source(random);
        let [first, second] = [(); 2].map(|()| {
            let builder = CoOccurrenceTracker::builder().clock(|| UNIX_EPOCH + Duration::from_secs(400));
            let tracker = builder.window(Duration::from_secs(300)).half_life(Duration::from_secs(128)).build().unwrap();
            for frames in rearranged(&source, random).chunks(50) {
                assert!(tracker.shared.log.writer().unwrap().append(&frames.concat()).is_ok());
                internal::refresh(&tracker);
            }
            ["b", "d", "e"].map(|after| tracker.score("b", after))
        });
        prop_assert!(first.iter().zip(second).all(|(a, b)| (a - b).abs() < 1e-12), "{:?} {:?}", first, second);
    }
}
