//! `auto`'s model as something to fit: its shipped weights, and its examples.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock};

use toolcue_cooccur::Transcript;

use super::adam::fine_tune;
use super::examples::Replay;
use super::job::Job;
use super::refit::Learner;
use crate::auto::features::LAYOUT;
use crate::auto::model::layout::Layout;
use crate::auto::model::mlp::{LINEAR, Mlp, UNITS};
use crate::auto::model::weights_file;
use crate::rank::signal;

/// What a user's signal counts for, in log-odds, until there is history to fit it to.
const CUSTOM_WEIGHT: f32 = 3.0;
/// How firmly a fit holds on to the shipped weights. Chosen on the training folds.
pub(super) const PRIOR_STRENGTH: f32 = 150.0;

static SHIPPED: LazyLock<Mlp> =
    LazyLock::new(|| weights_file::parse_shipped(NextCallModel::SHIPPED, &LAYOUT));

pub(crate) struct NextCallModel(pub(crate) Mlp);

impl Learner for NextCallModel {
    const NAME: &str = "weights";
    const LAYOUT: Layout = LAYOUT;
    const SHIPPED: &str = include_str!("../defaults.tsv");

    fn shipped(custom_signals: usize) -> Self {
        let mut custom = [0.0; UNITS];
        custom[LINEAR] = CUSTOM_WEIGHT;
        let mut model = SHIPPED.clone();
        model.input.extend(vec![custom; custom_signals]);
        Self(model)
    }

    fn fit(job: &Job) -> (Mlp, Option<String>) {
        let failures = RefCell::new((0, None));
        let custom =
            |so_far: &Transcript| match signal::ask_all(&job.signals, so_far, || Arc::clone(&job.snapshot)) {
                Ok(scores) => Some(signal::bind_all(&scores, job.snapshot.catalog())),
                Err(error) => {
                    failures.replace_with(|(count, _)| (*count + 1, Some(error)));
                    None
                }
            };
        let examples = Replay::new(&job.snapshot.index, &job.names, &job.episodes)
            .with_signals(&custom)
            .training_set();
        let (count, last_error) = failures.into_inner();
        let warning =
            last_error.map(|error| format!("{count} past steps were left out of a fit, because {error}"));
        (
            fine_tune(&Self::shipped(job.signals.len()).0, &examples, PRIOR_STRENGTH),
            warning,
        )
    }

    fn new(weights: Mlp, _: &Job) -> Self {
        Self(weights)
    }
}
