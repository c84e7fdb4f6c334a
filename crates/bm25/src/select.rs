//! Picks the best few of many scores without sorting them all.

use std::cmp::Ordering;

use crate::simd::vectorized;

/// How many scores are compared at once.
const BLOCK: usize = u32::BITS as usize;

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
    let bound = lower_bound(scores, k);
    let mut best_from = |mut least: f32| {
        // Each entry is packed into one integer for sorting. Positive floats have the same order as their bits.
        let mut kept: Vec<u64> = Vec::with_capacity(3 * k + BLOCK);
        let mut from = 0;
        while let Some((first, mut reaching)) = next_block_reaching(scores, from, least) {
            while reaching != 0 {
                let tool = first as u32 + reaching.trailing_zeros();
                reaching &= reaching - 1;
                if admits(tool) {
                    kept.push(u64::from(!scores[tool as usize].to_bits()) << 32 | u64::from(tool));
                }
            }
            if kept.len() >= 3 * k {
                least = unpack(*kept.select_nth_unstable(k - 1).1).1.next_up();
                kept.truncate(k);
            }
            from = scores.len().min(first + BLOCK);
        }
        kept
    };
    let mut kept = best_from(bound.max(0.0_f32.next_up()));
    if kept.len() < k && bound > 0.0 {
        // The filter refused some of the top tools, so the search is repeated over all positive scores.
        kept = best_from(0.0_f32.next_up());
    }
    kept.sort_unstable();
    kept.into_iter().take(k).map(unpack).collect()
}

/// A threshold that at least `k` scores reach, and not many more, or else zero.
///
/// The scores are laid out as the rows of a few tables. Each column's maximum belongs to a different tool, so at
/// least `k` tools reach the `k`th highest maximum.
fn lower_bound(scores: &[f32], k: usize) -> f32 {
    let (rows, tables) = (scores.as_chunks::<BLOCK>().0, (2 * k).div_ceil(BLOCK));
    let mut peaks = Vec::with_capacity(tables * BLOCK);
    vectorized(
        #[inline(always)]
        || {
            for table in rows.chunks(rows.len().div_ceil(tables).max(1)) {
                let mut own = [0.0; BLOCK];
                for row in table {
                    for (peak, &score) in own.iter_mut().zip(row) {
                        *peak = if score > *peak { score } else { *peak };
                    }
                }
                peaks.extend(own.map(f32::to_bits));
            }
        },
    );
    // Floats above zero order as their bits do.
    let kth_highest = peaks.len().checked_sub(k);
    kth_highest.map_or(0.0, |at| f32::from_bits(*peaks.select_nth_unstable(at).1))
}

/// Finds the first block at or after `from` with a score of at least `least`. Returns its start, and a bit for each
/// such score.
fn next_block_reaching(scores: &[f32], from: usize, least: f32) -> Option<(usize, u32)> {
    #[inline(always)]
    fn reaching(block: &[f32], least: f32) -> u32 {
        let mut bits = 0;
        for (at, &score) in block.iter().enumerate() {
            bits |= u32::from(score >= least) << at;
        }
        bits
    }

    let (blocks, rest) = scores[from..].as_chunks::<BLOCK>();
    vectorized(
        #[inline(always)]
        move || {
            for (number, block) in blocks.iter().enumerate() {
                // Most blocks have no such score, and an array of bytes shows that faster than a bit mask.
                let mut flags = [0; BLOCK];
                for at in 0..BLOCK {
                    flags[at] = u8::from(block[at] >= least);
                }
                if flags != [0; BLOCK] {
                    return Some((from + number * BLOCK, reaching(block, least)));
                }
            }
            let bits = reaching(rest, least);
            (bits != 0).then_some((scores.len() - rest.len(), bits))
        },
    )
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
