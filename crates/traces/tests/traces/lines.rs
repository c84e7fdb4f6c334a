use std::time::{Duration, UNIX_EPOCH};

use proptest::option::of;
use proptest::prelude::*;
use toolcue_cooccur::{Call, Entry, EventId, Link, Outcome, Pair, Placement, SessionKey, Transcript, Turn};
use toolcue_traces::{LogItem, LogReader, parse_session, session_line};

use crate::{seeded, sketch};

#[test]
fn steps_failures_and_unordered_turns_are_read() {
    let read = |line| sketch(&parse_session(line).unwrap());
    assert_eq!(
        read(r#"{"turns":[{"query":"q","calls":["a","b","c"],"steps":[4,4,9],"failed":[2]}]}"#),
        "q: a+b c!"
    );
    assert_eq!(
        read(r#"{"session":7,"ordered":false,"turns":[{"calls":["a","b"]},{"query":"r"}]}"#),
        ": a+b | r:"
    );
}

#[test]
fn defaults_are_left_out() {
    let session = Transcript::new([Turn::new("q").with_calls(["a", "b"])]);
    assert_eq!(
        session_line(&session.into()),
        r#"{"turns":[{"query":"q","calls":["a","b"]}]}"#
    );
    assert_eq!(
        session_line(&Pair::new("a", "\u{9b}").into()),
        r#"{"pair":["a","\u009b"]}"#
    );
}

#[test]
fn malformed_lines_say_what_is_wrong() {
    for (turn, fault) in [
        (
            r#"{"calls":["a"],"steps":[0,1]}"#,
            r#"turn 1: "steps" has 2 entries, but "calls" has 1"#,
        ),
        (r#"{"calls":["a","b"],"steps":[1,0]}"#, r#""steps" goes down"#),
        (r#"{"calls":["a"],"failed":[1]}"#, r#""failed" has the index 1"#),
        (r#"{"calls":["a"],"breaks":[3]}"#, r#""breaks" has the index 3"#),
        (r#"{"calls":["a"],"ranks":[]}"#, r#""ranks" has 0 entries"#),
        (r#"{"calls":["a"],"at":["noon"]}"#, r#""noon" is not a time"#),
        (r#"{"calls":[""]}"#, "a tool name is empty"),
        (r#"{"role":"user"}"#, "neither"),
        ("3", "expected a turn"),
    ] {
        let message = parse_session(&format!(r#"{{"turns":[{turn}]}}"#))
            .unwrap_err()
            .to_string();
        assert!(message.contains(fault), "{message}");
    }
    assert!(
        parse_session("{}")
            .unwrap_err()
            .to_string()
            .contains(r#""turns" is missing"#)
    );
}

fn entry() -> impl Strategy<Value = Entry> {
    let at =
        || of((0..4_000_000_000_000_000u64).prop_map(|micros| UNIX_EPOCH + Duration::from_micros(micros)));
    let id = || of(".*".prop_map(|text| EventId::from_text(&text)));
    let link = prop::sample::select(&[Link::Next, Link::Together, Link::AfterGap][..]);
    let placement = prop_oneof![
        Just(Placement::Unknown),
        Just(Placement::Missed),
        (1..99u32).prop_map(Placement::Rank)
    ];
    let call = (".+", any::<bool>(), link, placement, at(), id()).prop_map(
        |(tool, failed, link, placement, at, id)| {
            let mut call = Call::new(tool, if failed { Outcome::Failed } else { Outcome::Ok });
            (call.link, call.placement, call.at, call.id) = (link, placement, at, id);
            call
        },
    );
    let turn = (".*", prop::collection::vec(call, 0..5), at(), id()).prop_map(|(request, calls, at, id)| {
        let mut turn = Turn::new(request).with_calls(calls);
        (turn.at, turn.id) = (at, id);
        if let Some(first) = turn
            .calls
            .first_mut()
            .filter(|first| first.link == Link::Together)
        {
            first.link = Link::Next;
        }
        turn
    });
    let session = (prop::collection::vec(turn, 0..4), of(".*"), of(".*")).prop_map(|(turns, name, key)| {
        let mut session = Transcript::new(turns);
        (session.name, session.key) = (name, key.map(|key| SessionKey::from_text(&key)));
        session.origin = Some("log:1".to_owned());
        Entry::from(session)
    });
    let pair = (".+", ".+", at(), id()).prop_map(|(before, after, at, id)| {
        let mut pair = Pair::new(before, after);
        (pair.at, pair.id, pair.origin) = (at, id, Some("log:1".to_owned()));
        Entry::from(pair)
    });
    prop_oneof![4 => session, 1 => pair]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_line_loses_nothing(entry in entry()) {
        let mut items = Vec::new();
        LogReader::new().read(session_line(&entry).as_bytes(), "log", |item| {
            items.push(item);
            std::ops::ControlFlow::Continue(())
        }).unwrap();
        items.retain(|item| !matches!(item, LogItem::Warning(_)));
        // The reader adds a fingerprint, which is no part of the line.
        match items.first_mut() {
            Some(LogItem::Entry(Entry::Session(session))) => session.fingerprint = None,
            Some(LogItem::Entry(Entry::Pair(pair))) => pair.fingerprint = None,
            _ => {}
        }
        prop_assert_eq!(items, [LogItem::Entry(entry)]);
    }
}
