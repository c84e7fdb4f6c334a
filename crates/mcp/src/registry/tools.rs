//! Which tools are there now, and which of them are allowed and pinned?

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use toolcue::internal::{deny_rules, filter_warnings, filters_only};
use toolcue::{Catalog, CoOccurrenceTracker, Provider, Router, Tool, Transcript, Weight};
use toolcue_catalog::internal::{Matching, Pattern, split_server};

use super::cache::{Cache, ToolList};
use super::definitions::{self, without_icons};
use super::schema::InputSchema;
use super::tokens::TokenCache;
use crate::config::{Options, Secrets, Server, Servers};
use crate::error::Error;

pub(crate) struct ToolRegistry {
    pub(crate) router: Router,
    pub(crate) tokens: TokenCache,
    pub(crate) options: Options,
    pub(crate) cache: Cache,
    /// One for each of `options.ask`.
    ask: Vec<Pattern>,
    /// A server that has not answered yet, or is down, has its last list or at least its remembered pins.
    by_server: Mutex<BTreeMap<String, Vec<Tool>>>,
    instructions: Mutex<HashMap<String, String>>,
    last_starts: HashMap<String, LastStart>,
    view: RwLock<View>,
    /// Every server has answered or failed, so a rule that matches nothing is worth a warning.
    is_started: AtomicBool,
    warnings: Mutex<HashSet<String>>,
    secrets: Arc<Secrets>,
}

/// What became of a server when a gateway last ran with this store and this entry.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum LastStart {
    #[default]
    Unknown,
    TimedOut,
    /// Its list is indexed already.
    Listed {
        is_fresh: bool,
    },
}

#[derive(Default)]
struct View {
    allowed: HashMap<String, Arc<AllowedTool>>,
    /// By the name on the tool list.
    pinned: BTreeMap<String, Tool>,
}

/// A tool that may be called, with what each call needs to know of it.
pub(crate) struct AllowedTool {
    pub(crate) tool: Tool,
    /// `--ask` or its server wants the user to confirm each call.
    asks_user: bool,
    /// Most tools are never called.
    schema: OnceLock<InputSchema>,
}

impl AllowedTool {
    pub(crate) fn schema(&self) -> &InputSchema {
        self.schema.get_or_init(|| InputSchema::new(self.tool.schema()))
    }

    pub(crate) fn needs_consent(&self, server: &Server) -> bool {
        self.asks_user
            || server
                .tools
                .needs_consent(split_server(self.tool.name()).1, self.tool.is_read_only())
    }
}

