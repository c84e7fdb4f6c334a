//! A long request names several tasks, each in a few words. How well does a tool match its best part?

use std::ops::Range;

use toolcue_bm25::internal::highest;

use super::layout::Column;
use super::scale::relative;

const PHRASE_WORDS: usize = 6;
/// A part's scores are divided by its best to this power. Below 1, a poorly matched part counts for less.
const PART_NORMALISATION: f32 = 0.7;

/// The windows of a few words in a request of `words` words. They overlap by half.
pub(crate) fn phrases(words: usize) -> impl Iterator<Item = Range<usize>> {
    let starts = (0..words.saturating_sub(PHRASE_WORDS / 2).max(1)).step_by(PHRASE_WORDS / 2);
    starts.map(move |start| start..words.min(start + PHRASE_WORDS))
}

/// Each tool's best normalised score over the parts of a request. `tools` is the number of tools.
pub(crate) fn best_part(tools: usize, parts: impl Iterator<Item = Column>) -> Column {
    let mut best = vec![0.0_f32; tools];
    for scores in parts {
        let scale = highest(&scores).max(1e-6).powf(-PART_NORMALISATION);
        for (best, score) in best.iter_mut().zip(scores) {
            *best = best.max(score * scale);
        }
    }
    relative(best)
}
