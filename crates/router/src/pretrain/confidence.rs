//! The shipped weights of the verdict: each request is ranked with its right tools, and again without them.

use rayon::prelude::*;
use toolcue_bm25::internal::top;

use super::next_call::replay;
use super::{Situation, TrainingData, pretrain, rounded_text};
use crate::ToolId;
use crate::model::adam::Schedule;
use crate::model::loss::Outcomes;
use crate::model::mlp::{Mlp, softmax};
use crate::model::weights_file;
use crate::rank::next_call::examples::NextCallExamples;
use crate::rank::next_call::features::LAYOUTS;
use crate::rank::next_call::features::confidence::{LAYOUT, measure};

const SCHEDULE: Schedule = Schedule {
    updates: 4_000,
    batch: 64,
    learning_rate: 0.02,
    weight_decay: 0.1,
};
/// The most episodes of a dataset that are asked about.
const MAX_EPISODES: usize = 600;
/// A list is right if a right tool is among this many.
const LISTED: usize = 5;

/// The text of `rank/next_call/confidence.tsv`, given that of `auto`'s weights for embeddings.
pub fn confidence_weights(datasets: &[TrainingData], auto_weights: &str) -> String {
    let ranker = weights_file::parse_shipped(auto_weights, &LAYOUTS.get(true));
    let situations = |data: &TrainingData| {
        [&data.episodes[..], &[]].map(|history| Situation {
            weight: 1,
            examples: examples(data, &replay(data, history), &ranker),
        })
    };
    let situations: Vec<_> = datasets.par_iter().flat_map_iter(situations).collect();
    rounded_text(pretrain(&LAYOUT, situations.iter(), SCHEDULE), &LAYOUT)
}

fn examples(data: &TrainingData, replay: &NextCallExamples, ranker: &Mlp) -> Vec<Outcomes> {
    let mut examples = Vec::new();
    for episode in data
        .episodes
        .iter()
        .step_by(data.episodes.len().div_ceil(MAX_EPISODES).max(1))
    {
        let stats = replay.stats.without(&replay.left_out(episode));
        replay.replay.for_each_step(episode, |so_far, _| {
            let at = so_far.turns.len() - 1;
            if !so_far.turns[at].calls.is_empty() {
                return;
            }
            let calls = episode.turns[at].calls.iter();
            let right: Vec<ToolId> = calls
                .filter_map(|call| replay.replay.name_map.tool(call.tool))
                .collect();
            for removed in [&[], &right[..]] {
                let Some(features) = replay.features(so_far, &stats, removed) else {
                    continue;
                };
                let probabilities = softmax(ranker.logits(&features));
                let listed = top(&probabilities[..features.tools.len()], LISTED, |_| true);
                let is_right = listed
                    .iter()
                    .any(|&(row, _)| right.contains(&features.tools[row as usize]));
                examples.extend(measure(&features, &probabilities).map(|features| Outcomes {
                    features,
                    happened: vec![is_right],
                    weights: vec![1.0],
                }));
            }
        });
    }
    examples
}
