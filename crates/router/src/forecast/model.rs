//! The forecast's weights, and its usual answers, which the core of a working set is chosen by.

use std::sync::LazyLock;

use super::examples::TaskReplay;
use super::features::LAYOUT;
use super::tasks::TaskIndex;
use crate::auto::model::layout::Layout;
use crate::auto::model::mlp::{Mlp, sigmoid};
use crate::auto::model::weights_file;
use crate::auto::train::adam::fine_tune;
use crate::auto::train::job::Job;
use crate::auto::train::refit::Learner;

/// The starts of at most this many past tasks are forecast, to learn what is usual.
const MAX_STARTS: usize = 200;
/// Their probabilities are kept as the means of this many equal parts, from the lowest up.
const QUANTILES: usize = 25;
/// How firmly a fit holds on to the shipped weights. Chosen on the training folds.
const PRIOR_STRENGTH: f32 = 150.0;

static SHIPPED: LazyLock<Mlp> =
    LazyLock::new(|| weights_file::parse_shipped(ForecastModel::SHIPPED, &LAYOUT));

pub(crate) struct ForecastModel {
    pub(crate) weights: Mlp,
    /// The tools that were used, the likeliest on average first. This and `model_calls` come from the
    /// training window, which seldom moves, so that conversations keep starting alike.
    pub(crate) usual: Vec<UsualForecast>,
    pub(crate) model_calls: f32,
}

/// How likely one tool looks when a conversation starts.
pub(crate) struct UsualForecast {
    pub(crate) tool: String,
    /// Each stands for an equal share of conversations.
    pub(crate) probabilities: Vec<f32>,
}

impl Learner for ForecastModel {
    const NAME: &str = "forecast";
    const LAYOUT: Layout = LAYOUT;
    const SHIPPED: &str = include_str!("defaults.tsv");

    fn shipped(_: usize) -> Self {
        Self {
            weights: SHIPPED.clone(),
            usual: Vec::new(),
            model_calls: TaskIndex::default().all().mean_model_calls(),
        }
    }

    fn fit(job: &Job) -> (Mlp, Option<String>) {
        let snapshot = &job.snapshot;
        let replay = TaskReplay::new(&snapshot.index, snapshot.profile(), &job.names, &job.episodes);
        (fine_tune(&SHIPPED, &replay.training_set(), PRIOR_STRENGTH), None)
    }

    fn new(weights: Mlp, job: &Job) -> Self {
        let snapshot = &job.snapshot;
        let replay = TaskReplay::new(&snapshot.index, snapshot.profile(), &job.names, &job.episodes);
        let used = replay.used_tools();
        let mut forecasts = vec![Vec::new(); used.len()];
        for features in replay.starts(MAX_STARTS) {
            let logits = weights.logits(&features);
            for (forecasts, &tool) in forecasts.iter_mut().zip(&used) {
                forecasts.push(sigmoid(logits[tool as usize]));
            }
        }
        let summary = |(&tool, forecasts)| UsualForecast {
            tool: snapshot.tool(tool).name().to_owned(),
            probabilities: quantile_means(forecasts),
        };
        let mut usual: Vec<_> = used.iter().zip(forecasts).map(summary).collect();
        let total = |usual: &UsualForecast| usual.probabilities.iter().sum::<f32>();
        usual.sort_by(|a, b| total(b).total_cmp(&total(a)));
        Self {
            weights,
            usual,
            model_calls: replay.mean_model_calls(),
        }
    }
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
