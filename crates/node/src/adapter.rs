//! The conversation layer behind the framework adapters.

use std::sync::{Arc, LazyLock};

use napi::Result;
use napi::bindgen_prelude::ToNapiValue;
use napi_derive::napi;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use toolcue::internal::{self, AdapterMode, AdapterNotice, AdapterSession, Scope, ScopeStore, StepInput};
use toolcue::{Call, Delivery, Outcome, Tool, Transcript};
use toolcue_binding::{Failure, values};
use toolcue_traces::read_messages;

use crate::catalog::Catalog;
use crate::limits::read_limits;
use crate::router::{Router, Shared};
use crate::tracker::Tracker;
use crate::work::{Fallible, Reply, now, run, to_json};

#[napi]
pub struct Adapter {
    inner: internal::Adapter,
    router: Arc<Shared>,
    is_inline: bool,
}

#[napi(object, object_to_js = false)]
pub struct AdapterOptions {
    pub narrow: Option<bool>,
    pub shadow: Option<bool>,
    pub search_tool: Option<String>,
    pub max_stores: Option<i64>,
    /// Whether limits that name no working set get one.
    pub working_set: bool,
}

#[napi]
pub struct OfferedTool {
    inner: internal::OfferedTool,
}

#[napi]
pub struct ToolList {
    inner: Arc<internal::ToolList>,
}

#[napi]
pub struct Conversation {
    /// Opening its store can wait, so that is left to the first work in the background.
    session: Arc<LazyLock<AdapterSession, Box<dyn FnOnce() -> AdapterSession + Send>>>,
}

/// A run's filters. They may name hundreds of tools, which cross faster as JSON.
#[derive(Deserialize)]
struct Filters {
    allow: Option<Vec<String>>,
    #[serde(default)]
    deny: Vec<String>,
}

/// A [`StepInput`], as it crosses.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Input {
    messages: Value,
    turn: Option<String>,
    state: Option<String>,
    passed: Vec<String>,
    required: Vec<String>,
    other_tools: usize,
    can_reveal: bool,
}

impl Input {
    fn read(json: &str) -> Fallible<(Self, Transcript)> {
        let input: Self = serde_json::from_str(json).map_err(|error| Failure::new("LogError", error))?;
        let messages = read_messages(&input.messages)?;
        Ok((input, messages))
    }

    fn with<'a>(&'a self, messages: &'a Transcript) -> StepInput<'a> {
        let mut input = StepInput::new(messages);
        input.turn = self.turn.as_deref();
        input.state = self.state.as_deref();
        input.passed = &self.passed;
        input.required = &self.required;
        input.other_tools = self.other_tools;
        input.can_reveal = self.can_reveal;
        input
    }
}

#[napi]
pub fn search_tool() -> Result<String> {
    now(|| to_json(&toolcue::Session::search_tool().definition()))
}

#[napi]
pub fn open_adapter(router: &Router, limits: String, options: AdapterOptions) -> Result<Adapter> {
    now(|| {
        let router = Arc::clone(&router.shared);
        let mut limits = read_limits(&limits, router.settings.as_ref())?;
        if options.working_set && !internal::is_working_set(&limits) {
            limits = limits.working_set(Delivery::List);
        }
        let mode = match (options.narrow, options.shadow) {
            (_, Some(true)) => AdapterMode::Shadow,
            (Some(false), _) => AdapterMode::Record,
            _ => AdapterMode::Narrow,
        };
        let defaults = internal::AdapterOptions::default();
        let options = internal::AdapterOptions {
            mode,
            search_tool: options.search_tool.unwrap_or(defaults.search_tool),
            max_stores: options
                .max_stores
                .map_or(defaults.max_stores, |stores| stores as usize),
        };
        Ok(Adapter {
            is_inline: mode == AdapterMode::Narrow && limits == limits.clone().working_set(Delivery::Inline),
            inner: internal::Adapter::new(router.router.clone(), limits, options)?,
            router,
        })
    })
}

impl Adapter {
    fn offered(&self, catalog: toolcue::Catalog, server: Option<&str>) -> Vec<OfferedTool> {
        let offered = |tool: &Tool| OfferedTool {
            inner: self.inner.tool(tool.clone(), server.map(str::to_owned)),
        };
        self.router
            .annotate(catalog)
            .tools()
            .iter()
            .map(offered)
            .collect()
    }
}

#[napi]
impl Adapter {
    #[napi]
    pub fn search_tool(&self) -> Option<&str> {
        self.inner.search_tool()
    }

    #[napi]
    pub fn is_inline(&self) -> bool {
        self.is_inline
    }

    #[napi]
    pub fn tool(&self, definition: String, server: Option<String>) -> Result<OfferedTool> {
        now(|| {
            let tool = Tool::from_definition(&values::json(&definition, "CatalogError")?)?;
            Ok(self
                .offered(toolcue::Catalog::new([tool]), server.as_deref())
                .remove(0))
        })
    }

    /// In the order of their names.
    #[napi]
    pub fn tools(&self, catalog: &Catalog) -> Result<Vec<OfferedTool>> {
        now(|| Ok(self.offered(catalog.inner.clone(), None)))
    }

