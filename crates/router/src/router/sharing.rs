//! Routers that share an index or a history, as an adapter's tenants do.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use toolcue_catalog::Catalog;
use toolcue_cooccur::CoOccurrenceTracker;

use super::models::Models;
use super::state::State;
use super::{Router, Shared};
use crate::Weight;
use crate::rank::signal::Signals;
use crate::reports::audit::definitions;
use crate::snapshot::CatalogSnapshot;

impl Router {
    /// A router with the same settings and no tools, for another history.
    pub(crate) fn with_tracker(&self, tracker: CoOccurrenceTracker) -> Self {
        let no_tools = Arc::new(self.snapshot().for_catalog(Catalog::default()));
        let models = Arc::new(Models::new(self.0.signals.len()));
        self.sibling(no_tools, tracker, models, Arc::clone(&self.0.signals))
    }

    /// A router with the same history and weights, over these tools. `signals` stand in for this one's.
    pub(crate) fn over(&self, snapshot: Arc<CatalogSnapshot>, signals: Signals) -> Self {
        if self.0.weight == Weight::Auto {
            definitions::save(&self.0.tracker, &snapshot.index);
        }
        self.sibling(
            snapshot,
            self.0.tracker.clone(),
            Arc::clone(&self.0.models),
            signals,
        )
    }

    /// Takes tools that are indexed already as its catalog.
    pub(crate) fn adopt(&self, snapshot: Arc<CatalogSnapshot>) {
        let _editing = self.0.editing.lock();
        let _old = std::mem::replace(&mut *self.0.state.write(), State::new(snapshot));
    }

    fn sibling(
        &self,
        snapshot: Arc<CatalogSnapshot>,
        tracker: CoOccurrenceTracker,
        models: Arc<Models>,
        signals: Signals,
    ) -> Self {
        Self(Arc::new(Shared {
            state: RwLock::new(State::new(snapshot)),
            editing: Mutex::new(()),
            weight: self.0.weight,
            tracker,
            signals,
            models,
        }))
    }
}
