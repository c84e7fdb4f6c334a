//! A multilayer perceptron: one hidden layer of ReLU units, beside a linear skip connection.
//!
//! A plain sum would not do, because what a feature is worth depends on the kind of step.

use std::ops::Range;

use toolcue_bm25::internal::vectorized;

use super::matrix::FeatureMatrix;

pub(crate) const HIDDEN: usize = 23;
/// The skip connection is computed as one more unit, which has no ReLU.
pub(crate) const LINEAR: usize = HIDDEN;
/// A multiple of eight, so that a row of weights fills whole vector registers.
pub(crate) const UNITS: usize = HIDDEN + 1;
pub(crate) type Units = [f32; UNITS];

/// The forward pass takes this many rows together, which is as many as fit their sums in the vector registers.
const ROWS_AT_ONCE: usize = 3;

/// A logit further below the best than this is raised to it, so that no probability is zero.
const MIN_RELATIVE_LOGIT: f32 = -30.0;

/// The weights, or a gradient of the same shape.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Mlp {
    /// A row for each feature.
    pub(crate) input: Vec<Units>,
    pub(crate) bias: Units,
    pub(crate) output: Units,
}

impl Mlp {
    pub(crate) fn zeros(features: usize) -> Self {
        Self {
            input: vec![[0.0; UNITS]; features],
            bias: [0.0; UNITS],
            output: [0.0; UNITS],
        }
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &Units> {
        self.input.iter().chain([&self.bias, &self.output])
    }

    pub(crate) fn rows_mut(&mut self) -> impl Iterator<Item = &mut Units> {
        self.input.iter_mut().chain([&mut self.bias, &mut self.output])
    }

    /// One logit for each row.
    pub(crate) fn logits(&self, features: &FeatureMatrix) -> Vec<f32> {
        let rows: Vec<&[f32]> = features.rows().collect();
        // Many features are zero in every row, such as those of earlier calls at a session's start.
        let mut bits = vec![0; features.width];
        let mut logits = Vec::with_capacity(rows.len());
        vectorized(
            #[inline(always)]
            || {
                for row in &rows {
                    for (bits, value) in bits.iter_mut().zip(*row) {
                        *bits |= value.to_bits();
                    }
                }
                let used: Vec<_> = self
                    .input
                    .iter()
                    .enumerate()
                    .filter(|&(at, _)| bits[at] != 0)
                    .collect();
                // Each addition in a row depends on the one before, so several rows are interleaved.
                let (groups, rest) = rows.as_chunks::<ROWS_AT_ONCE>();
                for group in groups {
                    let mut sums = [self.bias; ROWS_AT_ONCE];
                    for &(at, weights) in &used {
                        for row in 0..ROWS_AT_ONCE {
                            add_scaled(&mut sums[row], weights, group[row][at]);
                        }
                    }
                    for sums in sums {
                        logits.push(self.read_out(&rectified(sums)));
                    }
                }
                for values in rest {
                    logits.push(self.read_out(&self.activate(values)));
                }
            },
        );
        logits
    }

    /// How much lower the logit of a row would be with these of its values at zero.
    pub(crate) fn effect(&self, values: &[f32], features: Range<usize>) -> f32 {
        let mut without = values.to_vec();
        without[features].fill(0.0);
        self.logit(values) - self.logit(&without)
    }

    fn logit(&self, values: &[f32]) -> f32 {
        vectorized(
            #[inline(always)]
            || self.read_out(&self.activate(values)),
        )
    }

    /// The forward pass up to the units, for one row.
    #[inline(always)]
    pub(crate) fn activate(&self, values: &[f32]) -> Units {
        let mut units = self.bias;
        for (&value, weights) in values.iter().zip(&self.input) {
            add_scaled(&mut units, weights, value);
        }
        rectified(units)
    }

    /// The output layer. It keeps four partial sums, so that the additions do not depend on each other.
    #[inline(always)]
    pub(crate) fn read_out(&self, units: &Units) -> f32 {
        let mut sums = [0.0; 4];
        for unit in 0..UNITS {
            sums[unit % 4] += units[unit] * self.output[unit];
        }
        sums.iter().sum()
    }

    /// Backpropagation for one row, given the loss's derivative by that row's logit.
    #[inline(always)]
    pub(crate) fn add_gradient(&self, values: &[f32], units: &Units, derivative: f32, gradient: &mut Self) {
        let by_unit: Units = std::array::from_fn(|unit| {
            if unit == LINEAR || units[unit] > 0.0 {
                derivative * self.output[unit]
            } else {
                0.0
            }
        });
        for (row, &value) in gradient.input.iter_mut().zip(values) {
            add_scaled(row, &by_unit, value);
        }
        add_scaled(&mut gradient.bias, &by_unit, 1.0);
        add_scaled(&mut gradient.output, units, derivative);
    }
}

/// ReLU, for all units but the linear one.
#[inline(always)]
fn rectified(mut units: Units) -> Units {
    let linear = units[LINEAR];
    for unit in &mut units {
        *unit = if *unit > 0.0 { *unit } else { 0.0 };
    }
    units[LINEAR] = linear;
    units
}

#[inline(always)]
fn add_scaled(sums: &mut Units, values: &Units, weight: f32) {
    for unit in 0..UNITS {
        sums[unit] += weight * values[unit];
    }
}

pub(crate) fn softmax(mut logits: Vec<f32>) -> Vec<f32> {
    let highest = logits.iter().copied().fold(f32::MIN, f32::max);
    for logit in &mut logits {
        *logit = (*logit - highest).max(MIN_RELATIVE_LOGIT).exp();
    }
    let total: f32 = logits.iter().sum();
    for weight in &mut logits {
        *weight /= total;
    }
    logits
}

pub(crate) fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
