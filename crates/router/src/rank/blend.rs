//! The fixed blend: `(1 - weight) * text / best text + weight * follows`.

use toolcue_bm25::internal::highest;

use crate::limits::compiled::CompiledFilter;
use crate::stats::transitions::Transitions;

/// Brings scores into the range from 0 to 1, which only the few that are listed need.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    best_text: f32,
    text_weight: f32,
}

impl Scale {
    pub(crate) const NONE: Self = Self {
        best_text: 1.0,
        text_weight: 1.0,
    };

    pub(crate) fn apply(self, score: f32) -> f32 {
        (score / self.best_text * self.text_weight).min(1.0)
    }
}

/// Adds to the text scores what makes them the blend, once the returned scale is applied. That spares a
/// pass over the whole catalog.
pub(crate) fn add_transitions(
    weight: f32,
    follows: &Transitions,
    filter: &CompiledFilter,
    scores: &mut [f32],
) -> Scale {
    let mut scale = Scale {
        best_text: highest(scores),
        text_weight: 1.0 - weight,
    };
    if scale.best_text == 0.0 || scale.text_weight == 0.0 {
        scores.fill(0.0);
        scale = Scale::NONE;
    }
    let whole_share = weight / scale.text_weight * scale.best_text;
    for (tool, share) in follows.parts().filter(|&(tool, _)| filter.admits(tool)) {
        scores[tool as usize] += whole_share * share;
    }
    scale
}
