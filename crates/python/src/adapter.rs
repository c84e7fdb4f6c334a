//! The conversation layer behind the framework adapters.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use toolcue::internal::{
    self, AdapterMode, AdapterNotice, AdapterOptions, AdapterSession, Scope, ScopeStore, StepInput,
};
use toolcue::{Call, Outcome, Tool};

use crate::catalog::Catalog;
use crate::failure::{Failure, warn};
use crate::gate::inside;
use crate::limits::{Settings, typed};
use crate::router::{Router, transcript};
use crate::shortlist::Shortlist;
use crate::step::Step;
use crate::tracker::Tracker;
use crate::values::{Names, Text, count, plain};

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Adapter {
    inner: internal::Adapter,
    settings: Arc<Settings>,
}

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct OfferedTool(internal::OfferedTool);

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct ToolList(Arc<internal::ToolList>);

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Conversation {
    adapter: internal::Adapter,
    session: AdapterSession,
}

/// The messages as JSON, the id of their latest request, and their latest state.
type Messages = (Text, Option<Text>, Option<Text>);
/// The names to send, those to reveal, and the report.
type Decision = (Vec<String>, Vec<String>, Option<Step>);

#[pyfunction]
pub(crate) fn search_tool(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    plain(py, &toolcue::Session::search_tool().definition())
}

/// Runs `work` in the library, and passes on the notices that it left.
fn run<T: Send>(
    py: Python<'_>,
    adapter: &internal::Adapter,
    work: impl FnOnce() -> Result<T, Failure> + Send,
) -> PyResult<T> {
    let (result, notices) = inside(py, || Ok((work()?, adapter.take_notices())))?;
    for notice in notices {
        match notice {
            AdapterNotice::Warning(message) => warn(py, vec![message])?,
            AdapterNotice::Advice(message) => {
                let logger = py.import("logging")?.call_method1("getLogger", ("toolcue",))?;
                logger.call_method1("warning", (message,))?;
            }
        }
    }
    Ok(result)
}

fn text(text: &Option<Text>) -> Option<&str> {
    text.as_ref().map(|text| text.0.as_str())
}

#[pymethods]
impl Adapter {
    #[new]
    fn new(
        router: &Router,
        limits: &Bound<'_, PyDict>,
        mode: (bool, bool),
        search_tool: String,
        max_stores: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let (narrow, shadow) = mode;
        let mode = match (narrow, shadow) {
            (_, true) => AdapterMode::Shadow,
            (true, false) => AdapterMode::Narrow,
            (false, false) => AdapterMode::Record,
        };
        let mut options = AdapterOptions {
            mode,
            search_tool,
            ..AdapterOptions::default()
        };
        if let Some(max_stores) = max_stores {
            options.max_stores = count("max_stores", max_stores)?;
        }
        let limits = router.settings.limits(limits)?;
        Ok(Self {
            inner: internal::Adapter::new(router.inner.clone(), limits, options).map_err(Failure::from)?,
            settings: Arc::clone(&router.settings),
        })
    }

    #[getter]
    fn search_tool(&self) -> Option<&str> {
        self.inner.search_tool()
    }

    #[getter]
    fn is_inline(&self) -> bool {
        self.inner.is_inline()
    }

    fn tool(&self, definition: Text, server: Option<Text>) -> PyResult<OfferedTool> {
        let tool = Tool::from_definition(&definition.json("CatalogError")?).map_err(Failure::from)?;
        let annotated = self.settings.annotate(toolcue::Catalog::new([tool.clone()]));
        let tool = annotated.tools().first().cloned().unwrap_or(tool);
        Ok(OfferedTool(self.inner.tool(tool, server.map(|server| server.0))))
    }

    fn tool_list(
        &self,
        py: Python<'_>,
        tools: Vec<Bound<'_, OfferedTool>>,
        base: Option<&ToolList>,
    ) -> PyResult<ToolList> {
        let tools: Vec<_> = tools.iter().map(|tool| tool.get().0.clone()).collect();
        inside(py, || {
            Ok(ToolList(self.inner.tool_list(&tools, base.map(|base| &*base.0))))
        })
    }

    fn catalog_list(&self, py: Python<'_>, catalog: &Catalog) -> PyResult<ToolList> {
        inside(py, || {
            let catalog = self.settings.annotate(catalog.0.clone());
            let offer = |tool: &Tool| self.inner.tool(tool.clone(), None);
            let tools: Vec<_> = catalog.tools().iter().map(offer).collect();
            Ok(ToolList(self.inner.tool_list(&tools, None)))
        })
    }

