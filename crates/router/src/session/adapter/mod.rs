//! All that a framework adapter needs, so that a binding only translates its framework's hooks.
//!
//! | When | Call |
//! |---|---|
//! | Once | [`Adapter::new`] |
//! | For each tool object of the framework | [`Adapter::tool`]. Keep the result while the tool stays the same |
//! | In every hook | [`Adapter::session`], with the conversation's key and the [`Scope`] of the run's context |
//! | Before a model call | [`Adapter::tool_list`], then [`AdapterSession::step`]. Send [`Step::send`] |
//! | After it | Keep [`Step::state`] with the model's reply, wherever the framework stores messages |
//! | Before a tool runs | [`AdapterSession::resume`] unless it [`is_at`](AdapterSession::is_at) the reply's state. Then [`allows`](AdapterSession::allows), or answer with the [`refusal`](AdapterSession::refusal) |
//! | After it | [`AdapterSession::record`] |
//! | For the search tool | [`AdapterSession::answer_search`] |
//! | After any of these | [`Adapter::take_notices`] |
//!
//! Every type here is `Send + Sync`. A conversation has a lock of its own, and nothing else is locked while
//! it routes. Opening a store, indexing new tools and writing to a store can wait.

mod indexes;
mod notices;
mod progress;
mod report;
mod session;
mod stores;
mod tools;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use toolcue_catalog::Tool;
use toolcue_cooccur::CoOccurrenceTracker;

use self::indexes::Indexes;
pub use self::notices::AdapterNotice;
use self::notices::Notices;
use self::progress::Progress;
pub use self::report::{ChangeReason, Step, StepReport};
pub use self::session::{AdapterSession, StepInput};
use self::stores::Stores;
pub use self::tools::{OfferedTool, ToolList};
use self::tools::{RunFilter, ToolLists};
use super::SessionPool;
use crate::rank::signal::Signals;
use crate::{Delivery, Error, Limits, Router};

/// An adapter cannot tell when a conversation has ended, so it keeps the latest ones.
const MAX_SESSIONS: usize = 10_000;
/// The most text that they may hold together.
const MAX_TEXT_BYTES: usize = 64 << 20;
/// Each takes a few file descriptors, of the 1,024 that a process often has, and its history's memory.
const DEFAULT_MAX_STORES: usize = 64;

/// A router behind an agent framework. Clones share one adapter.
///
/// A fault that need not end a run, as of a store, a signal or the embedding model, becomes an [`AdapterNotice`].
#[derive(Clone)]
pub struct Adapter(Arc<Shared>);

struct Shared {
    limits: Limits,
    options: AdapterOptions,
    /// The user's, with their failures turned into notices.
    signals: Signals,
    lists: ToolLists,
    indexes: Indexes,
    stores: Stores,
    sessions: SessionPool<Mutex<Progress>>,
    notices: Arc<Notices>,
}

/// What an adapter takes beside its router and its limits.
#[derive(Debug, Clone)]
pub struct AdapterOptions {
    /// What the model is shown.
    pub mode: AdapterMode,
    /// The name of the search tool. Only [`AdapterMode::Narrow`] has one.
    pub search_tool: String,
    /// How many stores of [`Scope`]s are open at once. The one that was idle longest is closed.
    pub max_stores: usize,
}

/// What an adapter shows the model. Every mode records calls, and holds to the filters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AdapterMode {
    /// The router's list, and the search tool.
    Narrow,
    /// Every allowed tool. The router's list is still worked out, reported and recorded.
    Shadow,
    /// Every allowed tool, with no routing.
    Record,
}

/// What one run may use, as its context decides. The default adds nothing to the adapter's own settings.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// Where its history is.
    pub store: ScopeStore,
    /// Patterns of the only tools that it may use, among those that the adapter's limits allow.
    pub allow: Option<Vec<String>>,
    /// Patterns of tools that it may not use, beside those that the adapter's limits deny.
    pub deny: Vec<String>,
}

/// Where a run's history is.
#[derive(Debug, Clone, Default)]
pub enum ScopeStore {
    /// In the store of the adapter's router.
    #[default]
    Shared,
    /// In this folder. If it cannot be opened, the history is kept in memory, with a notice.
    Folder(PathBuf),
    /// In this tracker. Trackers of one folder are one store.
    Tracker(CoOccurrenceTracker),
}

