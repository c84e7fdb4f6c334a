//! Learns sessions that have already happened, counting each call once.

mod batch;
mod identity;
pub(crate) mod index;
pub(crate) mod learned;
mod relayed;
mod times;
mod unnamed;

use std::fmt;

use self::batch::{NewFrames, Prepared};
use self::index::Index;
use self::learned::Learned;
use crate::error::StoreError;
use crate::model::time::{Micros, micros};
use crate::model::transcript::Entry;
use crate::replay::tailer::SnapshotPolicy;
use crate::tracker::CoOccurrenceTracker;

/// Small enough that live writers wait only a few milliseconds for the lock.
const BATCH_BYTES: usize = 512 * 1024;

/// Learns entries from many sources in one go. Call [`Importer::finish`], or the last are lost.
///
/// It holds the id of every event in the store, which takes 20 to 40 bytes each. Sessions with times double that.
#[must_use]
pub struct Importer {
    tracker: CoOccurrenceTracker,
    index: Index,
    waiting: Vec<Prepared>,
    waiting_bytes: usize,
    clock: Micros,
    learned: Learned,
}

impl CoOccurrenceTracker {
    /// Adds what the store lacks of these sessions and pairs.
    ///
    /// A session is known again by its name, or else its origin or how its log starts, together with its
    /// requests and tool names. One that has neither is new every time. If its requests or tool names have changed, it is
    /// known by the times of its events, and only those after the last stored one are added.
    ///
    /// # Errors
    ///
    /// If the store cannot be written. Learning the same entries again then adds the rest.
    pub fn learn(&self, entries: impl IntoIterator<Item = impl Into<Entry>>) -> Result<Learned, StoreError> {
        let mut importer = self.importer();
        for entry in entries {
            importer.add(entry)?;
        }
        importer.finish()
    }

    /// Starts learning entries one at a time, as [`Self::learn`] does.
    pub fn importer(&self) -> Importer {
        Importer {
            tracker: self.clone(),
            index: Index::default(),
            waiting: Vec::new(),
            waiting_bytes: 0,
            clock: Micros::MIN,
            learned: Learned::default(),
        }
    }
}

impl Importer {
    /// Takes a session or a pair. Entries are written in batches.
    ///
    /// # Errors
    ///
    /// If the store cannot be written. Some of the latest entries are then missing from it.
    pub fn add(&mut self, entry: impl Into<Entry>) -> Result<(), StoreError> {
        let entry = Prepared::new(entry.into(), self.tracker.shared.options.requests);
        self.waiting_bytes += entry.size();
        self.waiting.push(entry);
        if self.waiting_bytes >= BATCH_BYTES {
            self.flush()
        } else {
            Ok(())
        }
    }

    /// Writes the last batch, and tells what was learned in all.
    ///
    /// # Errors
    ///
    /// If the store cannot be written.
    pub fn finish(mut self) -> Result<Learned, StoreError> {
        self.flush()?;
        drop(self.index);
        self.tracker.catch_up(SnapshotPolicy::Eager)?;
        Ok(self.learned)
    }

    fn flush(&mut self) -> Result<(), StoreError> {
        let waiting = std::mem::take(&mut self.waiting);
        self.waiting_bytes = 0;
        if waiting.is_empty() {
            return Ok(());
        }
        self.clock = self.clock.max(micros(self.tracker.now()).saturating_sub(1));
        if waiting.iter().any(Prepared::needs_times) {
            self.index.keep_times();
        }
        let mut writer = self.index.writer(&self.tracker.shared.log)?;
        let cutoffs = writer.lock.cutoffs()?;
        let (index, clock) = (&mut self.index, &mut self.clock);
        let mut new = NewFrames {
            index,
            clock,
            cutoffs: &cutoffs,
            forgotten_until: None,
            frames: Vec::new(),
            learned: self.learned,
        };
        for entry in waiting {
            new.add(entry);
        }
        new.index.append(writer, &new.frames)?;
        self.learned = new.learned;
        Ok(())
    }
}

impl fmt::Debug for Importer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Importer")
            .field("learned", &self.learned)
            .finish_non_exhaustive()
    }
}
