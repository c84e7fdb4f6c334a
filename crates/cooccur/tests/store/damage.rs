//! Cut a log at every byte, and flip every byte.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;
use toolcue_cooccur::internal::decode_log;
use toolcue_cooccur::{CoOccurrenceTracker, Forget};

use crate::format::{HEADER_LEN, frame, frames, sample_log};
use crate::support::{counts, entries, is_on_disk, sessions};

const CALLS: usize = 6;

/// One session whose calls are `t0`, `t1` and so on, in two turns.
struct Sample {
    folder: TempDir,
    log: Vec<u8>,
    /// Where each call's frame is.
    calls: Vec<Range<usize>>,
}

impl Sample {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut session = CoOccurrenceTracker::open(&folder)
            .unwrap()
            .session_named("sample");
        for number in 0..CALLS {
            if number % 3 == 0 {
                session.ask("the next three");
            }
            session.record(format!("t{number}").into()).unwrap();
        }
        let log = fs::read(folder.path().join("events.log")).unwrap();
        let calls = frames(&log)
            .into_iter()
            .filter(|frame| log[frame.start + 12] == 2)
            .collect();
        Self { folder, log, calls }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("events.log")
    }

    fn open_as(&self, log: &[u8]) -> CoOccurrenceTracker {
        fs::write(self.path(), log).unwrap();
        CoOccurrenceTracker::open(&self.folder).unwrap()
    }

    /// Checks that exactly these calls are left, that no lost one joins its neighbours, and that a
    /// new pair can be written and read.
    fn check(&self, tracker: &CoOccurrenceTracker, is_left: impl Fn(&Range<usize>) -> bool) {
        let left: Vec<usize> = (0..CALLS)
            .filter(|&number| is_left(&self.calls[number]))
            .collect();
        let tools: Vec<String> = sessions(tracker)
            .iter()
            .flat_map(|s| s.calls())
            .map(|call| call.tool.clone())
            .collect();
        assert_eq!(
            tools,
            left.iter().map(|number| format!("t{number}")).collect::<Vec<_>>()
        );

        tracker.record("a", "b").unwrap();
        let pairs = left.windows(2).filter(|pair| pair[0] + 1 == pair[1]);
        let expected = pairs.fold("a>b:1".to_owned(), |text, pair| {
            format!("{text} t{}>t{}:1", pair[0], pair[1])
        });
        assert_eq!(counts(tracker), expected);
        assert_eq!(
            counts(&CoOccurrenceTracker::open(&self.folder).unwrap()),
            expected
        );
    }
}

#[test]
fn a_log_cut_at_any_byte_loses_only_its_incomplete_last_frame() {
    let sample = Sample::new();
    let ends: Vec<usize> = frames(&sample.log).iter().map(|frame| frame.end).collect();
    for cut in 0..=sample.log.len() {
        let tracker = sample.open_as(&sample.log[..cut]);
        let whole = ends
            .iter()
            .copied()
            .rfind(|&end| end <= cut)
            .unwrap_or(HEADER_LEN);
        assert_eq!(
            tracker.verify().unwrap().incomplete_bytes,
            cut.saturating_sub(whole) as u64
        );
        assert_eq!(
            fs::read(sample.path()).unwrap().len(),
            cut,
            "reading changes nothing"
        );
        sample.check(&tracker, |call| call.end <= cut);
        let after = tracker.verify().unwrap();
        assert_eq!(
            (after.incomplete_bytes, after.damage, tracker.damage()),
            (0, Vec::new(), Vec::new())
        );
    }
}

