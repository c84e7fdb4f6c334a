//! How strongly each word of the session speaks for each candidate.

use toolcue_bm25::internal::{highest, vectorized};

use crate::model::layout::Column;

/// A word that weighs less than this is not worth adding up.
const MIN_WEIGHT: f32 = 0.01;
/// How many candidates' sums are held in vector registers at once.
const LANES: usize = 32;

#[derive(Debug)]
pub(super) struct TermMatrix {
    candidates: usize,
    /// The length of a row with its padding of zeros, a multiple of [`LANES`].
    stride: usize,
    /// Word by word.
    values: Vec<f32>,
    /// Each word's highest value.
    peaks: Vec<f32>,
}

impl TermMatrix {
    /// `fill` gets each word's number, and its row of zeros.
    pub(super) fn new(words: usize, candidates: usize, mut fill: impl FnMut(usize, &mut [f32])) -> Self {
        let stride = candidates.next_multiple_of(LANES);
        let (mut values, mut peaks) = (vec![0.0; words * stride], Vec::with_capacity(words));
        for (word, row) in values.chunks_exact_mut(stride).enumerate() {
            fill(word, &mut row[..candidates]);
            peaks.push(highest(row));
        }
        Self {
            candidates,
            stride,
            values,
            peaks,
        }
    }

    pub(super) fn row(&self, word: usize) -> &[f32] {
        &self.values[word * self.stride..][..self.candidates]
    }

    pub(super) fn peak(&self, word: usize) -> f32 {
        self.peaks[word]
    }

    /// Each candidate's total, with the words weighted.
    pub(super) fn sum(&self, weight: impl Fn(usize) -> f32) -> Column {
        let mut weighted = Vec::with_capacity(self.peaks.len());
        for word in (0..self.peaks.len()).filter(|&word| self.peaks[word] > 0.0) {
            let weight = weight(word);
            if weight > MIN_WEIGHT {
                weighted.push((word, weight));
            }
        }
        self.sum_of(&weighted)
    }

    fn sum_of(&self, weighted: &[(usize, f32)]) -> Column {
        let ((blocks, _), blocks_per_row) = (self.values.as_chunks::<LANES>(), self.stride / LANES);
        let mut column = Vec::with_capacity(self.stride);
        vectorized(
            #[inline(always)]
            || {
                for block in 0..blocks_per_row {
                    let mut sums = [0.0; LANES];
                    for &(word, weight) in weighted {
                        let values = &blocks[word * blocks_per_row + block];
                        for lane in 0..LANES {
                            sums[lane] += weight * values[lane];
                        }
                    }
                    column.extend(sums);
                }
            },
        );
        column.truncate(self.candidates);
        column
    }
}
