//! The conversation layer behind the framework adapters.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use toolcue::Outcome;
use toolcue::internal::{self, AdapterNotice, AdapterSession};

use crate::catalog::Catalog;
use crate::failure::{Failure, warn};
use crate::gate::inside;
use crate::limits::Settings;
use crate::router::Router;
use crate::shortlist::Shortlist;
use crate::values::{Names, Text, plain};

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Adapter(Arc<Shared>);

struct Shared {
    adapter: internal::Adapter,
    settings: Arc<Settings>,
}

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct ToolList(Arc<internal::ToolList>);

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Conversation {
    shared: Arc<Shared>,
    session: Arc<Mutex<AdapterSession>>,
}

#[pyfunction]
pub(crate) fn search_tool(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    plain(py, &toolcue::Session::search_tool().definition())
}

impl Shared {
    /// Runs `work` in the library, and passes on the notices that it left.
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&internal::Adapter) -> Result<T, toolcue::Error> + Send,
    ) -> PyResult<T> {
        let (result, notices) = inside(py, || Ok((work(&self.adapter)?, self.adapter.take_notices())))?;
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
}

#[pymethods]
impl Adapter {
    #[new]
    fn new(router: &Router, limits: &Bound<'_, PyDict>) -> PyResult<Self> {
        let limits = router.settings.limits(limits)?;
        let adapter = internal::Adapter::new(router.inner.clone(), limits).map_err(Failure::from)?;
        Ok(Self(Arc::new(Shared {
            adapter,
            settings: Arc::clone(&router.settings),
        })))
    }

    fn tool_list(
        &self,
        py: Python<'_>,
        catalog: &Catalog,
        servers: Vec<(Text, Text)>,
        base: Option<&ToolList>,
    ) -> PyResult<ToolList> {
        self.0.run(py, |adapter| {
            let tools = self.0.settings.annotate(catalog.0.clone());
            let servers: BTreeMap<_, _> = servers
                .into_iter()
                .map(|(tool, server)| (tool.0, server.0))
                .collect();
            adapter
                .tool_list(&tools, servers, base.map(|base| &base.0))
                .map(ToolList)
        })
    }

    fn conversation(&self, py: Python<'_>, key: Option<Text>, name: Option<Text>) -> PyResult<Conversation> {
        let (key, name) = (key.map(|key| key.0), name.map(|name| name.0));
        let session = inside(py, || Ok(self.0.adapter.session(key.as_deref(), name.as_deref())))?;
        Ok(Conversation {
            shared: Arc::clone(&self.0),
            session,
        })
    }

    fn rank(&self, py: Python<'_>, tools: &ToolList, query: Text, calls: Names) -> PyResult<Shortlist> {
        self.0.run(py, |adapter| {
            Ok(adapter.rank(&tools.0, &query.0, calls.0)?.into())
        })
    }
}

#[pymethods]
impl ToolList {
    fn __bool__(&self) -> bool {
        !self.0.is_empty()
    }

    fn __contains__(&self, name: Text) -> bool {
        self.0.contains(&name.0)
    }

    fn __eq__(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    fn allows(&self, name: Text) -> bool {
        self.0.allows(&name.0)
    }
}

impl Conversation {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut AdapterSession, &internal::Adapter) -> Result<T, toolcue::Error> + Send,
    ) -> PyResult<T> {
        self.shared
            .run(py, |adapter| work(&mut self.session.lock(), adapter))
    }
}

#[pymethods]
impl Conversation {
    #[getter]
    fn tools(&self, py: Python<'_>) -> PyResult<ToolList> {
        self.with(py, |session, _| Ok(ToolList(Arc::clone(session.tools()))))
    }

    #[setter]
    fn set_tools(&self, py: Python<'_>, tools: &ToolList) -> PyResult<()> {
        self.with(py, |session, _| {
            session.offer(Arc::clone(&tools.0));
            Ok(())
        })
    }

    fn begin_step(
        &self,
        py: Python<'_>,
        tools: &ToolList,
        requests: Names,
        turn: Option<Text>,
    ) -> PyResult<()> {
        self.with(py, |session, adapter| {
            session.offer(Arc::clone(&tools.0));
            session.begin_step(adapter, &requests.0, turn.as_ref().map(|turn| turn.0.as_str()));
            Ok(())
        })
    }

    fn narrow(
        &self,
        py: Python<'_>,
        passed: Names,
        required: Names,
        other_tools: usize,
    ) -> PyResult<Vec<String>> {
        self.with(py, |session, adapter| {
            session.narrow(adapter, &passed.0, &required.0, other_tools)
        })
    }

    fn answer_search(&self, py: Python<'_>, query: Text) -> PyResult<String> {
        self.with(py, |session, adapter| session.answer_search(adapter, &query.0))
    }

    fn answer_unlisted(&self, py: Python<'_>, name: Text) -> PyResult<Option<String>> {
        self.with(py, |session, adapter| session.answer_unlisted(adapter, &name.0))
    }

    fn suggest(&self, py: Python<'_>, name: Text) -> PyResult<Vec<String>> {
        self.with(py, |session, adapter| session.suggest(adapter, &name.0))
    }

    fn record(&self, py: Python<'_>, name: Text, failed: bool) -> PyResult<()> {
        self.with(py, |session, adapter| {
            session.record(
                adapter,
                &name.0,
                if failed { Outcome::Failed } else { Outcome::Ok },
            );
            Ok(())
        })
    }
}
