//! How near in meaning each tool is to the session's latest requests.

use std::sync::Arc;

use toolcue_cooccur::Transcript;

use super::{Embeddings, ToolVectors, Vector, texts};
use crate::Error;
use crate::ToolId;

/// How many requests before the current one are compared with. Each was embedded in its own turn.
const EARLIER_REQUESTS: usize = 2;
/// Each earlier request counts for this much of the one after it.
const TURN_DECAY: f32 = 0.85;
/// Pulls the baseline of a small catalog toward zero, since the right tool is much of its mean.
const BASELINE_PRIOR: f32 = 2.0;

/// The vectors of a session's latest requests.
pub(crate) struct RequestVectors {
    /// The current request as a whole, then its sentences. Empty if it has no words.
    current: Vec<Vector>,
    /// The latest first.
    earlier: Vec<Vector>,
}

impl RequestVectors {
    pub(crate) fn new(transcript: &Transcript, embeddings: &Embeddings) -> Result<Self, Error> {
        let mut requests = transcript
            .turns
            .iter()
            .rev()
            .map(|turn| texts::of_request(&turn.request));
        let mut texts = requests.next().unwrap_or_default();
        let current_texts = texts.len();
        texts.extend(
            requests
                .take(EARLIER_REQUESTS)
                .filter_map(|texts| texts.into_iter().next()),
        );
        let mut current = embeddings.of_requests(&texts)?;
        let earlier = current.split_off(current_texts);
        Ok(Self { current, earlier })
    }
}

/// Each list has a value for every tool: the cosine's distance above the catalog's mean, as a share of the way
/// from there to 1. Models differ widely in what unrelated texts score, and this takes that out.
pub(crate) struct Similarity {
    tools: Arc<ToolVectors>,
    /// The current request, and its mean cosine with the tools.
    pub(crate) request: Option<(Vector, f32)>,
    pub(crate) whole: Vec<f32>,
    /// A list for each sentence, in order.
    pub(crate) sentences: Vec<Vec<f32>>,
    /// Each tool's best value over the sentences.
    pub(crate) best_sentence: Vec<f32>,
    pub(crate) earlier: Vec<f32>,
}

impl Similarity {
    pub(crate) fn new(requests: &RequestVectors, tools: Arc<ToolVectors>) -> Self {
        let compare = |vector: &Vector| {
            let mut cosines: Vec<f32> = tools.vectors.iter().map(|tool| tool.cosine(vector)).collect();
            let baseline = cosines.iter().sum::<f32>() / (cosines.len() as f32 + BASELINE_PRIOR);
            for cosine in &mut cosines {
                *cosine = above(baseline, *cosine);
            }
            (cosines, baseline)
        };
        let zeros = || vec![0.0; tools.vectors.len()];
        let (whole, baseline) = requests.current.first().map_or_else(|| (zeros(), 0.0), compare);
        let mut sentences: Vec<_> = requests
            .current
            .iter()
            .skip(1)
            .map(|sentence| compare(sentence).0)
            .collect();
        if sentences.is_empty() {
            sentences.push(whole.clone());
        }
        let (mut best_sentence, mut earlier) = (zeros(), zeros());
        for sentence in &sentences {
            raise(&mut best_sentence, sentence, 1.0);
        }
        for (ago, request) in (0..).zip(&requests.earlier) {
            raise(&mut earlier, &compare(request).0, TURN_DECAY.powi(ago));
        }
        Self {
            request: requests.current.first().map(|vector| (vector.clone(), baseline)),
            tools,
            whole,
            sentences,
            best_sentence,
            earlier,
        }
    }

    /// The similarity between two tools, on the scale of the lists.
    pub(crate) fn between(&self, a: ToolId, b: ToolId) -> f32 {
        let [a, b] = [a, b].map(|tool| &self.tools.vectors[tool as usize]);
        above(
            self.request.as_ref().map_or(0.0, |&(_, baseline)| baseline),
            a.cosine(b),
        )
    }
}

pub(crate) fn above(baseline: f32, cosine: f32) -> f32 {
    ((cosine - baseline) / (1.0 - baseline).max(f32::EPSILON)).clamp(0.0, 1.0)
}

/// Raises each of `best` to `weight` times its value in `values`.
pub(crate) fn raise(best: &mut [f32], values: &[f32], weight: f32) {
    for (best, value) in best.iter_mut().zip(values) {
        *best = best.max(weight * value);
    }
}
