//! Do the tool's words match an earlier request, above all one that no call has answered?

use super::shared::FeatureContext;
use crate::model::layout::{Column, Describe, feature_group};
use crate::model::scale::{reciprocal_ranks, relative};
use crate::stats::context::CURRENT_TURN;

/// Each turn counts for this much of the one after it.
const TURN_DECAY: f32 = 0.85;

feature_group! {
    EarlierText as "earlier_text" {
        /// The match with earlier requests that are still open.
        open,
        /// The match with the open requests and the current one together.
        with_open,
        /// The tool's reciprocal rank by `with_open`.
        with_open_rank,
        /// The match with requests that calls have answered.
        answered,
    }
}

impl EarlierText {
    pub(super) fn measure(shared: &FeatureContext) -> Self {
        let open_turns = shared.context.open_turns;
        let with_open = match_with(shared, open_turns);
        Self {
            open: relative(match_with(shared, open_turns & !CURRENT_TURN)),
            with_open_rank: reciprocal_ranks(&with_open),
            with_open: relative(with_open),
            answered: relative(match_with(shared, !open_turns)),
        }
    }
}

impl Describe for EarlierText<f32> {
    fn describe(&self) -> Option<String> {
        if self.open > 0.0 {
            Some("matches an earlier request that no call has answered".to_owned())
        } else {
            (self.answered > 0.0).then(|| "matches an earlier request".to_owned())
        }
    }
}

/// BM25 for the words of the turns whose bits are set. A word counts by the latest turn that has it.
fn match_with(shared: &FeatureContext, turns: u8) -> Column {
    shared.described.sum(|at| {
        let turns = shared.context.words[at].turns & turns;
        if turns == 0 {
            0.0
        } else {
            TURN_DECAY.powi(turns.trailing_zeros() as i32)
        }
    })
}
