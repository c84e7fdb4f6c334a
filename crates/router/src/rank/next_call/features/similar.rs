//! What did the most similar past requests call, and what did they call at this point?
//!
//! This is k-nearest-neighbour voting. Each of the three votes gives a share and the nearest voter's similarity.

use toolcue_cooccur::internal::NameId;

use super::shared::FeatureContext;
use crate::model::layout::{Column, Describe, feature_group};
use crate::model::scale::roots;
use crate::stats::episode::PastRequest;
use crate::stats::knn::Neighbour;

/// A neighbour weighs its similarity, relative to the nearest one's, to this power.
const SHARPNESS: i32 = 4;
/// What a neighbour's first step weighs if that turn came after another call than this one does.
const AFTER_ANOTHER_CALL: f32 = 0.25;
/// A neighbour with no tool to vote for still adds this share of its weight to the total, which lowers every share.
const ABSTENTION: f32 = 0.2;

feature_group! {
    SimilarRequests as "similar_requests" {
        /// The square root of the share of neighbours that called it at any point.
        called,
        nearest,
        /// The root of the share that called it right after the last tool or, at a turn's start, first.
        after_last,
        nearest_after_last,
        /// The root of the share that called it in their first step that this turn has not matched.
        undone,
        nearest_undone,
    }
}

impl SimilarRequests {
    pub(super) fn measure(shared: &FeatureContext) -> Self {
        let (context, neighbours) = (shared.context, &shared.inputs.neighbours);
        let last = context.name_back(0);
        let done: Vec<NameId> = context.in_turn().iter().filter_map(|call| call.name).collect();
        let [mut called, mut after_last, mut undone] = std::array::from_fn(|_| Votes::new(shared));
        let mut unmatched = Vec::new();
        for &Neighbour { request, similarity } in neighbours {
            let weight = (similarity / neighbours[0].similarity).powi(SHARPNESS);
            called.cast(request.steps.iter().flatten(), weight, similarity);

            if context.starts_turn() {
                let discount = if request.after == last {
                    1.0
                } else {
                    AFTER_ANOTHER_CALL
                };
                after_last.cast(&request.steps[0], discount * weight, similarity);
            } else {
                let pairs = request
                    .steps
                    .windows(2)
                    .filter(|pair| last.is_some_and(|last| pair[0].contains(&last)));
                after_last.cast(pairs.flat_map(|pair| &pair[1]), weight, similarity);
            }

            unmatched.clone_from(&done);
            let next_step = first_undone_step(request, &mut unmatched);
            let agreement = (done.len() - unmatched.len() + 1) as f32 / (done.len() + 1) as f32;
            undone.cast(next_step, weight * agreement * agreement, similarity * agreement);
        }
        Self {
            called: called.root_shares(),
            nearest: called.nearest,
            after_last: after_last.root_shares(),
            nearest_after_last: after_last.nearest,
            undone: undone.root_shares(),
            nearest_undone: undone.nearest,
        }
    }
}

impl Describe for SimilarRequests<f32> {
    fn describe(&self) -> Option<String> {
        let percent = 100.0 * self.called * self.called;
        (percent > 0.0).then(|| format!("was called for {:.0}% of similar past requests", percent.max(1.0)))
    }
}

/// Matches the past turn's calls against those that were made now, and removes the matches from `made`.
/// Returns the first step with a call that has no match.
fn first_undone_step<'a>(past: &'a PastRequest, made: &mut Vec<NameId>) -> &'a [NameId] {
    let mut first_undone: &[NameId] = &[];
    for step in &past.steps {
        for name in step {
            if let Some(at) = made.iter().position(|other| other == name) {
                made.swap_remove(at);
            } else if first_undone.is_empty() {
                first_undone = step;
            }
        }
    }
    first_undone
}

struct Votes<'a> {
    shared: &'a FeatureContext<'a>,
    weights: Column,
    nearest: Column,
    total: f32,
    /// The last voter for each candidate, so that none votes twice.
    voters: Vec<u32>,
    voter: u32,
}

impl<'a> Votes<'a> {
    fn new(shared: &'a FeatureContext<'a>) -> Self {
        let voters = vec![0; shared.tools().len()];
        Self {
            shared,
            weights: shared.zeros(),
            nearest: shared.zeros(),
            total: 0.0,
            voters,
            voter: 0,
        }
    }

    fn cast<'n>(&mut self, names: impl IntoIterator<Item = &'n NameId>, weight: f32, similarity: f32) {
        self.voter += 1;
        let mut names = names.into_iter().peekable();
        self.total += if names.peek().is_some() {
            weight
        } else {
            ABSTENTION * weight
        };
        for slot in names.filter_map(|&name| self.shared.slot_of_name(name)) {
            if self.voters[slot] != self.voter {
                self.voters[slot] = self.voter;
                self.weights[slot] += weight;
                self.nearest[slot] = self.nearest[slot].max(similarity.min(1.0));
            }
        }
    }

    fn root_shares(&self) -> Column {
        roots(
            self.weights
                .iter()
                .map(|weight| weight / self.total.max(1e-6))
                .collect(),
        )
    }
}
