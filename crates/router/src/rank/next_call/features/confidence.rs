//! With embeddings: is the right tool there at all?
//!
//! The probabilities of `auto` only compare tools, so they cannot tell. This is a second, small model, fitted
//! to requests with and without their right tools.

use std::sync::LazyLock;

use toolcue_bm25::internal::{best_first, highest};

use super::LAYOUTS;
use super::likeness::Likeness;
use super::meaning::{Meaning, MeaningSetting, SameMeaning};
use super::similar::SimilarRequests;
use super::step::StepKind;
use super::text::Text;
use crate::model::layout::{Describe, Layout, feature_group};
use crate::model::matrix::FeatureMatrix;
use crate::model::mlp::{Mlp, sigmoid};
use crate::model::weights_file;

pub(crate) const LAYOUT: Layout = Layout(&[BestTool::GROUP]);

static WEIGHTS: LazyLock<Mlp> =
    LazyLock::new(|| weights_file::parse_shipped(include_str!("../confidence.tsv"), &LAYOUT));

feature_group! {
    /// The likeliest tool's own features, under the names that `auto` has for them.
    BestTool as "best" {
        probability,
        /// The probability of the second likeliest tool.
        runner_up,
        text,
        text_relative,
        name_asked,
        description_asked,
        meaning,
        meaning_relative,
        sentence,
        /// How far its similarity stands above that of the next nearest tool.
        meaning_lead,
        similar_request,
        /// How much nearer the nearest past request is than the nearest that called this tool.
        similar_request_gap,
        same_meaning,
        same_meaning_gap,
        words,
        later_turn,
        history,
    }
}

impl Describe for BestTool<f32> {}

/// How likely the right tool is to be among the first few, where it is as often missing as not.
pub(crate) fn confidence(features: &FeatureMatrix, probabilities: &[f32]) -> f32 {
    measure(features, probabilities).map_or(0.0, |row| sigmoid(WEIGHTS.logits(&row)[0]))
}

/// One row. `features` are those of `auto` with embeddings, and `None` is for a step with no candidate.
pub(crate) fn measure(features: &FeatureMatrix, probabilities: &[f32]) -> Option<FeatureMatrix> {
    let (layout, rows) = (LAYOUTS.get(true), features.rows().collect::<Vec<_>>());
    let mut probabilities = probabilities[..features.tools.len()].to_vec();
    let (best, probability) = (0..).zip(probabilities.iter().copied()).min_by(best_first)?;
    let (best, part) = (best as usize, |row: usize, group| &rows[row][layout.range(group)]);
    probabilities[best] = 0.0;
    let meaning_of = |row| Meaning::read(part(row, &Meaning::GROUP));
    let others = (0..probabilities.len()).filter(|&row| row != best);
    let next_nearest = others.map(|row| meaning_of(row).absolute).fold(0.0, f32::max);

    let (text, meaning) = (Text::read(part(best, &Text::GROUP)), meaning_of(best));
    let likeness = Likeness::read(part(best, &Likeness::GROUP));
    let similar = SimilarRequests::read(part(best, &SimilarRequests::GROUP));
    let same = SameMeaning::read(part(best, &SameMeaning::GROUP));
    let step = StepKind::read(part(best, &StepKind::GROUP));
    let setting = MeaningSetting::read(part(best, &MeaningSetting::GROUP));
    let values = BestTool {
        probability,
        runner_up: highest(&probabilities),
        text: text.absolute,
        text_relative: text.relative,
        name_asked: likeness.name_asked,
        description_asked: likeness.description_asked,
        meaning: meaning.absolute,
        meaning_relative: meaning.relative,
        sentence: meaning.sentence_absolute,
        meaning_lead: meaning.absolute - next_nearest,
        similar_request: similar.nearest,
        similar_request_gap: step.best_likeness - similar.nearest,
        same_meaning: same.nearest,
        same_meaning_gap: setting.best_request - same.nearest,
        words: step.words,
        later_turn: step.later_turn,
        history: step.history,
    };
    Some(FeatureMatrix {
        tools: vec![features.tools[best]],
        width: LAYOUT.width(),
        values: values.into_array().into(),
    })
}
