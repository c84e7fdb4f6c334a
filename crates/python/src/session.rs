//! One conversation, which threads may share.

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use toolcue::{Call, Entry, Outcome, Router};
use toolcue_traces::session_line;

use crate::failure::Failure;
use crate::gate::{generation, inside};
use crate::limits::Settings;
use crate::shortlist::Shortlist;
use crate::values::{Text, loads};

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Session {
    router: Router,
    name: Option<String>,
    settings: Arc<Settings>,
    /// With the generation of the process that started it.
    live: Mutex<(usize, toolcue::Session)>,
}

impl Session {
    pub(crate) fn new(router: Router, name: Option<String>, settings: Arc<Settings>) -> Self {
        let live = Mutex::new((generation(), start(&router, name.as_deref())));
        Self { router, name, settings, live }
    }

    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut toolcue::Session) -> Result<T, Failure> + Send,
    ) -> PyResult<T> {
        inside(py, || {
            let (born, session) = &mut *self.live.lock();
            // A forked copy would give its events the ids of its parent's next ones, and they would be lost.
            if *born != generation() {
                let mut fresh = start(&self.router, self.name.as_deref());
                if let Some(turn) = session.transcript().turns.last() {
                    fresh.ask(&turn.request);
                }
                (*born, *session) = (generation(), fresh);
            }
            work(session)
        })
    }
}

fn start(router: &Router, name: Option<&str>) -> toolcue::Session {
    name.map_or_else(|| router.session(), |name| router.session_named(name))
}

#[pymethods]
impl Session {
    fn ask(&self, py: Python<'_>, request: Text) -> PyResult<()> {
        self.with(py, |session| {
            session.ask(&request.0);
            Ok(())
        })
    }

    fn route(&self, py: Python<'_>, limits: &Bound<'_, PyDict>) -> PyResult<Shortlist> {
        let limits = self.settings.limits(limits)?;
        self.with(py, |session| Ok(session.route(&limits)?.into()))
    }

    fn search(&self, py: Python<'_>, query: Text, limits: &Bound<'_, PyDict>) -> PyResult<Shortlist> {
        let limits = self.settings.limits(limits)?;
        self.with(py, |session| Ok(session.search(&query.0, &limits)?.into()))
    }

    fn record(&self, py: Python<'_>, tool: Text, failed: bool, together: bool) -> PyResult<()> {
        let call = Call::new(tool.0, if failed { Outcome::Failed } else { Outcome::Ok });
        self.with(py, |session| Ok(session.record_call(if together { call.together() } else { call })?))
    }

    fn transcript<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        loads(py, &self.with(py, |session| Ok(session_line(&Entry::Session(session.transcript().clone()))))?)
    }
}
