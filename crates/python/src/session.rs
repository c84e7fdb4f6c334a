//! One conversation, which threads may share.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use toolcue::{Adapter, Call, Entry, Limits, Outcome, Router};
use toolcue_binding::provider;
use toolcue_binding::routing::{self, Input};
use toolcue_traces::session_line;

use crate::adapter::{OfferedTool, ToolList};
use crate::failure::{Failure, warn};
use crate::gate::inside;
use crate::limits::Settings;
use crate::router::transcript;
use crate::shortlist::Shortlist;
use crate::values::{Names, Text, loads};

type Keywords<'a, 'py> = Option<&'a Bound<'py, PyDict>>;

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Session {
    pub(crate) inner: toolcue::Session,
    pub(crate) adapter: Option<Adapter>,
    pub(crate) router: Router,
    pub(crate) settings: Arc<Settings>,
}

impl Session {
    /// Runs `work` in the library, and passes on the notices that it left.
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&toolcue::Session) -> Result<T, Failure> + Send,
    ) -> PyResult<T> {
        let notices = || match &self.adapter {
            Some(adapter) => adapter.take_notices(),
            None => Vec::from_iter(toolcue::internal::take_embeddings_warning(&self.router)),
        };
        let (result, notices) = inside(py, || Ok((work(&self.inner)?, notices())))?;
        warn(py, notices)?;
        Ok(result)
    }

    /// The session's own limits, with these keywords laid over them.
    fn limits(&self, py: Python<'_>, keywords: Keywords) -> PyResult<Limits> {
        let keywords = keywords.cloned().unwrap_or_else(|| PyDict::new(py));
        let own = self.adapter.as_ref().map(|_| self.inner.limits());
        self.settings.limits_for(&self.router, own, &keywords)
    }
}

#[pymethods]
impl Session {
    fn ask(&self, py: Python<'_>, request: Text) -> PyResult<()> {
        self.with(py, |session| {
            session.ask(&request);
            Ok(())
        })
    }

    fn route(&self, py: Python<'_>, limits: Keywords) -> PyResult<Shortlist> {
        let limits = self.limits(py, limits)?;
        self.with(py, |session| Ok(session.route(&limits)?.into()))
    }

    #[pyo3(signature = (input, tools=None, limits=None))]
    fn step(
        &self,
        py: Python<'_>,
        input: Text,
        tools: Option<&ToolList>,
        limits: Keywords,
    ) -> PyResult<String> {
        let limits = self.limits(py, limits)?;
        self.with(py, |session| {
            Ok(Input::read(&input)?.step(session, tools.map(|tools| &tools.0), &limits)?)
        })
    }

    fn request(&self, py: Python<'_>, api: Text, body: Text, saved: Option<Text>) -> PyResult<String> {
        let limits = self.limits(py, None)?;
        self.with(py, |session| {
            Ok(provider::request(
                session,
                &api,
                &body,
                saved.as_deref(),
                &limits,
            )?)
        })
    }

    fn reply(&self, py: Python<'_>, reply: Text) -> PyResult<String> {
        let limits = self.limits(py, None)?;
        self.with(py, |session| Ok(provider::reply(session, &reply, &limits)?))
    }

    fn record_usage(&self, py: Python<'_>, usage: Text) -> PyResult<()> {
        self.with(py, |session| Ok(provider::record_usage(session, &usage)?))
    }

    /// The answer for the model, and the names that it found.
    #[pyo3(signature = (query, limits=None))]
    fn search(&self, py: Python<'_>, query: Text, limits: Keywords) -> PyResult<(String, Vec<String>)> {
        let limits = self.limits(py, limits)?;
        self.with(py, |session| {
            let found = session.search(&query, &limits)?;
            Ok((
                found.to_string(),
                found.names().into_iter().map(str::to_owned).collect(),
            ))
        })
    }

    #[pyo3(signature = (name, limits=None))]
    fn refusal(&self, py: Python<'_>, name: Text, limits: Keywords) -> PyResult<Option<String>> {
        let limits = self.limits(py, limits)?;
        self.with(py, |session| Ok(session.refusal(&name, &limits)?))
    }

    fn why_not(&self, py: Python<'_>, name: Text, limits: Keywords) -> PyResult<Option<String>> {
        let limits = self.limits(py, limits)?;
        self.with(py, |session| Ok(session.why_not(&name, &limits)?))
    }

    fn answer_unlisted(&self, py: Python<'_>, name: Text) -> PyResult<String> {
        self.with(py, |session| {
            Ok(session.answer_unlisted(&name, &session.limits())?)
        })
    }

    #[pyo3(signature = (tool, failed, result=None, together=false))]
    fn record(
        &self,
        py: Python<'_>,
        tool: Text,
        failed: bool,
        result: Option<Text>,
        together: bool,
    ) -> PyResult<()> {
        let mut call = Call::new(tool.0, if failed { Outcome::Failed } else { Outcome::Ok });
        call.result = result.map(|result| result.0).unwrap_or_default();
        self.with(py, |session| {
            Ok(session.record_call(if together { call.together() } else { call })?)
        })
    }

    fn resume(&self, py: Python<'_>, so_far: Text, shown: Names) -> PyResult<()> {
        self.with(py, |session| {
            session.resume(&transcript(&so_far)?, &shown.0);
            Ok(())
        })
    }

    #[pyo3(signature = (input, tools=None))]
    fn resume_calls(&self, py: Python<'_>, input: Text, tools: Option<&ToolList>) -> PyResult<()> {
        self.with(py, |session| {
            Ok(session.resume_calls(
                Input::read(&input)?.with(tools.map(|tools| &tools.0)),
                &session.limits(),
            )?)
        })
    }

    fn is_at(&self, py: Python<'_>, state: Option<Text>) -> PyResult<bool> {
        self.with(py, |session| Ok(session.is_at(state.as_deref())))
    }

    #[getter]
    fn state(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.with(py, |session| Ok(session.state()))
    }

    #[getter]
    fn tools(&self, py: Python<'_>) -> PyResult<ToolList> {
        self.with(py, |session| Ok(ToolList(session.offered())))
    }

    fn offer(&self, py: Python<'_>, tools: &ToolList) -> PyResult<Vec<String>> {
        self.with(py, |session| Ok(session.offer(&tools.0)?))
    }

    #[pyo3(signature = (name, definition=None))]
    fn passes_filters(&self, py: Python<'_>, name: Text, definition: Option<&OfferedTool>) -> PyResult<bool> {
        self.with(py, |session| {
            Ok(session.passes_filters(&name, definition.map(|tool| &tool.0))?)
        })
    }

    fn rank(&self, py: Python<'_>, tools: &ToolList, query: Text, calls: Names) -> PyResult<Shortlist> {
        self.with(py, |session| {
            session.offer(&tools.0)?;
            Ok(session.rank(&query, calls.0, &session.limits())?.into())
        })
    }

    fn transcript<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        loads(
            py,
            &self.with(py, |session| {
                Ok(session_line(&Entry::Session(session.transcript())))
            })?,
        )
    }
}

#[pyfunction]
pub(crate) fn cache_marks(py: Python<'_>, own: Text) -> PyResult<String> {
    inside(py, || Ok(provider::cache_marks(&own)?))
}

#[pyfunction]
pub(crate) fn real_call(arguments: Text) -> Option<(String, String)> {
    provider::real_call(&arguments)
}

#[pyfunction]
pub(crate) fn latest_request(py: Python<'_>, messages: Text) -> PyResult<Option<usize>> {
    inside(py, || Ok(routing::latest_request(&messages)?))
}
