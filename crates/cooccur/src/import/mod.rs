//! Learns sessions that have already happened, counting each call once.

mod batch;
mod identity;
pub(crate) mod index;

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use self::batch::{NewFrames, Prepared};
use self::index::Index;
use crate::error::StoreError;
use crate::replay::follower::Occasion;
use crate::time::{Micros, micros};
use crate::tracker::CoOccurrenceTracker;
use crate::transcript::Entry;

/// Small enough that live writers wait only a few milliseconds for the lock.
const BATCH_BYTES: usize = 512 * 1024;

/// What learning added to a store.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Learned {
    /// Sessions that were read, new or not.
    pub sessions: u64,
    /// Calls that were new.
    pub calls: u64,
    /// Calls that the store had already, or has been told to forget.
    pub known: u64,
    /// Known calls that turned out to have failed.
    pub amended: u64,
    /// Bare pairs that were new.
    pub pairs: u64,
}

/// Learns entries from many sources in one go. Call [`Importer::finish`], or the last are lost.
///
/// It holds the id of every event in the store: 20 to 40 bytes each.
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
    /// A session is known again by its name, or else its origin, together with its requests and tool
    /// names. One that has neither is new every time.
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
        let entry = Prepared::new(entry.into(), self.tracker.shared.settings.requests);
        self.waiting_bytes += entry.size();
        self.waiting.push(entry);
        if self.waiting_bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    /// Writes the last batch, and tells what was learned in all.
    ///
    /// # Errors
    ///
    /// If the store cannot be written.
    pub fn finish(mut self) -> Result<Learned, StoreError> {
        self.flush()?;
        drop(self.index);
        self.tracker.catch_up(Occasion::Pause)?;
        Ok(self.learned)
    }

    fn flush(&mut self) -> Result<(), StoreError> {
        let waiting = std::mem::take(&mut self.waiting);
        self.waiting_bytes = 0;
        if waiting.is_empty() {
            return Ok(());
        }
        self.clock = self.clock.max(micros(self.tracker.now()).saturating_sub(1));
        let writer = self.index.writer(&self.tracker.shared.log)?;
        let (index, clock) = (&mut self.index, &mut self.clock);
        let mut new = NewFrames { index, clock, frames: Vec::new(), learned: Learned::default() };
        waiting.into_iter().for_each(|entry| new.add(entry));
        new.index.append(writer, &new.frames)?;
        self.learned += new.learned;
        Ok(())
    }
}

impl fmt::Debug for Importer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Importer").field("learned", &self.learned).finish_non_exhaustive()
    }
}

impl Add for Learned {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            sessions: self.sessions + other.sessions,
            calls: self.calls + other.calls,
            known: self.known + other.known,
            amended: self.amended + other.amended,
            pairs: self.pairs + other.pairs,
        }
    }
}

impl AddAssign for Learned {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Learned {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}
