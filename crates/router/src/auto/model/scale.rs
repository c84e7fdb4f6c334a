//! Ways to bring a raw measurement into the range from 0 to 1, which the network learns best from.

use toolcue_bm25::internal::highest;

use super::layout::Column;

pub(crate) fn flag(holds: bool) -> f32 {
    f32::from(u8::from(holds))
}

/// `value / (value + half)`: squeezes 0 to infinity into 0 to 1, with `half` in the middle.
pub(crate) fn saturated(value: f32, half: f32) -> f32 {
    value / (value + half)
}

/// The same for values of either sign, into -1 to 1. This is softsign.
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
