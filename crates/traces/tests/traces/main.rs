//! The log readers, exports and chain mining, through their public interface.

mod chains;
mod claude_code;
mod cline;
mod codex;
mod context;
mod evidence;
mod exports;
mod files;
mod frameworks;
mod lines;
mod messages;
mod platforms;
mod relearning;
mod spans;
mod streams;
mod tables;

use std::ops::ControlFlow;

use serde_json::Value;
use toolcue_cooccur::{Call, CoOccurrenceTracker, Entry, Outcome, Transcript, Turn};
use toolcue_traces::{LogError, LogItem, LogReader};

/// The sessions and the notices that a reader gave.
#[derive(Debug, Default, PartialEq)]
struct Found {
    sessions: Vec<Transcript>,
    skipped: Vec<String>,
    warnings: Vec<String>,
}

impl Found {
    fn add(&mut self, item: LogItem) -> ControlFlow<()> {
        match item {
            LogItem::Entry(Entry::Session(transcript)) => self.sessions.push(transcript),
            LogItem::Skipped(skipped) => self.skipped.push(skipped.to_string()),
            LogItem::Warning(warning) => self.warnings.push(warning.to_string()),
            other => panic!("unexpected {other:?}"),
        }
        ControlFlow::Continue(())
    }

    fn sketches(&self) -> Vec<String> {
        self.sessions.iter().map(sketch).collect()
    }

    fn names(&self) -> Vec<&str> {
        self.sessions
            .iter()
            .map(|session| session.name.as_deref().unwrap_or("-"))
            .collect()
    }
}

fn try_read(log: impl AsRef<[u8]>) -> Result<Found, LogError> {
    let mut found = Found::default();
    LogReader::new()
        .read(log.as_ref(), "log", |item| found.add(item))
        .map(|_| found)
}

/// Reads a log that has nothing wrong with it.
fn read(log: impl AsRef<[u8]>) -> Found {
    let found = try_read(log).unwrap();
    assert_eq!(found.skipped, [""; 0]);
    found
}

fn refusal(log: impl AsRef<[u8]>) -> String {
    try_read(log).unwrap_err().to_string()
}

fn jsonl(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// A session at a glance: `request: a+b c! | next request: d`, where `+` joins a step and `!` is a failure.
fn sketch(transcript: &Transcript) -> String {
    let turns = transcript.turns.iter().map(|turn| {
        let steps = turn.steps().map(|step| {
            let calls = step
                .iter()
                .map(|call| format!("{}{}", call.tool, if call.succeeded() { "" } else { "!" }));
            format!(" {}", calls.collect::<Vec<_>>().join("+"))
        });
        format!("{}:{}", turn.request, steps.collect::<String>())
    });
    turns.collect::<Vec<_>>().join(" | ")
}

/// The times of a session's calls, in microseconds since 1970.
fn times(transcript: &Transcript) -> Vec<u128> {
    transcript
        .calls()
        .map(|call| {
            call.at
                .unwrap()
                .duration_since(std::time::UNIX_EPOCH)
                .unwrap()
                .as_micros()
        })
        .collect()
}

/// 2026-05-04T10:30:00Z.
const MAY_4: u128 = 1_777_890_600_000_000;

fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config {
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

/// A session of one turn from steps written as in [`sketch`].
fn run(steps: &str) -> Transcript {
    let calls = steps.split_whitespace().flat_map(|step| {
        step.split('+').enumerate().map(|(index, tool)| {
            let call = tool
                .strip_suffix('!')
                .map_or_else(|| tool.into(), |tool| Call::new(tool, Outcome::Failed));
            if index > 0 { call.together() } else { call }
        })
    });
    Transcript::new([Turn::new("go").with_calls(calls)])
}

fn history(sessions: impl IntoIterator<Item = Transcript>) -> CoOccurrenceTracker {
    let tracker = CoOccurrenceTracker::new();
    tracker.learn(sessions).unwrap();
    tracker
}
