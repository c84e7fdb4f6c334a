//! Makes examples of synthetic searches and paraphrases.

use toolcue_cooccur::Transcript;

use super::examples::NextCallExamples;
use super::synthetic::{SyntheticSearches, in_unknown_words};
use crate::ToolId;
use crate::model::loss::Choice;

/// A fit has one paraphrased search, and one paraphrased past request, per these numbers of synthetic searches.
/// Either kind alone would bias the weights, toward the descriptions or toward the history.
const SEARCHES_PER_PARAPHRASE: usize = 2;
const SEARCHES_PER_PAST_PARAPHRASE: usize = 4;

impl NextCallExamples<'_> {
    /// Up to `count` synthetic searches.
    pub(crate) fn searches(&self, count: usize, seed: u64) -> Vec<Choice> {
        let mut synthetic = self.synthetic(seed);
        let searches: Vec<_> = (0..count).filter_map(|_| synthetic.search()).collect();
        self.synthetic_examples(&searches, Transcript::clone)
    }

    /// Synthetic requests that keep their meaning and lose their words. In a history of routines the words
    /// explain every step, so without these a fit would learn to ignore what past requests mean.
    pub(crate) fn paraphrases(&self, searches: usize) -> Vec<Choice> {
        let mut synthetic = self.synthetic(1);
        let mut requests: Vec<_> = (0..searches / SEARCHES_PER_PARAPHRASE)
            .filter_map(|_| synthetic.search())
            .collect();
        requests
            .extend((0..searches / SEARCHES_PER_PAST_PARAPHRASE).filter_map(|_| synthetic.past_request()));
        self.synthetic_examples(&requests, in_unknown_words)
    }

    fn synthetic(&self, seed: u64) -> SyntheticSearches<'_> {
        SyntheticSearches {
            index: &self.replay.snapshot.index,
            name_map: &self.replay.name_map,
            names: self.replay.names,
            history: self.replay.history,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// Each session is embedded as it is, and its words are those of `worded`.
    fn synthetic_examples(
        &self,
        sessions: &[(Transcript, ToolId)],
        worded: fn(&Transcript) -> Transcript,
    ) -> Vec<Choice> {
        if let Some(embeddings) = self.replay.snapshot.embeddings() {
            let turns = sessions.iter().flat_map(|(so_far, _)| &so_far.turns);
            if embeddings
                .or_warn(embeddings.prepare(turns.map(|turn| &*turn.request)))
                .is_none()
            {
                return Vec::new();
            }
        }
        let stats = self.stats.without(&[]);
        let example = |(so_far, wanted): &(Transcript, ToolId)| {
            let features = self.features_with_meaning(&worded(so_far), so_far, &stats, &[])?;
            Some(Choice {
                called: vec![features.position(*wanted)?],
                features,
            })
        };
        sessions.iter().filter_map(example).collect()
    }
}
