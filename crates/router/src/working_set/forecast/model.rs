//! The forecast's weights, and its usual answers, which the core of a working set is chosen by.

use super::examples::ForecastExamples;
use super::features::LAYOUTS;
use crate::model::adam::fine_tune;
use crate::model::job::Job;
use crate::model::loss::Outcomes;
use crate::model::mlp::{Mlp, sigmoid};
use crate::model::refit::Learner;
use crate::model::weights_file::Shipped;
use crate::stats::tasks::TaskIndex;

/// The starts of at most this many past tasks are forecast, to learn what is usual.
const MAX_STARTS: usize = 200;
/// Their probabilities are kept as the means of this many equal parts, from the lowest up.
const QUANTILES: usize = 25;

/// A history of fewer tasks is fitted to only if that is seen to help.
const TRUSTED_TASKS: f32 = 100.0;
/// Every refit of a growing history makes that test again, so a weaker one would soon pass by chance.
const MIN_STANDARD_ERRORS: f32 = 3.0;

static SHIPPED: Shipped = Shipped::new(
    LAYOUTS,
    include_str!("defaults.tsv"),
    include_str!("defaults_with_embeddings.tsv"),
);

pub(crate) struct ForecastModel {
    /// `None` before the first fit.
    fitted: Option<Mlp>,
    has_embeddings: bool,
    /// The tools that were used, the likeliest on average first. This and `model_calls` come from the
    /// training window, which seldom moves, so that conversations keep starting alike.
    pub(crate) usual: Vec<UsualForecast>,
    pub(crate) model_calls: f32,
    /// How many of a conversation's turns make calls, on average.
    pub(crate) turns: f32,
}

/// How likely one tool looks when a conversation starts.
pub(crate) struct UsualForecast {
    pub(crate) tool: String,
    /// Each stands for an equal share of conversations.
    pub(crate) probabilities: Vec<f32>,
}

impl ForecastModel {
    /// The fitted weights if they are for the step's features, and else the shipped ones that are.
    pub(crate) fn weights(&self, with_embeddings: bool) -> &Mlp {
        let fitted = self
            .fitted
            .as_ref()
            .filter(|_| self.has_embeddings == with_embeddings);
        fitted.unwrap_or_else(|| SHIPPED.weights(with_embeddings))
    }
}

impl Learner for ForecastModel {
    const NAME: &str = "forecast";

    fn shipped_weights() -> &'static Shipped {
        &SHIPPED
    }

    fn shipped(_: usize) -> Self {
        Self {
            fitted: None,
            has_embeddings: false,
            usual: Vec::new(),
            turns: 1.0,
            model_calls: TaskIndex::default().all().mean_model_calls(),
        }
    }

    fn fit(job: &Job) -> (Mlp, Option<String>) {
        let prior = SHIPPED.weights(job.has_embeddings());
        match job.episodes_to_predict() {
            Ok(episodes) => {
                let replay = ForecastExamples(job.replay());
                let examples = replay.training_set(episodes);
                let is_trusted =
                    replay.0.tasks.all().len() >= TRUSTED_TASKS || fitting_helps(prior, &examples);
                (
                    if is_trusted {
                        fine_tune(prior, &examples)
                    } else {
                        prior.clone()
                    },
                    None,
                )
            }
            Err(error) => (
                prior.clone(),
                Some(format!("the weights were not fitted, because {error}")),
            ),
        }
    }

    fn new(weights: Mlp, job: &Job) -> Self {
        let snapshot = &job.snapshot;
        let replay = ForecastExamples(job.replay());
        let used = replay.used_tools();
        let mut forecasts = vec![Vec::new(); used.len()];
        for features in replay.starts(MAX_STARTS) {
            let logits = weights.logits(&features);
            for (forecasts, &tool) in forecasts.iter_mut().zip(&used) {
                let row = features.tools.binary_search(&tool);
                forecasts.push(row.map_or(0.0, |row| sigmoid(logits[row])));
            }
        }
        let summary = |(&tool, forecasts)| UsualForecast {
            tool: snapshot.tool(tool).name().to_owned(),
            probabilities: quantile_means(forecasts),
        };
        let mut usual: Vec<_> = used.iter().zip(forecasts).map(summary).collect();
        let total = |usual: &UsualForecast| usual.probabilities.iter().sum::<f32>();
        let turns = job
            .episodes
            .iter()
            .flat_map(|episode| &episode.turns)
            .filter(|turn| !turn.calls.is_empty());
        usual.sort_by(|a, b| total(b).total_cmp(&total(a)));
        Self {
            fitted: Some(weights),
            has_embeddings: job.has_embeddings(),
            usual,
            turns: (turns.count() as f32 / job.episodes.len().max(1) as f32).max(1.0),
            model_calls: replay.mean_model_calls(),
        }
    }
}

/// Whether weights that are fitted to the earlier examples beat the shipped ones on the later examples, by more than
/// chance would. A fit to a few dozen tasks may learn only their noise, and then lists grow for nothing.
fn fitting_helps(prior: &Mlp, examples: &[Outcomes]) -> bool {
    let (earlier, later) = examples.split_at(examples.len() / 2);
    let fitted = fine_tune(prior, earlier);
    let gains = Vec::from_iter(
        later
            .iter()
            .map(|example| example.loss(prior) - example.loss(&fitted)),
    );
    let mean = gains.iter().sum::<f32>() / gains.len() as f32;
    let standard_error =
        gains.iter().map(|gain| (gain - mean).powi(2)).sum::<f32>().sqrt() / gains.len() as f32;
    mean > MIN_STANDARD_ERRORS * standard_error
}

fn quantile_means(mut values: Vec<f32>) -> Vec<f32> {
    values.sort_by(f32::total_cmp);
    let parts = QUANTILES.min(values.len());
    let part = |number: usize| &values[number * values.len() / parts..(number + 1) * values.len() / parts];
    (0..parts)
        .map(part)
        .map(|part| part.iter().sum::<f32>() / part.len() as f32)
        .collect()
}