    fn conversation(
        &self,
        py: Python<'_>,
        names: (Option<Text>, Option<Text>),
        store: &Bound<'_, PyAny>,
        allow: &Bound<'_, PyAny>,
        deny: &Bound<'_, PyAny>,
    ) -> PyResult<Conversation> {
        let (key, name) = names;
        let store = match store.cast::<Tracker>() {
            Ok(tracker) => ScopeStore::Tracker(tracker.get().0.clone()),
            Err(_) => typed::<Option<PathBuf>>("the result of store", "a folder or a tracker", store)?
                .map_or(ScopeStore::Shared, ScopeStore::Folder),
        };
        let patterns = |key, value| {
            typed::<Option<Names>>(key, "a list of names or patterns", value)
                .map(|names| names.map(|names| names.0))
        };
        let scope = Scope {
            store,
            allow: patterns("the result of allow", allow)?,
            deny: patterns("the result of deny", deny)?.unwrap_or_default(),
        };
        let session = run(py, &self.inner, || {
            Ok(self.inner.session(text(&key), text(&name), scope))
        })?;
        Ok(Conversation {
            adapter: self.inner.clone(),
            session,
        })
    }
}

#[pymethods]
impl ToolList {
    fn __contains__(&self, name: Text) -> bool {
        self.0.contains(&name.0)
    }
}

impl Conversation {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&AdapterSession) -> Result<T, toolcue::Error> + Send,
    ) -> PyResult<T> {
        run(py, &self.adapter, || Ok(work(&self.session)?))
    }
}

#[pymethods]
impl Conversation {
    #[getter]
    fn tools(&self, py: Python<'_>) -> PyResult<ToolList> {
        self.with(py, |session| Ok(ToolList(session.tools())))
    }

    #[getter]
    fn state(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.with(py, |session| Ok(session.state()))
    }

    fn step(
        &self,
        py: Python<'_>,
        tools: &ToolList,
        history: Messages,
        needs: (Names, Names),
        other_tools: usize,
        can_reveal: bool,
    ) -> PyResult<Decision> {
        let ((messages, turn, state), (passed, required)) = (history, needs);
        run(py, &self.adapter, || {
            let input = StepInput {
                messages: &transcript(&messages)?,
                turn: text(&turn),
                state: text(&state),
                passed: &passed.0,
                required: &required.0,
                other_tools,
                can_reveal,
            };
            let step = self.session.step(&tools.0, input)?;
            Ok((step.send, step.reveal, step.report.map(Step)))
        })
    }

    fn is_at(&self, py: Python<'_>, state: Option<Text>) -> PyResult<bool> {
        self.with(py, |session| Ok(session.is_at(text(&state))))
    }

    fn resume(&self, py: Python<'_>, tools: &ToolList, history: Messages) -> PyResult<()> {
        let (messages, turn, state) = history;
        run(py, &self.adapter, || {
            let messages = transcript(&messages)?;
            let input = StepInput {
                turn: text(&turn),
                state: text(&state),
                ..StepInput::new(&messages)
            };
            Ok(self.session.resume(&tools.0, input)?)
        })
    }

    fn offer(&self, py: Python<'_>, tools: &ToolList) -> PyResult<Vec<String>> {
        self.with(py, |session| session.offer(&tools.0))
    }

    #[pyo3(signature = (name, definition=None))]
    fn allows(&self, py: Python<'_>, name: Text, definition: Option<&OfferedTool>) -> PyResult<bool> {
        self.with(py, |session| {
            session.allows(&name.0, definition.map(|tool| &tool.0))
        })
    }

    fn refusal(&self, py: Python<'_>, name: Text) -> PyResult<String> {
        self.with(py, |session| session.refusal(&name.0))
    }

    fn answer_search(&self, py: Python<'_>, query: Text) -> PyResult<String> {
        self.with(py, |session| session.answer_search(&query.0))
    }

    fn answer_unlisted(&self, py: Python<'_>, name: Text) -> PyResult<Option<String>> {
        self.with(py, |session| session.answer_unlisted(&name.0))
    }

    #[pyo3(signature = (name, failed, result=None))]
    fn record(&self, py: Python<'_>, name: Text, failed: bool, result: Option<Text>) -> PyResult<()> {
        let mut call = Call::new(name.0, if failed { Outcome::Failed } else { Outcome::Ok });
        call.result = result.map(|result| result.0).unwrap_or_default();
        self.with(py, |session| {
            session.record(call);
            Ok(())
        })
    }

    fn rank(&self, py: Python<'_>, tools: &ToolList, query: Text, calls: Names) -> PyResult<Shortlist> {
        self.with(py, |session| {
            Ok(session.rank(&tools.0, &query.0, calls.0)?.into())
        })
    }
}
