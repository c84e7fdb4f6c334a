//! The training window: the part of history that weights are fitted to. It depends on the log alone, and
//! seldom moves, so routers on one log agree without talking to each other.

use std::sync::Arc;

use toolcue_cooccur::internal::Episode;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::stats::{EpisodeKey, key_of};

/// Well inside the tracker's recent episodes, so that their moving edge does not move the window.
const MAX_EVENTS: usize = 40_000;
const MIN_EPISODES: usize = 8;
/// The history has between half this many milestones and this many, on average.
const MILESTONES: usize = 16;

/// Whether a hash makes this episode a milestone. The training window ends before the latest milestone.
pub(crate) fn is_milestone((session, part): EpisodeKey, episodes: usize) -> bool {
    let stride = (episodes / MILESTONES).next_power_of_two().max(2) as u64;
    xxh3_64_with_seed(&session.to_le_bytes(), part.into()).is_multiple_of(stride)
}

/// `recent` is oldest first. Empty if there is too little to fit to.
pub(crate) fn training_window(recent: &[Arc<Episode>]) -> &[Arc<Episode>] {
    let end = recent
        .iter()
        .rposition(|episode| is_milestone(key_of(episode), recent.len()))
        .unwrap_or(0);
    let (mut start, mut events) = (end, 0);
    while start > 0 {
        events += recent[start - 1]
            .turns
            .iter()
            .map(|turn| 1 + turn.calls.len())
            .sum::<usize>();
        if events > MAX_EVENTS {
            break;
        }
        start -= 1;
    }
    if end - start < MIN_EPISODES {
        &[]
    } else {
        &recent[start..end]
    }
}
