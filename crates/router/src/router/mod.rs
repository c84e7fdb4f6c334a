//! The entry point, which holds the catalog and the history and keeps up with both.

mod builder;
mod models;
mod sharing;
pub(crate) mod state;

use std::fmt;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockUpgradableReadGuard, RwLockWriteGuard};
use rayon::prelude::*;
use toolcue_catalog::{Catalog, Tool};
use toolcue_cooccur::internal::{history, refresh};
use toolcue_cooccur::{CoOccurrenceTracker, Transcript};

use self::models::Models;
use self::state::{Needs, State};
use crate::auto::train::job::Job;
use crate::rank::signal::Signals;
use crate::reports::audit::definitions;
use crate::snapshot::CatalogSnapshot;
use crate::{Error, Limits, Session, Shortlist, Weight};

pub use builder::RouterBuilder;

/// Picks the tools for each step of an agent. Clones share one router, and any thread may use it.
#[derive(Clone)]
pub struct Router(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    state: RwLock<State>,
    editing: Mutex<()>,
    pub(crate) tracker: CoOccurrenceTracker,
    pub(crate) weight: Weight,
    pub(crate) signals: Signals,
    pub(crate) models: Arc<Models>,
}

impl Router {
    /// Starts to set up a router over these tools.
    pub fn builder(catalog: Catalog) -> RouterBuilder {
        RouterBuilder::new(catalog)
    }

    pub(crate) fn new(
        snapshot: CatalogSnapshot,
        tracker: CoOccurrenceTracker,
        weight: Weight,
        signals: Signals,
    ) -> Self {
        let router = Self(Arc::new(Shared {
            state: RwLock::new(State::new(Arc::new(snapshot))),
            editing: Mutex::new(()),
            models: Arc::new(Models::new(signals.len())),
            tracker,
            weight,
            signals,
        }));
        if weight == Weight::Auto {
            definitions::save(&router.0.tracker, &router.snapshot().index);
        }
        router.refit();
        router
    }

    /// The shortlist for the next step of a session so far, whose last turn is the current one. It
    /// records nothing.
    ///
    /// It fails only for limits that cannot be met or a [`Signal`](crate::Signal) that fails.
    pub fn route(&self, transcript: &Transcript, limits: &Limits) -> Result<Shortlist, Error> {
        self.route_from(transcript, limits, &[] as &[&str], &[] as &[&str])
    }

    /// The same for a conversation that keeps its own state. `shown` is the list of its previous model
    /// call, which a [working set](Limits::working_set) or a [stable](Limits::stable) list goes on from.
    /// `found` is what a search has just turned up, the best first, which is listed as far as the limits
    /// allow. A name that is unknown or not allowed is dropped.
    pub fn route_from(
        &self,
        transcript: &Transcript,
        limits: &Limits,
        shown: &[impl AsRef<str>],
        found: &[impl AsRef<str>],
    ) -> Result<Shortlist, Error> {
        let (shown, found) = (shown.iter().map(AsRef::as_ref), found.iter().map(AsRef::as_ref));
        if let Some(delivery) = limits.working_set {
            return self.working_set(transcript, (limits, delivery), None, shown, found);
        }
        let ranking = self.rank(transcript, limits, None)?;
        let catalog = ranking.evidence.snapshot.catalog();
        let shown: Vec<Tool> = shown.filter_map(|name| catalog.resolve(name).cloned()).collect();
        ranking.step_shortlist(limits, &shown, found)
    }

    /// Routes many sessions on all cores. The replies are in the same order.
    pub fn route_batch(&self, transcripts: &[Transcript], limits: &Limits) -> Vec<Result<Shortlist, Error>> {
        // Counts the tokens once here, not once on each thread.
        if limits.budget.is_some() || limits.working_set.is_some() {
            let snapshot = self.snapshot();
            _ = snapshot
                .filter(&limits.rules)
                .map(|filter| snapshot.costs(&filter).total);
        }
        transcripts
            .par_iter()
            .map(|transcript| self.route(transcript, limits))
            .collect()
    }

    /// Starts a session, which routes and records one conversation.
    pub fn session(&self) -> Session {
        Session::new(self.clone(), None)
    }

    /// The same, under a name to find it by in exports, or to forget it by.
    pub fn session_named(&self, name: &str) -> Session {
        Session::new(self.clone(), Some(name))
    }

    /// The history.
    pub fn tracker(&self) -> &CoOccurrenceTracker {
        &self.0.tracker
    }

    /// How history is blended with text.
    pub fn co_occurrence_weight(&self) -> Weight {
        self.0.weight
    }

    /// A copy of the catalog as it is now.
    pub fn catalog(&self) -> Catalog {
        self.snapshot().catalog().clone()
    }

