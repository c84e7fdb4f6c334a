//! What the runs of one adapter share, though each may have tools, filters and a history of its own.

mod indexes;
mod notices;
mod stores;
mod tools;
mod warmth;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use toolcue_cooccur::CoOccurrenceTracker;

use self::indexes::Indexes;
pub(crate) use self::notices::Notices;
pub(crate) use self::stores::Store;
use self::stores::Stores;
pub(crate) use self::tools::Access;
use self::tools::ToolLists;
pub use self::tools::{OfferedTool, ToolList};
pub(crate) use self::warmth::Reader;
use self::warmth::Warmth;
use crate::engine::Engine;
use crate::model::signal::Signals;
use crate::{Error, Limits};

/// Each takes a few file descriptors, of the 1,024 that a process often has, and its history's memory.
const DEFAULT_MAX_STORES: usize = 64;

pub(crate) struct Tenants {
    pub(crate) limits: Limits,
    pub(crate) options: AdapterOptions,
    /// The tools of every run that does not bring its own.
    pub(crate) catalog: ArcSwapOption<ToolList>,
    /// The user's, with their failures turned into notices.
    signals: Signals,
    pub(crate) lists: ToolLists,
    pub(crate) indexes: Indexes,
    pub(crate) stores: Stores,
    pub(crate) notices: Arc<Notices>,
    pub(crate) warmth: Warmth,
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
    /// With `false`, sessions write nothing to the store, as in a replay.
    pub records: bool,
    /// The share of conversations, from 0 to 1, that get every tool, so that the saving can be measured.
    pub unrouted: f64,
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
            records: true,
            unrouted: 0.0,
        }
    }
}

impl AdapterOptions {
    pub(crate) fn search_tool(&self) -> Option<&str> {
        (self.mode == AdapterMode::Narrow).then_some(&self.search_tool)
    }
}

impl Tenants {
    pub(crate) fn new(engine: Arc<Engine>, limits: Limits, options: AdapterOptions) -> Result<Self, Error> {
        limits.check_with_patterns()?;
        check_tool_name(&options.search_tool)?;
        if !(0.0..=1.0).contains(&options.unrouted) {
            return Err(Error::setting("unrouted", "must be from 0 to 1"));
        }
        let max_stores = NonZeroUsize::new(options.max_stores)
            .ok_or_else(|| Error::setting("max_stores", "must be at least 1"))?;
        let notices = Arc::new(Notices::default());
        Ok(Self {
            catalog: ArcSwapOption::empty(),
            signals: notices.forgiving(&engine.signals),
            lists: ToolLists::new(),
            indexes: Indexes::new(Arc::clone(&engine)),
            stores: Stores::new(engine, max_stores),
            limits: limits.for_adapter(),
            warmth: Warmth::default(),
            options,
            notices,
        })
    }

    /// The engine that has this history and these tools, and `limits` narrowed to the tools that the run may use.
    pub(crate) fn engine_for(
        &self,
        store: &Store,
        access: &Access,
        limits: &Limits,
    ) -> (Arc<Engine>, Limits) {
        let placed = self.indexes.place(access.list.catalog());
        let engine = store.engine_over(&placed.snapshot, &self.signals, &self.indexes);
        (engine, access.narrow(limits, &placed))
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
