//! The stores that runs keep their history in. Only the latest are held in memory.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use lru::LruCache;
use parking_lot::Mutex;
use toolcue_cooccur::internal::{history, identity, load, unload, unread};
use toolcue_cooccur::{CoOccurrenceTracker, StoreError};

use super::{ScopeStore, Tenants, ToolList};
use crate::engine::{Engine, Models};
use crate::session::SessionPool;

/// An agent should not stand still for long behind a stuck writer.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
/// The memory that all stores may take together, as [`Store::bytes`] estimates it.
const MAX_BYTES: usize = 2 << 30;
/// How many lists of tools one history is kept ready for. Another one costs a pass over the history.
const KEPT_ENGINES: NonZeroUsize = NonZeroUsize::new(32).unwrap();
// These three are rounded up from the heap of stores of long runs over 600 tools.
const BYTES_PER_EPISODE: usize = 16_000;
const BYTES_PER_TOOL: usize = 500;
const BYTES_PER_INDEXED_TOOL: usize = 1_500;

pub(crate) struct Stores {
    shared: Arc<Store>,
    unknown: Arc<Store>,
    loaded: SessionPool<Arc<Store>>,
    signal_count: usize,
}

/// One history, with the weights that are fitted to it.
pub(crate) struct Store {
    /// `None` for the store of runs whose tenant is unknown, which share nothing and record nothing.
    key: Option<String>,
    pub(crate) tracker: CoOccurrenceTracker,
    /// Whether only this adapter has the tracker.
    owns_tracker: bool,
    models: Arc<Models>,
    /// By the hash of a list of tools.
    engines: Mutex<LruCache<u128, Arc<Engine>>>,
    is_loaded: OnceLock<()>,
    is_fitted: OnceLock<()>,
}

impl Stores {
    pub(crate) fn new(engine: &Engine, max_stores: usize) -> Self {
        let signal_count = engine.signals.len();
        let mut shared = Store::new(Some(String::new()), engine.tracker.clone(), signal_count);
        shared.models = Arc::clone(&engine.models);
        Self {
            shared: Arc::new(shared),
            unknown: Arc::new(Store::new(None, CoOccurrenceTracker::new(), signal_count)),
            loaded: SessionPool::new(max_stores).max_bytes(MAX_BYTES),
            signal_count,
        }
    }

    /// Reads nothing, so no tenant waits here for another's history.
    pub(crate) fn get(&self, wanted: &ScopeStore) -> Result<Arc<Store>, StoreError> {
        let (tracker, owns_tracker) = match wanted {
            ScopeStore::Shared => return Ok(Arc::clone(&self.shared)),
            ScopeStore::Unknown => return Ok(Arc::clone(&self.unknown)),
            ScopeStore::Tracker(tracker) => (tracker.clone(), false),
            ScopeStore::Folder(folder) => match self.loaded.get(&folder_key(folder)) {
                Some(store) => return Ok(store),
                None => {
                    let builder = CoOccurrenceTracker::builder().lock_timeout(LOCK_TIMEOUT);
                    (unread(builder.path(folder))?, true)
                }
            },
        };
        let key = tracker
            .path()
            .map_or_else(|| identity(&tracker).to_string(), folder_key);
        Ok(self.loaded.get_or_start(&key, || {
            let mut store = Store::new(Some(key.clone()), tracker, self.signal_count);
            store.owns_tracker = owns_tracker;
            Arc::new(store)
        }))
    }

    pub(crate) fn unknown(&self) -> Arc<Store> {
        Arc::clone(&self.unknown)
    }
}

fn folder_key(folder: &Path) -> String {
    format!("{:?}", std::path::absolute(folder).as_deref().unwrap_or(folder))
}

impl Store {
    fn new(key: Option<String>, tracker: CoOccurrenceTracker, signal_count: usize) -> Self {
        Self {
            key,
            tracker,
            owns_tracker: false,
            models: Arc::new(Models::new(signal_count)),
            engines: Mutex::new(LruCache::sparse(KEPT_ENGINES)),
            is_loaded: OnceLock::new(),
            is_fitted: OnceLock::new(),
        }
    }

    pub(crate) fn records(&self) -> bool {
        self.key.is_some()
    }

    /// Two tenants may give their conversations the same key.
    pub(crate) fn session_key(&self, key: &str) -> Option<String> {
        self.key.as_ref().map(|own| format!("{own}\0{key}"))
    }

    /// An engine of this history whose catalog is `list` for good, so that no lock has to keep it there.
    pub(crate) fn engine_over(&self, list: &ToolList, tenants: &Tenants) -> Arc<Engine> {
        self.is_loaded.get_or_init(|| {
            if let Err(error) = load(&self.tracker) {
                let message = format!("toolcue goes on without a history until it can be read: {error}");
                tenants.notices.warn(&message, || message.clone());
            }
        });
        let known = self.engines.lock().get(&list.hash).cloned();
        let engine = known.unwrap_or_else(|| {
            let (index, signals) = (tenants.indexes.of(list), Arc::clone(&tenants.signals));
            let new = Engine::new(index, self.tracker.clone(), tenants.weight, signals);
            let new = Arc::new(new.with_models(Arc::clone(&self.models)));
            Arc::clone(self.engines.lock().get_or_insert(list.hash, || new))
        });
        // Until now there were no tools to fit the weights to. Later fits run in the background.
        if !list.catalog().is_empty() {
            self.is_fitted.get_or_init(|| engine.refit());
        }
        if let Some(key) = &self.key {
            tenants.stores.loaded.set_size(key, self.bytes());
        }
        engine
    }

    /// An index is charged in equal parts to those who hold it.
    fn bytes(&self) -> usize {
        let episodes = history(&self.tracker).episodes().len();
        let of_engine = |(_, engine): (_, &Arc<Engine>)| {
            let index = engine.snapshot();
            let holders = Arc::strong_count(&index).saturating_sub(1).max(1);
            episodes * BYTES_PER_EPISODE
                + index.catalog().len() * (BYTES_PER_TOOL + BYTES_PER_INDEXED_TOOL / holders)
        };
        self.engines.lock().iter().map(of_engine).sum()
    }
}

impl Drop for Store {
    /// Its conversations keep the tracker, and go on recording with it. They need none of its history.
    fn drop(&mut self) {
        if self.owns_tracker {
            unload(&self.tracker);
        }
    }
}
