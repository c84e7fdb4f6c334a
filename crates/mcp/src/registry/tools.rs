//! Which tools are there now?

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde_json::Value;
use toolcue::{Catalog, CoOccurrenceTracker, Provider, Router, Tool, Transcript, Weight};
use toolcue_catalog::internal::{Matching, Pattern};

use super::cache::{Cache, ToolList};
use super::definitions::{self, without_icons};
use super::tokens::TokenCache;
use super::user::{Account, User};
use super::view::View;
use crate::config::{Options, Rules, Secrets, Server};
use crate::error::Error;

pub(crate) struct ToolRegistry {
    pub(crate) users: Vec<Arc<User>>,
    /// One for each history.
    routers: Vec<Router>,
    pub(crate) tokens: TokenCache,
    pub(crate) options: Options,
    pub(crate) cache: Cache,
    /// Only one thread changes it, and none holds the lock while it indexes.
    by_server: Mutex<BTreeMap<String, KnownServer>>,
    instructions: Mutex<HashMap<String, String>>,
    /// Every server has answered or failed, so a rule that matches nothing is worth a warning.
    is_started: AtomicBool,
    warnings: Mutex<HashSet<String>>,
    secrets: Arc<Secrets>,
}

#[derive(Clone)]
struct KnownServer {
    server: Arc<Server>,
    last_start: LastStart,
    /// Until it answers, and while it is down, its last list or at least its remembered pins.
    tools: Vec<Tool>,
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

impl ToolRegistry {
    /// It has no servers yet.
    pub(crate) fn new(
        history: CoOccurrenceTracker,
        weight: Weight,
        options: Options,
        accounts: Vec<Account>,
        config_id: &str,
        secrets: Arc<Secrets>,
    ) -> Result<Self, Error> {
        for rule in &options.ask {
            Pattern::parse(rule, Matching::Loose).map_err(|error| Error::Ask {
                reason: error.to_string(),
            })?;
        }
        let pins: Vec<_> = accounts
            .iter()
            .flat_map(|account| account.profile.selection.pins.clone())
            .collect();
        let cache = Cache::new(history.path(), config_id, &pins);
        let tokens = TokenCache::new(cache.token_counts());
        let new_router = |history| {
            let mut builder = Router::builder(Catalog::default()).token_counter(tokens.clone());
            if let Some(embedder) = &options.embedder {
                builder = builder.embeddings(Arc::clone(embedder));
            }
            builder.tracker(history).co_occurrence_weight(weight).build()
        };
        let (mut routers, mut users) = (vec![new_router(history)?], Vec::new());
        for account in accounts {
            let own_router = account.history.map(new_router).transpose()?;
            routers.extend(own_router.clone());
            let router = own_router.unwrap_or_else(|| routers[0].clone());
            users.push(Arc::new(User::new(account.name, account.profile, router)?));
        }
        Ok(Self {
            users,
            routers,
            tokens,
            options,
            cache,
            by_server: Mutex::default(),
            instructions: Mutex::default(),
            is_started: AtomicBool::new(false),
            warnings: Mutex::default(),
            secrets,
        })
    }

    /// Takes a configuration's servers, and returns those that some user may use. One whose entry is the
    /// same as before is returned as the same `Arc`.
    pub(crate) fn set_servers(&self, mut servers: Vec<Server>) -> Vec<(Arc<Server>, LastStart)> {
        let rules_of = |user: &Arc<User>| Arc::new(Rules::new(&user.profile, &self.options.ask, &servers));
        let rules: Vec<_> = self.users.iter().map(rules_of).collect();
        for Server { name, .. } in servers
            .iter()
            .filter(|server| self.users.iter().all(|user| user.profile.lacks_login(server)))
        {
            self.warn_once(format!(
                "server {name} has a person's login, so no user gets it; to lend it, give them logins = [{name:?}] in the tokens file"
            ));
        }
        servers.retain(|server| rules.iter().any(|rules| !rules.denies_server(&server.name)));
        let (mut old, mut new) = (self.by_server.lock().clone(), BTreeMap::new());
        for server in servers {
            let same = old.remove(&server.name).filter(|known| *known.server == server);
            new.insert(server.name.clone(), same.unwrap_or_else(|| self.restore(server)));
        }
        let in_use = new
            .values()
            .map(|known| (Arc::clone(&known.server), known.last_start))
            .collect();
        *self.by_server.lock() = new;
        self.rebuild(rules);
        in_use
    }

