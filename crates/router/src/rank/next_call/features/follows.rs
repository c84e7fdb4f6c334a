//! What came after these calls before, and what came before the tools that the request is about?

use toolcue_bm25::internal::top;

use super::shared::FeatureContext;
use crate::model::layout::{Column, Describe, feature_group};
use crate::model::scale::{each, flag, relative, roots, saturated};
use crate::stats::counts::Condition;

feature_group! {
    Follows as "follows" {
        /// Its share of what followed the last step: a first-order Markov chain.
        last,
        /// How many times it followed the last step, whatever its share.
        ever,
        /// Its share of what followed the last call: across turns if a turn begins now, and otherwise within one.
        same_boundary,
        /// Its share of what followed the last two calls: a second-order chain.
        last_two,
        /// Its share of what came within a few calls of the last one.
        later,
        /// Its summed share of what came soon after each of the three calls before the last.
        later_than_others,
        /// How usually it came just before one of the best matches for the request.
        leads_to_goal,
        /// For one of the best matches, how usually a tool that has not been called yet came before it.
        needs_other,
    }
}

impl Follows {
    pub(super) fn measure(shared: &FeatureContext) -> Self {
        /// Having followed this many times is halfway up the scale.
        const HALF_TIMES: f32 = 1.5;

        let context = shared.context;
        let (last, second_last) = (context.name_back(0), context.name_back(1));
        let seen = shared.inputs.follows_seen;
        let shares = shared.column_of(&shared.inputs.follows);
        let same_boundary = last.map(|last| Condition::AfterIn {
            last,
            new_turn: context.starts_turn(),
        });
        let last_two = second_last
            .zip(last)
            .map(|(first, last)| Condition::AfterTwo(first, last));
        let (leads_to_goal, needs_other) = prerequisites(shared);
        Self {
            last: roots(each(&shares, |share| share * seen / (seen + 1.0))),
            ever: each(&shares, |share| saturated(share * seen, HALF_TIMES)),
            same_boundary: roots(shared.shares(same_boundary)),
            last_two: roots(shared.shares(last_two)),
            later: roots(shared.shares(last.map(Condition::Later))),
            later_than_others: roots(later_than_others(shared)),
            leads_to_goal: roots(leads_to_goal),
            needs_other,
        }
    }
}

impl Describe for Follows<f32> {
    fn describe(&self) -> Option<String> {
        let reason = if self.last > 0.0 {
            "followed the last call before"
        } else if self.later.max(self.later_than_others) > 0.0 {
            "came soon after these calls before"
        } else if self.leads_to_goal > 0.0 {
            "usually comes before a tool that matches the request"
        } else {
            return None;
        };
        Some(reason.to_owned())
    }
}

fn later_than_others(shared: &FeatureContext) -> Column {
    const CALLS: usize = 3;
    const EACH_WEIGHT: f32 = 0.5;

    let mut sums = shared.zeros();
    for back in 1..=CALLS {
        let shares = shared.shares(shared.context.name_back(back).map(Condition::Later));
        for (sum, share) in sums.iter_mut().zip(shares) {
            *sum += EACH_WEIGHT * share;
        }
    }
    sums
}

/// For the few likeliest goals: which candidates prepare them, and how far each still lacks preparing.
fn prerequisites(shared: &FeatureContext) -> (Column, Column) {
    const GOALS: usize = 6;
    /// A prerequisite's weight is `UNASKED`, plus `ASKED` times how well it matches the request itself.
    const UNASKED: f32 = 0.3;
    const ASKED: f32 = 0.7;

    let context = shared.context;
    let is_open = |word: usize| flag(context.is_open(&context.words[word]));
    let (described, learned) = (
        relative(shared.described.sum(is_open)),
        relative(shared.learned.sum(is_open)),
    );
    let mut fits: Column = described
        .iter()
        .zip(learned)
        .map(|(described, learned)| (described + learned) / 2.0)
        .collect();
    let mut was_called = vec![false; fits.len()];
    for slot in shared.slots_of(&context.calls) {
        was_called[slot] = true;
        fits[slot] = 0.0;
    }
    let (mut leads, mut needs) = (shared.zeros(), shared.zeros());
    for (goal, fit) in top(&fits, GOALS, |_| true) {
        let goal = goal as usize;
        let (before, _) = shared.counts(shared.name(goal).map(Condition::Before));
        for slot in (0..fits.len()).filter(|&slot| before[slot] > 0.0 && !was_called[slot]) {
            let share = (before[slot] / (shared.turns[goal] + 1.0)).min(1.0);
            leads[slot] += share * fit * fit;
            needs[goal] += share * (UNASKED + ASKED * fits[slot]);
        }
    }
    (leads, needs)
}
