//! With embeddings: does the tool, or its server, mean what some part of the requests means?

use toolcue_bm25::internal::highest;

use super::ForecastInputs;
use super::text::log_ranks;
use crate::embeddings::similarity::{Similarity, raise};
use crate::model::layout::{Describe, feature_group};
use crate::model::scale::relative;

feature_group! {
    Meaning as "embeddings" {
        /// The similarity with the request.
        whole,
        /// Its rank, on a logarithmic scale.
        rank,
        /// The best similarity with a sentence.
        sentence,
        /// The rank by how near the tool comes to being some sentence's best match.
        sentence_rank,
        /// How near its server's best tool comes to that.
        server,
        /// The similarity with earlier requests, as a share of the best.
        earlier,
    }
}

impl Meaning {
    pub(super) fn measure(inputs: &ForecastInputs, similarity: &Similarity) -> Self {
        let (profile, mut near_best) = (inputs.step.profile, inputs.zeros());
        for sentence in &similarity.sentences {
            // By the root, so that a sentence that matches nothing well counts for less.
            raise(
                &mut near_best,
                sentence,
                highest(sentence).max(f32::EPSILON).sqrt().recip(),
            );
        }
        let near_best = relative(near_best);
        Self {
            whole: similarity.whole.clone(),
            rank: log_ranks(&similarity.whole),
            sentence: similarity.best_sentence.clone(),
            sentence_rank: log_ranks(&near_best),
            server: profile.by_tool(&profile.best_by_server(&near_best)),
            earlier: relative(similarity.earlier.clone()),
        }
    }
}

impl Describe for Meaning<f32> {
    fn describe(&self) -> Option<String> {
        /// About the first dozen places.
        const HIGH_RANK: f32 = 0.5;
        (self.rank.max(self.sentence_rank) > HIGH_RANK).then(|| "is near the request in meaning".to_owned())
    }
}
