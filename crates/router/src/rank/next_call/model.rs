//! `auto`'s model as something to fit: its shipped weights, and its examples.

use std::cell::RefCell;
use std::sync::Arc;

use toolcue_cooccur::Transcript;

use super::examples::NextCallExamples;
use super::request_model::RequestModel;
use crate::Error;
use crate::model::adam::fine_tune;
use crate::model::job::Job;
use crate::model::layout::Layout;
use crate::model::loss::Choice;
use crate::model::mlp::{LINEAR, Mlp, UNITS};
use crate::model::refit::Learner;
use crate::model::signal;
use crate::model::weights_file::Shipped;
use crate::rank::next_call::features::LAYOUTS;
use crate::stats::past_requests::PastRequests;

/// What a user's signal counts for, in log-odds, until there is history to fit it to.
const CUSTOM_WEIGHT: f32 = 3.0;

static SHIPPED: Shipped = Shipped::new(
    LAYOUTS,
    include_str!("defaults.tsv"),
    include_str!("defaults_with_embeddings.tsv"),
);

pub(crate) struct NextCallModel {
    pub(crate) weights: Mlp,
    /// Set if the weights are for embeddings too.
    pub(crate) past: Option<PastRequests>,
    /// Set once the history is long.
    pub(super) requests: Option<Arc<RequestModel>>,
}

impl NextCallModel {
    pub(crate) fn layout(&self) -> Layout {
        LAYOUTS.get(self.past.is_some())
    }

    /// Returns this model, unless it and the step disagree on having embeddings. That happens before the first fit
    /// and while the embedding model fails, and then the shipped weights for the step's features are used.
    pub(crate) fn for_step(self: Arc<Self>, with_embeddings: bool) -> Arc<Self> {
        if self.past.is_some() == with_embeddings {
            return self;
        }
        let custom_signals = self.weights.input.len() - self.layout().width();
        Arc::new(Self {
            weights: prior(with_embeddings, custom_signals),
            past: with_embeddings.then(PastRequests::default),
            requests: self.requests.clone(),
        })
    }
}

impl Learner for NextCallModel {
    const NAME: &str = "weights";

    fn shipped_weights() -> &'static Shipped {
        &SHIPPED
    }

    fn shipped(custom_signals: usize) -> Self {
        Self {
            weights: prior(false, custom_signals),
            past: None,
            requests: None,
        }
    }

    fn fit(job: &Job) -> (Mlp, Option<String>) {
        let prior = prior(job.has_embeddings(), job.signals.len());
        match training_set(job) {
            Ok((examples, warning)) => (fine_tune(&prior, &examples), warning),
            Err(error) => (
                prior,
                Some(format!("the weights were not fitted, because {error}")),
            ),
        }
    }

    fn new(weights: Mlp, job: &Job) -> Self {
        let past = job.snapshot.embeddings().zip(job.past_requests());
        let past = past.map(|(embeddings, past)| embeddings.or_warn(past).unwrap_or_default());
        Self {
            weights,
            past,
            requests: RequestModel::load_or_fit(job).map(Arc::new),
        }
    }
}

fn prior(with_embeddings: bool, custom_signals: usize) -> Mlp {
    let mut custom = [0.0; UNITS];
    custom[LINEAR] = CUSTOM_WEIGHT;
    let mut weights = SHIPPED.weights(with_embeddings).clone();
    weights.input.extend(vec![custom; custom_signals]);
    weights
}

/// The examples, and why some were left out.
fn training_set(job: &Job) -> Result<(Vec<Choice>, Option<String>), Error> {
    let failures = RefCell::new((0, None));
    let custom =
        |so_far: &Transcript| match signal::ask_all(&job.signals, so_far, || Arc::clone(&job.snapshot)) {
            Ok(scores) => Some(signal::bind_all(&scores, job.snapshot.catalog())),
            Err(error) => {
                failures.replace_with(|(count, _)| (*count + 1, Some(error)));
                None
            }
        };
    let examples = NextCallExamples::new(job.replay())
        .with_signals(&custom)
        .with_past_requests(job.past_requests().transpose()?)
        .training_set(job.episodes_to_predict()?);
    let (count, last_error) = failures.into_inner();
    let warning =
        last_error.map(|error| format!("{count} past steps were left out of a fit, because {error}"));
    Ok((examples, warning))
}
