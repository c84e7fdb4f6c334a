//! Requests name their tasks roughly in order. Which words has no call served yet?

use super::shared::FeatureContext;
use super::terms::TermMatrix;
use crate::model::layout::{Column, Describe, feature_group};
use crate::model::scale::{flag, relative, softsign};

/// The share of the attention that each informative word leaves to those after it: a near view, and a far one.
pub(super) const NEAR: f32 = 0.7;
const FAR: f32 = 0.9;

feature_group! {
    Progress as "progress" {
        /// The match with all words that no call has served.
        unserved,
        /// The match with the first few unserved words.
        earliest,
        /// The match with a longer run of the first unserved words.
        early,
        /// The match with the first few words after those that the last call served.
        just_after,
        /// The match with a longer run of the words after those that the last call served.
        after,
        /// The match with the sentence that the last call served.
        same_sentence,
        /// The match with the sentence after it.
        next_sentence,
        /// How far past the served words the tool's own words stand on average, from -1 to 1.
        place,
    }
}

impl Progress {
    pub(super) fn measure(shared: &FeatureContext, reading: &Reading) -> Self {
        let terms = &shared.described;
        Self {
            unserved: relative(terms.sum(|word| reading.unserved[word])),
            earliest: reading.match_from(0, NEAR, terms),
            early: reading.match_from(0, FAR, terms),
            just_after: reading.match_from(reading.cursor, NEAR, terms),
            after: reading.match_from(reading.cursor, FAR, terms),
            same_sentence: in_sentence(shared, reading, reading.sentence.unwrap_or(0)),
            next_sentence: in_sentence(shared, reading, reading.sentence.unwrap_or(0) + 1),
            place: mean_places(shared, reading.cursor),
        }
    }
}

impl Describe for Progress<f32> {
    fn describe(&self) -> Option<String> {
        (self.earliest.max(self.just_after) > 0.5).then(|| "fits the next part of the request".to_owned())
    }
}

/// How far this turn's calls have got through the request.
pub(super) struct Reading {
    /// For each word of an open request, how far it still waits for a call, from 0 to 1.
    unserved: Vec<f32>,
    /// How much each word of the current request could say about a tool, from 0 to 1.
    informative: Vec<f32>,
    /// The word after those that the last call served.
    pub(super) cursor: usize,
    /// The sentence that the last call served.
    sentence: Option<u32>,
}

impl Reading {
    /// Aligns each call of the turn with the words that it fits, one call after the other.
    pub(super) fn new(shared: &FeatureContext) -> Self {
        /// An association of 1 is stronger evidence than one rare word in a definition.
        const LEARNED_WEIGHT: f32 = 2.0;
        /// A call that fits a word two thirds as well as the best tool does serves it wholly.
        const SERVING: f32 = 1.5;

        let (context, rare_word) = (shared.context, shared.rare_word_score());
        // A word fits a tool by its definition, or by their past together.
        let fit = |described: f32, learned: f32| described / rare_word + LEARNED_WEIGHT * learned;
        let words = 0..context.words.len();
        let best_fits: Vec<f32> = words
            .clone()
            .map(|word| fit(shared.described.peak(word), shared.learned.peak(word)))
            .collect();
        let mut reading = Self {
            unserved: context
                .words
                .iter()
                .map(|word| flag(context.is_open(word)))
                .collect(),
            informative: best_fits[..context.current_words]
                .iter()
                .map(|fit| fit.min(1.0))
                .collect(),
            cursor: 0,
            sentence: None,
        };
        for slot in shared.slots_of(context.in_turn()) {
            let fit = |word| fit(shared.described.row(word)[slot], shared.learned.row(word)[slot]);
            let fits: Vec<f32> = words.clone().map(fit).collect();
            if let Some(word) = reading.best_place(&fits[..context.current_words]) {
                reading.cursor = word + 1;
                reading.sentence = Some(context.words[word].sentences.trailing_zeros());
            }
            for word in words.clone().filter(|&word| best_fits[word] > 0.0) {
                reading.unserved[word] *= 1.0 - (SERVING * fits[word] / best_fits[word]).min(1.0);
            }
        }
        reading
    }

    /// The word around which a call fits best. Places just ahead of the cursor are preferred.
    fn best_place(&self, fits: &[f32]) -> Option<usize> {
        /// A word that was served can be served again, as by a second call to the same tool.
        const SERVED_WEIGHT: f32 = 0.15;
        /// The words on either side that count with a word.
        const WINDOW: usize = 2;
        /// What a place counts for if it is behind the cursor, and for each word that it is ahead.
        const GOING_BACK: f32 = 0.6;
        const SKIPPING_A_WORD: f32 = 0.985;

        let gains: Vec<f32> = fits
            .iter()
            .zip(&self.unserved)
            .map(|(fit, unserved)| fit * (SERVED_WEIGHT + unserved))
            .collect();
        let mut best = None;
        let mut best_score = 0.0;
        for word in (0..gains.len()).filter(|&word| gains[word] > 0.0) {
            let window = &gains[word.saturating_sub(WINDOW)..gains.len().min(word + WINDOW + 1)];
            let prior = if word + WINDOW < self.cursor {
                GOING_BACK
            } else {
                SKIPPING_A_WORD.powi(word.saturating_sub(self.cursor) as i32)
            };
            let score = (gains[word] + window.iter().sum::<f32>()) * prior;
            if best.is_none() || score > best_score {
                (best, best_score) = (Some(word), score);
            }
        }
        best
    }

    /// The match with the unserved words from `start` on. Each informative one leaves `keeps` of the
    /// attention for the rest.
    pub(super) fn match_from(&self, start: usize, keeps: f32, terms: &TermMatrix) -> Column {
        let mut weights = vec![0.0; self.unserved.len()];
        let mut attention = 1.0;
        for (word, informative) in self.informative.iter().enumerate().skip(start) {
            weights[word] = attention * self.unserved[word];
            attention *= 1.0 - (1.0 - keeps) * informative * self.unserved[word];
        }
        relative(terms.sum(|word| weights[word]))
    }
}

fn in_sentence(shared: &FeatureContext, reading: &Reading, sentence: u32) -> Column {
    /// What a served word of the sentence still counts for, and what waiting adds to that.
    const SERVED: f32 = 0.3;
    const WAITING: f32 = 0.7;

    let bit = 1_u32.checked_shl(sentence).unwrap_or(0);
    let words = &shared.context.words;
    let weight = |at: usize| flag(words[at].sentences & bit != 0) * (SERVED + WAITING * reading.unserved[at]);
    relative(shared.described.sum(weight))
}

/// The mean distance from the cursor, with words weighted by their squared scores.
fn mean_places(shared: &FeatureContext, cursor: usize) -> Column {
    /// A word this many ahead is halfway up the scale.
    const HALF_DISTANCE: f32 = 8.0;

    let (mut weights, mut sums) = (vec![1e-6; shared.tools().len()], shared.zeros());
    for word in 0..shared.context.current_words {
        let distance = softsign(word as f32 - cursor as f32, HALF_DISTANCE);
        for ((weight, sum), value) in weights.iter_mut().zip(&mut sums).zip(shared.described.row(word)) {
            *weight += value * value;
            *sum += value * value * distance;
        }
    }
    sums.iter()
        .zip(weights)
        .map(|(sum, weight)| sum / weight)
        .collect()
}