    /// Whether the catalog has a tool of exactly this name that the filters allow. Check it before
    /// running a tool that a model names.
    pub fn allows(&self, name: &str, limits: &Limits) -> Result<bool, Error> {
        let snapshot = self.snapshot();
        let filter = snapshot.filter(&limits.rules)?;
        Ok(snapshot
            .index
            .position(name)
            .is_some_and(|tool| filter.admits(tool)))
    }

    /// Up to three allowed tools that `name` could be a slip for, the likeliest first.
    pub fn suggest(&self, name: &str, limits: &Limits) -> Result<Vec<String>, Error> {
        let snapshot = self.snapshot();
        let filter = snapshot.filter(&limits.rules)?;
        let names = filter.allowed(snapshot.catalog()).map(|(_, tool)| tool.name());
        Ok(toolcue_catalog::internal::nearest(name, names, 3)
            .into_iter()
            .map(str::to_owned)
            .collect())
    }

    /// Adds a tool, and returns the one of the same name that it replaces. Routing goes on meanwhile.
    pub fn insert(&self, tool: Tool) -> Option<Tool> {
        self.edit(|catalog| catalog.insert(tool))
    }

    /// Removes the tool of this name. Its history stays.
    pub fn remove(&self, name: &str) -> Option<Tool> {
        self.edit(|catalog| catalog.remove(name))
    }

    /// Replaces the catalog. Only the tools that differ are analysed.
    pub fn set_catalog(&self, catalog: Catalog) {
        self.edit(|current| *current = catalog);
    }

    /// Brings the weights of [`Weight::Auto`] and of working sets up to date before returning. A router does this by itself
    /// in the background, so only a test or a replay needs it.
    pub fn refit(&self) {
        if self.0.weight == Weight::Auto {
            drop(self.state(Needs::Stats));
            self.0.models.next_call.fit_now(|| self.job());
        }
        if self.0.models.forecast_is_used.get().is_some() {
            self.refit_forecast();
        }
    }

    pub(crate) fn refit_forecast(&self) {
        drop(self.state(Needs::Tasks));
        self.0.models.forecast.fit_now(|| self.forecast_job());
    }

    /// What went wrong in the latest fit of [`Weight::Auto`], such as a [`Signal`](crate::Signal) that
    /// failed for past steps. Those steps are left out, and routing goes on.
    pub fn fit_warning(&self) -> Option<String> {
        self.0.models.next_call.warning()
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Catalog) -> T) -> T {
        let _editing = self.0.editing.lock();
        let old = self.snapshot();
        let mut catalog = old.catalog().clone();
        let result = change(&mut catalog);
        if catalog.tools() != old.catalog().tools() {
            definitions::save(&self.0.tracker, &old.index);
            let snapshot = old.for_catalog(catalog);
            let _old = self
                .0
                .state
                .write()
                .replace_snapshot(snapshot, &history(&self.0.tracker));
            self.0.models.mark_due();
        }
        result
    }

    pub(crate) fn job(&self) -> Job {
        Job::new(self.snapshot(), &self.0.tracker, Arc::clone(&self.0.signals))
    }

    /// A forecast takes no signals of the user's.
    pub(crate) fn forecast_job(&self) -> Job {
        Job::new(self.snapshot(), &self.0.tracker, Arc::new([]))
    }

    pub(crate) fn snapshot(&self) -> Arc<CatalogSnapshot> {
        Arc::clone(&self.0.state.read().snapshot)
    }

    /// The state, with no regard to history.
    pub(crate) fn text_state(&self) -> RwLockReadGuard<'_, State> {
        self.0.state.read()
    }

    /// The state, with every call recorded so far in it. Take the history's lock after this one.
    pub(crate) fn state(&self, needs: Needs) -> RwLockReadGuard<'_, State> {
        refresh(&self.0.tracker);
        let is_current = |state: &State| state.is_current(&history(&self.0.tracker), needs);
        let state = self.0.state.read();
        if is_current(&state) {
            return state;
        }
        drop(state);
        // If another thread has just caught up, a write lock would wait for the whole of its route.
        let state = self.0.state.upgradable_read();
        if is_current(&state) {
            return RwLockUpgradableReadGuard::downgrade(state);
        }
        let mut state = RwLockUpgradableReadGuard::upgrade(state);
        state.catch_up(&self.0.tracker, needs, &self.0.models);
        RwLockWriteGuard::downgrade(state)
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router")
            .field("tools", &self.snapshot().catalog().len())
            .field("co_occurrence_weight", &self.0.weight)
            .field("store", &self.0.tracker.path())
            .finish()
    }
}
