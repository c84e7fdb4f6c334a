//! The shipped weights of the forecast.

use std::sync::Arc;

use rayon::prelude::*;
use toolcue_cooccur::internal::Episode;

use super::variants::{routine, without_requests};
use super::{Mix, Situation, TrainingData, has_embeddings, rounded_text, update};
use crate::model::loss::Outcomes;
use crate::model::refit::Learner;
use crate::stats::episode::steps_of;
use crate::working_set::forecast::examples::ForecastExamples;
use crate::working_set::forecast::model::ForecastModel;

const WHOLE_HISTORY: Mix = Mix {
    weight: 4,
    examples: 1_000,
};
const SHORT_HISTORY: Mix = Mix {
    weight: 3,
    examples: 250,
};
const NO_HISTORY: Mix = Mix {
    weight: 4,
    examples: 1_000,
};
const NO_REQUESTS: Mix = Mix {
    weight: 1,
    examples: 250,
};
const ROUTINES: Mix = Mix {
    weight: 1,
    examples: 40,
};

/// The numbers of episodes in the short histories.
const SHORT_SIZES: [usize; 3] = [4, 15, 50];
/// The sizes of routine histories, as (tasks, runs).
const ROUTINE_SIZES: [(usize, usize); 4] = [(2, 10), (3, 100), (8, 60), (25, 200)];
/// A working set matters only where the catalog is large, so a dataset of at least this many tools is drawn
/// this many times as often.
const LARGE_CATALOG: usize = 300;
const LARGE_CATALOG_WEIGHT: usize = 3;

/// The text of `working_set/forecast/defaults.tsv`.
pub fn forecast_weights(datasets: &[TrainingData]) -> String {
    let situations: Vec<_> = datasets.par_iter().flat_map(situations).collect();
    let (shipped, with_embeddings) = (ForecastModel::shipped_weights(), has_embeddings(datasets));
    rounded_text(
        update(shipped.weights(with_embeddings), situations.iter()),
        &shipped.layouts.get(with_embeddings),
    )
}

fn situations(data: &TrainingData) -> Vec<Situation<Outcomes>> {
    let all = &data.episodes;
    // A session of one step has no rest to forecast.
    if all
        .iter()
        .flat_map(|episode| &episode.turns)
        .all(|turn| steps_of(turn).count() <= 1)
    {
        return Vec::new();
    }
    let forecast = |episodes: &[Arc<Episode>], history: &[Arc<Episode>], mix: Mix| {
        ForecastExamples(data.replay(history)).sample(episodes, mix.examples)
    };
    let mut random = fastrand::Rng::with_seed(3);
    let (mut short_history, mut routines) = (Vec::new(), Vec::new());
    for size in SHORT_SIZES {
        short_history.extend(forecast(
            all,
            &random.choose_multiple(all.iter().cloned(), size),
            SHORT_HISTORY,
        ));
    }
    for (tasks, runs) in ROUTINE_SIZES {
        let runs = routine(all, tasks, runs, &mut random);
        routines.extend(forecast(&runs, &runs, ROUTINES));
        routines.extend(forecast(all, &runs, ROUTINES));
    }
    let situations = [
        (WHOLE_HISTORY, forecast(all, all, WHOLE_HISTORY)),
        (SHORT_HISTORY, short_history),
        (
            NO_HISTORY.times(data.first_day_weight),
            forecast(all, &[], NO_HISTORY),
        ),
        (NO_REQUESTS, forecast(all, &without_requests(all), NO_REQUESTS)),
        (ROUTINES, routines),
    ];
    let factor = if data.snapshot.catalog().len() >= LARGE_CATALOG {
        LARGE_CATALOG_WEIGHT
    } else {
        1
    };
    situations
        .map(|(mix, examples)| Situation {
            weight: factor * mix.weight,
            examples,
        })
        .into()
}
