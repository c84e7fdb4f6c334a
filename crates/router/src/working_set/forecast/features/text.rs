//! Do the tool's words match the open requests, or any part of them?

use toolcue_bm25::internal::top;

use super::ForecastInputs;
use crate::ToolId;
use crate::model::layout::{Column, Describe, feature_group};
use crate::model::phrases::{best_part, phrases};
use crate::model::scale::{FAIR_MATCH, each, quick_ln, relative, saturated};
use crate::stats::context::{CURRENT_TURN, ContextTerm, OPEN_WORD};

/// Ranks from this one on count as none.
const RANKED: usize = 200;
/// How many of the best matches lend their words to the request.
const FEEDBACK_TOOLS: usize = 4;

feature_group! {
    TextMatch as "text" {
        /// The BM25 score, as a share of the best.
        relative,
        /// The same, on a scale that does not depend on the other tools.
        absolute,
        /// Its rank, on a logarithmic scale.
        rank,
        /// How near the tool comes to being the best match for some run of a few words.
        phrase,
        /// Its rank by that.
        phrase_rank,
        /// The match with the words that no tool called so far has.
        unserved,
        /// The share of its name that the requests have.
        name_asked,
        /// The match with requests that calls have answered.
        answered,
        /// How much it resembles the best matches. This is pseudo-relevance feedback.
        feedback,
    }
}

impl TextMatch {
    pub(super) fn measure(inputs: &ForecastInputs) -> Self {
        let (index, context) = (inputs.step.index, &inputs.context);
        let mut scores = inputs.step.text.to_vec();
        let earlier_open = context.open_words().filter(|word| word.turns & CURRENT_TURN == 0);
        add_words(inputs, earlier_open, OPEN_WORD, &mut scores);

        let called = inputs.distinct_called();
        let is_served = |word: &ContextTerm| {
            let has_word = |&tool: &ToolId| word.term.and_then(|term| index.occurrence(term, tool)).is_some();
            called.iter().any(has_word)
        };
        let (mut unserved, mut answered) = (inputs.zeros(), inputs.zeros());
        add_words(
            inputs,
            context.open_words().filter(|word| !is_served(word)),
            1.0,
            &mut unserved,
        );
        add_words(
            inputs,
            context.words.iter().filter(|word| !context.is_open(word)),
            1.0,
            &mut answered,
        );

        let by_phrase = phrases(context.current_words).map(|phrase| {
            let mut scores = inputs.zeros();
            add_words(inputs, context.words[phrase].iter(), 1.0, &mut scores);
            scores
        });
        let (phrase, fair_match) = (best_part(scores.len(), by_phrase), FAIR_MATCH * index.idf(None));
        let relative_scores = relative(scores.clone());
        Self {
            absolute: each(&scores, |score| saturated(score, fair_match)),
            rank: log_ranks(&scores),
            phrase_rank: log_ranks(&phrase),
            phrase,
            unserved: relative(unserved),
            name_asked: names_asked(inputs),
            answered: relative(answered),
            feedback: resemblance(inputs, &top(&relative_scores, FEEDBACK_TOOLS, |_| true)),
            relative: relative_scores,
        }
    }
}

impl Describe for TextMatch<f32> {
    fn describe(&self) -> Option<String> {
        let reason = if self.relative > 0.0 {
            "matches the request"
        } else if self.answered > 0.0 {
            "matches an earlier request"
        } else if self.feedback > 0.0 {
            "resembles the best matches for the request"
        } else {
            return None;
        };
        Some(reason.to_owned())
    }
}

fn add_words<'a>(
    inputs: &ForecastInputs,
    words: impl Iterator<Item = &'a ContextTerm>,
    weight: f32,
    scores: &mut [f32],
) {
    for word in words {
        if let Some(term) = word.scored_by {
            inputs.step.index.add_term(term, weight * word.weight, scores);
        }
    }
}

/// `1 - ln(1 + rank) / ln(1 + RANKED)`, with the best at rank 0.
pub(super) fn log_ranks(scores: &[f32]) -> Column {
    let mut ranks = vec![0.0; scores.len()];
    for (rank, (at, _)) in top(scores, RANKED, |_| true).into_iter().enumerate() {
        ranks[at as usize] = 1.0 - quick_ln(1.0 + rank as f32) / quick_ln(1.0 + RANKED as f32);
    }
    ranks
}

/// Words count by their rarity.
fn names_asked(inputs: &ForecastInputs) -> Column {
    let index = inputs.step.index;
    let mut shares = inputs.zeros();
    for term in inputs.context.open_words().filter_map(|word| word.term) {
        for &tool in inputs.step.profile.tools_named_with(term) {
            let [name_rarity, ..] = index.doc_stats(tool).field_rarity;
            shares[tool as usize] += index.rarity(term) as f32 / name_rarity as f32;
        }
    }
    shares
}

/// Searches with the names of some weighted tools. None of them counts for itself.
pub(super) fn resemblance(inputs: &ForecastInputs, tools: &[(ToolId, f32)]) -> Column {
    let index = inputs.step.index;
    let mut scores = inputs.zeros();
    for &(tool, weight) in tools {
        let own_score = scores[tool as usize];
        for own in index.terms(tool).iter().filter(|own| own.in_name()) {
            index.add_term(own.term, weight, &mut scores);
        }
        scores[tool as usize] = own_score;
    }
    relative(scores)
}
