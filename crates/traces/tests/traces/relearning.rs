//! `released/store` is what toolcue 0.1.0 made of `released/logs`, each of which it misread. It is never regenerated.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;
use toolcue_cooccur::{CoOccurrenceTracker, Transcript};
use toolcue_traces::LogReader;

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
