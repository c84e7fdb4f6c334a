//! One conversation, which threads may share.

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use toolcue::{Call, Entry, Outcome, Router};
use toolcue_traces::session_line;

use crate::failure::Failure;
use crate::gate::inside;
use crate::limits::Settings;
use crate::router::transcript;
use crate::shortlist::Shortlist;
use crate::values::{Names, Text, loads};

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Session {
    inner: Mutex<toolcue::Session>,
    router: Router,
    settings: Arc<Settings>,
}

impl Session {
    pub(crate) fn new(session: toolcue::Session, router: Router, settings: Arc<Settings>) -> Self {
        Self {
            inner: Mutex::new(session),
            router,
            settings,
        }
    }

    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut toolcue::Session) -> Result<T, Failure> + Send,
    ) -> PyResult<T> {
        inside(py, || work(&mut self.inner.lock()))
    }
}

#[pymethods]
impl Session {
    fn ask(&self, py: Python<'_>, request: Text) -> PyResult<()> {
        self.with(py, |session| {
            session.ask(&request.0);
            Ok(())
        })
    }

    fn resume(&self, py: Python<'_>, so_far: Text, shown: Names) -> PyResult<()> {
        self.with(py, |session| {
            session.resume(&transcript(&so_far)?, &shown.0);
            Ok(())
        })
    }

    fn route(&self, py: Python<'_>, limits: &Bound<'_, PyDict>) -> PyResult<Shortlist> {
        let limits = self.settings.limits_for(&self.router, limits)?;
        self.with(py, |session| Ok(session.route(&limits)?.into()))
    }

    fn search(&self, py: Python<'_>, query: Text, limits: &Bound<'_, PyDict>) -> PyResult<Shortlist> {
        let limits = self.settings.limits_for(&self.router, limits)?;
        self.with(py, |session| Ok(session.search(&query.0, &limits)?.into()))
    }

    fn record(&self, py: Python<'_>, tool: Text, failed: bool, together: bool) -> PyResult<()> {
        let call = Call::new(tool.0, if failed { Outcome::Failed } else { Outcome::Ok });
        self.with(py, |session| {
            Ok(session.record_call(if together { call.together() } else { call })?)
        })
    }

    fn transcript<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        loads(
            py,
            &self.with(py, |session| {
                Ok(session_line(&Entry::Session(session.transcript().clone())))
            })?,
        )
    }
}
