//! What the runs of one adapter share, though each may have tools, filters and a history of its own.

mod indexes;
mod notices;
mod stores;
mod tools;
mod warmth;

use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use toolcue_cooccur::internal::request_storage;
use toolcue_cooccur::{CoOccurrenceTracker, RequestStorage};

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
use crate::{Error, Limits, Weight};

/// As many as an adapter keeps conversations. Stores with a history of any length reach the bound on memory first.
const DEFAULT_MAX_STORES: usize = 10_000;

pub(crate) struct Tenants {
    pub(crate) limits: Limits,
    pub(crate) options: AdapterOptions,
    /// The tools of every run that does not bring its own.
    pub(crate) catalog: ArcSwapOption<ToolList>,
    /// The user's, with their failures turned into notices.
    signals: Signals,
    weight: Weight,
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
    /// The most histories of [`Scope`]s that are held in memory. The one that was idle longest is read again when it
    /// is next needed.
    pub max_stores: usize,
    /// How much of each request is stored, in every store. A tracker that stores none never gets one.
    pub requests: Option<RequestStorage>,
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
    /// Nowhere, as when the look-up of a tenant has failed. The run has no history, and nothing of it is kept.
    Unknown,
    /// In this folder. While it cannot be read, runs go on without its history, with a notice.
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
            requests: None,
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
        if options.max_stores == 0 {
            return Err(Error::setting("max_stores", "must be at least 1"));
        }
        let notices = Arc::new(Notices::default());
        Ok(Self {
            catalog: ArcSwapOption::empty(),
            signals: notices.forgiving(&engine.signals),
            lists: ToolLists::new(),
            weight: engine.weight,
            stores: Stores::new(&engine, options.max_stores),
            indexes: Indexes::new(engine),
            limits: limits.for_adapter(),
            warmth: Warmth::default(),
            options,
            notices,
        })
    }

    /// A run's store, and how much of its requests goes into it.
    pub(crate) fn store(&self, wanted: &ScopeStore) -> (Arc<Store>, RequestStorage) {
        if matches!(wanted, ScopeStore::Unknown) {
            let warning = || "toolcue keeps no history for a run whose store is not known".to_owned();
            self.notices.warn("unknown store", warning);
        }
        let store = self.stores.get(wanted).unwrap_or_else(|error| {
            let warning = || format!("toolcue keeps no history for a run: {error}");
            self.notices.warn("bad store", warning);
            self.stores.unknown()
        });
        // The store may be held through another tracker of the same folder, whose choice is not this run's.
        let of_tracker = match wanted {
            ScopeStore::Tracker(tracker) => request_storage(tracker),
            ScopeStore::Folder(_) => RequestStorage::default(),
            _ => request_storage(&store.tracker),
        };
        let of_adapter = self
            .options
            .requests
            .filter(|_| of_tracker != RequestStorage::Off);
        (store, of_adapter.unwrap_or(of_tracker))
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
