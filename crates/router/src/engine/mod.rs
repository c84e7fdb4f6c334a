//! What stands behind a router: the catalog, the history and the fitted weights, each kept up with the others.

mod models;
mod route;
mod state;

use std::sync::Arc;

use hashbrown::HashSet;
use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockUpgradableReadGuard, RwLockWriteGuard};
use toolcue_catalog::Catalog;
use toolcue_cooccur::CoOccurrenceTracker;
use toolcue_cooccur::internal::{history, refresh};

pub(crate) use self::models::Models;
pub(crate) use self::route::Route;
use self::state::{Needs, State};
use crate::Weight;
use crate::model::job::Job;
use crate::model::signal::Signals;
use crate::snapshot::{CatalogSnapshot, definitions};
use crate::working_set::CoresInUse;

pub(crate) struct Engine {
    state: RwLock<State>,
    editing: Mutex<()>,
    /// The tools that sessions have called through this engine.
    called: Mutex<HashSet<String>>,
    cores: CoresInUse,
    pub(crate) tracker: CoOccurrenceTracker,
    pub(crate) weight: Weight,
    pub(crate) signals: Signals,
    pub(crate) models: Arc<Models>,
}

impl Engine {
    pub(crate) fn new(
        snapshot: Arc<CatalogSnapshot>,
        tracker: CoOccurrenceTracker,
        weight: Weight,
        signals: Signals,
    ) -> Self {
        if weight == Weight::Auto {
            definitions::save(&tracker, &snapshot.index);
        }
        Self {
            state: RwLock::new(State::new(snapshot)),
            editing: Mutex::new(()),
            cores: CoresInUse::default(),
            called: Mutex::default(),
            models: Arc::new(Models::new(signals.len())),
            tracker,
            weight,
            signals,
        }
    }

    /// Shares the weights of another engine of the same history.
    pub(crate) fn with_models(self, models: Arc<Models>) -> Self {
        Self { models, ..self }
    }

    /// Takes tools that are indexed already as its catalog.
    pub(crate) fn adopt(&self, snapshot: Arc<CatalogSnapshot>) {
        let _editing = self.editing.lock();
        let _old = std::mem::replace(&mut *self.state.write(), State::new(snapshot));
    }

    pub(crate) fn edit<T>(&self, change: impl FnOnce(&mut Catalog) -> T) -> T {
        let _editing = self.editing.lock();
        let old = self.snapshot();
        let mut catalog = old.catalog().clone();
        let result = change(&mut catalog);
        if catalog.tools() != old.catalog().tools() {
            definitions::save(&self.tracker, &old.index);
            let snapshot = old.for_catalog(catalog);
            let _old = self
                .state
                .write()
                .replace_snapshot(snapshot, &history(&self.tracker));
            self.models.mark_due();
        }
        result
    }

    /// Saves a tool's words after its first call, so that an audit can tell when it has been renamed.
    pub(crate) fn note_call(&self, tool: &str) {
        if self.called.lock().insert(tool.to_owned()) {
            definitions::save(&self.tracker, &self.snapshot().index);
        }
    }

    /// Brings the weights that are in use up to date before returning.
    pub(crate) fn refit(&self) {
        if self.weight == Weight::Auto {
            drop(self.state(Needs::Stats));
            self.models.next_call.fit_now(|| self.next_call_job());
        }
        if self.models.forecast_is_used.get().is_some() {
            self.refit_forecast();
        }
    }

    pub(crate) fn refit_forecast(&self) {
        drop(self.state(Needs::Tasks));
        self.models.forecast.fit_now(|| self.forecast_job());
    }

    fn next_call_job(&self) -> Job {
        Job::new(self.snapshot(), &self.tracker, Arc::clone(&self.signals))
    }

    /// A forecast takes no signals of the user's.
    fn forecast_job(&self) -> Job {
        Job::new(self.snapshot(), &self.tracker, Arc::new([]))
    }

    pub(crate) fn snapshot(&self) -> Arc<CatalogSnapshot> {
        Arc::clone(&self.state.read().snapshot)
    }

    /// The state, with every call recorded so far in it. Take the history's lock after this one.
    fn state(&self, needs: Needs) -> RwLockReadGuard<'_, State> {
        refresh(&self.tracker);
        let is_current = |state: &State| state.is_current(&history(&self.tracker), needs);
        let state = self.state.read();
        if is_current(&state) {
            return state;
        }
        drop(state);
        // If another thread has just caught up, a write lock would wait for the whole of its route.
        let state = self.state.upgradable_read();
        if is_current(&state) {
            return RwLockUpgradableReadGuard::downgrade(state);
        }
        let mut state = RwLockUpgradableReadGuard::upgrade(state);
        state.catch_up(&self.tracker, needs, &self.models);
        RwLockWriteGuard::downgrade(state)
    }
}
