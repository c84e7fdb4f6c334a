//! What hands out sessions behind the framework adapters.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use toolcue::{AdapterMode, AdapterOptions, Scope, ScopeStore, Tool};

use crate::catalog::Catalog;
use crate::failure::Failure;
use crate::gate::inside;
use crate::limits::{Settings, typed};
use crate::router::Router;
use crate::session::Session;
use crate::tracker::Tracker;
use crate::values::{Names, Text, count, plain};

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Adapter {
    inner: toolcue::Adapter,
    router: toolcue::Router,
    settings: Arc<Settings>,
}

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct OfferedTool(pub(crate) toolcue::OfferedTool);

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct ToolList(pub(crate) Arc<toolcue::ToolList>);

#[pyfunction]
pub(crate) fn search_tool(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    plain(py, &toolcue::Session::search_tool().definition())
}

#[pymethods]
impl Adapter {
    #[new]
    fn new(
        router: &Router,
        limits: &Bound<'_, PyDict>,
        mode: (bool, bool, f64),
        search_tool: String,
        max_stores: Option<&Bound<'_, PyAny>>,
        requests: Option<&str>,
    ) -> PyResult<Self> {
        let (narrow, shadow, unrouted) = mode;
        let mode = match (narrow, shadow) {
            (_, true) => AdapterMode::Shadow,
            (true, false) => AdapterMode::Narrow,
            (false, false) => AdapterMode::Record,
        };
        let mut options = AdapterOptions {
            mode,
            search_tool,
            unrouted,
            requests: requests.map(str::parse).transpose().map_err(Failure::from)?,
            ..AdapterOptions::default()
        };
        if let Some(max_stores) = max_stores {
            options.max_stores = count("max_stores", max_stores)?;
        }
        let limits = router.settings.limits(limits)?;
        Ok(Self {
            inner: toolcue::Adapter::new(&router.inner, limits, options).map_err(Failure::from)?,
            router: router.inner.clone(),
            settings: Arc::clone(&router.settings),
        })
    }

    #[getter]
    fn search_tool(&self) -> Option<&str> {
        self.inner.search_tool()
    }

    fn tool(&self, definition: Text, server: Option<Text>) -> PyResult<OfferedTool> {
        let tool = Tool::from_definition(&definition.json("CatalogError")?).map_err(Failure::from)?;
        let annotated = self.settings.annotate(toolcue::Catalog::new([tool.clone()]));
        let tool = annotated.tools().first().cloned().unwrap_or(tool);
        Ok(OfferedTool(toolcue::OfferedTool::new(
            tool,
            server.map(|server| server.0),
        )))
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

    fn set_catalog(&self, py: Python<'_>, catalog: &Catalog) -> PyResult<()> {
        inside(py, || {
            self.inner.set_catalog(&self.settings.annotate(catalog.0.clone()));
            Ok(())
        })
    }

    fn session(
        &self,
        py: Python<'_>,
        names: (Option<Text>, Option<Text>),
        results: &Bound<'_, PyDict>,
    ) -> PyResult<Session> {
        let (key, name) = names;
        let scope = scope(results)?;
        let inner = inside(py, || {
            Ok(self.inner.session(key.as_deref(), name.as_deref(), scope))
        })?;
        Ok(Session {
            inner,
            adapter: Some(self.inner.clone()),
            router: self.router.clone(),
            settings: Arc::clone(&self.settings),
        })
    }
}

/// From what the functions `store`, `allow` and `deny` returned. `None` is a look-up that failed, and opens nothing.
fn scope(results: &Bound<'_, PyDict>) -> PyResult<Scope> {
    let patterns = |key: &str| {
        let read = |value| {
            typed::<Option<Names>>(
                &format!("the result of {key}"),
                "a list of names or patterns",
                &value,
            )
        };
        let names = results.get_item(key)?.map(read).transpose()?;
        PyResult::Ok(names.map(|names| names.map(|names| names.0).unwrap_or_default()))
    };
    let store = match results.get_item("store")? {
        None => ScopeStore::Shared,
        Some(store) => match store.cast::<Tracker>() {
            Ok(tracker) => ScopeStore::Tracker(tracker.get().0.clone()),
            Err(_) => typed::<Option<PathBuf>>("the result of store", "a folder or a tracker", &store)?
                .map_or(ScopeStore::Unknown, ScopeStore::Folder),
        },
    };
    Ok(Scope {
        store,
        allow: patterns("allow")?,
        deny: patterns("deny")?.unwrap_or_default(),
    })
}

#[pymethods]
impl ToolList {
    fn __contains__(&self, name: Text) -> bool {
        self.0.contains(&name.0)
    }
}
