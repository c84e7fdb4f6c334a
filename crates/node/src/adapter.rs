//! What hands out sessions behind the framework adapters.

use std::sync::{Arc, LazyLock};

use napi::Result;
use napi_derive::napi;
use serde::Deserialize;
use toolcue::internal::per_step_limits;
use toolcue::{AdapterMode, Scope, ScopeStore, Tool};
use toolcue_binding::{Failure, values};

use crate::catalog::Catalog;
use crate::limits::read_limits;
use crate::router::{Router, Shared};
use crate::session::Session;
use crate::tracker::Tracker;
use crate::work::{Lazy, lazy, now, to_json};

#[napi]
pub struct Adapter {
    inner: Lazy<toolcue::Adapter>,
    /// One with the same settings and no history, for answers that cannot wait.
    blank: toolcue::Adapter,
    router: Arc<Shared>,
}

#[napi(object, object_to_js = false)]
pub struct AdapterOptions {
    pub narrow: Option<bool>,
    pub shadow: Option<bool>,
    pub search_tool: Option<String>,
    pub max_stores: Option<i64>,
    pub unrouted: Option<f64>,
    pub requests: Option<String>,
    /// Whether each step gets a fresh list, even if the limits give it no size.
    pub per_step: bool,
}

#[napi]
pub struct OfferedTool {
    pub(crate) inner: toolcue::OfferedTool,
}

#[napi]
pub struct ToolList {
    pub(crate) inner: Lazy<Arc<toolcue::ToolList>>,
}

/// A run's filters, and whether its store is unknown. They may name hundreds of tools, which cross faster as JSON.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Filters {
    #[serde(default)]
    is_store_unknown: bool,
    allow: Option<Vec<String>>,
    #[serde(default)]
    deny: Vec<String>,
}

#[napi]
pub fn search_tool() -> Result<String> {
    now(|| to_json(&toolcue::Session::search_tool().definition()))
}

#[napi]
pub fn open_adapter(
    router: &Router,
    limits: String,
    options: AdapterOptions,
    catalog: Option<&Catalog>,
) -> Result<Adapter> {
    now(|| {
        let router = Arc::clone(&router.shared);
        let mut limits = read_limits(&limits, None, router.settings.as_ref())?;
        if options.per_step {
            limits = per_step_limits(&limits);
        }
        let mode = match (options.narrow, options.shadow) {
            (_, Some(true)) => AdapterMode::Shadow,
            (Some(false), _) => AdapterMode::Record,
            _ => AdapterMode::Narrow,
        };
        let defaults = toolcue::AdapterOptions::default();
        let options = toolcue::AdapterOptions {
            mode,
            search_tool: options.search_tool.unwrap_or(defaults.search_tool),
            max_stores: options
                .max_stores
                .map_or(defaults.max_stores, |stores| stores as usize),
            unrouted: options.unrouted.unwrap_or_default(),
            requests: options.requests.as_deref().map(str::parse).transpose()?,
            ..defaults
        };
        let no_tools = toolcue::Router::builder(toolcue::Catalog::default()).build()?;
        let blank = toolcue::Adapter::new(&no_tools, limits.clone(), options.clone())?;
        let catalog = catalog.map(|catalog| router.annotate(catalog.inner.clone()));
        let own = Arc::clone(&router.router);
        let inner = lazy(move || {
            let adapter =
                toolcue::Adapter::new(&own, limits, options).expect("the blank one took these settings");
            catalog.inspect(|catalog| adapter.set_catalog(catalog));
            adapter
        });
        if LazyLock::get(&router.router).is_some() {
            LazyLock::force(&inner);
        }
        Ok(Adapter { inner, blank, router })
    })
}

#[napi]
impl Adapter {
    #[napi]
    pub fn search_tool(&self) -> Option<&str> {
        self.blank.search_tool()
    }

    #[napi]
    pub fn tool(&self, definition: String, server: Option<String>) -> Result<OfferedTool> {
        now(|| {
            let tool = Tool::from_definition(&values::json(&definition, "CatalogError")?)?;
            let annotated = self.router.annotate(toolcue::Catalog::new([tool.clone()]));
            let tool = annotated.tools().first().cloned().unwrap_or(tool);
            Ok(OfferedTool {
                inner: toolcue::OfferedTool::new(tool, server),
            })
        })
    }

    #[napi]
    pub fn set_catalog(&self, catalog: &Catalog) {
        self.inner
            .set_catalog(&self.router.annotate(catalog.inner.clone()));
    }

    #[napi]
    pub fn tool_list(&self, tools: Vec<&OfferedTool>) -> ToolList {
        let tools: Vec<_> = tools.iter().map(|tool| tool.inner.clone()).collect();
        let adapter = Arc::clone(&self.inner);
        ToolList {
            inner: lazy(move || adapter.tool_list(&tools, None)),
        }
    }

    /// Whether the filters alone allow a tool, whatever was on offer.
    #[napi]
    pub fn filters_allow(&self, filters: String, name: String, tool: Option<&OfferedTool>) -> Result<bool> {
        now(|| {
            let Filters { allow, deny, .. } = serde_json::from_str(&filters).map_err(Failure::setting)?;
            let store = ScopeStore::Shared;
            let session = self.blank.session(None, None, Scope { store, allow, deny });
            Ok(session.passes_filters(&name, tool.map(|tool| &tool.inner))?)
        })
    }

    #[napi]
    pub fn session(
        &self,
        key: Option<String>,
        name: Option<String>,
        folder: Option<String>,
        tracker: Option<&Tracker>,
        filters: String,
    ) -> Result<Session> {
        let Filters {
            is_store_unknown,
            allow,
            deny,
        } = now(|| serde_json::from_str(&filters).map_err(Failure::setting))?;
        let store = match (folder, tracker) {
            (Some(folder), _) => ScopeStore::Folder(folder.into()),
            (None, Some(tracker)) => ScopeStore::Tracker(tracker.inner.clone()),
            (None, None) if is_store_unknown => ScopeStore::Unknown,
            (None, None) => ScopeStore::Shared,
        };
        let adapter = self.inner.clone();
        let open = move || adapter.session(key.as_deref(), name.as_deref(), Scope { store, allow, deny });
        Ok(Session::new(open, Arc::clone(&self.router), true))
    }

    #[napi]
    pub fn take_notices(&self) -> Vec<String> {
        LazyLock::get(&self.inner).map_or_else(Vec::new, toolcue::Adapter::take_notices)
    }
}
