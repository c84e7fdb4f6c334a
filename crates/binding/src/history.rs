//! Learning history, and measuring it.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::PathBuf;

use serde_json::{Value, json};
use toolcue::{CoOccurrenceTracker, Entry, Learned};
use toolcue_traces::{LogItem, LogReader};

use crate::Failure;
use crate::routing::transcript_and_warning;
use crate::values::timestamp;

/// Each item is JSON with the name to give it. Nothing is learned unless all can be read. Also returns
/// what was left out.
pub fn learn(
    tracker: &CoOccurrenceTracker,
    items: impl IntoIterator<Item = (String, Option<String>)>,
) -> Result<(Learned, Vec<String>), Failure> {
    let (mut entries, mut warnings) = (Vec::new(), BTreeSet::new());
    for (json, name) in items {
        let (entry, warning) = entry(&json, name)?;
        entries.push(entry);
        warnings.extend(warning);
    }
    Ok((tracker.learn(entries)?, warnings.into_iter().collect()))
}

/// Also returns what was skipped.
pub fn learn_logs(
    tracker: &CoOccurrenceTracker,
    paths: &[PathBuf],
    strict: bool,
) -> Result<(Learned, Vec<String>), Failure> {
    let (reader, mut importer) = (LogReader::new().strict(strict), tracker.importer());
    let (mut skipped, mut written) = (Vec::new(), Ok(()));
    let read = paths.iter().try_for_each(|path| {
        let summary = reader.read_path(path, |item| {
            match item {
                LogItem::Entry(entry) if written.is_ok() => written = importer.add(entry),
                LogItem::Skipped(what) => skipped.push(what.to_string()),
                LogItem::Warning(what) => skipped.push(what.to_string()),
                _ => {}
            }
            if written.is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        summary.map(drop)
    });
    written?;
    // The logs before one that cannot be read are kept.
    let learned = importer.finish()?;
    read?;
    Ok((learned, skipped))
}

/// `first` and `last` are POSIX timestamps.
pub fn stats(tracker: &CoOccurrenceTracker) -> Result<Value, Failure> {
    let stats = tracker.stats()?;
    Ok(json!({
        "sessions": stats.sessions, "turns": stats.turns, "calls": stats.calls, "failed": stats.failed,
        "pairs": stats.pairs, "tools": stats.tools, "forgotten": stats.forgotten, "bytes": stats.bytes,
        "request_bytes": stats.request_bytes,
        "first": stats.first.map(timestamp), "last": stats.last.map(timestamp),
    }))
}

/// A session, a list of messages, or the `{"pair": [...]}` of an export.
fn entry(json: &str, name: Option<String>) -> Result<(Entry, Option<String>), Failure> {
    match (transcript_and_warning(json), name) {
        (Ok((session, warning)), Some(name)) => Ok((session.named(name).into(), warning)),
        (Ok((session, warning)), None) => Ok((session.into(), warning)),
        (Err(failure), _) => Ok((pair(json).ok_or(failure)?, None)),
    }
}

fn pair(line: &str) -> Option<Entry> {
    let mut found = None;
    let read = LogReader::new()
        .strict(true)
        .read(line.as_bytes(), "pair", |item| {
            if let LogItem::Entry(Entry::Pair(mut pair)) = item {
                // With one origin for all, equal pairs would count once.
                pair.origin = None;
                found = Some(pair.into());
            }
            ControlFlow::Break(())
        });
    read.ok().and(found)
}
