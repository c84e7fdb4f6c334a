//! What a router knows of its catalog and its history, and how that keeps up with both.

use std::sync::Arc;

use toolcue_cooccur::CoOccurrenceTracker;
use toolcue_cooccur::internal::{History, history};

use crate::auto::{Lesson, Memory, Refitter};
use crate::binding::Binding;
use crate::shelf::Shelf;

pub(crate) struct State {
    pub(crate) shelf: Arc<Shelf>,
    pub(crate) binding: Binding,
    /// Built on first need: a fixed blend has none.
    pub(crate) memory: Option<Memory>,
    /// The history's epoch and version that the rest reflects.
    seen: Option<(u64, u64)>,
}

impl State {
    pub(crate) fn new(shelf: Shelf) -> Self {
        let binding = Binding::new(shelf.catalog(), [].into_iter());
        Self { shelf: Arc::new(shelf), binding, memory: None, seen: None }
    }

    /// Whether the history's numbers for names are the ones that are bound here.
    pub(crate) fn understands(&self, history: &History) -> bool {
        self.seen.is_some_and(|(epoch, _)| epoch == history.epoch())
    }

    pub(crate) fn is_current(&self, history: &History, needs_memory: bool) -> bool {
        let names_known = self.understands(history) && self.binding.len() == history.name_count();
        match (&self.memory, needs_memory) {
            (_, false) => names_known,
            (None, true) => false,
            (Some(_), true) => names_known && self.seen == Some((history.epoch(), history.version())),
        }
    }

    pub(crate) fn catch_up(
        &mut self,
        tracker: &CoOccurrenceTracker,
        needs_memory: bool,
        refitter: &Refitter,
    ) {
        let history = history(tracker);
        if !self.understands(&history) {
            (self.binding, self.memory) = (Binding::new(self.shelf.catalog(), [].into_iter()), None);
        }
        self.binding.extend(self.shelf.catalog(), names(&history, self.binding.len()));
        let before = self.seen.replace((history.epoch(), history.version()));
        let changes =
            before.filter(|_| self.memory.is_some()).and_then(|(_, version)| history.changed_since(version));
        let index = &self.shelf.index;
        // The lock is dropped before the slow part, so that recording goes on meanwhile.
        if let Some((memory, changes)) = self.memory.as_mut().zip(changes) {
            drop(history);
            for (key, episode) in changes {
                memory.set(key, episode.map(|episode| Lesson::new(&episode, index, &self.binding)));
                refitter.note_change(key, memory.len());
            }
        } else if needs_memory || self.memory.is_some() {
            let episodes: Vec<_> = history.episodes().collect();
            drop(history);
            self.memory = Some(Memory::new(&episodes, index, &self.binding));
            refitter.mark_due();
        }
    }

    /// Returns the old shelf, so that it can be dropped outside the lock.
    pub(crate) fn replace_shelf(&mut self, shelf: Shelf, history: &History) -> Arc<Shelf> {
        let binding = Binding::new(shelf.catalog(), names(history, 0));
        if !binding.pools_like(&self.binding) {
            self.memory = None;
        }
        self.binding = binding;
        std::mem::replace(&mut self.shelf, Arc::new(shelf))
    }
}

pub(crate) fn names(history: &History, from: usize) -> impl Iterator<Item = &str> {
    (from..history.name_count()).map(|name| history.name(name as u32))
}
