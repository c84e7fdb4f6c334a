//! Do the tool's words match the request, or one part of it?

use std::ops::Range;

use super::shared::FeatureContext;
use crate::model::layout::{Column, Describe, feature_group};
use crate::model::phrases::{best_part, phrases};
use crate::model::scale::{FAIR_MATCH, each, flag, reciprocal_ranks, relative, saturated};

/// Going back from the request's end, each word counts for this much of the one after it.
const ENDING_DECAY: f32 = 0.85;

feature_group! {
    Text as "text" {
        /// The BM25 score, as a share of the best.
        relative,
        /// The BM25 score, on a scale that does not depend on the other tools.
        absolute,
        /// Its reciprocal rank.
        rank,
        /// How near the tool comes to being the best match for some sentence.
        sentence,
        /// How near the tool comes to being the best match for some run of a few words.
        phrase,
        /// A score in which a word counts mostly for the tools that it fits best.
        best_words,
        /// A score in which the request's last words count most.
        ending,
    }
}

impl Text {
    pub(super) fn measure(shared: &FeatureContext) -> Self {
        let words = shared.context.current_words;
        let ending = |at: usize| {
            if at < words {
                ENDING_DECAY.powi((words - 1 - at) as i32)
            } else {
                0.0
            }
        };
        let in_phrase = |phrase: Range<usize>| shared.described.sum(|at| flag(phrase.contains(&at)));
        let fair_match = FAIR_MATCH * shared.rare_word_score();
        Self {
            relative: relative(shared.text.clone()),
            absolute: each(&shared.text, |score| saturated(score, fair_match)),
            rank: reciprocal_ranks(&shared.text),
            sentence: best_sentence(shared),
            phrase: best_part(shared.tools().len(), phrases(words).map(in_phrase)),
            best_words: best_words(shared),
            ending: relative(shared.described.sum(ending)),
        }
    }
}

impl Describe for Text<f32> {
    fn describe(&self) -> Option<String> {
        (self.relative > 0.0).then(|| "matches the request".to_owned())
    }
}

fn best_sentence(shared: &FeatureContext) -> Column {
    let words = &shared.context.words;
    let present = words.iter().fold(0, |all, word| all | word.sentences);
    let bits = (0..u32::BITS)
        .map(|sentence| 1 << sentence)
        .filter(|bit| present & bit != 0);
    best_part(
        shared.tools().len(),
        bits.map(|bit| shared.described.sum(|at| flag(words[at].sentences & bit != 0))),
    )
}

/// Squaring makes many faint matches add up to little.
fn best_words(shared: &FeatureContext) -> Column {
    let terms = &shared.described;
    let mut sums = shared.zeros();
    for word in (0..shared.context.current_words).filter(|&word| terms.peak(word) > 0.0) {
        let tools_with_word = terms.row(word).iter().sum::<f32>() / terms.peak(word);
        let scale = 1.0 / (terms.peak(word) * tools_with_word.sqrt());
        for (sum, value) in sums.iter_mut().zip(terms.row(word)) {
            *sum += value * value * scale;
        }
    }
    relative(sums)
}
