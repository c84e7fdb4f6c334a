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
use crate::stats::context::SessionContext;

/// A short request is likely a search, whose words must not be overruled. However sure history is, this much
/// probability goes to its best matches.
const RESERVED_FOR_TEXT: f32 = 0.05;
/// A match's claim on that probability is its relative score to this power, so only close runners-up get any.
const TEXT_CLAIM_POWER: i32 = 4;
/// After a short request, this much probability goes to what the assistant just offered, and as much to what failed.
const RESERVED_FOR_FOLLOW_UP: f32 = 0.1;
/// This much probability goes to the tools whose names stand in the request, until they are called.
const RESERVED_FOR_MENTIONS: f32 = 0.5;
/// What the system prompt multiplies a tool's odds by when it names it. No dataset has prompts to fit this to.
const ODDS_IN_PROMPT: f32 = 4.0;
/// A tool that this turn has used keeps this share of its probability, unless it is the likeliest. A long run goes
/// back to many tools, which would push those that the model has not seen out of the list. A lower share puts more
/// first uses of a tool in the top five, at the price of its later uses.
const KEPT_BY_USED: f32 = 0.2;
/// The odds that are left to all other tools when the request is a tool's name.
const LEFT_TO_UNNAMED: f32 = 0.05;
/// Keeps the tools that were not weighed strictly below those that were.
const BELOW_CANDIDATES: f32 = 0.99;
/// From this probability, or this score of a user's signal, the evidence counts as strong.
const STRONG: f32 = 0.5;

pub(crate) struct Prediction {
    pub(crate) features: FeatureMatrix,
    model: Arc<NextCallModel>,
    /// For each candidate, and last for all other tools together.
    probabilities: Vec<f32>,
}

impl Prediction {
    /// `None` if nothing speaks for any tool.
    pub(crate) fn new(inputs: &RankInputs, model: Arc<NextCallModel>) -> Option<Self> {
        let features = features::measure(inputs)?;
        let probabilities = softmax(model.weights.logits(&features));
        let mut prediction = Self {
            features,
            model,
            probabilities,
        };
        if is_plain_search(inputs) {
            prediction.keep_text_order(inputs.step.text);
        }
        prediction.raise_odds(&inputs.dialogue.in_prompt, ODDS_IN_PROMPT);
        let (step, context) = (&inputs.step, &inputs.context);
        // Without similar past requests, the tools that would move up are mostly guesses.
        if !inputs.neighbours.is_empty() {
            prediction.discount_used(context);
        }
        if step.query.is_short() {
            let best = highest(step.text).max(f32::MIN_POSITIVE);
            prediction.reserve(RESERVED_FOR_TEXT, |tool| {
                let claim = (step.text[tool as usize] / best).powi(TEXT_CLAIM_POWER);
                if context.called_in_turn(tool) { 0.0 } else { claim }
            });
        }
        if step.query.is_short()
            && step
                .transcript
                .turns
                .last()
                .is_some_and(|turn| turn.calls.is_empty())
        {
            prediction.reserve_for_follow_up(inputs);
        }
        if !step.query.mentioned.is_empty() {
            prediction.reserve(RESERVED_FOR_MENTIONS, |tool| {
                flag(step.query.mentioned.contains(&tool) && !context.called_in_turn(tool))
            });
        }
        Some(prediction)
    }

    /// Hands the same probabilities out again, in the order of the text scores.
    fn keep_text_order(&mut self, text: &[f32]) {
        let tools = &self.features.tools;
        let scored = |row: &usize| (tools[*row], text[tools[*row] as usize]);
        let mut rows: Vec<usize> = (0..tools.len()).collect();
        rows.sort_unstable_by(|a, b| best_first(&scored(a), &scored(b)));
        let mut falling = self.probabilities[..rows.len()].to_vec();
        falling.sort_unstable_by(|a, b| b.total_cmp(a));
        for (row, probability) in rows.into_iter().zip(falling) {
            self.probabilities[row] = probability;
        }
    }

    /// What the used tools lose goes to the last row, so that every other candidate keeps its probability.
    fn discount_used(&mut self, context: &SessionContext) {
        let tools = &self.features.tools;
        let (candidates, others) = self.probabilities.split_at_mut(tools.len());
        let likeliest = highest(candidates);
        for (probability, &tool) in candidates.iter_mut().zip(tools) {
            if *probability < likeliest && context.called_in_turn(tool) {
                others[0] += (1.0 - KEPT_BY_USED) * *probability;
                *probability *= KEPT_BY_USED;
            }
        }
    }

    /// A few words such as "yes" or "try again" may take up an offer or a failure, whatever is usual here.
    fn reserve_for_follow_up(&mut self, inputs: &RankInputs) {
        if let Some(offer) = &inputs.dialogue.offer {
            let best = highest(&offer.scores).max(f32::MIN_POSITIVE);
            self.reserve(RESERVED_FOR_FOLLOW_UP, |tool| {
                (offer.scores[tool as usize] / best).powi(TEXT_CLAIM_POWER)
            });
        }
        let failed = &inputs.context.just_failed;
        if !failed.is_empty() {
            self.reserve(RESERVED_FOR_FOLLOW_UP, |tool| flag(failed.contains(&tool)));
        }
    }

    fn raise_odds(&mut self, tools: &[ToolId], factor: f32) {
        if tools.is_empty() {
            return;
        }
        for row in tools.iter().filter_map(|&tool| self.features.position(tool)) {
            self.probabilities[row] *= factor;
        }
        let total: f32 = self.probabilities.iter().sum();
        for probability in &mut self.probabilities {
            *probability /= total;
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
        let Some((_, values)) = self.features.row_of(tool) else {
            return Vec::new();
        };
        let layout = self.model.layout();
        let mut parts = layout.explain(&self.model.weights, values);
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

/// With a few words and nothing else to go on, the text's order stands, and is only given probabilities.
fn is_plain_search(inputs: &RankInputs) -> bool {
    let context = &inputs.context;
    let is_first_step = context.earlier_turns == 0 && context.calls.is_empty();
    let has_only_text = inputs.stats.requests() == 0
        && inputs.step.custom.is_empty()
        && inputs.step.similarity.is_none()
        && inputs.dialogue.passages().next().is_none();
    is_first_step && has_only_text && inputs.step.query.is_short()
}