impl ToolRegistry {
    pub(crate) fn new(
        history: CoOccurrenceTracker,
        weight: Weight,
        mut options: Options,
        servers: &Servers,
        secrets: Arc<Secrets>,
    ) -> Result<Self, Error> {
        let cache = Cache::new(history.path(), &servers.config_id, &options.selection.pins);
        let tokens = TokenCache::new(cache.token_counts());
        let builder = Router::builder(Catalog::default()).token_counter(tokens.clone());
        let router = builder.tracker(history).co_occurrence_weight(weight).build()?;
        options.filters = filters_only(&options.filters, 1)
            .provider(Provider::Mcp)
            .brief(false);
        // A bad pattern stops the gateway now, before a deny rule could fail to apply.
        router.allows("", &options.filters)?;
        for pin in &options.selection.pins {
            match router.allows("", &options.filters.clone().pin(pin)) {
                Ok(_) | Err(toolcue::Error::UnknownPin { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let ask = options
            .ask
            .iter()
            .map(|rule| Pattern::parse(rule, Matching::Loose))
            .collect::<Result<_, _>>();
        let ask = ask.map_err(|error| Error::Ask {
            reason: error.to_string(),
        })?;
        let mut registry = Self {
            router,
            tokens,
            options,
            cache,
            ask,
            by_server: Mutex::default(),
            instructions: Mutex::default(),
            last_starts: HashMap::new(),
            view: RwLock::default(),
            is_started: AtomicBool::new(false),
            warnings: Mutex::default(),
            secrets,
        };
        for server in &servers.entries {
            registry.restore(server);
        }
        registry.rebuild(&registry.by_server.lock());
        Ok(registry)
    }

    /// Takes what the store remembers of a server.
    fn restore(&mut self, server: &Server) {
        let (mut last_start, mut definitions) = (LastStart::Unknown, self.cache.pinned(server));
        if let Some(saved) = self.cache.last_start(server) {
            let is_fresh = saved.is_fresh();
            last_start = LastStart::TimedOut;
            if let Some(list) = saved.list {
                self.set_instructions(server, list.instructions.as_deref());
                (last_start, definitions) = (LastStart::Listed { is_fresh }, Some(list.tools));
            }
        }
        let tools = definitions::read(server, &definitions.unwrap_or_default(), &self.secrets);
        self.by_server.get_mut().insert(server.name.clone(), tools);
        self.last_starts.insert(server.name.clone(), last_start);
    }

    pub(crate) fn last_start(&self, server: &Server) -> LastStart {
        self.last_starts.get(&server.name).copied().unwrap_or_default()
    }

    /// Replaces a server's tools, and tells whether that changed the pinned ones.
    pub(crate) fn set_tools(&self, server: &Server, list: ToolList) -> bool {
        for name in &server.tools.disabled {
            if list.tools.iter().all(|definition| definition["name"] != *name) {
                self.warn_once(format!(
                    "server {}: the disabled tool {name:?} matches no tool",
                    server.name
                ));
            }
        }
        let tools = definitions::read(server, &list.tools, &self.secrets);
        self.set_instructions(server, list.instructions.as_deref());
        let mut by_server = self.by_server.lock();
        by_server.insert(server.name.clone(), tools);
        let pins_changed = self.rebuild(&by_server);
        self.save(server, list);
        if self.is_started.load(Ordering::Relaxed) {
            self.check_rules();
            self.save_catalog();
        }
        pins_changed
    }

    fn set_instructions(&self, server: &Server, text: Option<&str>) {
        let text = self.secrets.scrub(text.unwrap_or_default().trim()).into_owned();
        self.instructions.lock().insert(server.name.clone(), text);
    }

    /// What a server wants a model to know about its tools.
    pub(crate) fn instructions(&self, server: &str) -> Option<String> {
        self.instructions
            .lock()
            .get(server)
            .filter(|text| !text.is_empty())
            .cloned()
    }

    fn save(&self, server: &Server, ToolList { mut tools, .. }: ToolList) {
        let pinned = self
            .pinned()
            .into_values()
            .filter(|tool| tool.server() == Some(&server.name));
        let mut pinned: Value = pinned.map(|tool| tool.definition()).collect();
        for definitions in tools.iter_mut().chain([&mut pinned]) {
            self.secrets.scrub_value(definitions);
        }
        let list = ToolList {
            tools,
            instructions: self.instructions(&server.name),
        };
        self.report_unsaved(self.cache.save_pinned(server, &pinned));
        self.report_unsaved(self.cache.save_start(server, Some(list)));
    }

    fn save_catalog(&self) {
        let catalog = self.allowed();
        // While every server is down, an earlier list is worth more than an empty one.
        if !catalog.is_empty() {
            let mut definitions: Value = catalog
                .tools()
                .iter()
                .map(|tool| without_icons(tool).definition_for(Provider::Mcp))
                .collect();
            self.secrets.scrub_value(&mut definitions);
            self.report_unsaved(self.cache.save_catalog(&definitions));
        }
    }

    /// Saves the next start from waiting for a server that hangs.
    pub(crate) fn note_timeout(&self, server: &Server) {
        if self.cache.last_start(server).is_none() {
            self.report_unsaved(self.cache.save_start(server, None));
        }
    }

    /// To be called after work that may have counted tokens.
    pub(crate) fn release_tokenizer(&self) {
        if let Some(counts) = self.tokens.release() {
            self.report_unsaved(self.cache.save_token_counts(&counts));
        }
    }

    fn report_unsaved(&self, saved: std::io::Result<()>) {
        if let Err(error) = saved {
            self.warn_once(format!(
                "cannot keep the servers' tool lists in the store: {}",
                error.kind()
            ));
        }
    }

    /// Indexes these tools, and tells whether that changed the pinned ones.
    fn rebuild(&self, by_server: &BTreeMap<String, Vec<Tool>>) -> bool {
        let catalog = self
            .options
            .settings
            .annotate(by_server.values().flatten().cloned().collect());
        self.router
            .set_catalog(catalog.tools().iter().map(without_icons).collect());
        let mut view = View::default();
        for tool in catalog.tools() {
            if self
                .router
                .allows(tool.name(), &self.options.filters)
                .unwrap_or(false)
            {
                let asks_user =
                    self.ask.iter().any(|rule| rule.matches(tool)) || definitions::needs_user(tool);
                let allowed = AllowedTool {
                    tool: tool.clone(),
                    asks_user,
                    schema: OnceLock::new(),
                };
                view.allowed.insert(tool.name().to_owned(), Arc::new(allowed));
            }
        }
        for pin in &self.options.selection.pins {
            for tool in self.pinned_by(pin).unwrap_or_default() {
                // A host shows a listed tool's icons to the user.
                let tool = catalog.get(tool.name()).cloned().unwrap_or(tool);
                // Hosts hand the list to a model, whose provider limits a name's length and characters.
                view.pinned
                    .insert(tool.name_for(Provider::OpenAi).into_owned(), tool);
            }
        }
        let old = std::mem::replace(&mut *self.view.write(), view);
        old.pinned != self.view.read().pinned
    }

    fn pinned_by(&self, pin: &str) -> Result<Vec<Tool>, toolcue::Error> {
        let shortlist = self.router.route(
            &Transcript::default(),
            &self.options.filters.clone().k(0).pin(pin),
        )?;
        Ok(shortlist.hits().iter().map(|hit| hit.tool().clone()).collect())
    }

    /// Once every server has answered or failed: counts all tools' tokens, and checks the rules.
    pub(crate) fn finish_start(&self) {
        _ = self
            .router
            .route(&Transcript::default(), &self.options.filters.clone().tokens(0));
        self.release_tokenizer();
        self.check_rules();
        self.save_catalog();
    }

    /// Warns of pins and filters that match nothing: now, and whenever a tool list changes.
    pub(crate) fn check_rules(&self) {
        self.is_started.store(true, Ordering::Relaxed);
        for pin in &self.options.selection.pins {
            if let Err(error) = self.pinned_by(pin) {
                self.warn_once(error.to_string());
            }
        }
        let mut filters = self.options.filters.clone();
        deny_rules(&mut filters).retain(|rule| !self.options.applied_rules.contains(rule));
        for warning in filter_warnings(&self.router, &filters) {
            self.warn_once(warning);
        }
        let catalog = self.router.catalog();
        for (rule, pattern) in self.options.ask.iter().zip(&self.ask) {
            if !self.options.applied_rules.contains(rule)
                && !catalog.tools().iter().any(|tool| pattern.matches(tool))
            {
                self.warn_once(format!("ask: {rule:?} matches no tool"));
            }
        }
    }

    fn warn_once(&self, warning: String) {
        if self.warnings.lock().insert(warning.clone()) {
            self.secrets.log(warning);
        }
    }

    /// The allowed tool of exactly this name.
    pub(crate) fn tool(&self, name: &str) -> Option<Arc<AllowedTool>> {
        self.view.read().allowed.get(name).cloned()
    }

    /// The same, as a search gives it.
    pub(crate) fn indexed_tool(&self, name: &str) -> Option<Tool> {
        self.tool(name).map(|allowed| without_icons(&allowed.tool))
    }

    pub(crate) fn allowed(&self) -> Catalog {
        self.view
            .read()
            .allowed
            .values()
            .map(|allowed| allowed.tool.clone())
            .collect()
    }

    pub(crate) fn pinned(&self) -> BTreeMap<String, Tool> {
        self.view.read().pinned.clone()
    }

    /// The catalog's name of a tool on the tool list.
    pub(crate) fn pinned_as(&self, listed: &str) -> Option<String> {
        self.view
            .read()
            .pinned
            .get(listed)
            .map(|tool| tool.name().to_owned())
    }

    pub(crate) fn is_pinned(&self, tool: &Tool) -> bool {
        self.view
            .read()
            .pinned
            .values()
            .any(|pinned| pinned.name() == tool.name())
    }
}
