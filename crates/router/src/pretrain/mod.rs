//! Makes the shipped weights from several datasets. Only built with the `pretrain` feature.

pub(crate) mod confidence;
pub(crate) mod forecast;
pub(crate) mod next_call;
mod variants;

use std::sync::Arc;

use toolcue_cooccur::internal::{Episode, history, refresh};
use xxhash_rust::xxh3::xxh3_64;

use crate::model::adam::{Schedule, train};
use crate::model::layout::Layout;
use crate::model::loss::Example;
use crate::model::mlp::{LINEAR, Mlp};
use crate::model::replay::{Originals, Replay};
use crate::model::weights_file;
use crate::snapshot::CatalogSnapshot;
use crate::snapshot::name_map::names_from;
use crate::{Catalog, CoOccurrenceTracker, Embedder, Error, O200k, SessionKey, Transcript};

/// Weights start at random within this range around zero.
const INITIAL_SPREAD: f32 = 0.3;
/// Shipped weights are rounded to multiples of one over this, which keeps their file short.
const PRECISION: f32 = 1e3;

/// Chosen on a half of the everyday chats that the weights had not been fitted to.
const FIRST_DAY_WEIGHT: usize = 10;

/// A catalog, and the training sessions that go with it.
pub struct TrainingData {
    pub(crate) snapshot: CatalogSnapshot,
    pub(crate) names: Vec<String>,
    pub(crate) episodes: Vec<Arc<Episode>>,
    pub(crate) originals: Originals,
    /// How many times as often its examples without history are drawn.
    pub(crate) first_day_weight: usize,
}

impl TrainingData {
    fn replay<'a>(&'a self, history: &'a [Arc<Episode>]) -> Replay<'a> {
        Replay {
            originals: Some(&self.originals),
            ..Replay::new(&self.snapshot, &self.names, history)
        }
    }

    /// With an embedder, the weights that are made from it are those for embeddings.
    pub fn new(
        catalog: Catalog,
        mut sessions: Vec<Transcript>,
        embedder: Option<Arc<dyn Embedder>>,
    ) -> Result<Self, Error> {
        let mut originals = Originals::new();
        for (number, session) in (0_u64..).zip(&mut sessions) {
            let key = xxh3_64(&number.to_le_bytes());
            session.key = Some(SessionKey::from_text(&format!("{key:016x}")));
            originals.insert(key, session.clone());
        }
        let tracker = CoOccurrenceTracker::new();
        tracker.learn(sessions)?;
        refresh(&tracker);
        let history = history(&tracker);
        let episodes: Vec<_> = history.episodes().collect();
        let mut snapshot = CatalogSnapshot::new(catalog, Arc::new(O200k::new()));
        if let Some(embedder) = embedder {
            snapshot = snapshot.with_embedder(embedder)?;
        }
        if let Some(embeddings) = snapshot.embeddings() {
            embeddings.prepare(
                episodes
                    .iter()
                    .flat_map(|episode| &episode.turns)
                    .map(|turn| &*turn.request),
            )?;
        }
        Ok(Self {
            snapshot,
            names: names_from(&history, 0).map(str::to_owned).collect(),
            episodes,
            originals,
            first_day_weight: 1,
        })
    }

    /// Marks it as short, casual chats and searches. The first day is mostly those, and the other datasets have none.
    pub fn of_first_day(self) -> Self {
        Self {
            first_day_weight: FIRST_DAY_WEIGHT,
            ..self
        }
    }
}

fn has_embeddings(datasets: &[TrainingData]) -> bool {
    datasets.iter().any(|data| data.snapshot.embeddings().is_some())
}

/// How often a situation is drawn, and about how many examples one history of that kind gives.
struct Mix {
    weight: usize,
    examples: usize,
}

impl Mix {
    fn times(self, factor: usize) -> Self {
        Self {
            weight: factor * self.weight,
            ..self
        }
    }
}

/// Examples of one situation that the shipped weights must cope with.
#[derive(Clone)]
pub(crate) struct Situation<E> {
    /// How often it is drawn, relative to the others. Its number of examples does not count.
    pub(crate) weight: usize,
    pub(crate) examples: Vec<E>,
}

/// Trains a model from random weights.
pub(crate) fn pretrain<'a, E: Example + 'a>(
    layout: &Layout,
    situations: impl Iterator<Item = &'a Situation<E>>,
    schedule: Schedule,
) -> Mlp {
    let mut prior = Mlp::zeros(layout.width());
    prior.output[LINEAR] = 1.0;
    let mut random = fastrand::Rng::with_seed(1);
    let mut start = prior.clone();
    for weight in start.rows_mut().flatten() {
        *weight = INITIAL_SPREAD * (random.f32() - 0.5);
    }
    start.output[LINEAR] = 1.0;
    train_on(start, &prior, situations, schedule)
}

/// Goes on from shipped weights. Two fits from random weights differ by a point by chance, and users' rankings
/// should change only for a reason.
pub(crate) fn update<'a, E: Example + 'a>(
    shipped: &Mlp,
    situations: impl Iterator<Item = &'a Situation<E>>,
) -> Mlp {
    const SCHEDULE: Schedule = Schedule {
        updates: 4_000,
        batch: 32,
        learning_rate: 0.003,
        weight_decay: 0.5,
    };
    train_on(shipped.clone(), shipped, situations, SCHEDULE)
}

fn train_on<'a, E: Example + 'a>(
    start: Mlp,
    prior: &Mlp,
    situations: impl Iterator<Item = &'a Situation<E>>,
    schedule: Schedule,
) -> Mlp {
    let mut urn = Vec::new();
    for situation in situations.filter(|situation| !situation.examples.is_empty()) {
        urn.extend(std::iter::repeat_n(&situation.examples, situation.weight));
    }
    if urn.is_empty() {
        return prior.clone();
    }
    let mut random = fastrand::Rng::with_seed(2);
    train(start, prior, schedule, || {
        let examples = urn[random.usize(..urn.len())];
        &examples[random.usize(..examples.len())]
    })
}

/// The text of a file of shipped weights.
pub(crate) fn rounded_text(mut model: Mlp, layout: &Layout) -> String {
    for weight in model.rows_mut().flatten() {
        // Adding zero turns -0 into 0.
        *weight = (*weight * PRECISION).round() / PRECISION + 0.0;
    }
    weights_file::to_text(&model, layout)
}