    #[napi]
    pub fn tool_list(&self, tools: Vec<&OfferedTool>) -> Result<ToolList> {
        let tools: Vec<_> = tools.iter().map(|tool| tool.inner.clone()).collect();
        now(|| {
            Ok(ToolList {
                inner: self.inner.tool_list(&tools, None),
            })
        })
    }

    #[napi]
    pub fn conversation(
        &self,
        key: Option<String>,
        name: Option<String>,
        folder: Option<String>,
        tracker: Option<&Tracker>,
        filters: String,
    ) -> Result<Conversation> {
        let store = match (folder, tracker) {
            (Some(folder), _) => ScopeStore::Folder(folder.into()),
            (None, Some(tracker)) => ScopeStore::Tracker(tracker.inner.clone()),
            (None, None) => ScopeStore::Shared,
        };
        let Filters { allow, deny } = now(|| serde_json::from_str(&filters).map_err(Failure::setting))?;
        let adapter = self.inner.clone();
        let open = move || adapter.session(key.as_deref(), name.as_deref(), Scope { store, allow, deny });
        Ok(Conversation {
            session: Arc::new(LazyLock::new(Box::new(open))),
        })
    }

    /// Each notice, and whether it is a warning.
    #[napi]
    pub fn take_notices(&self) -> Vec<(String, bool)> {
        let notices = self.inner.take_notices().into_iter();
        notices
            .map(|notice| match notice {
                AdapterNotice::Warning(message) => (message, true),
                AdapterNotice::Advice(message) => (message, false),
            })
            .collect()
    }
}

impl Conversation {
    fn with<T: ToNapiValue + Send + 'static>(
        &self,
        background: bool,
        work: impl FnOnce(&AdapterSession) -> Fallible<T> + Send + 'static,
    ) -> Result<Reply<T>> {
        let session = Arc::clone(&self.session);
        run(background, move || work(&session))
    }
}

#[napi]
impl Conversation {
    #[napi]
    pub fn step(&self, background: bool, tools: &ToolList, input: String) -> Result<Reply<String>> {
        let tools = Arc::clone(&tools.inner);
        self.with(background, move |session| {
            let (input, messages) = Input::read(&input)?;
            let step = session.step(&tools, input.with(&messages))?;
            // Under inline delivery, every allowed tool is declared.
            let denied = input.can_reveal.then(|| session.offer(&tools)).transpose()?;
            let report = step.report.map(|report| {
                let attributes = report.attributes().into_iter();
                let attributes: Map<_, _> = attributes.map(|(key, value)| (key.to_owned(), value)).collect();
                json!({"line": report.to_string(), "attributes": attributes, "fields": report})
            });
            to_json(&json!({
                "send": step.send, "reveal": step.reveal, "state": step.state, "denied": denied, "report": report,
            }))
        })
    }

    #[napi]
    pub fn offer(&self, background: bool, tools: &ToolList) -> Result<Reply<()>> {
        let tools = Arc::clone(&tools.inner);
        self.with(background, move |session| Ok(session.offer(&tools).map(drop)?))
    }

    #[napi]
    pub fn is_at(&self, background: bool, state: Option<String>) -> Result<Reply<bool>> {
        self.with(background, move |session| Ok(session.is_at(state.as_deref())))
    }

    #[napi]
    pub fn resume(&self, background: bool, tools: &ToolList, input: String) -> Result<Reply<()>> {
        let tools = Arc::clone(&tools.inner);
        self.with(background, move |session| {
            let (input, messages) = Input::read(&input)?;
            Ok(session.resume(&tools, input.with(&messages))?)
        })
    }

    #[napi]
    pub fn allows(&self, background: bool, name: String, tool: Option<&OfferedTool>) -> Result<Reply<bool>> {
        let tool = tool.map(|tool| tool.inner.clone());
        self.with(background, move |session| {
            Ok(session.allows(&name, tool.as_ref())?)
        })
    }

    #[napi]
    pub fn refusal(&self, background: bool, name: String) -> Result<Reply<String>> {
        self.with(background, move |session| Ok(session.refusal(&name)?))
    }

    #[napi]
    pub fn answer_search(&self, background: bool, query: String) -> Result<Reply<String>> {
        self.with(background, move |session| Ok(session.answer_search(&query)?))
    }

    #[napi]
    pub fn answer_unlisted(&self, background: bool, name: String) -> Result<Reply<Option<String>>> {
        self.with(background, move |session| Ok(session.answer_unlisted(&name)?))
    }

    #[napi]
    pub fn record(&self, background: bool, name: String, failed: bool) -> Result<Reply<()>> {
        self.with(background, move |session| {
            session.record(Call::new(
                name,
                if failed { Outcome::Failed } else { Outcome::Ok },
            ));
            Ok(())
        })
    }

    #[napi]
    pub fn rank(&self, background: bool, tools: &ToolList, query: String) -> Result<Reply<Vec<String>>> {
        let tools = Arc::clone(&tools.inner);
        self.with(background, move |session| {
            let shortlist = session.rank(&tools, &query, Vec::new())?;
            Ok(shortlist.names().into_iter().map(str::to_owned).collect())
        })
    }
}
