//! Picks the best few of many scores without sorting them all.

use std::cmp::Ordering;

/// A tool's position in the catalog, and its score.
pub type Scored = (u32, f32);

/// Higher scores first. Positions follow names, so ties go by name.
pub fn best_first(a: &Scored, b: &Scored) -> Ordering {
    b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))
}

const BLOCK: usize = 16;

/// The `k` best scores above zero among the tools that `admits` accepts, best first.
pub fn top(scores: &[f32], k: usize, mut admits: impl FnMut(u32) -> bool) -> Vec<Scored> {
    let k = k.min(scores.len());
    if k == 0 {
        return Vec::new();
    }
    // Each entry sorts as one integer: positive floats order as their bits do.
    let mut kept: Vec<u64> = Vec::with_capacity(2 * k + BLOCK);
    let mut threshold = 0.0;
    let mut consider = |first: usize, block: &[f32], threshold: &mut f32| {
        for (tool, &score) in (first as u32..).zip(block) {
            if score > *threshold && admits(tool) {
                kept.push(u64::from(!score.to_bits()) << 32 | u64::from(tool));
            }
        }
        if kept.len() >= 2 * k {
            *threshold = unpack(*kept.select_nth_unstable(k - 1).1).1;
            kept.truncate(k);
        }
    };
    let (blocks, rest) = scores.as_chunks::<BLOCK>();
    for (at, block) in blocks.iter().enumerate() {
        // No early exit, so that the test compiles to a few vector instructions.
        if block.iter().fold(false, |any, &score| any | (score > threshold)) {
            consider(at * BLOCK, block, &mut threshold);
        }
    }
    consider(blocks.len() * BLOCK, rest, &mut threshold);
    kept.sort_unstable();
    kept.into_iter().take(k).map(unpack).collect()
}

/// The highest value, or zero if none is above it.
pub fn highest(values: &[f32]) -> f32 {
    let higher = |a: f32, b: f32| if b > a { b } else { a };
    let (blocks, rest) = values.as_chunks::<BLOCK>();
    let lanes = blocks
        .iter()
        .fold([0.0; BLOCK], |lanes, block| std::array::from_fn(|at| higher(lanes[at], block[at])));
    lanes.iter().chain(rest).copied().fold(0.0, higher)
}

fn unpack(entry: u64) -> Scored {
    (entry as u32, f32::from_bits(!(entry >> 32) as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn top_equals_a_full_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let scores: Vec<f32> = (0..random.usize(0..300)).map(|_| f32::from(random.u8(0..9))).collect();
            let (k, banned) = (random.usize(0..40), random.u32(2..6));
            let mut sorted: Vec<Scored> = (0..).zip(scores.iter().copied()).collect();
            sorted.retain(|&(tool, score)| score > 0.0 && tool % banned != 0);
            sorted.sort_by(best_first);
            sorted.truncate(k);
            assert_eq!(top(&scores, k, |tool| tool % banned != 0), sorted);
        }
    }
}
