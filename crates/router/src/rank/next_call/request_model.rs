//! A softmax regression from a request's words, and pairs of words, to the tools of its first step.
//!
//! The network sees only summaries of how words and tools went together. With thousands of requests, a weight for each
//! word and tool knows more, so its odds are multiplied into the network's.

use std::collections::HashMap;
use std::ops::Range;

use bincode::{Decode, Encode};
use toolcue_bm25::internal::{IndexSnapshot, stems_in_order};

use crate::model::job::Job;
use crate::model::mlp::softmax;
use crate::model::scale::saturated;
use crate::stats::episode::steps_of;

// Chosen on the training folds.
const PASSES: usize = 6;
const LEARNING_RATE: f32 = 2.0;
/// AdaGrad's sum of squared gradients starts here, so that one request cannot set a weight by itself.
const FIRST_SQUARES: f32 = 0.1;
/// The network has counted the same history once already, so these odds are raised to a power below 1.
const POWER: f32 = 0.65;
/// With this many requests, the model gets half of that power. With fewer than the least, it only adds noise.
const HALF_REQUESTS: f32 = 1_000.0;
const MIN_REQUESTS: usize = 200;

// These bound a fit to a second or two.
const MAX_REQUEST_BYTES: usize = 400;
const MAX_FEATURES_READ: usize = 600_000;
const MAX_TOOLS_OF_FEATURE: usize = 256;

const CACHE: &str = "requests";
/// Far above what those bounds allow.
const MAX_SAVED_BYTES: usize = 256 << 20;

/// A feature has a weight only for the tools that it has been seen with. Any other tool, and one that history has never
/// seen, gets zero.
#[derive(Encode, Decode)]
pub(super) struct RequestModel {
    /// Each tool's number. Names are kept, since the catalog may change while this is in use.
    tools: HashMap<String, u32>,
    /// Where each feature's weights stand.
    rows: HashMap<u64, Range<usize>>,
    /// A tool's number, and the weight for it.
    weights: Vec<(u32, f32)>,
    power: f32,
}

struct Example {
    features: Vec<u64>,
    tools: Vec<u32>,
}

impl RequestModel {
    /// The one that the store has for this job, or else a new one, which is saved. `None` if the history is too short.
    pub(super) fn load_or_fit(job: &Job) -> Option<Self> {
        if job
            .episodes
            .iter()
            .map(|episode| episode.turns.len())
            .sum::<usize>()
            < MIN_REQUESTS
        {
            return None;
        }
        let (fingerprint, config) = (
            job.fingerprint(CACHE),
            bincode::config::standard().with_limit::<MAX_SAVED_BYTES>(),
        );
        let saved = job
            .read_saved(CACHE, fingerprint)
            .and_then(|bytes| bincode::decode_from_slice(&bytes, config).ok());
        saved.map(|(model, _)| model).filter(Self::is_sound).or_else(|| {
            let model = Self::fit(job)?;
            job.save(CACHE, fingerprint, &bincode::encode_to_vec(&model, config).ok()?);
            Some(model)
        })
    }

    fn is_sound(&self) -> bool {
        let mut tools = self
            .tools
            .values()
            .chain(self.weights.iter().map(|(tool, _)| tool));
        tools.all(|&tool| (tool as usize) < self.tools.len())
            && self
                .rows
                .values()
                .all(|row| self.weights.get(row.clone()).is_some())
    }

    fn fit(job: &Job) -> Option<Self> {
        let (examples, tools) = examples(job);
        if examples.len() < MIN_REQUESTS {
            return None;
        }
        let mut seen = Vec::new();
        for example in &examples {
            for &feature in &example.features {
                seen.extend(example.tools.iter().map(|&tool| (feature, tool)));
            }
        }
        seen.sort_unstable();
        let mut model = Self {
            tools,
            rows: HashMap::new(),
            weights: Vec::new(),
            power: POWER * saturated(examples.len() as f32, HALF_REQUESTS),
        };
        // Most pairs of words occur once, and tell nothing of another request.
        for uses in seen.chunk_by(|a, b| a.0 == b.0).filter(|uses| uses.len() > 1) {
            let tools = || uses.chunk_by(PartialEq::eq).map(|same| (same[0].1, 0.0));
            if tools().count() <= MAX_TOOLS_OF_FEATURE {
                let start = model.weights.len();
                model.weights.extend(tools());
                model.rows.insert(uses[0].0, start..model.weights.len());
            }
        }
        model.train(&examples);
        Some(model)
    }

