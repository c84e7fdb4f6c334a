//! The ways to open a tracker.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::error::StoreError;
use crate::log::disk::Disk;
use crate::log::folder::Folder;
use crate::log::memory::Memory;
use crate::model::time::span;
use crate::privacy::storage::RequestStorage;
use crate::replay::tailer::SnapshotPolicy;
use crate::tracker::CoOccurrenceTracker;
use crate::tracker::options::Options;

/// Sets up a [`CoOccurrenceTracker`]. Nothing set here is stored, so trackers that share a folder
/// may differ.
#[derive(Clone, Default)]
#[must_use]
pub struct TrackerBuilder {
    pub(crate) options: Options,
}

impl CoOccurrenceTracker {
    /// An empty history in memory.
    pub fn new() -> Self {
        Self::unread(Arc::new(Memory::default()), Options::default())
    }

    /// The history in a folder. One that does not exist is empty, and the first write creates it.
    ///
    /// # Errors
    ///
    /// If the store cannot be read or has a newer format. Damage is no error: see [`Self::damage`].
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::builder().path(folder.as_ref()).build()
    }

    /// Starts a tracker with other settings.
    pub fn builder() -> TrackerBuilder {
        TrackerBuilder::default()
    }
}

impl Default for CoOccurrenceTracker {
    fn default() -> Self {
        Self::new()
    }
}

impl TrackerBuilder {
    /// Keeps history in this folder, which the first write creates. The default is memory.
    pub fn path(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.path = Some(folder.into());
        self
    }

    /// How much of each request to store. The default is [`RequestStorage::Redacted`].
    pub fn requests(mut self, storage: RequestStorage) -> Self {
        self.options.requests = storage;
        self
    }

    /// Waits for the disk on every write, so that it survives a loss of power. Off by default: a
    /// write survives the death of the process either way.
    pub fn fsync(mut self, fsync: bool) -> Self {
        self.options.fsync = fsync;
        self
    }

    /// How long a write waits for other writers. The default is 30 seconds.
    pub fn lock_timeout(mut self, timeout: Duration) -> Self {
        self.options.lock_timeout = timeout;
        self
    }

    /// Scores only what happened this recently. The edge is sharp to a 64th of the window.
    pub fn window(mut self, window: impl Into<Option<Duration>>) -> Self {
        self.options.decay.window = window.into().map(span);
        self
    }

    /// Halves the weight of an event each time that this passes. A score is then
    /// `weight(a, b) / (weight(a, any) + 1)`, so that old evidence fades toward zero.
    pub fn half_life(mut self, half_life: impl Into<Option<Duration>>) -> Self {
        self.options.decay.half_life = half_life.into().map(span);
        self
    }

    /// Tells the time in place of the system's clock.
    pub fn clock(mut self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.options.clock = Arc::new(clock);
        self
    }

    /// Opens the tracker and reads its history.
    ///
    /// # Errors
    ///
    /// If the store cannot be read or has a newer format, or a window or half-life is zero.
    pub fn build(self) -> Result<CoOccurrenceTracker, StoreError> {
        let tracker = self.build_unread()?;
        tracker.catch_up(SnapshotPolicy::Eager)?;
        Ok(tracker)
    }

    pub(crate) fn build_unread(self) -> Result<CoOccurrenceTracker, StoreError> {
        for (name, value) in [
            ("the window", self.options.decay.window),
            ("the half-life", self.options.decay.half_life),
        ] {
            if value == Some(0) {
                return Err(StoreError::Invalid {
                    name,
                    value: "zero".into(),
                    expected: "a longer time",
                });
            }
        }
        let disk: Arc<dyn Disk> = match &self.options.path {
            Some(path) if path.as_os_str().is_empty() => {
                let (name, expected) = ("the store's path", "the name of a folder");
                return Err(StoreError::Invalid {
                    name,
                    value: "empty".into(),
                    expected,
                });
            }
            Some(path) => Arc::new(Folder::new(path)),
            None => Arc::new(Memory::default()),
        };
        Ok(CoOccurrenceTracker::unread(disk, self.options))
    }
}

impl fmt::Debug for TrackerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TrackerBuilder")
            .field("path", &self.options.path)
            .field("requests", &self.options.requests)
            .field("fsync", &self.options.fsync)
            .finish_non_exhaustive()
    }
}
