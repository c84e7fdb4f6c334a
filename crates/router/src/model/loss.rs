//! What a model is fitted to, and how wrong it is there.

use super::matrix::FeatureMatrix;
use super::mlp::{Mlp, sigmoid, softmax};

/// A step whose outcome is known.
pub(crate) trait Example {
    fn features(&self) -> &FeatureMatrix;

    /// The derivative of the loss by each row's logit.
    fn derivatives(&self, logits: Vec<f32>) -> Vec<f32>;
}

/// Which candidates were called next. The loss is listwise: the cross-entropy of a softmax over the rows.
#[derive(Debug, Clone)]
pub(crate) struct Choice {
    pub(crate) features: FeatureMatrix,
    /// The rows of the tools that were called, which share the target equally.
    pub(crate) called: Vec<usize>,
}

impl Example for Choice {
    fn features(&self) -> &FeatureMatrix {
        &self.features
    }

    fn derivatives(&self, logits: Vec<f32>) -> Vec<f32> {
        let mut derivatives = softmax(logits);
        for &row in &self.called {
            derivatives[row] -= 1.0 / self.called.len() as f32;
        }
        derivatives
    }
}

/// Which tools were used at all. The loss is pointwise: the sum of the rows' weighted logistic losses.
#[derive(Debug, Clone)]
pub(crate) struct Outcomes {
    pub(crate) features: FeatureMatrix,
    /// For each row.
    pub(crate) happened: Vec<bool>,
    pub(crate) weights: Vec<f32>,
}

impl Outcomes {
    pub(crate) fn loss(&self, weights: &Mlp) -> f32 {
        let rows = weights
            .logits(&self.features)
            .into_iter()
            .zip(&self.happened)
            .zip(&self.weights);
        let likelihood = |logit: f32, happened: bool| {
            sigmoid(if happened { logit } else { -logit }).max(f32::MIN_POSITIVE)
        };
        rows.map(|((logit, &happened), weight)| -weight * likelihood(logit, happened).ln())
            .sum()
    }
}

impl Example for Outcomes {
    fn features(&self) -> &FeatureMatrix {
        &self.features
    }

    fn derivatives(&self, mut logits: Vec<f32>) -> Vec<f32> {
        for ((value, &happened), weight) in logits.iter_mut().zip(&self.happened).zip(&self.weights) {
            *value = weight * (sigmoid(*value) - f32::from(u8::from(happened)));
        }
        logits
    }
}
