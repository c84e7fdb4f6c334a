//! Which past requests are like this one?

use std::sync::Arc;

use hashbrown::HashMap;
use toolcue_bm25::internal::top;

use super::episode::PastRequest;
use super::postings::{Postings, length_norm, tie_break};

const NEIGHBOURS: usize = 30;
/// Keeps a request of one or two words from being the nearest to everything.
const LENGTH_PRIOR: f32 = 4.0;
/// Ties are broken by a hash of the request, which raises its score by at most this share.
const TIE_BREAK: f32 = 0.01;

#[derive(Clone, Copy)]
pub(crate) struct Neighbour<'a> {
    pub(crate) request: &'a PastRequest,
    /// About 1 if both requests have the same words.
    pub(crate) similarity: f32,
}

/// An inverted index that requests enter and leave one at a time.
#[derive(Debug, Default)]
pub(crate) struct RequestIndex {
    slots: Vec<Option<Arc<PastRequest>>>,
    free: Vec<u32>,
    slot_of: HashMap<u64, u32>,
    /// For each stem, the slots that have it, each with what that request's score is scaled by.
    postings: Postings<u64, f32>,
}

impl RequestIndex {
    pub(crate) fn len(&self) -> usize {
        self.slot_of.len()
    }

    pub(crate) fn requests_with(&self, stem: u64) -> usize {
        self.postings.get(stem).len()
    }

    pub(crate) fn add(&mut self, request: &Arc<PastRequest>) {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        let norm = tie_break(request.key, TIE_BREAK) * length_norm(request.stems.len(), LENGTH_PRIOR);
        self.slots[slot as usize] = Some(Arc::clone(request));
        self.slot_of.insert(request.key, slot);
        for &stem in &request.stems {
            self.postings.add(stem, slot, norm);
        }
    }

    pub(crate) fn remove(&mut self, request: &PastRequest) {
        let Some(slot) = self.slot_of.remove(&request.key) else {
            return;
        };
        for &stem in &request.stems {
            self.postings.remove(stem, slot);
        }
        self.slots[slot as usize] = None;
        self.free.push(slot);
    }

    /// The requests nearest to these weighted stems, the nearest first.
    pub(crate) fn nearest(&self, stems: &[(u64, f32)], except: &[&PastRequest]) -> Vec<Neighbour<'_>> {
        let mut scores = vec![0.0; self.slots.len()];
        for &(stem, weight) in stems {
            for &(slot, norm) in self.postings.get(stem) {
                scores[slot as usize] += weight * norm;
            }
        }
        for &slot in except.iter().filter_map(|request| self.slot_of.get(&request.key)) {
            scores[slot as usize] = 0.0;
        }
        let own_score =
            stems.iter().map(|(_, weight)| weight).sum::<f32>() * length_norm(stems.len(), LENGTH_PRIOR);
        // Twice as many are taken, so that the keys and not the slots settle any ties that are left.
        let mut found = Vec::with_capacity(2 * NEIGHBOURS);
        for (slot, score) in top(&scores, 2 * NEIGHBOURS, |_| true) {
            if let Some(request) = &self.slots[slot as usize] {
                found.push(Neighbour {
                    request,
                    similarity: score / own_score,
                });
            }
        }
        found.sort_unstable_by(|a, b| {
            b.similarity
                .total_cmp(&a.similarity)
                .then_with(|| a.request.key.cmp(&b.request.key))
        });
        found.truncate(NEIGHBOURS);
        found
    }
}
