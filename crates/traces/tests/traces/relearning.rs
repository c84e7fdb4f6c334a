//! `released/store` is what toolcue 0.1.0 made of `released/logs`, each of which it misread. It is never regenerated.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use tempfile::TempDir;
use toolcue_cooccur::{Call, CoOccurrenceTracker, Forget, Transcript};
use toolcue_traces::{LogItem, LogReader};

use crate::{Found, MAY_4, jsonl, read};

fn released(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/released")
        .join(path)
}

fn released_store() -> (TempDir, CoOccurrenceTracker) {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(released("store")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    let tracker = CoOccurrenceTracker::builder()
        .path(folder.path())
        .build()
        .unwrap();
    (folder, tracker)
}

fn logs() -> Vec<Transcript> {
    let mut found = Found::default();
    LogReader::new()
        .read_path(released("logs"), |item| found.add(item))
        .unwrap();
    found.sessions
}

#[test]
fn a_store_of_misread_logs_opens_whole_and_settles_after_one_more_reading() {
    let (_folder, tracker) = released_store();
    assert!(tracker.verify().unwrap().damage.is_empty());
    assert_eq!(json!(tracker.export())["mix"], json!({"vent": 1}));
    tracker.learn(logs()).unwrap();
    assert_eq!(tracker.learn(logs()).unwrap().calls, 0);
}

#[test]
fn a_misread_log_with_times_adds_no_call_twice() {
    let (_folder, tracker) = released_store();
    let log = fs::read(released("logs/spans.jsonl")).unwrap();
    assert_eq!(tracker.learn(read(log).sessions).unwrap().calls, 0);
}

#[test]
fn a_new_store_gets_the_corrected_reading_once() {
    let tracker = CoOccurrenceTracker::new();
    let calls: usize = logs().iter().map(|session| session.calls().count()).sum();
    assert_eq!(tracker.learn(logs()).unwrap().calls, calls as u64);
    assert_eq!(tracker.learn(logs()).unwrap().calls, 0);
    let follows = json!(tracker.export()).to_string();
    assert!(
        follows.contains(r#""load":{"#) && !follows.contains("ToolSearch") && !follows.contains("\"exec\""),
        "{follows}"
    );
}

/// A later line can change how an earlier one is read: it respells a name, or shows a search to be the gateway's.
#[test]
fn a_log_that_is_learned_after_each_line_counts_no_call_twice() {
    for (file, expected) in [
        ("claude.jsonl", 5),
        ("codex.jsonl", 3),
        ("codex-subagent.jsonl", 1),
    ] {
        // The hosts give each line a time, which the samples leave out.
        let sample = fs::read_to_string(released("logs").join(file)).unwrap();
        let timed = sample.lines().zip(1..).map(|(line, second)| {
            let mut record: Value = serde_json::from_str(line).unwrap();
            record["timestamp"] = json!(MAY_4 / 1_000_000 + second);
            record
        });
        let (log, tracker) = (jsonl(&Vec::from_iter(timed)), CoOccurrenceTracker::new());
        let ends = log.match_indices('\n').map(|(end, _)| end);
        let learned: u64 = ends
            .map(|end| tracker.learn(read(&log[..end]).sessions).unwrap().calls)
            .sum();
        assert_eq!(learned, expected, "{file}");
    }
}

/// The calls and pairs that a log adds, if it is at this path.
fn added(tracker: &CoOccurrenceTracker, path: &str, log: &str) -> u64 {
    let mut entries = Vec::new();
    let take = |item| {
        if let LogItem::Entry(entry) = item {
            entries.push(entry);
        }
        ControlFlow::Continue(())
    };
    LogReader::new().read(log.as_bytes(), path, take).unwrap();
    let learned = tracker.learn(entries).unwrap();
    learned.calls + learned.pairs
}

const RUN: &str = "{\"turns\":[{\"query\":\"go\",\"calls\":[\"a\",\"b\"]}]}\n";
const PAIR: &str = "{\"pair\":[\"a\",\"b\"]}\n";

#[test]
fn a_log_that_has_moved_adds_only_what_is_new() {
    let (tracker, log) = (CoOccurrenceTracker::new(), [RUN, RUN, PAIR, PAIR].concat());
    assert_eq!(added(&tracker, "here", &log), 6);
    assert_eq!(added(&tracker, "there", &log), 0);
    let grown = log.replacen("\"b\"]}]", "\"b\",\"c\"]}]", 1) + RUN;
    assert_eq!(added(&tracker, "elsewhere", &grown), 3);
    assert_eq!(json!(tracker.export())["b"], json!({"c": 1}));
    let other = RUN.replace("go", "stop") + RUN + PAIR;
    assert_eq!(added(&tracker, "other", &other), 5);
    tracker.forget(&Forget::tool("a")).unwrap();
    assert_eq!(added(&tracker, "archive", &log), 0);
}

#[test]
fn a_corrected_line_leaves_the_later_ones_known() {
    let tracker = CoOccurrenceTracker::new();
    assert_eq!(added(&tracker, "log", &[RUN, "{\"tur\n", RUN, PAIR].concat()), 5);
    assert_eq!(added(&tracker, "log", &[RUN, RUN, RUN, PAIR].concat()), 2);
}

#[test]
fn a_session_that_was_stored_by_its_path_alone_stays_known() {
    let (tracker, mut sessions) = (CoOccurrenceTracker::new(), read(RUN).sessions);
    sessions[0].fingerprint = None;
    tracker.learn(sessions).unwrap();
    assert_eq!(added(&tracker, "log", RUN), 0);
}

#[test]
fn a_log_of_requests_that_repeat_the_conversation_counts_each_call_once() {
    let line = |run: &str, calls: usize| {
        let call = |number| json!({"role": "assistant", "tool_calls": [{"id": format!("{run}{number}"), "function": {"name": "a"}}]});
        json!({"messages": Value::from_iter([json!({"role": "user", "content": "go"})].into_iter().chain((0..calls).map(call)))})
    };
    let log = jsonl(&[
        line("x", 1),
        line("y", 1),
        line("x", 2),
        line("y", 2),
        line("x", 3),
    ]);
    let tracker = CoOccurrenceTracker::new();
    assert_eq!(
        [added(&tracker, "log", &log), added(&tracker, "log", &log)],
        [5, 0]
    );
}

#[test]
fn a_call_that_the_gateway_recorded_is_not_learned_from_the_hosts_log() {
    let second = (MAY_4 / 1_000_000) as u64;
    let log = |session: &str, at: Option<u64>| {
        let calls = [
            ("Bash", json!({})),
            ("mcp__gw__call_tool", json!({"name": "git__log"})),
        ];
        let calls = calls
            .into_iter()
            .chain([("mcp__toolcue__git__status", json!({}))]);
        jsonl(&Vec::from_iter(calls.map(|(tool, input)| {
            json!({"hook_event_name": "PostToolUse", "session_id": session, "timestamp": at, "tool_name": tool, "tool_input": input})
        })))
    };
    let gateway = || {
        let tracker = CoOccurrenceTracker::new();
        let mut recorder = tracker.session();
        for tool in ["git__log", "git__status"] {
            let mut call = Call::from(tool);
            call.at = Some(UNIX_EPOCH + Duration::from_secs(second + 20));
            recorder.record(call).unwrap();
        }
        tracker
    };
    let (tracker, same) = (gateway(), log("same", Some(second)));
    assert_eq!(
        [added(&tracker, "log", &same), added(&tracker, "log", &same)],
        [1, 0]
    );
    assert_eq!(
        added(&tracker, "log", &log("a day before", Some(second - 86_400))),
        3
    );
    assert_eq!(added(&gateway(), "log", &log("untimed", None)), 1);
    let pinned = same.replace("toolcue", "other");
    assert_eq!(added(&gateway(), "log", &pinned), 1);
    // Each recorded call stands for one logged call, and a store without the gateway's records gets them all.
    let two = same + &log("twin", Some(second));
    assert_eq!(added(&gateway(), "log", &two), 4);
    assert_eq!(added(&CoOccurrenceTracker::new(), "log", &two), 6);
}

#[test]
fn a_resumed_session_that_is_learned_without_its_original_adds_only_its_own_calls() {
    let log = |session: &str, milliseconds: &[u32]| {
        jsonl(&Vec::from_iter(milliseconds.iter().map(|at| {
            json!({"type": "assistant", "sessionId": session, "uuid": format!("u{at}"),
                   "timestamp": format!("2026-05-04T10:30:00.{at}Z"),
                   "message": {"content": [{"type": "tool_use", "id": format!("t{at}"), "name": "a"}]}})
        })))
    };
    let (original, resumed) = (log("first", &[100, 200]), log("second", &[100, 200, 300]));
    for (logs, expected) in [([&original, &resumed], [2, 1]), ([&resumed, &original], [3, 0])] {
        let tracker = CoOccurrenceTracker::new();
        assert_eq!(logs.map(|log| added(&tracker, "log", log)), expected);
        assert_eq!(logs.map(|log| added(&tracker, "log", log)), [0, 0]);
        assert_eq!(added(&tracker, "log", &log("other", &[150, 200])), 2);
    }
}

#[test]
fn a_fingerprint_does_not_depend_on_a_redacted_value() {
    let fingerprint = |verb: &str, address: &str| {
        let call = json!({"function": {"name": "mail", "arguments": {"to": address}}});
        let log = json!([{"role": "user", "content": format!("{verb} {address}")},
                         {"role": "assistant", "tool_calls": [call]}]);
        read(log.to_string()).sessions[0].fingerprint.unwrap()
    };
    let dana = fingerprint("mail", "dana@example.com");
    assert_eq!(dana, fingerprint("mail", "lee@example.org"));
    assert_ne!(dana, fingerprint("thank", "dana@example.com"));
}