#[test]
fn a_flip_of_any_byte_is_reported_keeps_its_bytes_and_hides_nothing_else() {
    let sample = Sample::new();
    let frames = frames(&sample.log);
    for (at, mask) in (0..sample.log.len()).flat_map(|at| [(at, 0x01), (at, 0x80), (at, 0xff)]) {
        let mut log = sample.log.clone();
        log[at] ^= mask;
        let hit = frames
            .iter()
            .find(|frame| frame.contains(&at))
            .cloned()
            .unwrap_or(0..HEADER_LEN);
        let tracker = sample.open_as(&log);
        let check_report = || {
            for damage in [tracker.damage(), tracker.verify().unwrap().damage] {
                let found: Vec<_> = damage
                    .iter()
                    .map(|damage| (damage.offset, damage.length))
                    .collect();
                assert_eq!(found, [(hit.start as u64, hit.len() as u64)], "byte {at}");
            }
        };
        check_report();
        sample.check(&tracker, |call| !call.contains(&at));
        check_report();
        assert!(fs::read(sample.path()).unwrap().starts_with(&log));
    }
}

#[test]
fn a_long_stretch_of_zeros_or_noise_hides_nothing_after_it() {
    let (sample, mut random) = (Sample::new(), fastrand::Rng::with_seed(1));
    // Lengths around the size of the reader's buffer put the next frame on its edge.
    for length in (131_040..131_080).chain(262_100..262_150).chain([1 << 20]) {
        let filler = std::iter::repeat_with(|| if length % 2 == 0 { 0 } else { random.u8(..) }).take(length);
        let mut log = sample.log.clone();
        log.splice(sample.calls[2].clone(), filler);
        let tracker = sample.open_as(&log);
        assert_eq!(tracker.damage()[0].length, length as u64);
        assert_eq!(counts(&tracker), "t0>t1:1 t3>t4:1 t4>t5:1");
    }
}

#[test]
fn a_torn_tail_replaced_by_a_frame_of_its_length_is_noticed() {
    let sample = Sample::new();
    let length_of = |tracker: &CoOccurrenceTracker, tool: &str| {
        tracker.record("a", tool).unwrap();
        fs::read(sample.path()).unwrap().len()
    };
    let short = length_of(&sample.open_as(&sample.log), "b");
    length_of(&sample.open_as(&sample.log), "a longer name");
    let reader = sample.open_as(&fs::read(sample.path()).unwrap()[..short]);
    assert_eq!(
        length_of(&CoOccurrenceTracker::open(&sample.folder).unwrap(), "b"),
        short
    );
    assert_eq!(reader.score("a", "b"), 1.0);
}

#[test]
fn forgetting_drops_damaged_bytes_since_they_may_hold_what_is_forgotten() {
    let sample = Sample::new();
    let mut log = sample.log.clone();
    log[HEADER_LEN + 20] ^= 1;
    let tracker = sample.open_as(&log);
    let name = toolcue_cooccur::internal::stored_session_name("sample");
    assert!(is_on_disk(&sample.folder, &name));
    assert_eq!(
        tracker.forget(&Forget::session("sample")).unwrap().damaged_bytes,
        frames(&log)[0].len() as u64
    );
    assert!(!is_on_disk(&sample.folder, &name) && tracker.damage().is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn nonsense_under_a_valid_checksum_is_counted_or_reported(edits: Vec<(usize, u8)>) {
        let sample = sample_log();
        let mut payloads: Vec<Vec<u8>> = frames(&sample).into_iter().map(|frame| sample[frame][12..].to_vec()).collect();
        let count = payloads.len();
        for (at, byte) in edits.into_iter().take(12) {
            let payload = &mut payloads[at % count];
            let index = at / count % payload.len();
            payload[index] = byte;
        }
        let log = payloads.iter().fold(sample[..HEADER_LEN].to_vec(), |log, payload| [log, frame(payload)].concat());
        let tracker = decode_log(&log).unwrap();
        let found = tracker.verify().unwrap();
        prop_assert_eq!(found.records as usize + found.damage.len(), count);
        prop_assert_eq!(tracker.damage(), found.damage);
        CoOccurrenceTracker::new().learn(entries(&tracker)).unwrap();
        tracker.forget(&Forget::tool("read")).unwrap();
        prop_assert!(!tracker.export().contains_key("read"));
    }
}