impl Default for AdapterOptions {
    fn default() -> Self {
        Self {
            mode: AdapterMode::Narrow,
            search_tool: "search_tools".to_owned(),
            max_stores: DEFAULT_MAX_STORES,
        }
    }
}

impl Adapter {
    /// Refuses bad settings now, and not in the middle of a run.
    ///
    /// `router` gives the weight, the signals and the shared store, and needs no tools. Its catalog then
    /// follows the tools that runs offer.
    pub fn new(router: Router, limits: Limits, options: AdapterOptions) -> Result<Self, Error> {
        limits.check_with_patterns()?;
        check_tool_name(&options.search_tool)?;
        let max_stores = NonZeroUsize::new(options.max_stores)
            .ok_or_else(|| Error::setting("max_stores", "must be at least 1"))?;
        let notices = Arc::new(Notices::default());
        Ok(Self(Arc::new(Shared {
            signals: notices.forgiving(&router.0.signals),
            lists: ToolLists::new(),
            indexes: Indexes::new(router.clone()),
            stores: Stores::new(router, max_stores),
            sessions: SessionPool::new(MAX_SESSIONS).max_bytes(MAX_TEXT_BYTES),
            limits,
            options,
            notices,
        })))
    }

    /// Prepares one tool. `server` is where the framework says that it comes from, which `deny` goes by.
    pub fn tool(&self, tool: Tool, server: Option<String>) -> OfferedTool {
        OfferedTool::new(tool, server)
    }

    /// The tools that a run has on offer, allowed or not, without the search tool and the provider's
    /// built-ins. It is cheap enough for every step. The list also has the other tools of `base`.
    pub fn tool_list(&self, tools: &[OfferedTool], base: Option<&ToolList>) -> Arc<ToolList> {
        self.0.lists.list(tools, base, &self.0.indexes)
    }

    /// The conversation of this key in the scope's store, or a new one that is recorded under `name`.
    /// Without a key it is always new, and lives only as long as the caller holds it.
    pub fn session(&self, key: Option<&str>, name: Option<&str>, scope: Scope) -> AdapterSession {
        let shared = &*self.0;
        let (store, closed) = shared.stores.open(scope.store, &shared.notices);
        if let Some(closed) = closed {
            // Its conversations would keep it open. They can be resumed from their messages.
            let prefix = closed.session_key("");
            shared.sessions.retain(|key| !key.starts_with(&prefix));
        }
        let key = key.map(|key| store.session_key(key));
        let start = || Mutex::new(Progress::new(store.router().clone(), name));
        let progress = match &key {
            Some(key) => shared.sessions.get_or_start(key, start),
            None => Arc::new(start()),
        };
        let filter = RunFilter {
            allow: scope.allow,
            deny: scope.deny,
        };
        AdapterSession::new(self.clone(), store, key, progress, filter)
    }

    /// The name of the search tool, if this mode has one. See [`Session::search_tool`](crate::Session::search_tool).
    pub fn search_tool(&self) -> Option<&str> {
        let options = &self.0.options;
        (options.mode == AdapterMode::Narrow).then_some(&options.search_tool)
    }

    /// Whether its limits ask for inline delivery.
    pub fn is_inline(&self) -> bool {
        self.0.limits.working_set == Some(Delivery::Inline)
    }

    /// The notices since the last time.
    pub fn take_notices(&self) -> Vec<AdapterNotice> {
        let snapshot = self.0.indexes.latest();
        if let Some(warning) = snapshot.embeddings().and_then(|model| model.take_warning()) {
            self.0.notices.warn("embeddings", || warning);
        }
        self.0.notices.take()
    }
}

/// The rule of the strictest provider.
fn check_tool_name(name: &str) -> Result<(), Error> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    if (1..=64).contains(&name.len()) && name.bytes().all(is_plain) {
        return Ok(());
    }
    Err(Error::setting(
        "search_tool",
        format!("give search_tool= 1 to 64 letters, digits, _ or -, not {name:?}"),
    ))
}
