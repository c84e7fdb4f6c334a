//! The settings of a tracker.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::error::StoreError;
use crate::history::timeline::Fading;
use crate::log::disk::Disk;
use crate::log::folder::Folder;
use crate::log::memory::Memory;
use crate::replay::Bounds;
use crate::text::RequestStorage;
use crate::time::span;
use crate::tracker::CoOccurrenceTracker;

/// Sets up a [`CoOccurrenceTracker`]. Nothing set here is stored, so trackers that share a folder
/// may differ.
#[derive(Clone)]
#[must_use]
pub struct TrackerBuilder {
    pub(crate) path: Option<PathBuf>,
    pub(crate) requests: RequestStorage,
    pub(crate) fsync: bool,
    pub(crate) lock_timeout: Duration,
    pub(crate) fading: Fading,
    pub(crate) clock: Arc<dyn Fn() -> SystemTime + Send + Sync>,
    pub(crate) bounds: Bounds,
}

impl Default for TrackerBuilder {
    fn default() -> Self {
        Self {
            path: None,
            requests: RequestStorage::default(),
            fsync: false,
            lock_timeout: Duration::from_secs(30),
            fading: Fading::default(),
            clock: Arc::new(SystemTime::now),
            bounds: Bounds::default(),
        }
    }
}

impl TrackerBuilder {
    /// Keeps history in this folder, which the first write creates. The default is memory.
    pub fn path(mut self, folder: impl Into<PathBuf>) -> Self {
        self.path = Some(folder.into());
        self
    }

    /// How much of each request to store. The default is [`RequestStorage::Redacted`].
    pub fn requests(mut self, storage: RequestStorage) -> Self {
        self.requests = storage;
        self
    }

    /// Waits for the disk on every write, so that it survives a loss of power. Off by default: a
    /// write survives the death of the process either way.
    pub fn fsync(mut self, fsync: bool) -> Self {
        self.fsync = fsync;
        self
    }

    /// How long a write waits for other writers. The default is 30 seconds.
    pub fn lock_timeout(mut self, timeout: Duration) -> Self {
        self.lock_timeout = timeout;
        self
    }

    /// Scores only what happened this recently. The edge is sharp to a 64th of the window.
    pub fn window(mut self, window: Duration) -> Self {
        self.fading.window = Some(span(window));
        self
    }

    /// Halves the weight of an event each time that this passes. A score is then
    /// `weight(a, b) / (weight(a, any) + 1)`, so that old evidence fades toward zero.
    pub fn half_life(mut self, half_life: Duration) -> Self {
        self.fading.half_life = Some(span(half_life));
        self
    }

    /// Tells the time in place of the system's clock.
    pub fn clock(mut self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.clock = Arc::new(clock);
        self
    }

    /// Opens the tracker and reads its history.
    ///
    /// # Errors
    ///
    /// If the store cannot be read or has a newer format, or a window or half-life is zero.
    pub fn build(self) -> Result<CoOccurrenceTracker, StoreError> {
        for (name, value) in [("the window", self.fading.window), ("the half-life", self.fading.half_life)] {
            if value == Some(0) {
                return Err(StoreError::Invalid { name, value: "zero".into(), expected: "a longer time" });
            }
        }
        let disk: Arc<dyn Disk> = match &self.path {
            Some(path) if path.as_os_str().is_empty() => {
                let (name, expected) = ("the store's path", "the name of a folder");
                return Err(StoreError::Invalid { name, value: "empty".into(), expected });
            }
            Some(path) => Arc::new(Folder::new(path)),
            None => Arc::new(Memory::default()),
        };
        CoOccurrenceTracker::open_on(disk, self)
    }
}

impl fmt::Debug for TrackerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TrackerBuilder")
            .field("path", &self.path)
            .field("requests", &self.requests)
            .field("fsync", &self.fsync)
            .finish_non_exhaustive()
    }
}
