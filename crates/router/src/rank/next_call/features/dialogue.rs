//! Do the assistant's words, or the last results, point to the tool?

use super::shared::FeatureContext;
use crate::model::dialogue::Passage;
use crate::model::layout::{Column, Describe, feature_group};
use crate::model::scale::flag;

feature_group! {
    /// Each `_name` is the share of the tool's name that the text has.
    DialogueMatch as "dialogue" {
        /// The match with the assistant's last reply before the request.
        before,
        /// The match with the end of that reply, where an offer stands.
        offer,
        offer_name,
        /// The match with what the assistant wrote beside the last step.
        said,
        said_name,
        /// The match with what the assistant wrote beside this turn's earlier steps.
        said_earlier,
        said_earlier_name,
        /// The match with what the last step returned.
        results,
        results_name,
        /// Whether one of those texts, or the system prompt, has the tool's very name.
        named,
    }
}

impl DialogueMatch {
    pub(super) fn measure(shared: &FeatureContext) -> Self {
        let dialogue = &shared.inputs.dialogue;
        let matched = |passage: &Option<Passage>| match passage {
            Some(passage) => shared.of_candidates(&passage.scores),
            None => shared.zeros(),
        };
        let name_share = |passage: &Option<Passage>| match passage {
            Some(passage) => name_shares(shared, passage),
            None => shared.zeros(),
        };
        Self {
            before: matched(&dialogue.before),
            offer: matched(&dialogue.offer),
            offer_name: name_share(&dialogue.offer),
            said: matched(&dialogue.said),
            said_name: name_share(&dialogue.said),
            said_earlier: matched(&dialogue.said_earlier),
            said_earlier_name: name_share(&dialogue.said_earlier),
            results: matched(&dialogue.results),
            results_name: name_share(&dialogue.results),
            named: shared
                .tools()
                .iter()
                .map(|tool| flag(dialogue.named.contains(tool)))
                .collect(),
        }
    }
}

impl Describe for DialogueMatch<f32> {
    fn describe(&self) -> Option<String> {
        let reasons = [
            (
                self.named,
                "the assistant, a result or the system prompt names it",
            ),
            (self.offer.max(self.before), "matches the assistant's last reply"),
            (
                self.said.max(self.said_earlier),
                "matches what the assistant said",
            ),
            (self.results, "matches the last result"),
        ];
        let (value, reason) = reasons.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        (value > 0.0).then(|| reason.to_owned())
    }
}

/// Words count by their rarity.
fn name_shares(shared: &FeatureContext, passage: &Passage) -> Column {
    let step = &shared.inputs.step;
    let mut shares = shared.zeros();
    for term in passage.query.words.iter().filter_map(|word| word.term) {
        for &tool in step.profile.tools_named_with(term) {
            if let Some(slot) = shared.slot_of(tool) {
                let [name_rarity, ..] = step.index.doc_stats(tool).field_rarity;
                shares[slot] += step.index.rarity(term) as f32 / name_rarity as f32;
            }
        }
    }
    shares
}
