//! The model's probabilities for one step, and the guarantees that are laid over them.

use std::sync::Arc;

use toolcue_bm25::internal::{Query, best_first, highest};

use super::features;
use super::features::confidence::confidence;
use super::model::NextCallModel;
use crate::ToolId;
use crate::model::layout::Part;
use crate::model::matrix::FeatureMatrix;
use crate::model::mlp::softmax;
use crate::model::scale::flag;
use crate::model::signal::Signals;
use crate::rank::next_call::inputs::RankInputs;

/// A short request is likely a search, whose words must not be overruled. However sure history is, this much
/// probability goes to its best matches.
const RESERVED_FOR_TEXT: f32 = 0.05;
/// A match's claim on that probability is its relative score to this power, so only close runners-up get any.
const TEXT_CLAIM_POWER: i32 = 4;
/// From this share of the best text score, words alone cannot tell a tool from the best.
pub(super) const NEAR_TIE: f32 = 0.8;
/// This much probability goes to the tools whose names stand in the request, until they are called.
const RESERVED_FOR_MENTIONS: f32 = 0.5;
/// The odds that are left to all other tools when the request is a tool's name.
const LEFT_TO_UNNAMED: f32 = 0.05;
/// Keeps the tools that were not weighed strictly below those that were.
const BELOW_CANDIDATES: f32 = 0.99;
/// From this probability, or this score of a user's signal, the evidence counts as strong.
const STRONG: f32 = 0.5;

pub(crate) struct Prediction {
    pub(crate) features: FeatureMatrix,
    model: Arc<NextCallModel>,
    /// What the request model adds to each candidate's log-odds. Empty where it is not asked.
    learned: Vec<f32>,
    /// For each candidate, and last for all other tools together.
    probabilities: Vec<f32>,
}

impl Prediction {
    /// `None` if nothing speaks for any tool.
    pub(crate) fn new(inputs: &RankInputs, model: Arc<NextCallModel>) -> Option<Self> {
        let features = features::measure(inputs)?;
        let (step, context) = (&inputs.step, &inputs.context);
        let (mut logits, mut learned) = (model.weights.logits(&features), Vec::new());
        if let Some(requests) = model.requests.as_ref().filter(|_| context.starts_turn()) {
            let catalog = step.index.catalog().tools();
            learned = requests.log_odds(
                &step.query.text,
                step.index,
                features.tools.iter().map(|&tool| catalog[tool as usize].name()),
            );
            for (logit, learned) in logits.iter_mut().zip(&learned) {
                *logit += learned;
            }
        }
        let mut prediction = Self {
            features,
            model,
            learned,
            probabilities: softmax(logits),
        };
        if is_plain_search(inputs) {
            prediction.put_best_match_first(step.text, &step.profile.is_discouraged);
        }
        if step.query.is_short() {
            let best = highest(step.text).max(f32::MIN_POSITIVE);
            prediction.reserve(RESERVED_FOR_TEXT, |tool| {
                let claim = (step.text[tool as usize] / best).powi(TEXT_CLAIM_POWER);
                if context.called_in_turn(tool) { 0.0 } else { claim }
            });
        }
        if !step.query.mentioned.is_empty() {
            prediction.reserve(RESERVED_FOR_MENTIONS, |tool| {
                flag(step.query.mentioned.contains(&tool) && !context.called_in_turn(tool))
            });
        }
        Some(prediction)
    }

    /// The best text match trades probabilities with the likeliest tool. A destructive or deprecated one does so only
    /// if its words are clearly the best.
    fn put_best_match_first(&mut self, text: &[f32], is_discouraged: &[bool]) {
        let tools = &self.features.tools;
        let best_by = |score: &dyn Fn(usize) -> f32| {
            (0..tools.len()).min_by(|&a, &b| best_first(&(tools[a], score(a)), &(tools[b], score(b))))
        };
        let matching = best_by(&|row| text[tools[row] as usize]);
        if let Some((matching, likeliest)) = matching.zip(best_by(&|row| self.probabilities[row]))
            && (!is_discouraged[tools[matching] as usize]
                || text[tools[likeliest] as usize] < NEAR_TIE * text[tools[matching] as usize])
        {
            self.probabilities.swap(matching, likeliest);
        }
    }

