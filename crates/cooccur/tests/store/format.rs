//! The bytes of `docs/read-the-store.md`, and a store of each version that every later release must open.

use std::fs;
use std::ops::Range;
use std::time::{Duration, UNIX_EPOCH};

use toolcue_cooccur::internal::decode_log;
use toolcue_cooccur::{CoOccurrenceTracker, Forget, Outcome, Placement, StoreError};

use crate::support::{calls, counts, session, sessions};

pub(crate) const HEADER_LEN: usize = 24;

/// Never change this file. It holds every kind of record of version 1.
pub(crate) fn sample_log() -> Vec<u8> {
    fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stores/v1/events.log")).unwrap()
}

pub(crate) fn frame(payload: &[u8]) -> Vec<u8> {
    let start = [
        (payload.len() as u32).to_le_bytes(),
        crc32fast::hash(payload).to_le_bytes(),
    ]
    .concat();
    [&start[..], &crc32fast::hash(&start).to_le_bytes(), payload].concat()
}

/// Where the frames of an undamaged log are.
pub(crate) fn frames(log: &[u8]) -> Vec<Range<usize>> {
    let at =
        |start: usize| Some(start..start + 12 + u32::from_le_bytes(*log[start..].first_chunk()?) as usize);
    std::iter::successors(at(HEADER_LEN), |frame| at(frame.end)).collect()
}

fn header(version: u32) -> Vec<u8> {
    let start = [&b"toolcue\n"[..], &version.to_le_bytes(), &[7; 8]].concat();
    [&start[..], &crc32fast::hash(&start).to_le_bytes()].concat()
}

#[test]
fn the_sample_of_version_1_opens_with_all_that_it_held() {
    let tracker = decode_log(&sample_log()).unwrap();
    assert_eq!(
        counts(&tracker),
        "find>list:1 find>read:2 list>reply:1 read>reply:2 reply>archive:1"
    );
    let stats = tracker.stats().unwrap();
    assert_eq!(
        (
            stats.sessions,
            stats.turns,
            stats.calls,
            stats.failed,
            stats.pairs
        ),
        (2, 3, 8, 1, 1)
    );
    assert_eq!(
        (stats.forgotten, stats.first),
        (3, Some(UNIX_EPOCH + Duration::from_micros(1_700_000_000_000_000)))
    );
    let [logged, live] = &sessions(&tracker)[..] else {
        panic!("there are two sessions")
    };
    assert_eq!(
        (logged.name.as_deref(), &*logged.turns[0].request),
        (Some("logged"), "answer [email]")
    );
    assert_eq!(logged.turns[0].calls[3].outcome, Outcome::Failed);
    let placements: Vec<Placement> = live.calls().map(|call| call.placement).collect();
    assert_eq!(
        placements,
        [Placement::Rank(2), Placement::Missed, Placement::Unknown]
    );
}

#[test]
fn what_the_sample_learned_or_forgot_still_gets_the_same_ids() {
    let tracker = decode_log(&sample_log()).unwrap();
    let logged = session(
        "logged",
        "answer dana@example.com",
        "search read +list !send reply",
    );
    let learned = tracker
        .learn([logged, session("forgotten", "private", "a b")])
        .unwrap();
    assert_eq!((learned.calls, learned.known, learned.amended), (0, 7, 0));
}

#[test]
fn records_are_the_bytes_that_the_format_gives() {
    let folder = tempfile::tempdir().unwrap();
    let tracker = CoOccurrenceTracker::builder()
        .path(folder.path())
        .clock(|| UNIX_EPOCH + Duration::from_micros(300));
    let tracker = tracker.build().unwrap();
    let mut recorder = tracker.session_named("s");
    recorder.ask("hi");
    let mut call = calls("!ls").remove(0);
    call.placement = Placement::Rank(2);
    recorder.record(call).unwrap();
    tracker.record("a", "b").unwrap();

    let log = fs::read(folder.path().join("events.log")).unwrap();
    let key = u64::from_str_radix(&recorder.key().to_string(), 16)
        .unwrap()
        .to_be_bytes();
    let at = [251, 0x58, 0x02];
    let expected = [
        (
            1,
            [
                &at[..],
                &key,
                &[0, 1, 37],
                b"name-043a718774c572bd8a25adbeb1bfcd5c",
                &[2],
                b"hi",
            ]
            .concat(),
        ),
        (2, [&at[..], &key, &[0, 1, 0, 2], b"ls", &[1, 3]].concat()),
        (3, [&at[..], &[1], b"a", &[1], b"b"].concat()),
    ];
    assert_eq!((&log[..12], frames(&log).len()), (&header(1)[..12], 3));
    for (range, (kind, fields)) in frames(&log).into_iter().zip(expected) {
        let id = &log[range.start + 13..][..16];
        assert_eq!(log[range], frame(&[&[kind], id, &fields].concat()));
    }
}

#[test]
fn a_kind_from_a_later_release_is_skipped_and_preserved() {
    let folder = tempfile::tempdir().unwrap();
    let (path, future) = (folder.path().join("events.log"), frame(&[200; 40]));
    fs::write(&path, [header(1), future.clone()].concat()).unwrap();
    let tracker = CoOccurrenceTracker::open(&folder).unwrap();
    tracker.record("a", "b").unwrap();
    tracker.record("c", "d").unwrap();
    tracker.forget(&Forget::tool("c")).unwrap();
    let found = tracker.verify().unwrap();
    assert_eq!(
        (
            counts(&tracker).as_str(),
            found.unknown_records,
            found.damage.len()
        ),
        ("a>b:1", 1, 0)
    );
    assert!(fs::read(&path).unwrap()[HEADER_LEN..].starts_with(&future));
}

#[test]
fn a_newer_version_is_refused_and_nothing_changes() {
    let folder = tempfile::tempdir().unwrap();
    let (path, log) = (
        folder.path().join("events.log"),
        [header(2), vec![1, 2, 3]].concat(),
    );
    let opened_earlier = CoOccurrenceTracker::open(&folder).unwrap();
    fs::write(&path, &log).unwrap();
    let error = CoOccurrenceTracker::open(&folder).unwrap_err();
    assert!(matches!(
        error,
        StoreError::NewerFormat {
            found: 2,
            supported: 1,
            ..
        }
    ));
    assert!(
        error.to_string().contains("events.log") && error.to_string().contains("upgrade"),
        "{error}"
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert!(matches!(
        opened_earlier.record("a", "b"),
        Err(StoreError::NewerFormat { .. })
    ));
    assert_eq!(fs::read(&path).unwrap(), log);
}

#[test]
fn a_call_takes_under_128_bytes_even_with_a_turn_to_every_two() {
    let tracker = CoOccurrenceTracker::new();
    let mut recorder = tracker.session_named("0b9c1f4e-7a52-4d0e-9c3b-5e1f2a6d8b70");
    for _ in 0..500 {
        recorder.ask("open a pull request");
        for call in calls("mcp__github__create_pull_request mcp__github__request_copilot_review") {
            recorder.record(call).unwrap();
        }
    }
    let stats = tracker.stats().unwrap();
    assert!(
        stats.bytes - stats.request_bytes <= 128 * stats.calls,
        "{stats:?}"
    );
}
