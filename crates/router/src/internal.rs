//! Shared with the other toolcue crates. Not part of the stable interface.

pub use toolcue_cooccur::internal::{LiveFigures, try_record};

use crate::config::limits::Budget;
pub use crate::config::{BudgetSpec, LimitSpec};
use crate::session::session_number;
pub use crate::session::{
    Adapter, AdapterMode, AdapterNotice, AdapterOptions, AdapterSession, ChangeReason, Conversation,
    DEFAULT_CONFIDENCE, KEPT_FINDS, LeftOut, NextCall, OfferedTool, PendingCall, Scope, ScopeStore,
    SearchResult, SessionPool, Step, StepInput, StepReport, ToolList,
};
use crate::{Delivery, Error, Limits, Prices, Recorder, Router, Shortlist, Tool, Transcript};

/// Makes the shipped weights.
#[cfg(feature = "pretrain")]
pub mod pretrain {
    pub use crate::auto::train::pretrain::TrainingData;
    pub use crate::auto::train::pretrain::confidence::confidence_weights;
    pub use crate::auto::train::pretrain::forecast::forecast_weights;
    pub use crate::auto::train::pretrain::next_call::{Corpus, HitRates, Validation};
}

/// Leaves all further fits to [`Router::refit`], so that a replay does not depend on timing.
pub fn pause_refits(router: &Router) {
    router.0.models.pause();
}

/// Routes as a session would that records through `recorder`. With `shown`, the list is a stable one.
pub fn route_as_session(
    router: &Router,
    transcript: &Transcript,
    limits: &Limits,
    recorder: Option<&Recorder>,
    shown: Option<&[Tool]>,
) -> Result<Shortlist, Error> {
    let ranking = router.rank(transcript, limits, recorder.and_then(session_number))?;
    match shown {
        Some(shown) => ranking.step_shortlist(&limits.clone().stable(true), shown, std::iter::empty()),
        None => ranking.shortlist(limits, &[]),
    }
}

/// The same limits for a fresh list at each step.
pub fn per_step_limits(limits: &Limits) -> Limits {
    Limits {
        working_set: None,
        ..limits.clone()
    }
}

/// The same filters, pins, budget and prices for a working set. `k` stays only if it was meant for one.
pub fn working_set_limits(limits: &Limits, delivery: Delivery) -> Limits {
    let k = limits.k.filter(|_| limits.working_set.is_some());
    let mut own = Limits {
        k,
        budget: limits.budget.clone(),
        prices: limits.prices,
        ..limits.filters_only()
    };
    own.rules.pins.clone_from(&limits.rules.pins);
    own.working_set(delivery)
}

pub fn is_working_set(limits: &Limits) -> bool {
    limits.working_set.is_some()
}

pub fn prices_of(limits: &Limits) -> Prices {
    limits.prices
}

/// Every allowed tool's name and tokens.
pub fn priced_tools(router: &Router, limits: &Limits) -> Result<Vec<(String, usize)>, Error> {
    let snapshot = router.snapshot();
    let filter = snapshot.filter(&limits.rules)?;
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
    &mut limits.rules.deny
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
        let (budget, fits_the_task) = match limits.budget {
            Some(Budget::Tokens(tokens)) => (Some(tokens), false),
            ref other => (None, other.is_some()),
        };
        let &Limits {
            k, floor, distinct, ..
        } = limits;
        Self {
            k,
            budget,
            fits_the_task,
            pins: limits.rules.pins.clone(),
            allow: limits.rules.allow.clone(),
            floor,
            distinct,
        }
    }
}

/// Whether [`filter_warnings`] could have anything to say.
pub fn has_filters(limits: &Limits) -> bool {
    limits.rules.has_filters()
}

/// [`Limits::warnings`] for the router's catalog, cheap enough to ask at every route. Limits that cannot be
/// used have none.
pub fn filter_warnings(router: &Router, limits: &Limits) -> Vec<String> {
    let snapshot = router.snapshot();
    let Ok(filter) = snapshot.filter(&limits.rules) else {
        return Vec::new();
    };
    filter.warnings(snapshot.catalog()).to_vec()
}

/// Why the embedding model has begun to fail, once.
pub fn take_embeddings_warning(router: &Router) -> Option<String> {
    router.snapshot().embeddings()?.take_warning()
}
