//! What kind of step is this? These are no evidence for any one tool, but shift the weight of the rest.

use toolcue_bm25::internal::highest;

use super::shared::FeatureContext;
use crate::model::layout::{Describe, feature_group};
use crate::model::scale::{FAIR_MATCH, flag, saturated};
use crate::stats::counts::Condition;

// Typical values, which are halfway up their scales.
const HALF_CALLS: f32 = 3.0;
const HALF_WORDS: f32 = 15.0;
const HALF_REQUESTS: f32 = 50.0;
const HALF_FOLLOWS: f32 = 6.0;
/// Added to the counts under a rate, so that a short history shows no habit.
const RATE_PRIOR: f32 = 5.0;
/// The logarithm of a large catalog's size.
const LOG_LARGE_CATALOG: f32 = 8.0;

feature_group! {
    /// Features of the step, which are equal for all candidates.
    StepKind as "setting" {
        starts_turn,
        starts_session,
        calls_in_turn,
        later_turn,
        /// The length of the request.
        words,
        /// How good the best text match is.
        best_text,
        /// How much history there is.
        history,
        /// How much history there is of what follows the last step.
        last_known,
        /// How similar the nearest past request is.
        best_likeness,
        /// How often these agents open a turn with several calls at once.
        parallel,
        /// How often they go on after a turn's first step.
        sequential,
    }
}

impl StepKind<f32> {
    pub(super) fn measure(shared: &FeatureContext) -> Self {
        let (context, stats) = (shared.context, shared.stats);
        let requests = stats.requests() as f32;
        let opening_calls = stats.total(Condition::Opening) as f32;
        let first_uses = stats.total(Condition::Turn) as f32;
        Self {
            starts_turn: flag(context.starts_turn()),
            starts_session: flag(context.calls.is_empty()),
            calls_in_turn: saturated(context.in_turn().len() as f32, HALF_CALLS),
            later_turn: flag(context.earlier_turns > 0),
            words: saturated(context.current_words as f32, HALF_WORDS),
            best_text: saturated(highest(&shared.text), FAIR_MATCH * shared.rare_word_score()),
            history: saturated(requests, HALF_REQUESTS),
            last_known: saturated(shared.inputs.follows_seen, HALF_FOLLOWS),
            best_likeness: shared
                .inputs
                .neighbours
                .first()
                .map_or(0.0, |nearest| nearest.similarity.min(1.0)),
            parallel: (opening_calls - requests).max(0.0) / (opening_calls + RATE_PRIOR),
            sequential: (first_uses - opening_calls).max(0.0) / (first_uses + RATE_PRIOR),
        }
    }
}

impl Describe for StepKind<f32> {}

feature_group! {
    /// Set only in the last row, which stands for all the tools that are no candidates.
    OtherTools as "rest" {
        is_rest,
        /// The logarithm of the number of those tools.
        size,
    }
}

impl OtherTools<f32> {
    pub(super) fn measure(shared: &FeatureContext) -> Self {
        let others = shared.inputs.step.index.catalog().len() - shared.tools().len();
        Self {
            is_rest: 1.0,
            size: (others as f32).ln_1p() / LOG_LARGE_CATALOG,
        }
    }
}

impl Describe for OtherTools<f32> {}
