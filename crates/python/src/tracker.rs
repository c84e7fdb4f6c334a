//! The history.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use serde_json::{Value, json};
use toolcue::{CoOccurrenceTracker, Entry, Forget, Learned};
use toolcue_traces::{LogItem, LogReader};

use crate::failure::Failure;
use crate::gate::inside;
use crate::router::transcript;
use crate::values::{Text, count, duration, parsed, plain, time, timestamp};

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Tracker(pub(crate) CoOccurrenceTracker);

#[pymethods]
impl Tracker {
    #[new]
    fn new(
        py: Python<'_>,
        path: Option<PathBuf>,
        requests: &str,
        fsync: bool,
        lock_timeout: f64,
        window: Option<f64>,
        half_life: Option<f64>,
    ) -> PyResult<Self> {
        inside(py, || {
            let mut builder = CoOccurrenceTracker::builder()
                .requests(parsed(requests)?)
                .fsync(fsync)
                .lock_timeout(duration("lock_timeout", lock_timeout)?);
            if let Some(path) = path {
                builder = builder.path(path);
            }
            if let Some(window) = window {
                builder = builder.window(duration("window", window)?);
            }
            if let Some(half_life) = half_life {
                builder = builder.half_life(duration("half_life", half_life)?);
            }
            Ok(Self(builder.build()?))
        })
    }

    fn path(&self) -> Option<&Path> {
        self.0.path()
    }

    fn damage(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        inside(py, || {
            Ok(self.0.damage().iter().map(ToString::to_string).collect())
        })
    }

    fn record(&self, py: Python<'_>, before: Text, after: Text) -> PyResult<()> {
        inside(py, || Ok(self.0.record(before.0, after.0)?))
    }

    fn score(&self, py: Python<'_>, before: Text, after: Text) -> PyResult<f64> {
        inside(py, || Ok(self.0.score(before.0, after.0)))
    }

    fn top_k(&self, py: Python<'_>, before: Text, k: &Bound<'_, PyAny>) -> PyResult<Vec<(String, f64)>> {
        let k = count("k", k)?;
        inside(py, || Ok(self.0.top_k(before.0, k)))
    }

    fn counts(&self, py: Python<'_>) -> PyResult<BTreeMap<String, BTreeMap<String, u64>>> {
        inside(py, || {
            toolcue_traces::internal::check_pairs_can_be_listed(&self.0)?;
            Ok(self.0.export())
        })
    }

    /// Each item is JSON with the name to give it. Nothing is learned unless all can be read.
    fn learn<'py>(&self, py: Python<'py>, items: Vec<(Text, Option<Text>)>) -> PyResult<Bound<'py, PyAny>> {
        let learned = inside(py, || {
            let entries = items.into_iter().map(|(json, name)| entry(&json, name));
            Ok(self.0.learn(entries.collect::<Result<Vec<_>, _>>()?)?)
        })?;
        plain(py, &learned_json(learned))
    }

    /// Also returns what was skipped.
    fn learn_logs<'py>(
        &self,
        py: Python<'py>,
        paths: Vec<PathBuf>,
        strict: bool,
    ) -> PyResult<(Bound<'py, PyAny>, Vec<String>)> {
        let (learned, skipped) = inside(py, || {
            let (reader, mut importer) = (LogReader::new().strict(strict), self.0.importer());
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
        })?;
        Ok((plain(py, &learned_json(learned))?, skipped))
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let stats = inside(py, || Ok(self.0.stats()?))?;
        let stats = json!({
            "sessions": stats.sessions, "turns": stats.turns, "calls": stats.calls, "failed": stats.failed,
            "pairs": stats.pairs, "tools": stats.tools, "forgotten": stats.forgotten, "bytes": stats.bytes,
            "request_bytes": stats.request_bytes,
            "first": stats.first.map(timestamp), "last": stats.last.map(timestamp),
        });
        plain(py, &stats)
    }

    fn verify<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let found = inside(py, || Ok(self.0.verify()?))?;
        let damage = found
            .damage
            .iter()
            .map(|damage| json!({"offset": damage.offset, "length": damage.length}));
        let found = json!({
            "records": found.records, "unknown_records": found.unknown_records,
            "damage": damage.collect::<Vec<_>>(), "incomplete_bytes": found.incomplete_bytes,
        });
        plain(py, &found)
    }

    fn rename(&self, py: Python<'_>, old: Text, new: Text) -> PyResult<u64> {
        inside(py, || Ok(self.0.rename(old.0, new.0)?))
    }

    fn forget<'py>(
        &self,
        py: Python<'py>,
        what: (Option<Text>, Option<Text>, Option<f64>, Option<f64>),
        dry_run: bool,
        fleet: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let gone = inside(py, || {
            let what = match what {
                (Some(session), None, None, None) => Forget::session(session.0),
                (None, Some(tool), None, None) => Forget::tool(tool.0),
                (None, None, Some(before), None) => Forget::before(time("before", before)?),
                (None, None, None, Some(age)) => Forget::older_than(duration("older_than", age)?),
                _ => {
                    return Err(Failure::setting(
                        "name exactly one of session, tool, before and older_than",
                    ));
                }
            };
            Ok(self.0.forget(&what.dry_run(dry_run).fleet(fleet))?)
        })?;
        let gone = json!({
            "sessions": gone.sessions, "turns": gone.turns, "calls": gone.calls, "pairs": gone.pairs,
            "damaged_bytes": gone.damaged_bytes,
        });
        plain(py, &gone)
    }
}

/// A session, a list of messages, or the `{"pair": [...]}` of an export.
fn entry(json: &Text, name: Option<Text>) -> Result<Entry, Failure> {
    match transcript(json) {
        Ok(session) => Ok(name
            .into_iter()
            .fold(session, |session, name| session.named(name.0))
            .into()),
        Err(failure) => pair(&json.0).ok_or(failure),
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

fn learned_json(learned: Learned) -> Value {
    json!({
        "sessions": learned.sessions, "calls": learned.calls, "known": learned.known,
        "amended": learned.amended, "pairs": learned.pairs,
    })
}