    /// Takes what the store remembers of a server.
    fn restore(&self, server: Server) -> KnownServer {
        let (mut last_start, mut definitions) = (LastStart::Unknown, self.cache.pinned(&server));
        if let Some(saved) = self.cache.last_start(&server) {
            let is_fresh = saved.is_fresh();
            last_start = LastStart::TimedOut;
            if let Some(list) = saved.list {
                self.set_instructions(&server, list.instructions.as_deref());
                (last_start, definitions) = (LastStart::Listed { is_fresh }, Some(list.tools));
            }
        }
        KnownServer {
            tools: definitions::read(&server, &definitions.unwrap_or_default(), &self.secrets),
            server: Arc::new(server),
            last_start,
        }
    }

    pub(crate) fn tool_count(&self, server: &str) -> usize {
        self.by_server
            .lock()
            .get(server)
            .map_or(0, |known| known.tools.len())
    }

    pub(crate) fn store(&self) -> Option<&Path> {
        self.cache.store.as_deref()
    }

    /// Replaces a server's tools, and tells whether that changed the pinned ones.
    pub(crate) fn set_tools(&self, server: &Arc<Server>, list: ToolList) -> bool {
        for name in &server.tools.disabled {
            if list.tools.iter().all(|definition| definition["name"] != *name) {
                self.warn_once(format!(
                    "server {}: the disabled tool {name:?} matches no tool",
                    server.name
                ));
            }
        }
        let names = list
            .tools
            .iter()
            .filter_map(|definition| definition["name"].as_str());
        for name in names.filter(|name| server.tools.is_off_by_later_rule(name)) {
            self.warn_once(format!(
                "server {}: {name:?} is off, since a rule or a hook of the client's is about it",
                server.name
            ));
        }
        let tools = definitions::read(server, &list.tools, &self.secrets);
        match self.by_server.lock().get_mut(&server.name) {
            Some(known) if Arc::ptr_eq(&known.server, server) => known.tools = tools,
            // The configuration has changed since the list was asked for.
            _ => return false,
        }
        self.set_instructions(server, list.instructions.as_deref());
        let pins_changed = self.rebuild(
            self.users
                .iter()
                .map(|user| Arc::clone(&user.view().rules))
                .collect(),
        );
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
        let mut pinned = BTreeMap::new();
        for view in self.users.iter().map(|user| user.view()) {
            let own = view
                .pinned
                .values()
                .filter(|tool| tool.server() == Some(&server.name));
            pinned.extend(own.map(|tool| (tool.name().to_owned(), tool.definition())));
        }
        let mut pinned: Value = pinned.into_values().collect();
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
        let allowed = self
            .users
            .iter()
            .flat_map(|user| user.view().allowed().tools().to_vec());
        let catalog: Catalog = allowed
            .map(|tool| (tool.name().to_owned(), tool))
            .collect::<BTreeMap<_, _>>()
            .into_values()
            .collect();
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
        // Or each user's first search would load it again.
        if self.tokens.is_loaded() {
            self.count_all_tokens();
        }
        if let Some(counts) = self.tokens.release() {
            self.report_unsaved(self.cache.save_token_counts(&counts));
        }
    }

    fn count_all_tokens(&self) {
        for user in &self.users {
            _ = user.router.route(
                &Transcript::default(),
                &user.view().rules.filters.clone().tokens(0),
            );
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

    /// Indexes the tools, with these rules for each user. Tells whether that changed the pinned ones.
    fn rebuild(&self, rules: Vec<Arc<Rules>>) -> bool {
        let tools: Vec<_> = self
            .by_server
            .lock()
            .values()
            .flat_map(|known| known.tools.clone())
            .collect();
        let catalog = self.options.settings.annotate(tools.into_iter().collect());
        let indexed: Catalog = catalog.tools().iter().map(without_icons).collect();
        for router in &self.routers {
            router.set_catalog(indexed.clone());
        }
        let mut pins_changed = false;
        for (user, rules) in self.users.iter().zip(rules) {
            pins_changed |= user.set_view(View::new(user, rules, &catalog, self.options.short_names));
        }
        pins_changed
    }

    /// Once every server has answered or failed: counts all tools' tokens, and checks the rules.
    pub(crate) fn finish_start(&self) {
        self.count_all_tokens();
        self.release_tokenizer();
        self.check_rules();
        self.save_catalog();
    }

    /// Warns of pins and filters that match nothing: now, and whenever a tool list changes.
    pub(crate) fn check_rules(&self) {
        self.is_started.store(true, Ordering::Relaxed);
        for warning in self.users.iter().flat_map(|user| user.warnings()) {
            self.warn_once(warning);
        }
    }

    pub(crate) fn warn_once(&self, warning: String) {
        if self.warnings.lock().insert(warning.clone()) {
            self.secrets.log(warning);
        }
    }
}
