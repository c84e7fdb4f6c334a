//! The inverted index that similar requests and similar tasks are both found by.

use std::hash::Hash;

use hashbrown::HashMap;

/// For each key, the slots that have it, in no order. Each comes with a value of the owner's.
#[derive(Debug)]
pub(crate) struct Postings<K, V>(HashMap<K, Vec<(u32, V)>>);

impl<K, V> Default for Postings<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Eq + Hash, V> Postings<K, V> {
    pub(crate) fn get(&self, key: K) -> &[(u32, V)] {
        self.0.get(&key).map_or(&[], Vec::as_slice)
    }

    /// The slot must not have the key yet.
    pub(crate) fn add(&mut self, key: K, slot: u32, value: V) {
        self.0.entry(key).or_default().push((slot, value));
    }

    pub(crate) fn remove(&mut self, key: K, slot: u32) {
        let Some(slots) = self.0.get_mut(&key) else { return };
        // The search starts from the end, since the slot to remove is mostly the one that was added last.
        if let Some(at) = slots.iter().rposition(|&(other, _)| other == slot) {
            slots.swap_remove(at);
        }
        if slots.is_empty() {
            self.0.remove(&key);
        }
    }
}

/// A cosine's length normalisation. `prior` keeps an entry with one or two keys from being nearest to everything.
pub(crate) fn length_norm(keys: usize, prior: f32) -> f32 {
    (keys as f32 + prior).sqrt().recip()
}

/// A factor from 1 to `1 + most`, fixed by a hash. Slots depend on the order of learning, so ties must not.
pub(crate) fn tie_break(hash: u64, most: f32) -> f32 {
    1.0 + most * ((hash >> 48) as f32 / (1 << 16) as f32)
}
