//! The forecast: which tools will the rest of this conversation use?
//!
//! That is another question than `auto`'s, which is only about the next call, so it has its own features
//! and weights. Each tool is weighed
//! on its own, so the probabilities add up to the number of tools that are expected.

pub(crate) mod examples;
pub(crate) mod features;
pub(crate) mod model;

use std::sync::Arc;

use toolcue_bm25::internal::Scored;

use self::features::ForecastInputs;
use self::model::ForecastModel;
use crate::ToolId;
use crate::model::layout::Part;
use crate::model::matrix::FeatureMatrix;
use crate::model::mlp::sigmoid;

pub(crate) struct Forecast {
    features: FeatureMatrix,
    has_embeddings: bool,
    pub(crate) model: Arc<ForecastModel>,
    /// For each tool of the catalog. Zero for one that was not weighed.
    pub(crate) probabilities: Vec<f32>,
    /// How many model calls a conversation is expected to make from now on.
    pub(crate) calls_left: f32,
}

impl Forecast {
    pub(crate) fn new(inputs: &ForecastInputs, model: Arc<ForecastModel>) -> Self {
        let features = features::measure(inputs);
        let has_embeddings = inputs.step.similarity.is_some();
        let mut probabilities = vec![0.0; inputs.step.index.catalog().len()];
        for (&tool, logit) in features
            .tools
            .iter()
            .zip(model.weights(has_embeddings).logits(&features))
        {
            probabilities[tool as usize] = sigmoid(logit);
        }
        for (tool, least) in asked_for_by_name(inputs) {
            probabilities[tool as usize] = probabilities[tool as usize].max(least);
        }
        Self {
            features,
            has_embeddings,
            model,
            probabilities,
            calls_left: inputs.tasks.mean_model_calls(),
        }
    }

    /// A part for each feature group that has something to say of the tool.
    pub(crate) fn parts(&self, tool: ToolId) -> Vec<Part> {
        match self.features.row_of(tool) {
            Some((_, values)) => features::LAYOUTS
                .get(self.has_embeddings)
                .explain(self.model.weights(self.has_embeddings), values),
            None => Vec::new(),
        }
    }
}

/// Whatever the weights have learned, a tool whose name stands in the conversation has at least this probability.
fn asked_for_by_name<'a>(inputs: &'a ForecastInputs) -> impl Iterator<Item = Scored> + 'a {
    const IN_REQUEST: f32 = 0.5;
    const ELSEWHERE: f32 = 0.25;

    let (query, dialogue) = (inputs.step.query, &inputs.dialogue);
    let in_request = query.named.iter().flatten().chain(&query.mentioned);
    let elsewhere = dialogue.named.iter();
    let named = in_request
        .map(|&tool| (tool, IN_REQUEST))
        .chain(elsewhere.map(|&tool| (tool, ELSEWHERE)));
    named.filter(|&(tool, _)| (inputs.step.admits)(tool))
}
