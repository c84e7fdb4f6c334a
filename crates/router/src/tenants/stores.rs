//! The stores that runs keep their history in. Only the latest few are open.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use lru::LruCache;
use parking_lot::{Mutex, RwLock};
use toolcue_catalog::Catalog;
use toolcue_cooccur::CoOccurrenceTracker;
use toolcue_cooccur::internal::identity;

use super::ScopeStore;
use super::indexes::Indexes;
use super::notices::Notices;
use crate::engine::Engine;
use crate::model::signal::Signals;
use crate::snapshot::CatalogSnapshot;

/// An agent should not stand still for long behind a stuck writer.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Stores {
    shared: Arc<Store>,
    open: Mutex<LruCache<StoreKey, Arc<Store>>>,
    opened: AtomicU64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum StoreKey {
    Folder(PathBuf),
    Memory(usize),
}

/// One history, with the weights that are fitted to it.
pub(crate) struct Store {
    number: u64,
    /// Has the tracker and the weights, which those of `engines` share.
    engine: Arc<Engine>,
    /// One for each index that this history has been used with.
    engines: RwLock<Vec<Arc<Engine>>>,
    is_fitted: OnceLock<()>,
}

impl Stores {
    pub(crate) fn new(engine: Arc<Engine>, max_open: NonZeroUsize) -> Self {
        // `LruCache::new` would allocate for the whole bound.
        let mut open = LruCache::unbounded();
        open.resize(max_open);
        Self {
            shared: Arc::new(Store::new(0, engine)),
            open: Mutex::new(open),
            opened: AtomicU64::new(0),
        }
    }

    /// The store, and the one that was closed to make room for it.
    pub(crate) fn open(&self, wanted: ScopeStore, notices: &Notices) -> (Arc<Store>, Option<Arc<Store>>) {
        match wanted {
            ScopeStore::Shared => (Arc::clone(&self.shared), None),
            ScopeStore::Folder(folder) => {
                self.get_or_open(StoreKey::of_folder(&folder), || open_or_memory(&folder, notices))
            }
            ScopeStore::Tracker(tracker) => {
                let key = match tracker.path() {
                    Some(folder) => StoreKey::of_folder(folder),
                    None => StoreKey::Memory(identity(&tracker)),
                };
                self.get_or_open(key, || tracker)
            }
        }
    }

    /// An engine with the adapter's settings and no tools, for another history.
    fn engine_with(&self, tracker: CoOccurrenceTracker) -> Arc<Engine> {
        let own = &self.shared.engine;
        let no_tools = Arc::new(own.snapshot().for_catalog(Catalog::default()));
        Arc::new(Engine::new(
            no_tools,
            tracker,
            own.weight,
            Arc::clone(&own.signals),
        ))
    }

    fn get_or_open(
        &self,
        key: StoreKey,
        open: impl FnOnce() -> CoOccurrenceTracker,
    ) -> (Arc<Store>, Option<Arc<Store>>) {
        if let Some(store) = self.open.lock().get(&key) {
            return (Arc::clone(store), None);
        }
        // Reading a history can be slow, so other tenants do not wait for it.
        let number = self.opened.fetch_add(1, Relaxed) + 1;
        let store = Arc::new(Store::new(number, self.engine_with(open())));
        let mut open = self.open.lock();
        if let Some(first) = open.get(&key) {
            return (Arc::clone(first), None);
        }
        let closed = open.push(key, Arc::clone(&store));
        (store, closed.map(|(_, closed)| closed))
    }
}

impl StoreKey {
    fn of_folder(folder: &Path) -> Self {
        Self::Folder(std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned()))
    }
}

fn open_or_memory(folder: &Path, notices: &Notices) -> CoOccurrenceTracker {
    let builder = CoOccurrenceTracker::builder().lock_timeout(LOCK_TIMEOUT);
    builder.path(folder).build().unwrap_or_else(|error| {
        let message = format!("toolcue goes on with history in memory: {error}");
        notices.warn(&message, || message.clone());
        CoOccurrenceTracker::new()
    })
}

impl Store {
    fn new(number: u64, engine: Arc<Engine>) -> Self {
        Self {
            number,
            engine,
            engines: RwLock::default(),
            is_fitted: OnceLock::new(),
        }
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    /// Two tenants may give their conversations the same key.
    pub(crate) fn session_key(&self, key: &str) -> String {
        format!("{}:{key}", self.number)
    }

    /// An engine of this history whose catalog is `snapshot` for good, so that no lock has to keep it there.
    pub(crate) fn engine_over(
        &self,
        snapshot: &Arc<CatalogSnapshot>,
        signals: &Signals,
        indexes: &Indexes,
    ) -> Arc<Engine> {
        let find = |engines: &[Arc<Engine>]| {
            let is_over_it = |engine: &&Arc<Engine>| Arc::ptr_eq(&engine.snapshot(), snapshot);
            engines.iter().find(is_over_it).cloned()
        };
        let known = find(&self.engines.read());
        let engine = known.unwrap_or_else(|| {
            let new = Arc::new(self.engine.over(Arc::clone(snapshot), Arc::clone(signals)));
            let mut engines = self.engines.write();
            engines.retain(|engine| indexes.is_in_use(&engine.snapshot()));
            find(&engines).unwrap_or_else(|| {
                engines.push(new.clone());
                new
            })
        });
        // Until now there were no tools to fit the weights to. Later fits run in the background.
        if !snapshot.catalog().is_empty() {
            self.is_fitted.get_or_init(|| engine.refit());
        }
        engine
    }
}
