//! Lets the compiler use wider vectors where the processor has them. The results are the same to the bit.

/// Only what is inlined into `work` gains, so mark it and what it calls `#[inline(always)]`.
#[inline]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor was just seen to have AVX2.
        #[allow(unsafe_code)]
        return unsafe { with_avx2(work) };
    }
    work()
}

/// Adds `weight` times each value to its sum.
#[inline]
pub fn add_scaled(sums: &mut [f32], values: &[f32], weight: f32) {
    vectorized(
        #[inline(always)]
        || {
            for (sum, value) in sums.iter_mut().zip(values) {
                *sum += weight * value;
            }
        },
    );
}

/// [`add_scaled`] for four rows in one pass.
pub(crate) fn add_four_scaled(sums: &mut [f32], rows: [(&[f32], f32); 4]) {
    let [a, b, c, d] = rows.map(|(row, _)| &row[..sums.len()]);
    let weights = rows.map(|(_, weight)| weight);
    vectorized(
        #[inline(always)]
        move || {
            for ((((sum, a), b), c), d) in sums.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                *sum = *sum + weights[0] * a + weights[1] * b + weights[2] * c + weights[3] * d;
            }
        },
    );
}

/// The highest value, or zero if none is above it. There must be no NaN.
#[inline]
pub fn highest(values: &[f32]) -> f32 {
    // Floats above zero order as their bits do, and the compiler may reorder a maximum of integers.
    vectorized(
        #[inline(always)]
        || {
            let mut bits = 0;
            for value in values {
                bits = bits.max(value.to_bits().cast_signed());
            }
            f32::from_bits(bits.cast_unsigned())
        },
    )
}
