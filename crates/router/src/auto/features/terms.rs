//! How strongly each word of the session speaks for each candidate.

use toolcue_bm25::internal::{add_scaled, highest};

use crate::auto::model::layout::Column;

/// A word that weighs less than this is not worth adding up.
const MIN_WEIGHT: f32 = 0.01;

#[derive(Debug)]
pub(super) struct TermMatrix {
    candidates: usize,
    /// Word by word.
    values: Vec<f32>,
    /// Each word's highest value.
    peaks: Vec<f32>,
}

impl TermMatrix {
    /// `fill` gets each word's number, and its row of zeros.
    pub(super) fn new(words: usize, candidates: usize, mut fill: impl FnMut(usize, &mut [f32])) -> Self {
        let (mut values, mut peaks) = (vec![0.0; words * candidates], Vec::with_capacity(words));
        for (word, row) in values.chunks_exact_mut(candidates).enumerate() {
            fill(word, row);
            peaks.push(highest(row));
        }
        Self {
            candidates,
            values,
            peaks,
        }
    }

    pub(super) fn row(&self, word: usize) -> &[f32] {
        &self.values[word * self.candidates..][..self.candidates]
    }

    pub(super) fn peak(&self, word: usize) -> f32 {
        self.peaks[word]
    }

    /// Each candidate's total, with the words weighted.
    pub(super) fn sum(&self, weight: impl Fn(usize) -> f32) -> Column {
        let mut sums = vec![0.0; self.candidates];
        for word in (0..self.peaks.len()).filter(|&word| self.peaks[word] > 0.0) {
            let weight = weight(word);
            if weight > MIN_WEIGHT {
                add_scaled(&mut sums, self.row(word), weight);
            }
        }
        sums
    }
}
