//! `released/store` is what toolcue 0.1.0 made of `released/logs`, each of which it misread. It is never regenerated.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use tempfile::TempDir;
use toolcue_cooccur::{CoOccurrenceTracker, Transcript};
use toolcue_traces::LogReader;

use crate::{Found, jsonl, read};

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
fn logs_that_were_misread_add_only_the_calls_that_were_missed() {
    let (_folder, tracker) = released_store();
    // Version 0.1.0 found no call in the Vercel messages.
    for session in logs() {
        let (name, is_vercel) = (session.name.clone(), session.name.as_deref() == Some("v1"));
        assert_eq!(
            tracker.learn([session]).unwrap().calls,
            u64::from(is_vercel),
            "{name:?}"
        );
    }
    assert_eq!(tracker.learn(logs()).unwrap().calls, 0);
}

#[test]
fn a_misread_log_that_has_grown_continues_in_the_corrected_reading() {
    let (_folder, tracker) = released_store();
    let mut log = fs::read_to_string(released("logs/claude.jsonl")).unwrap();
    for (id, tool, new_calls) in [
        ("n1", "ToolSearch", 0),
        ("n2", "unload", 1),
        ("n3", "ToolSearch", 0),
        ("n4", "sweep", 1),
    ] {
        let message = json!({"id": id, "content": [{"type": "tool_use", "id": id, "name": tool}]});
        log += &jsonl(&[json!({"type": "assistant", "sessionId": "c1", "message": message})]);
        assert_eq!(
            tracker.learn(read(&log).sessions).unwrap().calls,
            new_calls,
            "{id}"
        );
    }
    let follows = json!(tracker.export());
    assert_eq!(
        (&follows["vent"], &follows["unload"]),
        (&json!({"unload": 1}), &json!({"sweep": 1}))
    );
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
        let (log, tracker) = (
            fs::read_to_string(released("logs").join(file)).unwrap(),
            CoOccurrenceTracker::new(),
        );
        let ends = log.match_indices('\n').map(|(end, _)| end);
        let learned: u64 = ends
            .map(|end| tracker.learn(read(&log[..end]).sessions).unwrap().calls)
            .sum();
        assert_eq!(learned, expected, "{file}");
    }
}
