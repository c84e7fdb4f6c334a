//! Shared with the other toolcue crates. Not part of the stable interface.

pub use crate::session::own_tools::SEARCH_ADVICE;
pub use toolcue_cooccur::internal::{
    Bill, Bills, LiveFigures, create_store_folder, expire_notes, has_synced,
};

use crate::engine::Route;
pub use crate::fork::{after_fork_in_child, after_fork_in_parent, before_fork};
use crate::limits::{Budget, Size};
pub use crate::limits::{BudgetSpec, LimitSpec};
use crate::session::session_number;
pub use crate::session::{
    DEFAULT_CONFIDENCE, LikelyTool, PendingCall, RelayedSearch, SessionPool, UnwrittenCall,
};
pub use crate::wire::integers;
pub use crate::wire::intercept::{Caller, Exchange, Interceptor, Next, Outgoing, error_body};
use crate::{Delivery, Error, Limits, Prices, Recorder, Router, Shortlist, Transcript};

/// Makes the shipped weights.
#[cfg(feature = "pretrain")]
pub mod pretrain {
    pub use crate::pretrain::TrainingData;
    pub use crate::pretrain::confidence::confidence_weights;
    pub use crate::pretrain::forecast::forecast_weights;
    pub use crate::pretrain::next_call::{Corpus, HitRates, Validation};
}

/// Leaves all further fits to [`Router::refit`], so that a replay does not depend on timing.
pub fn pause_refits(router: &Router) {
    router.0.models.pause();
}

/// Routes as a session would that records through `recorder`.
pub fn route_as_session(
    router: &Router,
    transcript: &Transcript,
    limits: &Limits,
    recorder: Option<&Recorder>,
) -> Result<Shortlist, Error> {
    router
        .0
        .route(Route::new(transcript, limits, recorder.map(session_number)))
}

/// The same limits for a fresh list at each step.
pub fn per_step_limits(limits: &Limits) -> Limits {
    let mut own = Limits {
        working_set: None,
        ..limits.clone()
    };
    own.size.k = Some(own.max_tools());
    own
}

/// The same filters, pins, budget and prices for a working set. `k` stays only if it was meant for one.
pub fn working_set_limits(limits: &Limits, delivery: Delivery) -> Limits {
    let mut own = limits.filters_only();
    own.size.k = limits.size.k.filter(|_| limits.working_set.is_some());
    own.size.budget.clone_from(&limits.size.budget);
    own.size.pins.clone_from(&limits.size.pins);
    own.working_set(delivery)
}

/// How the limits deliver a working set, if they ask for one.
pub fn delivery_of(limits: &Limits) -> Option<Delivery> {
    limits.working_set
}

pub fn prices_of(limits: &Limits) -> Prices {
    limits.prices
}

/// Like [`Router::refit`], for a caller that asks only for working sets.
pub fn refit_forecast(router: &Router) {
    router.0.refit_forecast();
}

/// Every allowed tool's name and tokens.
pub fn priced_tools(router: &Router, limits: &Limits) -> Result<Vec<(String, usize)>, Error> {
    let snapshot = router.0.snapshot();
    let filter = snapshot.filter(limits)?;
    let tokens = &snapshot.costs(&filter).each;
    Ok(filter
        .allowed(snapshot.catalog())
        .map(|(at, tool)| (tool.name().to_owned(), tokens[at as usize]))
        .collect())
}

/// The same filters, with no pins, no budget and this many tools.
pub fn filters_only(limits: &Limits, k: usize) -> Limits {
    limits.filters_only().k(k)
}

/// The deny rules as they were written.
pub fn deny_rules(limits: &mut Limits) -> &mut Vec<String> {
    &mut limits.filters.deny
}

/// What these limits set apart from their filters.
#[derive(Debug, Default)]
pub struct Selection {
    pub k: Option<usize>,
    pub budget: Option<usize>,
    pub fits_the_task: bool,
    pub pins: Vec<String>,
    pub allow: Option<Vec<String>>,
    pub floor: Option<f64>,
    pub distinct: bool,
}

impl From<&Limits> for Selection {
    fn from(limits: &Limits) -> Self {
        let (budget, fits_the_task) = match limits.size.budget {
            Some(Budget::Tokens(tokens)) => (Some(tokens), false),
            ref other => (None, other.is_some()),
        };
        let Size {
            k, floor, distinct, ..
        } = limits.size;
        Self {
            k,
            budget,
            fits_the_task,
            pins: limits.size.pins.clone(),
            allow: limits.filters.allow.clone(),
            floor,
            distinct,
        }
    }
}

/// Whether [`filter_warnings`] could have anything to say.
pub fn has_filters(limits: &Limits) -> bool {
    limits.filters.are_set()
}

/// [`Limits::warnings`] for the router's catalog, cheap enough to ask at every route. Limits that cannot be
/// used have none.
pub fn filter_warnings(router: &Router, limits: &Limits) -> Vec<String> {
    let snapshot = router.0.snapshot();
    let Ok(filter) = snapshot.filter(limits) else {
        return Vec::new();
    };
    filter.warnings(snapshot.catalog()).to_vec()
}

/// Why the embedding model has begun to fail, once.
pub fn take_embeddings_warning(router: &Router) -> Option<String> {
    router.0.snapshot().embeddings()?.take_warning()
}

/// The search tool's directory of the allowed tools. It is empty if there are none.
pub fn directory(router: &Router, limits: &Limits) -> Result<String, Error> {
    let snapshot = router.0.snapshot();
    let filter = snapshot.filter(limits)?;
    Ok(crate::session::own_tools::directory(&snapshot, |tool| {
        filter.admits(tool)
    }))
}
