//! The shipped weights of `auto`, and what each feature is worth in cross-validation.

use std::sync::Arc;

use rayon::prelude::*;
use toolcue_cooccur::internal::Episode;

use super::variants::{in_parallel, routine, with_one_opening, without_requests};
use super::{Mix, Situation, TrainingData, has_embeddings, pretrain, rounded_text, update};
use crate::model::adam::{Schedule, fine_tune};
use crate::model::layout::Layout;
use crate::model::loss::Choice;
use crate::model::mlp::Mlp;
use crate::model::refit::Learner;
use crate::rank::next_call::examples::NextCallExamples;
use crate::rank::next_call::features::LAYOUTS;
use crate::rank::next_call::model::NextCallModel;
use crate::stats::past_requests::PastRequests;

/// For cross-validation, which cannot start from the shipped weights, since those have seen every fold.
const SCHEDULE: Schedule = Schedule {
    updates: 16_000,
    batch: 32,
    learning_rate: 0.02,
    weight_decay: 0.2,
};
const FOLDS: usize = 4;
/// In cross-validation, each of this many groups of datasets is scored with weights from the others.
const DATASET_GROUPS: usize = 3;

const ROUTINES: Mix = Mix {
    weight: 3,
    examples: 25,
};
const SEARCHES: Mix = Mix {
    weight: 2,
    examples: 250,
};
const NEW_TASKS: Mix = Mix {
    weight: 4,
    examples: 600,
};
const KNOWN_TASKS: Mix = Mix {
    weight: 3,
    examples: 1_200,
};
const SHORT_HISTORY: Mix = Mix {
    weight: 4,
    examples: 300,
};
const NO_REQUESTS: Mix = Mix {
    weight: 1,
    examples: 150,
};
const NO_HISTORY: Mix = Mix {
    weight: 4,
    examples: 1_500,
};
const PARALLEL_NO_HISTORY: Mix = Mix {
    weight: 3,
    examples: 800,
};
const PARALLEL: Mix = Mix {
    weight: 1,
    examples: 500,
};

/// The sizes of routine histories, as (tasks, runs). Each size is drawn several times.
const ROUTINE_SIZES: [(usize, usize); 6] = [(2, 4), (3, 12), (3, 200), (8, 20), (8, 150), (30, 300)];
const ROUTINE_DRAWS: usize = 6;
/// How many unrelated tasks are predicted from each routine history, so that a fit learns not to apply it to them.
const TASKS_OUTSIDE_ROUTINE: usize = 10;

/// Examples from several datasets.
#[derive(Clone)]
pub struct Corpus {
    layout: Layout,
    shipped: &'static Mlp,
    datasets: Vec<DatasetExamples>,
}

#[derive(Clone)]
struct DatasetExamples {
    folds: Vec<Fold>,
    situations: Vec<Situation<Choice>>,
}

#[derive(Clone)]
struct Fold {
    /// Its steps, as predicted from the other folds.
    held_out: Vec<Choice>,
    /// What a router on those other folds would fit itself to.
    training: Vec<Choice>,
}

/// The share of held-out calls that were ranked first, and among the first five.
#[derive(Debug, Clone, Copy)]
pub struct HitRates {
    /// From 0 to 1.
    pub at_1: f64,
    /// From 0 to 1.
    pub at_5: f64,
}

/// One dataset's result in cross-validation.
#[derive(Debug, Clone, Copy)]
pub struct Validation {
    /// With weights from other datasets alone.
    pub pretrained: HitRates,
    /// With those weights fitted to its other folds.
    pub fitted: HitRates,
}

impl Corpus {
    /// Makes the examples of every situation, for every dataset.
    pub fn new(datasets: &[TrainingData]) -> Self {
        Self {
            shipped: NextCallModel::shipped_weights().weights(has_embeddings(datasets)),
            layout: LAYOUTS.get(has_embeddings(datasets)),
            datasets: datasets.par_iter().map(DatasetExamples::new).collect(),
        }
    }

    /// The names of the feature groups.
    pub fn groups(&self) -> Vec<&'static str> {
        self.layout.0.iter().map(|group| group.name).collect()
    }

    /// The text of `rank/next_call/defaults.tsv`.
    pub fn default_weights(&self) -> String {
        let situations = self.datasets.iter().flat_map(|dataset| &dataset.situations);
        rounded_text(update(self.shipped, situations), &self.layout)
    }

    /// A copy in which some groups, or single features given as `group.feature`, are zero.
    pub fn without(&self, names: &[&str]) -> Self {
        let is_hidden = |feature: &str| {
            names
                .iter()
                .any(|&name| name == feature || feature.split('.').next() == Some(name))
        };
        let hidden: Vec<usize> = self
            .layout
            .names()
            .enumerate()
            .filter(|(_, name)| is_hidden(name))
            .map(|(at, _)| at)
            .collect();
        let mut copy = self.clone();
        for dataset in &mut copy.datasets {
            let in_folds = dataset
                .folds
                .iter_mut()
                .flat_map(|fold| [&mut fold.held_out, &mut fold.training]);
            let in_situations = dataset
                .situations
                .iter_mut()
                .map(|situation| &mut situation.examples);
            for example in in_folds.chain(in_situations).flatten() {
                for row in example.features.values.chunks_exact_mut(self.layout.width()) {
                    for &at in &hidden {
                        row[at] = 0.0;
                    }
                }
            }
        }
        copy
    }

    /// One result for each dataset.
    pub fn cross_validate(&self) -> Vec<Validation> {
        let others = |group| {
            self.datasets
                .iter()
                .enumerate()
                .filter(move |(at, _)| at % DATASET_GROUPS != group)
                .map(|(_, set)| set)
        };
        let priors: Vec<Mlp> = (0..DATASET_GROUPS)
            .into_par_iter()
            .map(|group| fit(&self.layout, others(group)))
            .collect();
        let validate = |(at, dataset): (usize, &DatasetExamples)| {
            let prior = &priors[at % DATASET_GROUPS];
            let folds = || dataset.folds.iter();
            Validation {
                pretrained: hit_rates(folds().flat_map(|fold| ranks(prior, &fold.held_out))),
                fitted: hit_rates(
                    folds().flat_map(|fold| ranks(&fine_tune(prior, &fold.training), &fold.held_out)),
                ),
            }
        };
        self.datasets.par_iter().enumerate().map(validate).collect()
    }
}

