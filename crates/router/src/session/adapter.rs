//! What every framework adapter needs: one router, many conversations, and a tool list that changes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hashbrown::HashSet;
use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use toolcue_bm25::internal::clipped;
use toolcue_catalog::internal::position;
use toolcue_catalog::{Catalog, Tool};
use toolcue_cooccur::{Outcome, Transcript, Turn};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::search::limits_of_search;
use super::{Conversation, Session, SessionPool};
use crate::snapshot::filter::CompiledFilter;
use crate::snapshot::name_map::ToolId;
use crate::{Delivery, Error, Limits, Provider, Router, Shortlist};

/// An adapter cannot tell when a conversation has ended, so it keeps the latest ones.
const MAX_SESSIONS: usize = 10_000;
/// The most text that their requests may hold together.
const MAX_REQUEST_BYTES: usize = 64 << 20;
/// A conversation that is met midway starts from its latest requests, since "yes, do it" says little alone.
const RECALLED_REQUESTS: usize = 3;

/// An adapter does not know its model, so a working set keeps to what OpenAI's Chat Completions API takes.
const MAX_TOOLS_IN_A_REQUEST: usize = 128;
/// Fewer steps than this say too little about how often lists change.
const MIN_STEPS_FOR_ADVICE: u64 = 4;

/// A router behind an agent framework. Its catalog is whatever the conversation being served has on offer.
///
/// A fault that need not end a run becomes a [`AdapterNotice`]. Take a session's lock before the adapter's own.
pub struct Adapter {
    router: Router,
    limits: Limits,
    /// The list that is the router's catalog now. Routes share the lock, and a change of list takes it.
    served: RwLock<Option<Arc<ToolList>>>,
    no_tools: Arc<ToolList>,
    sessions: SessionPool<Mutex<AdapterSession>>,
    notices: Mutex<Notices>,
    /// The steps that followed another of their conversation, and how many of them changed the list.
    later_steps: AtomicU64,
    changed_lists: AtomicU64,
}

/// Something for the binding to tell the user, once.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AdapterNotice {
    /// A setting has no effect, or calls are not stored.
    Warning(String),
    /// Another setting would serve better. It is for the log.
    Advice(String),
}

#[derive(Default)]
struct Notices {
    topics: HashSet<String>,
    waiting: Vec<AdapterNotice>,
}

/// The tools that an agent has on offer, with the adapter's limits applied to them.
pub struct ToolList {
    catalog: Catalog,
    /// Without the pins that match nothing here.
    limits: Limits,
    filter: CompiledFilter,
    pinned_tools: usize,
    /// Given when the list is served.
    warnings: Vec<String>,
}

/// One conversation behind an [`Adapter`].
pub struct AdapterSession {
    session: Session,
    /// Its key in the pool, if it is there.
    key: Option<String>,
    tools: Arc<ToolList>,
    /// A hash of the current turn's id and request.
    turn: Option<u64>,
}

impl Adapter {
    /// Refuses bad limits now, and not in the middle of a run.
    pub fn new(router: Router, limits: Limits) -> Result<Self, Error> {
        limits.check()?;
        if limits.working_set == Some(Delivery::Inline) {
            return Err(Error::setting(
                "working_set",
                "an adapter sends tools as the request's list; use list",
            ));
        }
        Ok(Self {
            no_tools: Arc::new(ToolList::new(Catalog::default(), limits.clone())?),
            router,
            limits,
            served: RwLock::default(),
            sessions: SessionPool::new(MAX_SESSIONS).max_bytes(MAX_REQUEST_BYTES),
            notices: Mutex::default(),
            later_steps: AtomicU64::new(0),
            changed_lists: AtomicU64::new(0),
        })
    }

    /// Prepares a list of tools, without indexing it. Keep the result while the tools stay the same.
    ///
    /// `servers` has, by a tool's name, the server that the framework knows it to come from. The list also
    /// has the other tools of `base`, if that is given.
    pub fn tool_list(
        &self,
        tools: &Catalog,
        mut servers: BTreeMap<String, String>,
        base: Option<&Arc<ToolList>>,
    ) -> Result<Arc<ToolList>, Error> {
        // Lists differ in few tools, and every conversation holds on to its own. So equal tools are shared.
        let snapshot = self.router.snapshot();
        let shared = |tool: &Tool| match snapshot.catalog().get(tool.name()) {
            Some(known) if known == tool => known.clone(),
            _ => tool.clone(),
        };
        let base = base.unwrap_or(&self.no_tools);
        let others = base
            .catalog
            .tools()
            .iter()
            .filter(|tool| tools.get(tool.name()).is_none());
        let catalog: Catalog = tools.tools().iter().chain(others).map(shared).collect();
        for (tool, server) in base
            .limits
            .rules
            .servers
            .iter()
            .flat_map(|servers| servers.iter())
        {
            servers.entry(tool.clone()).or_insert_with(|| server.clone());
        }
        let mut limits = self.limits.clone();
        if !servers.is_empty() && !limits.rules.deny.is_empty() {
            limits.rules.servers = Some(Arc::new(servers));
        }
        if catalog.tools() == base.catalog.tools() && limits.rules.servers == base.limits.rules.servers {
            return Ok(Arc::clone(base));
        }
        Ok(Arc::new(ToolList::new(catalog, limits)?))
    }

