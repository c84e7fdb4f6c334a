//! The vectors of past requests, in their store. Each request's go when it is forgotten, and the others stay.

use std::sync::Arc;

use hashbrown::HashSet;
use toolcue_cooccur::CoOccurrenceTracker;
use toolcue_cooccur::internal::{Episode, read_by_request, write_by_request};
use xxhash_rust::xxh3::xxh3_64;

use super::{Embeddings, TextKey, Vector, key_of, texts};

/// The vectors of one model in one store.
pub(crate) struct SavedVectors<'a> {
    embeddings: &'a Embeddings,
    tracker: &'a CoOccurrenceTracker,
    name: String,
}

impl<'a> SavedVectors<'a> {
    /// Gives `embeddings` the vectors that the store has. `None` for a model without a cache key.
    pub(crate) fn load(embeddings: &'a Embeddings, tracker: &'a CoOccurrenceTracker) -> Option<Self> {
        let name = format!("vectors-{:016x}", xxh3_64(embeddings.cache_key()?.as_bytes()));
        for entry in read_by_request(tracker, &name) {
            let mut rest = &entry[..];
            while let Some((key, vector)) = read_vector(&mut rest) {
                embeddings.remember(key, vector);
            }
        }
        Some(Self {
            embeddings,
            tracker,
            name,
        })
    }

    /// Saves the vectors that are known by now of these episodes' requests, and of their sentences.
    pub(crate) fn update(&self, episodes: &[Arc<Episode>], epoch: u64) {
        let mut seen = HashSet::new();
        let turns = episodes.iter().flat_map(|episode| &episode.turns);
        let entries = (turns.map(|turn| &*turn.request))
            .filter(|request| seen.insert(*request))
            .map(|request| (request, self.entry(request)))
            .filter(|(_, entry)| !entry.is_empty());
        write_by_request(self.tracker, epoch, &self.name, entries);
    }

    /// For each text: its key, its vector's length, and the vector.
    fn entry(&self, request: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        for key in texts::of_request(request).iter().map(|text| key_of(text)) {
            if let Some(vector) = self.embeddings.recent.lock().peek(&key) {
                bytes.extend(key.to_le_bytes());
                bytes.extend((vector.len() as u32).to_le_bytes());
                bytes.extend(vector.bytes());
            }
        }
        bytes
    }
}

fn read_vector(bytes: &mut &[u8]) -> Option<(TextKey, Vector)> {
    let (key, rest) = bytes.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (values, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *bytes = rest;
    Some((TextKey::from_le_bytes(*key), Vector::from_bytes(values)))
}
