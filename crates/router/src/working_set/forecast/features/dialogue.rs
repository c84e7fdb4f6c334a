//! Do the assistant's words, or the last results, point to the tool?

use super::ForecastInputs;
use crate::embeddings::similarity::raise;
use crate::model::dialogue::Passage;
use crate::model::layout::{Describe, feature_group};

feature_group! {
    DialogueMatch as "dialogue" {
        /// The match with the assistant's last reply before the request.
        before,
        /// The match with what it has written in this turn.
        said,
        /// The match with what the last step returned.
        results,
    }
}

impl DialogueMatch {
    pub(super) fn measure(inputs: &ForecastInputs) -> Self {
        let dialogue = &inputs.dialogue;
        let best_of = |passages: &[&Option<Passage>]| {
            let mut best = inputs.zeros();
            for passage in passages.iter().copied().flatten() {
                raise(&mut best, &passage.scores, 1.0);
            }
            best
        };
        Self {
            before: best_of(&[&dialogue.before, &dialogue.offer]),
            said: best_of(&[&dialogue.said, &dialogue.said_earlier]),
            results: best_of(&[&dialogue.results]),
        }
    }
}

impl Describe for DialogueMatch<f32> {
    fn describe(&self) -> Option<String> {
        if self.before.max(self.said) > 0.0 {
            Some("matches what the assistant said".to_owned())
        } else {
            (self.results > 0.0).then(|| "matches the last result".to_owned())
        }
    }
}
