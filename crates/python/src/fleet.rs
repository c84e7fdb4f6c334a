//! Sharing history through PostgreSQL.

use parking_lot::Mutex;
use pyo3::prelude::*;
use toolcue_postgres::Synced;

use crate::failure::Failure;
use crate::gate::inside;
use crate::tracker::Tracker;
use crate::values::duration;

/// Pushed, pulled, erased and unreadable.
type Moved = (u64, u64, u64, u64);

/// What a task has moved, and why its latest sync failed.
type Status = (Moved, Option<PyErr>);

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Fleet(toolcue_postgres::Fleet);

/// Its thread does not pass the gate, so the Python side stops it before a fork.
#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct SyncTask(Mutex<Option<toolcue_postgres::SyncTask>>);

fn moved(synced: Synced) -> Moved {
    (synced.pushed, synced.pulled, synced.erased, synced.unreadable)
}

#[pymethods]
impl Fleet {
    #[new]
    fn new(py: Python<'_>, url: Option<&str>, scope: &str, timeout: f64) -> PyResult<Self> {
        inside(py, || {
            let fleet = url.map_or_else(toolcue_postgres::Fleet::from_env, toolcue_postgres::Fleet::new)?;
            Ok(Self(fleet.scope(scope).timeout(duration("timeout", timeout)?)))
        })
    }

    fn sync(&self, py: Python<'_>, tracker: &Tracker) -> PyResult<Moved> {
        inside(py, || Ok(moved(self.0.sync(&tracker.0)?)))
    }

    fn spawn(&self, py: Python<'_>, tracker: &Tracker, interval: f64) -> PyResult<SyncTask> {
        let interval = duration("interval", interval)?;
        inside(py, || {
            Ok(SyncTask(Mutex::new(Some(
                self.0.spawn(tracker.0.clone(), interval),
            ))))
        })
    }
}

#[pymethods]
impl SyncTask {
    fn status(&self, py: Python<'_>) -> PyResult<Status> {
        let status = inside(py, || {
            Ok(self
                .0
                .lock()
                .as_ref()
                .map(|task| (task.total(), task.last_error())))
        })?;
        let (total, error) = status.unwrap_or_default();
        Ok((
            moved(total),
            error.map(|error| Failure::from(error).into_exception(py)),
        ))
    }

    fn stop(&self, py: Python<'_>) -> PyResult<Status> {
        let (total, error) = inside(py, || {
            let Some(task) = self.0.lock().take() else {
                return Ok(Default::default());
            };
            let so_far = task.total();
            Ok(task
                .stop()
                .map_or_else(|error| (so_far, Some(error)), |total| (total, None)))
        })?;
        Ok((
            moved(total),
            error.map(|error| Failure::from(error).into_exception(py)),
        ))
    }
}
