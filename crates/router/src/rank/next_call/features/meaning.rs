//! With embeddings: does the tool mean what the request means, and what did requests of that meaning call?

use toolcue_bm25::internal::{best_first, highest};

use super::shared::FeatureContext;
use crate::ToolId;
use crate::embeddings::similarity::{Similarity, raise};
use crate::model::layout::{Column, Describe, feature_group};
use crate::model::phrases::best_part;
use crate::model::scale::{each, flag, reciprocal_ranks, relative, roots};
use crate::stats::context::CURRENT_TURN;

/// A good match has a similarity of about a half. This brings that to the top of the scale.
const STRETCH: f32 = 2.0;
/// Requests name their tasks roughly in order, so each unserved sentence counts for this much of the one before.
const SENTENCE_DECAY: f32 = 0.6;
/// A neighbour weighs its similarity, relative to the nearest one's, to this power.
const SHARPNESS: i32 = 8;

feature_group! {
    Meaning as "embeddings" {
        /// The similarity with the request, as a share of the best.
        relative,
        /// The similarity with the request, on a scale that does not depend on the other tools.
        absolute,
        /// Its reciprocal rank.
        rank,
        /// How near the tool comes to being the best match for some sentence.
        sentence,
        sentence_absolute,
        /// The best match with a sentence that no call of this turn has served. Earlier sentences count for more.
        unserved,
        /// The reciprocal rank by words and meaning together.
        hybrid_rank,
        /// The similarity with earlier requests that are still open, or else that calls have answered.
        open,
        answered,
        /// The similarity with the last tool.
        like_last,
        /// The similarity with the tool that matches the request best.
        like_best,
    }
}

impl Meaning {
    pub(super) fn measure(shared: &FeatureContext, similarity: &Similarity) -> Self {
        let context = shared.context;
        let whole = shared.of_candidates(&similarity.whole);
        let sentences: Vec<Column> = similarity
            .sentences
            .iter()
            .map(|all| shared.of_candidates(all))
            .collect();
        let sentence = best_part(shared.tools().len(), sentences.iter().cloned());
        let parts = relative(whole.clone())
            .into_iter()
            .zip(&sentence)
            .zip(relative(shared.text.clone()));
        let hybrid: Column = parts
            .map(|((whole, sentence), text)| whole + sentence + text)
            .collect();
        let best = shared
            .tools()
            .iter()
            .copied()
            .zip(hybrid.iter().copied())
            .min_by(best_first);
        let like = |other: Option<ToolId>| {
            let like_other = |&tool: &ToolId| match other {
                Some(other) if other != tool => similarity.between(tool, other),
                _ => 0.0,
            };
            shared.tools().iter().map(like_other).collect()
        };
        let earlier = relative(shared.of_candidates(&similarity.earlier));
        let is_open = flag(context.open_turns != CURRENT_TURN);
        Self {
            absolute: each(&whole, |value| STRETCH * value),
            rank: reciprocal_ranks(&whole),
            relative: relative(whole),
            sentence,
            sentence_absolute: each(&shared.of_candidates(&similarity.best_sentence), |value| {
                STRETCH * value
            }),
            unserved: unserved(shared, sentences),
            hybrid_rank: reciprocal_ranks(&hybrid),
            open: each(&earlier, |value| is_open * value),
            answered: each(&earlier, |value| (1.0 - is_open) * value),
            like_last: like(context.last_tool()),
            like_best: like(best.map(|(tool, _)| tool)),
        }
    }
}

impl Describe for Meaning<f32> {
    fn describe(&self) -> Option<String> {
        const CLEAR: f32 = 0.5;
        if self.relative.max(self.sentence) > CLEAR {
            Some("is near the request in meaning".to_owned())
        } else {
            (self.open.max(self.answered) > CLEAR).then(|| "is near an earlier request in meaning".to_owned())
        }
    }
}

/// A sentence is served as far as a tool of this turn is its best match.
fn unserved(shared: &FeatureContext, sentences: Vec<Column>) -> Column {
    let (mut best, mut weight) = (shared.zeros(), 1.0);
    for sentence in sentences {
        let peak = highest(&sentence).max(f32::MIN_POSITIVE);
        let called = shared
            .slots_of(shared.context.in_turn())
            .map(|slot| sentence[slot] / peak);
        let left = 1.0 - called.fold(0.0, f32::max).powi(2);
        raise(&mut best, &sentence, weight * left);
        weight *= SENTENCE_DECAY.powf(left);
    }
    relative(best)
}

feature_group! {
    /// k-nearest-neighbour voting, as in `similar_requests`.
    SameMeaning as "same_meaning" {
        /// The root of the share of neighbours that called it at any point.
        called,
        /// The root of the share that called it in their first step. Zero once this turn has made a call.
        first,
        /// The similarity of the nearest neighbour that called it.
        nearest,
    }
}

impl SameMeaning {
    pub(super) fn measure(shared: &FeatureContext) -> Self {
        let neighbours = &shared.inputs.meaning_neighbours;
        let (mut called, mut first, mut nearest) = (shared.zeros(), shared.zeros(), shared.zeros());
        let weight = |similarity: f32| (similarity / neighbours[0].similarity).powi(SHARPNESS);
        let total: f32 = neighbours
            .iter()
            .map(|neighbour| weight(neighbour.similarity))
            .sum();
        for neighbour in neighbours {
            let share = weight(neighbour.similarity) / total;
            for &(tool, is_first) in &neighbour.calls {
                let Some(slot) = shared.slot_of(tool) else {
                    continue;
                };
                called[slot] += share;
                first[slot] += share * flag(is_first && shared.context.starts_turn());
                nearest[slot] = nearest[slot].max(neighbour.similarity);
            }
        }
        Self {
            called: roots(called),
            first: roots(first),
            nearest,
        }
    }
}

impl Describe for SameMeaning<f32> {
    fn describe(&self) -> Option<String> {
        let percent = 100.0 * self.called * self.called;
        (percent >= 1.0).then(|| format!("was called for {percent:.0}% of past requests of like meaning"))
    }
}

feature_group! {
    /// Features of the step, which are equal for all candidates.
    MeaningSetting as "embeddings_setting" {
        /// How near the nearest candidate is to a sentence.
        best_tool,
        /// How near the nearest past request is to the current one.
        best_request,
    }
}

impl MeaningSetting<f32> {
    pub(super) fn measure(shared: &FeatureContext, similarity: &Similarity) -> Self {
        Self {
            best_tool: STRETCH * highest(&shared.of_candidates(&similarity.best_sentence)),
            best_request: shared
                .inputs
                .meaning_neighbours
                .first()
                .map_or(0.0, |nearest| nearest.similarity),
        }
    }
}

impl Describe for MeaningSetting<f32> {}