    /// The conversation of this key, or a new one that is recorded under `name`. Without a key it is
    /// always new, and lives only as long as the caller holds it.
    pub fn session(&self, key: Option<&str>, name: Option<&str>) -> Arc<Mutex<AdapterSession>> {
        let start = || {
            let session = Session::new(self.router.clone(), name);
            Mutex::new(AdapterSession {
                session,
                key: key.map(str::to_owned),
                tools: Arc::clone(&self.no_tools),
                turn: None,
            })
        };
        match key {
            Some(key) => self.sessions.get_or_start(key, start),
            None => Arc::new(start()),
        }
    }

    /// Ranks for a framework's own search tool, which keeps no session. `calls` are the run's so far.
    pub fn rank(&self, tools: &Arc<ToolList>, query: &str, calls: Vec<String>) -> Result<Shortlist, Error> {
        let so_far = Transcript::new([Turn::default().with_calls(calls)]);
        let _served = self.serve(tools);
        Conversation::rebuild(None, &so_far, Vec::new()).rank_query(
            &self.router,
            query,
            &limits_of_search(&tools.limits),
        )
    }

    /// The notices since the last time.
    pub fn take_notices(&self) -> Vec<AdapterNotice> {
        std::mem::take(&mut self.notices.lock().waiting)
    }

    fn notify(&self, topic: &str, notice: AdapterNotice) {
        let mut notices = self.notices.lock();
        if notices.topics.insert(topic.to_owned()) {
            notices.waiting.push(notice);
        }
    }

    fn count_later_step(&self, list_changed: bool) {
        let steps = self.later_steps.fetch_add(1, Relaxed) + 1;
        let changes = self.changed_lists.fetch_add(list_changed.into(), Relaxed) + u64::from(list_changed);
        if steps >= MIN_STEPS_FOR_ADVICE && 2 * changes > steps {
            let advice = format!(
                "toolcue changed the tool list on {changes} of {steps} steps, and each change voids the prompt \
                 cache; working_set=\"list\" keeps it"
            );
            self.notify("working_set", AdapterNotice::Advice(advice));
        }
    }

    /// Holds the router's catalog at `tools` until the guard is dropped.
    fn serve(&self, tools: &Arc<ToolList>) -> RwLockReadGuard<'_, Option<Arc<ToolList>>> {
        let served = self.served.read();
        if served.as_ref().is_some_and(|served| Arc::ptr_eq(served, tools)) {
            return served;
        }
        drop(served);
        let mut served = self.served.write();
        self.router.set_catalog(tools.catalog.clone());
        // The router was built with no tools, so it has had nothing to fit its weights to.
        if served.replace(Arc::clone(tools)).is_none() {
            self.router.refit();
        }
        for warning in &tools.warnings {
            self.notify(warning, AdapterNotice::Warning(warning.clone()));
        }
        RwLockWriteGuard::downgrade(served)
    }
}

impl ToolList {
    fn new(catalog: Catalog, mut limits: Limits) -> Result<Self, Error> {
        let pins = std::mem::take(&mut limits.rules.pins);
        let filter = CompiledFilter::new(&limits.rules, &catalog)?;
        let mut warnings = filter.warnings(&catalog).to_vec();
        let mut pinned = HashSet::new();
        for pin in pins {
            match filter.pinned_by(&pin, &catalog) {
                Ok(tools) => {
                    pinned.extend(tools);
                    limits.rules.pins.push(pin);
                }
                Err(error) => warnings.push(format!("toolcue goes on without a pin: {error}")),
            }
        }
        Ok(Self {
            catalog,
            limits,
            filter,
            pinned_tools: pinned.len(),
            warnings,
        })
    }

