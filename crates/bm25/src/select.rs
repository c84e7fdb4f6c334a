//! Picks the best few of many scores without sorting them all.

use std::cmp::Ordering;

use crate::simd::highest;

/// A tool's position in the catalog, and its score.
pub type Scored = (u32, f32);

/// Higher scores first. Positions follow names, so ties go by name.
pub fn best_first(a: &Scored, b: &Scored) -> Ordering {
    b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))
}

/// The `k` best scores above zero among the tools that `admits` accepts, best first.
pub fn top(scores: &[f32], k: usize, mut admits: impl FnMut(u32) -> bool) -> Vec<Scored> {
    let k = k.min(scores.len());
    if k == 0 {
        return Vec::new();
    }
    // The k highest peaks of some blocks are k scores, so nothing below the last of them is wanted.
    let block = (scores.len() / (6 * k)).next_multiple_of(32).clamp(8, 512);
    let peaks: Vec<f32> = scores.chunks(block).map(highest).collect();
    let mut bits: Vec<u32> = peaks.iter().map(|peak| !peak.to_bits()).collect();
    let bound = if k <= bits.len() {
        f32::from_bits(!*bits.select_nth_unstable(k - 1).1)
    } else {
        0.0
    };
    let mut best_from = |mut least: f32| {
        // Each entry sorts as one integer: floats above zero order as their bits do.
        let mut kept: Vec<u64> = Vec::with_capacity(4 * k);
        for ((first, scores), &peak) in (0..).step_by(block).zip(scores.chunks(block)).zip(&peaks) {
            if peak < least {
                continue;
            }
            for (tool, &score) in (first..).zip(scores) {
                if score >= least && admits(tool) {
                    kept.push(u64::from(!score.to_bits()) << 32 | u64::from(tool));
                }
            }
            if kept.len() >= 3 * k {
                least = unpack(*kept.select_nth_unstable(k - 1).1).1.next_up();
                kept.truncate(k);
            }
        }
        kept
    };
    let mut kept = best_from(bound.max(0.0_f32.next_up()));
    if kept.len() < k && bound > 0.0 {
        // Some of those peaks were not admitted.
        kept = best_from(0.0_f32.next_up());
    }
    kept.sort_unstable();
    kept.into_iter().take(k).map(unpack).collect()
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
            let scores: Vec<f32> = (0..random.usize(0..3_000))
                .map(|_| f32::from(random.u8(0..90)))
                .collect();
            let (k, banned) = (random.usize(0..40), random.u32(2..6));
            let mut sorted: Vec<Scored> = (0..).zip(scores.iter().copied()).collect();
            sorted.retain(|&(tool, score)| score > 0.0 && tool % banned != 0);
            sorted.sort_by(best_first);
            sorted.truncate(k);
            assert_eq!(top(&scores, k, |tool| tool % banned != 0), sorted);
        }
    }
}