    /// Mixes in up to `share` of the probability for the tools with claims, each of which is from 0 to 1.
    fn reserve(&mut self, share: f32, claim: impl Fn(ToolId) -> f32) {
        let claims: Vec<f32> = self.features.tools.iter().map(|&tool| claim(tool)).collect();
        let total: f32 = claims.iter().sum();
        let each = share / total.max(1.0);
        for probability in &mut self.probabilities {
            *probability *= 1.0 - each * total;
        }
        for (probability, claim) in self.probabilities.iter_mut().zip(claims) {
            *probability += each * claim;
        }
    }

    /// Every tool's probability, given every tool's text score. `penalty` scales a tool's odds.
    pub(crate) fn scores(&self, query: &Query, text: Vec<f32>, penalty: impl Fn(ToolId) -> f32) -> Vec<f32> {
        let tools = &self.features.tools;
        let best_text = highest(&text).max(f32::MIN_POSITIVE);
        let mut odds = self.probabilities.clone();
        for (odds, &tool) in odds.iter_mut().zip(tools) {
            *odds *= penalty(tool);
        }
        self.put_named_first(query, |tool| text[tool as usize] / best_text, &mut odds);
        let total: f32 = odds.iter().sum();

        // Tools that match a word but were not weighed share the last row, in the order of their text.
        let each_other = odds[tools.len()] / text.len() as f32;
        let ceiling = BELOW_CANDIDATES * odds.iter().copied().fold(each_other, f32::min) / total;
        let (mut probabilities, scale) = (text, ceiling / best_text);
        for probability in &mut probabilities {
            *probability *= scale;
        }
        for (&tool, odds) in tools.iter().zip(odds) {
            probabilities[tool as usize] = odds / total;
        }
        probabilities
    }

    /// If the request is the name of some tools, those take their relative text scores as their odds.
    fn put_named_first(&self, query: &Query, relative_text: impl Fn(ToolId) -> f32, odds: &mut [f32]) {
        let is_named = |tool: &ToolId| query.named.iter().any(|group| group.contains(tool));
        let named = || {
            self.features
                .tools
                .iter()
                .enumerate()
                .filter(|(_, tool)| is_named(tool))
        };
        let Some(least) = named().map(|(_, &tool)| relative_text(tool)).reduce(f32::min) else {
            return;
        };
        for odds in odds.iter_mut() {
            *odds *= LEFT_TO_UNNAMED * least;
        }
        for (row, &tool) in named() {
            odds[row] = relative_text(tool);
        }
    }

    /// How likely the right tool is to be there at all. Only embeddings can tell.
    pub(crate) fn confidence(&self) -> Option<f32> {
        let has_embeddings = self.model.past.is_some();
        has_embeddings.then(|| {
            confidence(
                &self.features,
                &softmax(self.model.weights.logits(&self.features)),
            )
        })
    }

    /// Whether the tool is likely for a better reason than being popular.
    pub(crate) fn vouches_for(&self, tool: ToolId) -> bool {
        let Some((row, values)) = self.features.row_of(tool) else {
            return false;
        };
        let best_custom = highest(&values[self.model.layout().width()..]);
        self.probabilities[row] >= STRONG && (features::has_precedent(values) || best_custom >= STRONG)
    }

    /// A part for each feature group or custom signal that has something to say.
    pub(crate) fn parts(&self, tool: ToolId, custom: &Signals) -> Vec<Part> {
        let Some((row, values)) = self.features.row_of(tool) else {
            return Vec::new();
        };
        let layout = self.model.layout();
        let mut parts = layout.explain(&self.model.weights, values);
        if let Some(&learned) = self.learned.get(row).filter(|&&learned| learned > 0.0) {
            let reason = "requests in these words have begun with it".to_owned();
            parts.push(Part::new("request_model", learned, reason));
        }
        for (column, signal) in (layout.width()..).zip(custom.iter()) {
            if values[column] > 0.0 {
                let reason = format!("{} scores it {:.2}", signal.name(), values[column]);
                parts.push(Part::new(
                    signal.name(),
                    self.model.weights.effect(values, column..column + 1),
                    reason,
                ));
            }
        }
        parts
    }
}

/// Whether there are a few words and nothing else to go by. The model would still guess at what comes before the best
/// match, as the first step of a task, and a search must not be buried by that.
fn is_plain_search(inputs: &RankInputs) -> bool {
    let (step, context) = (&inputs.step, &inputs.context);
    let has_only_text = inputs.stats.requests() == 0
        && step.custom.is_empty()
        && step.similarity.is_none()
        && inputs.dialogue.is_empty();
    has_only_text && context.earlier_turns == 0 && context.calls.is_empty() && step.query.is_short()
}
