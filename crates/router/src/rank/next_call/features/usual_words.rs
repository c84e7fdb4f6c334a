//! Do people use these words when they need this tool, whatever its description says?

use super::progress::{NEAR, Reading};
use super::shared::FeatureContext;
use crate::model::layout::{Describe, feature_group};
use crate::model::scale::{each, relative, saturated, softsign};
use crate::stats::context::OPEN_WORD;

/// A summed association of this much is halfway up the scale.
const HALF_ASSOCIATION: f32 = 1.0;
/// A log-likelihood ratio of this much is halfway up the scale.
const HALF_LIKELIHOOD: f32 = 5.0;

feature_group! {
    UsualWords as "usual_words" {
        /// The open words' summed association with the tool, as a share of the best.
        relative,
        /// The summed association, on a scale that does not depend on the other tools.
        absolute,
        /// The query likelihood of the open words, from -1 to 1.
        likelihood,
        /// Its association with the first few words that no call has served.
        earliest,
        /// Its association with the first few words after those that the last call served.
        just_after,
    }
}

impl UsualWords {
    pub(super) fn measure(shared: &FeatureContext, reading: &Reading) -> Self {
        let terms = &shared.learned;
        let sums = terms.sum(|word| {
            if word < shared.context.current_words {
                1.0
            } else {
                OPEN_WORD
            }
        });
        Self {
            absolute: each(&sums, |sum| saturated(sum, HALF_ASSOCIATION)),
            relative: relative(sums),
            likelihood: each(&shared.likelihood, |ratio| softsign(ratio, HALF_LIKELIHOOD)),
            earliest: reading.match_from(0, NEAR, terms),
            just_after: reading.match_from(reading.cursor, NEAR, terms),
        }
    }
}

impl Describe for UsualWords<f32> {
    fn describe(&self) -> Option<String> {
        (self.relative > 0.0).then(|| "past requests for it used these words".to_owned())
    }
}