    /// The limits of a step whose request also has this many tools that are not routed.
    fn limits_beside(&self, other_tools: usize) -> Cow<'_, Limits> {
        let limits = &self.limits;
        let may_be_openai = matches!(limits.rules.provider, Provider::Mcp | Provider::OpenAi);
        if limits.working_set.is_none() || limits.k.is_some() || !may_be_openai {
            return Cow::Borrowed(limits);
        }
        Cow::Owned(
            limits
                .clone()
                .k(MAX_TOOLS_IN_A_REQUEST.saturating_sub(other_tools + self.pinned_tools)),
        )
    }

    /// Whether a tool of exactly this name is on offer, allowed or not.
    pub fn contains(&self, name: &str) -> bool {
        self.catalog.get(name).is_some()
    }

    /// Whether it is on offer and passes the filters.
    pub fn allows(&self, name: &str) -> bool {
        position(&self.catalog, name).is_some_and(|tool| self.filter.admits(tool as ToolId))
    }

    /// Whether there are no tools.
    pub fn is_empty(&self) -> bool {
        self.catalog.is_empty()
    }
}

impl AdapterSession {
    /// The tools that this conversation was last offered.
    pub fn tools(&self) -> &Arc<ToolList> {
        &self.tools
    }

    /// Sets the tools on offer.
    pub fn offer(&mut self, tools: Arc<ToolList>) {
        self.tools = tools;
    }

    /// Call before each model call, with what the user has asked so far. `turn` is an id that changes with
    /// each request. Without one, the conversation goes on with the turn that it is in.
    pub fn begin_step(&mut self, adapter: &Adapter, requests: &[String], turn: Option<&str>) {
        drop(adapter.serve(&self.tools));
        self.session.conversation.begin_step();
        let Some(latest) = requests.last() else { return };
        // A framework may give two requests one id, as when a message is edited.
        let hash = xxh3_64_with_seed(latest.as_bytes(), xxh3_64(turn.unwrap_or_default().as_bytes()));
        let new_requests = match self.turn {
            None => RECALLED_REQUESTS,
            Some(current) if turn.is_some() && current != hash => 1,
            Some(_) => return,
        };
        self.turn = Some(hash);
        for request in &requests[requests.len().saturating_sub(new_requests)..] {
            self.session.recorder().ask(request);
            // The conversation outlives its run, so it keeps only what ranking reads.
            self.session.conversation.ask(&clipped(request));
        }
        if let Some(key) = &self.key {
            let turns = &self.session.transcript().turns;
            adapter
                .sessions
                .set_size(key, turns.iter().map(|turn| turn.request.len()).sum());
        }
    }

    /// The names to show, in order: the tools that are `passed` through, the shortlist, then those that
    /// the run has `required`. The filters hold for all three. `other_tools` is how many more the request
    /// has, such as the search tool.
    pub fn narrow(
        &mut self,
        adapter: &Adapter,
        passed: &[String],
        required: &[String],
        other_tools: usize,
    ) -> Result<Vec<String>, Error> {
        let _served = adapter.serve(&self.tools);
        let limits = self.tools.limits_beside(other_tools);
        let conversation = &mut self.session.conversation;
        let before = conversation.has_list().then(|| conversation.shown().to_vec());
        if limits.working_set.is_some() {
            // Taken in like a find, a required tool changes the list once, and not again when it is let go.
            for name in required.iter().filter(|name| self.tools.allows(name)) {
                conversation.add_find(name, 0);
            }
        }
        let shortlist = self.session.route(&limits)?;
        if let (Some(before), None) = (before, limits.working_set) {
            adapter.count_later_step(before != self.session.conversation.shown());
        }
        let names = passed
            .iter()
            .map(String::as_str)
            .chain(shortlist.names())
            .chain(required.iter().map(String::as_str));
        let mut seen = HashSet::new();
        Ok(names
            .filter(|&name| self.tools.allows(name) && seen.insert(name))
            .map(str::to_owned)
            .collect())
    }

    /// See [`Session::answer_search`].
    pub fn answer_search(&mut self, adapter: &Adapter, query: &str) -> Result<String, Error> {
        let _served = adapter.serve(&self.tools);
        self.session.answer_search(query, &self.tools.limits)
    }

    /// See [`Session::answer_unlisted`].
    pub fn answer_unlisted(&mut self, adapter: &Adapter, name: &str) -> Result<Option<String>, Error> {
        let _served = adapter.serve(&self.tools);
        self.session.answer_unlisted(name, &self.tools.limits)
    }

    /// The allowed tools that `name` could be a slip for.
    pub fn suggest(&self, adapter: &Adapter, name: &str) -> Result<Vec<String>, Error> {
        let _served = adapter.serve(&self.tools);
        let mut names = adapter.router.suggest(name, &self.tools.limits)?;
        names.retain(|other| other != name);
        Ok(names)
    }

    /// Records a call. Those since the last model call are one step.
    pub fn record(&mut self, adapter: &Adapter, tool: &str, outcome: Outcome) {
        if let Err(error) = self.session.record_in_step(tool, outcome) {
            let message = format!("toolcue goes on without storing calls: {error}");
            adapter.notify("store", AdapterNotice::Warning(message));
        }
    }
}
