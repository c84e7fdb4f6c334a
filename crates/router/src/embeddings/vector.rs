//! A vector with one byte for each dimension. That moves a cosine by about a thousandth.

use std::sync::Arc;

use toolcue_bm25::internal::vectorized;

/// The products of this many dimensions cannot overflow their sum.
const BLOCK: usize = 1 << 16;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Vector {
    values: Arc<[i8]>,
    /// The factor that scales the vector to length 1. Zero for a vector of zeros.
    scale: f32,
}

impl Vector {
    pub(crate) fn new(values: &[f32]) -> Self {
        let largest = values
            .iter()
            .fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        let rounded = |value: &f32| (value / largest * f32::from(i8::MAX)).round() as i8;
        Self::of_values(values.iter().map(rounded).collect())
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self::of_values(bytes.iter().map(|byte| byte.cast_signed()).collect())
    }

    fn of_values(values: Arc<[i8]>) -> Self {
        let length = dot(&values, &values).sqrt();
        let scale = if length > 0.0 { length.recip() } else { 0.0 };
        Self { values, scale }
    }

    pub(crate) fn bytes(&self) -> impl Iterator<Item = u8> {
        self.values.iter().map(|value| value.cast_unsigned())
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn cosine(&self, other: &Self) -> f32 {
        dot(&self.values, &other.values) * self.scale * other.scale
    }
}

fn dot(a: &[i8], b: &[i8]) -> f32 {
    vectorized(
        #[inline(always)]
        || {
            let mut total = 0.0;
            for (a, b) in a.chunks(BLOCK).zip(b.chunks(BLOCK)) {
                let mut sum = 0_i32;
                for (&a, &b) in a.iter().zip(b) {
                    // The sum cannot overflow, and checking for that would keep the loop from being vectorised.
                    sum = sum.wrapping_add(i32::from(a).wrapping_mul(i32::from(b)));
                }
                total += sum as f32;
            }
            total
        },
    )
}
