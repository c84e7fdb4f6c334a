//! Ways to bring a raw measurement into the range from 0 to 1, which the network learns best from.

use toolcue_bm25::internal::highest;

use super::layout::Column;

/// A BM25 score of this many rare words is a fair match, halfway up the scale.
pub(crate) const FAIR_MATCH: f32 = 3.0;

pub(crate) fn flag(holds: bool) -> f32 {
    f32::from(u8::from(holds))
}

/// `value / (value + half)`: squeezes 0 to infinity into 0 to 1, with `half` in the middle.
pub(crate) fn saturated(value: f32, half: f32) -> f32 {
    value / (value + half)
}

/// Softsign: squeezes values of either sign into -1 to 1.
pub(crate) fn softsign(value: f32, half: f32) -> f32 {
    value / (value.abs() + half)
}

/// Square roots. They stretch small shares, whose differences matter as much as those of large ones.
pub(crate) fn roots(mut shares: Column) -> Column {
    for share in &mut shares {
        *share = share.sqrt();
    }
    shares
}

/// The values as shares of the highest.
pub(crate) fn relative(mut values: Column) -> Column {
    let scale = highest(&values).max(f32::MIN_POSITIVE).recip();
    for value in &mut values {
        *value *= scale;
    }
    values
}

/// `2 / (2 + rank)`, with the best at rank 0. A score of zero has no rank.
pub(crate) fn reciprocal_ranks(scores: &[f32]) -> Column {
    let rank = |score: f32| scores.iter().map(|&other| u32::from(other > score)).sum::<u32>();
    each(scores, |score| {
        if score > 0.0 {
            2.0 / (2 + rank(score)) as f32
        } else {
            0.0
        }
    })
}

pub(crate) fn each(values: &[f32], change: impl Fn(f32) -> f32) -> Column {
    values.iter().map(|&value| change(value)).collect()
}

/// The natural logarithm of a number from 1 up, to within 0.0001. Unlike `ln`, it has no branch or call, so
/// a loop of them is vectorised.
///
/// A float is `m * 2^e`, and `ln m` is `2 artanh((m - 1) / (m + 1))`, whose series falls quickly.
#[inline(always)]
pub(crate) fn quick_ln(value: f32) -> f32 {
    const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
    let above_one = value.to_bits().wrapping_sub(1.0_f32.to_bits());
    let exponent = above_one >> FRACTION_BITS;
    let mantissa = f32::from_bits(value.to_bits().wrapping_sub(exponent << FRACTION_BITS));
    let z = (mantissa - 1.0) / (mantissa + 1.0);
    let series = z * (1.0 + z * z * (1.0 / 3.0 + z * z * (1.0 / 5.0 + z * z / 7.0)));
    exponent.cast_signed() as f32 * std::f32::consts::LN_2 + 2.0 * series
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_quick_logarithm_is_near_the_true_one() {
        assert_eq!(super::quick_ln(1.0), 0.0);
        for value in (0..2_000).map(|step| 1.01_f32.powi(step)) {
            assert!((super::quick_ln(value) - value.ln()).abs() < 1e-4, "{value}");
        }
    }
}