impl DatasetExamples {
    fn new(data: &TrainingData) -> Self {
        let all = &data.episodes;
        let (mut folds, mut short_history, mut no_requests) = (Vec::new(), Vec::new(), Vec::new());
        // A task's runs stay together, so that a held-out task is a new one.
        let whole = NextCallExamples::new(data.replay(all));
        let fold_of = |episode: &Episode| (whole.task_of(episode) % FOLDS as u64) as usize;
        for fold in 0..FOLDS {
            let (held_out, others): (Vec<_>, Vec<_>) =
                all.iter().cloned().partition(|episode| fold_of(episode) == fold);
            let replay = replay(data, &others);
            folds.push(Fold {
                held_out: replay.sample(&held_out, NEW_TASKS.examples),
                training: replay.training_set(&others),
            });
            // A half, an eighth, a 32nd and a 128th of the history.
            let short = &others[..others.len().div_ceil(2 << (2 * fold))];
            short_history.extend(predict(data, &held_out, short, SHORT_HISTORY));
            no_requests.extend(predict(data, &held_out, &without_requests(&others), NO_REQUESTS));
        }
        let (routines, mut searches) = routines_and_their_searches(data);
        for history in [&all[..], &[]] {
            searches.extend(replay(data, history).searches(SEARCHES.examples, 0));
        }
        let parallel = in_parallel(all);
        let situations = [
            (ROUTINES, routines),
            (SEARCHES, searches),
            (
                NEW_TASKS,
                folds.iter().flat_map(|fold| fold.held_out.clone()).collect(),
            ),
            (KNOWN_TASKS, predict(data, all, all, KNOWN_TASKS)),
            (SHORT_HISTORY, short_history),
            (NO_REQUESTS, no_requests),
            (
                NO_HISTORY.times(data.first_day_weight),
                predict(data, all, &[], NO_HISTORY),
            ),
            (
                PARALLEL_NO_HISTORY,
                predict(data, &parallel, &[], PARALLEL_NO_HISTORY),
            ),
            (PARALLEL, predict(data, &parallel, &parallel, PARALLEL)),
        ];
        Self {
            folds,
            situations: situations
                .map(|(mix, examples)| Situation {
                    weight: mix.weight,
                    examples,
                })
                .into(),
        }
    }
}

pub(super) fn replay<'a>(data: &'a TrainingData, history: &'a [Arc<Episode>]) -> NextCallExamples<'a> {
    let past = data
        .snapshot
        .embeddings()
        .map(|model| PastRequests::new(history, &data.names, model).unwrap_or_default());
    NextCallExamples::new(data.replay(history)).with_past_requests(past)
}

fn predict(
    data: &TrainingData,
    episodes: &[Arc<Episode>],
    history: &[Arc<Episode>],
    mix: Mix,
) -> Vec<Choice> {
    replay(data, history).sample(episodes, mix.examples)
}

fn routines_and_their_searches(data: &TrainingData) -> (Vec<Choice>, Vec<Choice>) {
    let (mut random, mut steps, mut searches) = (fastrand::Rng::with_seed(3), Vec::new(), Vec::new());
    for (tasks, runs) in ROUTINE_SIZES.repeat(ROUTINE_DRAWS) {
        let runs = routine(&data.episodes, tasks, runs, &mut random);
        // Half of the histories get no variant.
        let runs = match random.u8(..4) {
            0 => without_requests(&runs),
            1 => with_one_opening(&runs),
            _ => runs,
        };
        let replay = replay(data, &runs);
        steps.extend(replay.sample(&runs, ROUTINES.examples));
        let others = random.choose_multiple(data.episodes.iter().cloned(), TASKS_OUTSIDE_ROUTINE);
        steps.extend(replay.sample(&others, TASKS_OUTSIDE_ROUTINE));
        searches.extend(replay.searches(ROUTINES.examples, random.u64(..)));
    }
    (steps, searches)
}

/// Every dataset weighs the same, whatever its size.
fn fit<'a>(layout: &Layout, datasets: impl Iterator<Item = &'a DatasetExamples>) -> Mlp {
    pretrain(layout, datasets.flat_map(|dataset| &dataset.situations), SCHEDULE)
}

/// The place of each called tool, counted from 0. `None` for one that was no candidate.
fn ranks(model: &Mlp, examples: &[Choice]) -> Vec<Option<usize>> {
    let mut ranks = Vec::new();
    for example in examples {
        let logits = &model.logits(&example.features)[..example.features.tools.len()];
        for &row in &example.called {
            let beats = |other: &usize| (logits[*other], row) > (logits[row], *other);
            ranks.push((row < logits.len()).then(|| (0..logits.len()).filter(beats).count()));
        }
    }
    ranks
}

fn hit_rates(ranks: impl Iterator<Item = Option<usize>>) -> HitRates {
    let ranks: Vec<_> = ranks.collect();
    let within =
        |k| ranks.iter().flatten().filter(|&&rank| rank < k).count() as f64 / ranks.len().max(1) as f64;
    HitRates {
        at_1: within(1),
        at_5: within(5),
    }
}
