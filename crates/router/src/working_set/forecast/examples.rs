//! Makes examples by forecasting past tasks from the rest of history.

use std::cell::LazyCell;
use std::sync::Arc;

use hashbrown::HashSet;
use toolcue_cooccur::internal::Episode;
use toolcue_cooccur::{Transcript, Turn};
use xxhash_rust::xxh3::xxh3_64;

use super::features::{self, ForecastInputs};
use crate::ToolId;
use crate::model::facts::StepFacts;
use crate::model::loss::Outcomes;
use crate::model::matrix::FeatureMatrix;
use crate::model::replay::{AS_REPEAT_ONE_IN, Replay};
use crate::stats::key_of;
use crate::stats::tasks::TaskView;

/// Bounds the cost of a fit, however long the history.
const MAX_EXAMPLES: usize = 1_000;
/// A task that was run a thousand times says little more than one that gave this many examples.
const MAX_EXAMPLES_OF_TASK: f32 = 12.0;
/// An episode gives an example for its start, and about this many for later steps.
const LATER_STEPS: f32 = 1.5;
/// Of the tools that were not used, an example keeps this many with the most evidence, and this many others.
const HARD_NEGATIVES: usize = 60;
const SAMPLED_NEGATIVES: usize = 50;

pub(crate) struct ForecastExamples<'a>(pub(crate) Replay<'a>);

impl ForecastExamples<'_> {
    /// What to fit to this history, drawn from these of its episodes.
    pub(crate) fn training_set(&self, episodes: &[Arc<Episode>]) -> Vec<Outcomes> {
        self.sample(
            episodes,
            MAX_EXAMPLES.min((MAX_EXAMPLES_OF_TASK * self.0.tasks.all().len()) as usize),
        )
    }

    /// At most about `wanted` examples from these episodes.
    pub(crate) fn sample(&self, episodes: &[Arc<Episode>], wanted: usize) -> Vec<Outcomes> {
        let chance = wanted as f32 / (episodes.len() as f32 * (1.0 + LATER_STEPS));
        let (mut random, mut examples) = (fastrand::Rng::with_seed(0), Vec::new());
        for episode in episodes {
            let tasks = LazyCell::new(|| self.tasks_without(episode));
            let calls = episode.turns.iter().flat_map(|turn| &turn.calls);
            let calls: Vec<Option<ToolId>> = calls.map(|call| self.0.name_map.tool(call.tool)).collect();
            let distinct = calls.iter().collect::<HashSet<_>>().len();
            let later_chance = chance.min(1.0) * LATER_STEPS / distinct as f32;
            let mut made = 0;
            self.0.for_each_step(episode, |so_far, step| {
                let chance = if made == 0 { chance } else { later_chance };
                if has_news(so_far) && random.f32() < chance {
                    let used: HashSet<ToolId> = calls[made..].iter().flatten().copied().collect();
                    let features = self.features(so_far, &tasks);
                    examples.extend(features.map(|all| subsample(&all, &used, &mut random)));
                }
                made += step.len();
            });
        }
        examples
    }

    /// The features at the first model call of up to `most` tasks.
    pub(crate) fn starts(&self, most: usize) -> impl Iterator<Item = FeatureMatrix> {
        let mut seen = HashSet::new();
        let is_new_task = |episode: &&Arc<Episode>| {
            self.0
                .tasks
                .task_of(key_of(episode))
                .is_some_and(|task| seen.insert(task))
        };
        let mut latest: Vec<_> = self
            .0
            .history
            .iter()
            .rev()
            .filter(is_new_task)
            .take(most)
            .collect();
        if let Some(embeddings) = self.0.snapshot.embeddings() {
            let first_turns = latest.iter().filter_map(|episode| episode.turns.first());
            if embeddings
                .or_warn(embeddings.prepare(first_turns.map(|turn| &*turn.request)))
                .is_none()
            {
                latest.clear();
            }
        }
        latest.into_iter().filter_map(|episode| {
            let start = Transcript::new(episode.turns.first().map(|turn| Turn::new(&*turn.request)));
            self.features(&start, &self.tasks_without(episode))
        })
    }

    /// In the catalog's order.
    pub(crate) fn used_tools(&self) -> Vec<ToolId> {
        let tasks = self.0.tasks.all();
        let is_used = |&tool: &ToolId| {
            self.0
                .name_map
                .first_name(tool)
                .is_some_and(|name| tasks.uses(name) > 0.0)
        };
        (0..self.0.snapshot.catalog().len() as ToolId)
            .filter(is_used)
            .collect()
    }

    pub(crate) fn mean_model_calls(&self) -> f32 {
        self.0.tasks.all().mean_model_calls()
    }

    fn tasks_without(&self, episode: &Episode) -> TaskView<'_> {
        if xxh3_64(&episode.session.to_le_bytes()).is_multiple_of(AS_REPEAT_ONE_IN) {
            self.0.tasks.without_run(key_of(episode))
        } else {
            self.0.tasks.without_task(key_of(episode))
        }
    }

    /// `None` if the embedding model fails.
    fn features(&self, so_far: &Transcript, tasks: &TaskView) -> Option<FeatureMatrix> {
        let measure = |step: StepFacts| features::measure(&ForecastInputs::new(step, tasks, None));
        self.0.measure((so_far, so_far), &[], &[], measure)
    }
}

/// Whether the latest thing to happen could change a forecast: a request, or a tool's first use.
fn has_news(transcript: &Transcript) -> bool {
    let Some(last_step) = transcript.turns.last().and_then(|turn| turn.steps().next_back()) else {
        return true;
    };
    let earlier: HashSet<&str> = transcript
        .calls()
        .rev()
        .skip(last_step.len())
        .map(|call| &*call.tool)
        .collect();
    last_step.iter().any(|call| !earlier.contains(&*call.tool))
}

/// Nearly all tools are unused and have no evidence. A sample of those, weighted up, says the same.
fn subsample(all: &FeatureMatrix, used: &HashSet<ToolId>, random: &mut fastrand::Rng) -> Outcomes {
    let rows: Vec<&[f32]> = all.rows().collect();
    let (positives, mut negatives): (Vec<usize>, Vec<usize>) =
        (0..rows.len()).partition(|&row| used.contains(&all.tools[row]));
    let evidence = features::evidence(all);
    negatives.sort_by(|&a, &b| evidence[b].total_cmp(&evidence[a]));
    let (hard, easy) = negatives.split_at(HARD_NEGATIVES.min(negatives.len()));
    let sampled = random.choose_multiple(easy.iter().copied(), SAMPLED_NEGATIVES);
    let sampled_weight = easy.len() as f32 / sampled.len().max(1) as f32;

    let features = FeatureMatrix {
        tools: Vec::new(),
        width: all.width,
        values: Vec::new(),
    };
    let mut example = Outcomes {
        features,
        happened: Vec::new(),
        weights: Vec::new(),
    };
    for (kept, happened, weight) in [
        (&positives[..], true, 1.0),
        (hard, false, 1.0),
        (&sampled, false, sampled_weight),
    ] {
        for &row in kept {
            example.features.tools.push(all.tools[row]);
            example.features.values.extend(rows[row]);
            example.happened.push(happened);
            example.weights.push(weight);
        }
    }
    example
}
