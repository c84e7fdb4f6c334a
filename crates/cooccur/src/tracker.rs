//! The handle on a store, and its plain counts.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use crate::builder::TrackerBuilder;
use crate::error::{Damage, StoreError};
use crate::history::History;
use crate::ids::Id;
use crate::log::Log;
use crate::log::disk::{Disk, Stat};
use crate::log::memory::Memory;
use crate::log::record::{PairRecord, Record};
use crate::replay::follower::{Follower, Occasion};
use crate::text::stored_name;
use crate::time::micros;

/// Records tool calls and tells which tool follows which, in memory or in a folder.
///
/// A clone is another handle on the same history. Any number of threads and processes may share a
/// folder, and each sees what the others have written.
#[derive(Clone)]
pub struct CoOccurrenceTracker {
    pub(crate) shared: Arc<Shared>,
}

pub(crate) struct Shared {
    pub(crate) settings: TrackerBuilder,
    pub(crate) log: Log,
    pub(crate) follower: Mutex<Follower>,
    pub(crate) history: RwLock<History>,
    /// How the log looked when the history was last level with it.
    level_at: RwLock<Option<Look>>,
}

/// The cheapest sign that a log may have changed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Look {
    /// No one else can write to memory.
    Writes(u64),
    File(Option<Stat>),
}

impl CoOccurrenceTracker {
    /// An empty history in memory.
    pub fn new() -> Self {
        Self::unread(Arc::new(Memory::default()), Self::builder())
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

    fn unread(disk: Arc<dyn Disk>, settings: TrackerBuilder) -> Self {
        let follower = Follower::new(settings.bounds, settings.fading, settings.path.is_some());
        let shared = Shared {
            log: Log::new(disk, settings.fsync, settings.lock_timeout),
            history: RwLock::new(follower.empty_history()),
            follower: Mutex::new(follower),
            level_at: RwLock::new(None),
            settings,
        };
        Self { shared: Arc::new(shared) }
    }

    pub(crate) fn open_on(disk: Arc<dyn Disk>, settings: TrackerBuilder) -> Result<Self, StoreError> {
        let tracker = Self::unread(disk, settings);
        tracker.catch_up(Occasion::Pause)?;
        Ok(tracker)
    }

    /// The store's folder, or `None` in memory.
    pub fn path(&self) -> Option<&Path> {
        self.shared.settings.path.as_deref()
    }

    /// The time by this tracker's clock.
    #[doc(hidden)]
    pub fn now(&self) -> SystemTime {
        (self.shared.settings.clock)()
    }

    /// Records that `after` followed `before`, outside any session.
    ///
    /// # Errors
    ///
    /// If the store cannot be written.
    pub fn record(&self, before: impl AsRef<str>, after: impl AsRef<str>) -> Result<(), StoreError> {
        let (before, after) = (stored_name(before.as_ref()), stored_name(after.as_ref()));
        let at = micros(self.now());
        self.append(|id| Record::Pair(PairRecord { id, at, before: &before, after: &after }))
    }

    /// Appends the record that is made from a fresh id.
    pub(crate) fn append<'a>(&self, record: impl FnOnce(Id) -> Record<'a>) -> Result<(), StoreError> {
        let (mut writer, mut frame) = (self.shared.log.writer()?, Vec::with_capacity(128));
        record(writer.fresh_id()).encode(&mut frame);
        Ok(writer.append(&frame)?)
    }

    /// The share of `before`'s successors that were `after`, from 0 to 1.
    pub fn score(&self, before: impl AsRef<str>, after: impl AsRef<str>) -> f64 {
        let (now, history) = (self.now(), self.current());
        let [before, after] =
            [before.as_ref(), after.as_ref()].map(|name| history.name_id(&stored_name(name)));
        let (Some(before), Some(after)) = (before, after) else { return 0.0 };
        let mut found = None;
        let total =
            history.followers(before, now, |tool, count| found = found.or((tool == after).then_some(count)));
        found.map_or(0.0, |count| count / total)
    }

    /// The `k` tools that most often followed `before`, with their scores. Ties go by name.
    pub fn top_k(&self, before: impl AsRef<str>, k: usize) -> Vec<(String, f64)> {
        let (now, history) = (self.now(), self.current());
        let Some(before) = history.name_id(&stored_name(before.as_ref())) else { return Vec::new() };
        let mut followers = Vec::new();
        let total = history.followers(before, now, |tool, count| followers.push((history.name(tool), count)));
        followers.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(b.0)));
        followers.into_iter().take(k).map(|(name, count)| (name.to_owned(), count / total)).collect()
    }

    /// The raw counts of all time: `export()[a][b]` is how often `b` followed `a`.
    pub fn export(&self) -> BTreeMap<String, BTreeMap<String, u64>> {
        let history = self.current();
        let rows = history.counts.tools().iter().map(|tool| {
            let seen = tool.followers.iter().filter(|(_, count)| *count > 0);
            let row: BTreeMap<_, _> =
                seen.map(|&(after, count)| (history.name(after).to_owned(), count)).collect();
            (tool.name.to_string(), row)
        });
        rows.filter(|(_, row)| !row.is_empty()).collect()
    }

    /// The damage met in reading the log so far. What a snapshot covers is not read again.
    pub fn damage(&self) -> Vec<Damage> {
        self.refresh();
        self.shared.follower.lock().damage()
    }

    fn current(&self) -> RwLockReadGuard<'_, History> {
        self.refresh();
        self.shared.history.read()
    }

    /// Writers only append. Their events are counted here, by whoever next reads.
    pub(crate) fn refresh(&self) {
        let look = match self.path() {
            None => Look::Writes(self.shared.log.writes()),
            Some(_) => Look::File(self.shared.log.disk.stat_log().ok()),
        };
        if *self.shared.level_at.read() != Some(look) {
            // Routing goes on with what is known, and the next call tries again.
            let _ = self.catch_up(Occasion::Routing);
        }
    }

    pub(crate) fn catch_up(&self, occasion: Occasion) -> Result<(), StoreError> {
        let Shared { log, follower, history, level_at, .. } = &*self.shared;
        let now = micros(self.now());
        let mut follower = follower.lock();
        let writes = log.writes();
        follower.catch_up(log, history, now, occasion)?;
        let look = if self.path().is_some() { Look::File(follower.stat()) } else { Look::Writes(writes) };
        *level_at.write() = follower.is_level().then_some(look);
        Ok(())
    }
}

impl Default for CoOccurrenceTracker {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for CoOccurrenceTracker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CoOccurrenceTracker").field("path", &self.path()).finish_non_exhaustive()
    }
}
