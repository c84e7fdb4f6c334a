//! The history.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use toolcue::{CoOccurrenceTracker, Forget};
use toolcue_binding::history;

use crate::failure::Failure;
use crate::gate::inside;
use crate::values::{Text, count, duration, parsed, plain, time};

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
                .lock_timeout(duration("lock_timeout", lock_timeout)?)
                .window(window.map(|seconds| duration("window", seconds)).transpose()?)
                .half_life(
                    half_life
                        .map(|seconds| duration("half_life", seconds))
                        .transpose()?,
                );
            if let Some(path) = path {
                builder = builder.path(path);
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
    fn learn<'py>(
        &self,
        py: Python<'py>,
        items: Vec<(Text, Option<Text>)>,
    ) -> PyResult<(Bound<'py, PyAny>, Vec<String>)> {
        let items = items
            .into_iter()
            .map(|(json, name)| (json.0, name.map(|name| name.0)));
        let (learned, left_out) = inside(py, || Ok(history::learn(&self.0, items)?))?;
        Ok((plain(py, &learned)?, left_out))
    }

    /// Also returns what was skipped.
    fn learn_logs<'py>(
        &self,
        py: Python<'py>,
        paths: Vec<PathBuf>,
        strict: bool,
    ) -> PyResult<(Bound<'py, PyAny>, Vec<String>)> {
        let (learned, skipped) = inside(py, || Ok(history::learn_logs(&self.0, &paths, strict)?))?;
        Ok((plain(py, &learned)?, skipped))
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &inside(py, || Ok(history::stats(&self.0)?))?)
    }

    fn verify<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &inside(py, || Ok(self.0.verify()?))?)
    }

    fn rename(&self, py: Python<'_>, old: Text, new: Text) -> PyResult<u64> {
        inside(py, || Ok(self.0.rename(old.0, new.0)?))
    }

    fn forget<'py>(
        &self,
        py: Python<'py>,
        what: (Option<Text>, Option<Text>, Option<f64>, Option<f64>),
        dry_run: bool,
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
            Ok(self.0.forget(&what.dry_run(dry_run))?)
        })?;
        plain(py, &gone)
    }
}
