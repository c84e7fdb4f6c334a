//! A linear layer in 8-bit arithmetic, which reads a quarter of the memory that floats would.
//!
//! Each output's weights, and each token's inputs, have a scale of their own. So a text's vector does not depend on
//! the other texts of its batch.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::SimdOp;
use rten_tensor::Matrix;
use rten_vecmath::{MinMax, Quantize};

use crate::bert::Fault;
use crate::weights::WeightsFile;

type Gemm = GemmExecutor<u8, i8, i32>;

pub(crate) struct Linear {
    weights: PackedBMatrix<i8>,
    // For each output.
    scales: Vec<f32>,
    weight_sums: Vec<i32>,
    bias: Vec<f32>,
}

/// A row of bytes for each token. A value is its byte, less the row's zero point, times the row's scale.
pub(crate) struct Quantized {
    bytes: Vec<u8>,
    scales_and_zeros: Vec<(f32, u8)>,
}

impl Linear {
    pub(crate) fn new(file: &WeightsFile, name: &str, inputs: usize, outputs: usize) -> Result<Self, String> {
        let gemm = Gemm::default();
        // Some processors add pairs of products in 16 bits, which only weights of 7 bits cannot overflow.
        let levels = if gemm.may_saturate() { 63.0 } else { 127.0 };
        let floats = file.tensor(&format!("{name}.weight"), &[outputs, inputs])?;
        let (mut weights, mut scales, mut weight_sums) =
            (Vec::with_capacity(floats.len()), Vec::new(), Vec::new());
        for row in floats.chunks_exact(inputs) {
            let (low, high) = MinMax::new(row).dispatch();
            let scale = high.max(-low).max(f32::EPSILON) / levels;
            let (start, inverse) = (weights.len(), scale.recip());
            weights.extend(
                row.iter()
                    .map(|weight| (weight * inverse + 0.5_f32.copysign(*weight)) as i8),
            );
            weight_sums.push(weights[start..].iter().copied().map(i32::from).sum());
            scales.push(scale);
        }
        Ok(Self {
            weights: gemm.prepack_b(Matrix::from_data([outputs, inputs], &weights[..]).transposed()),
            scales,
            weight_sums,
            bias: file.tensor(&format!("{name}.bias"), &[outputs])?,
        })
    }

    pub(crate) fn apply(&self, input: &Quantized, output: &mut Vec<f32>) -> Result<(), Fault> {
        output.clear();
        output.resize(input.scales_and_zeros.len() * self.bias.len(), 0.0);
        self.add_to(input, output)
    }

    /// The residual connection: adds the result to what `output` holds.
    pub(crate) fn add_to(&self, input: &Quantized, output: &mut [f32]) -> Result<(), Fault> {
        let (shape, outputs) = (
            [input.scales_and_zeros.len(), self.weights.rows()],
            self.bias.len(),
        );
        let mut sums = vec![0; output.len()];
        Gemm::default().gemm(
            &mut sums,
            GemmInputA::Unpacked(Matrix::from_data(shape, &input.bytes[..])),
            GemmInputB::Packed(&self.weights),
            GemmOptions::default(),
        )?;
        let tokens = output.chunks_exact_mut(outputs).zip(sums.chunks_exact(outputs));
        for ((output, sums), &(scale, zero)) in tokens.zip(&input.scales_and_zeros) {
            let units = self.scales.iter().zip(&self.weight_sums).zip(&self.bias);
            for ((value, sum), ((unit_scale, weight_sum), bias)) in output.iter_mut().zip(sums).zip(units) {
                *value += (sum - i32::from(zero) * weight_sum) as f32 * scale * unit_scale + bias;
            }
        }
        Ok(())
    }
}

impl Quantized {
    pub(crate) fn new(values: &[f32], tokens: usize) -> Self {
        let (mut bytes, mut scales_and_zeros) =
            (Vec::with_capacity(values.len()), Vec::with_capacity(tokens));
        let mut room = vec![std::mem::MaybeUninit::uninit(); values.len() / tokens];
        for row in values.chunks_exact(room.len()) {
            let (low, high) = MinMax::new(row).dispatch();
            let (low, high) = (low.min(0.0), high.max(f32::EPSILON));
            let scale = (high - low) / f32::from(u8::MAX);
            let zero = (-low / scale).round() as u8;
            bytes.extend_from_slice(Quantize::new(row, &mut room, scale.recip(), zero).dispatch());
            scales_and_zeros.push((scale, zero));
        }
        Self {
            bytes,
            scales_and_zeros,
        }
    }
}