    /// What to add to the log-odds of each of these tools.
    pub(super) fn log_odds<'a>(
        &self,
        request: &str,
        index: &IndexSnapshot,
        tools: impl Iterator<Item = &'a str>,
    ) -> Vec<f32> {
        let mut logits = vec![0.0; self.tools.len()];
        self.add_logits(&self.rows_of(&features(request, index)), &mut logits);
        let logit = |name| self.tools.get(name).map_or(0.0, |&tool| logits[tool as usize]);
        tools.map(|name| self.power * logit(name)).collect()
    }

    /// The rows of the known features, and the value of each, which gives every request the length 1.
    fn rows_of(&self, features: &[u64]) -> (Vec<Range<usize>>, f32) {
        let rows = features
            .iter()
            .filter_map(|feature| self.rows.get(feature).cloned());
        (rows.collect(), (features.len() as f32).sqrt().recip())
    }

    fn add_logits(&self, (rows, value): &(Vec<Range<usize>>, f32), logits: &mut [f32]) {
        for row in rows {
            for &(tool, weight) in &self.weights[row.clone()] {
                logits[tool as usize] += value * weight;
            }
        }
    }

    /// AdaGrad on the cross-entropy.
    fn train(&mut self, examples: &[Example]) {
        let inputs = examples
            .iter()
            .map(|example| (self.rows_of(&example.features), &example.tools));
        let (mut inputs, mut random) = (Vec::from_iter(inputs), fastrand::Rng::with_seed(0));
        let mut squares = vec![FIRST_SQUARES; self.weights.len()];
        for _ in 0..PASSES {
            random.shuffle(&mut inputs);
            for (input, called) in &inputs {
                crate::fork::give_way();
                let mut logits = vec![0.0; self.tools.len()];
                self.add_logits(input, &mut logits);
                let mut errors = softmax(logits);
                for &tool in *called {
                    errors[tool as usize] -= 1.0 / called.len() as f32;
                }
                let (rows, value) = input;
                for row in rows {
                    for ((tool, weight), square) in self.weights[row.clone()]
                        .iter_mut()
                        .zip(&mut squares[row.clone()])
                    {
                        let gradient = value * errors[*tool as usize];
                        *square += gradient * gradient;
                        *weight -= LEARNING_RATE * gradient / square.sqrt();
                    }
                }
            }
        }
    }
}

/// The latest requests whose first step worked, and the numbers that their tools were given.
fn examples(job: &Job) -> (Vec<Example>, HashMap<String, u32>) {
    let (index, mut numbers) = (&job.snapshot.index, HashMap::new());
    let in_catalog = Vec::from_iter(job.names.iter().map(|name| index.resolve(name)));
    let (mut examples, mut features_read) = (Vec::new(), 0);
    for turn in job.episodes.iter().rev().flat_map(|episode| &episode.turns) {
        let worked = steps_of(turn).take(1).flatten().filter(|call| !call.failed);
        let mut tools = Vec::new();
        for tool in worked.filter_map(|call| in_catalog[call.tool as usize]) {
            let next = numbers.len() as u32;
            tools.push(
                *numbers
                    .entry(job.snapshot.tool(tool).name().to_owned())
                    .or_insert(next),
            );
        }
        tools.sort_unstable();
        tools.dedup();
        let features = features(&turn.request, index);
        features_read += features.len() * tools.len();
        if features_read > MAX_FEATURES_READ {
            break;
        }
        if !features.is_empty() && !tools.is_empty() {
            examples.push(Example { features, tools });
        }
    }
    (examples, numbers)
}

/// The hashes of the stems, and of each pair of neighbours. Stop words count, since they are what the network lacks.
fn features(request: &str, index: &IndexSnapshot) -> Vec<u64> {
    let stems = stems_in_order(&request[..request.floor_char_boundary(MAX_REQUEST_BYTES)], index);
    let pairs = stems.windows(2).map(|pair| pair[0].rotate_left(1) ^ pair[1]);
    let mut features = Vec::from_iter(pairs.chain(stems.iter().copied()));
    features.sort_unstable();
    features.dedup();
    features
}
