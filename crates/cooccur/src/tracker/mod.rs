//! The handle on a store, and its plain counts. Each module here adds one thing that it can do.

#[doc(hidden)]
pub(crate) mod bills;
pub(crate) mod builder;
mod entries;
pub(crate) mod forget;
pub(crate) mod import;
pub(crate) mod inspect;
mod late;
#[doc(hidden)]
pub(crate) mod live;
#[doc(hidden)]
pub(crate) mod notes;
pub(crate) mod options;
pub(crate) mod recorder;
mod rename;
#[doc(hidden)]
pub(crate) mod sync;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use self::options::Options;
use crate::error::{Damage, StoreError};
use crate::history::History;
use crate::log::Log;
use crate::log::disk::{Disk, Stat};
use crate::log::record::{PairRecord, Record};
use crate::model::ids::Id;
use crate::model::time::micros;
use crate::privacy::storage::stored_name;
use crate::replay::tailer::{LogTailer, SnapshotPolicy};

/// Holds a pair or a rename with names of ordinary length.
const USUAL_FRAME_LEN: usize = 128;

/// Records tool calls and tells which tool follows which, in memory or in a folder.
///
/// A clone is another handle on the same history. Any number of threads and processes may share a
/// folder, and each sees what the others have written.
#[derive(Clone)]
pub struct CoOccurrenceTracker {
    pub(crate) shared: Arc<Shared>,
}

pub(crate) struct Shared {
    pub(crate) options: Options,
    pub(crate) log: Log,
    pub(crate) tailer: Mutex<LogTailer>,
    pub(crate) history: RwLock<History>,
    /// How the log looked when the history had last caught up with it.
    caught_up_at: RwLock<Option<ChangeToken>>,
}

/// The cheapest sign that a log may have changed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ChangeToken {
    /// A count of writes is enough for a log in memory, because no other process can write to it.
    Writes(u64),
    File(Option<Stat>),
}

impl CoOccurrenceTracker {
    fn unread(disk: Arc<dyn Disk>, options: Options) -> Self {
        let tailer = LogTailer::new(options.bounds, options.decay, options.path.is_some());
        let shared = Shared {
            log: Log::new(disk, options.fsync, options.lock_timeout),
            history: RwLock::new(tailer.empty_history()),
            tailer: Mutex::new(tailer),
            caught_up_at: RwLock::new(None),
            options,
        };
        Self {
            shared: Arc::new(shared),
        }
    }

    pub(crate) fn open_on(disk: Arc<dyn Disk>, options: Options) -> Result<Self, StoreError> {
        let tracker = Self::unread(disk, options);
        tracker.catch_up(SnapshotPolicy::Eager)?;
        Ok(tracker)
    }

    /// The store's folder, or `None` in memory.
    pub fn path(&self) -> Option<&Path> {
        self.shared.options.path.as_deref()
    }

    /// The time by this tracker's clock.
    #[doc(hidden)]
    pub fn now(&self) -> SystemTime {
        (self.shared.options.clock)()
    }

    /// Records that `after` followed `before`, outside any session.
    ///
    /// # Errors
    ///
    /// If the store cannot be written.
    pub fn record(&self, before: impl AsRef<str>, after: impl AsRef<str>) -> Result<(), StoreError> {
        let (before, after) = (stored_name(before.as_ref()), stored_name(after.as_ref()));
        let at = micros(self.now());
        self.append(|id| {
            Record::Pair(PairRecord {
                id,
                at,
                before: &before,
                after: &after,
            })
        })
    }

    /// Appends the record that is made from a fresh id.
    pub(crate) fn append<'a>(&self, record: impl FnOnce(Id) -> Record<'a>) -> Result<(), StoreError> {
        let (mut writer, mut frame) = (self.shared.log.writer()?, Vec::with_capacity(USUAL_FRAME_LEN));
        record(writer.fresh_id()).encode(&mut frame);
        Ok(writer.append(&frame)?)
    }

    /// The share of `before`'s successors that were `after`, from 0 to 1.
    pub fn score(&self, before: impl AsRef<str>, after: impl AsRef<str>) -> f64 {
        let (now, history) = (self.now(), self.current());
        let [before, after] =
            [before.as_ref(), after.as_ref()].map(|name| history.name_id(&stored_name(name)));
        let (Some(before), Some(after)) = (before, after) else {
            return 0.0;
        };
        let mut found = None;
        let total = history.followers(before, now, |tool, count| {
            if tool == after {
                found = Some(count);
            }
        });
        found.map_or(0.0, |count| count / total)
    }

    /// The `k` tools that most often followed `before`, with their scores. Ties go by name.
    pub fn top_k(&self, before: impl AsRef<str>, k: usize) -> Vec<(String, f64)> {
        let (now, history) = (self.now(), self.current());
        let Some(before) = history.name_id(&stored_name(before.as_ref())) else {
            return Vec::new();
        };
        let mut followers = Vec::new();
        let total = history.followers(before, now, |tool, count| {
            followers.push((history.name(tool), count))
        });
        followers.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(b.0)));
        followers
            .into_iter()
            .take(k)
            .map(|(name, count)| (name.to_owned(), count / total))
            .collect()
    }

    /// The raw counts of all time: `export()[a][b]` is how often `b` followed `a`.
    pub fn export(&self) -> BTreeMap<String, BTreeMap<String, u64>> {
        let history = self.current();
        let mut rows = BTreeMap::new();
        for (id, tool) in (0..).zip(history.counts.tools()) {
            let mut row = BTreeMap::new();
            history.counts.followers(id, None, |after, count| {
                row.insert(history.name(after).to_owned(), count as u64);
            });
            if !row.is_empty() {
                rows.insert(tool.name.to_string(), row);
            }
        }
        rows
    }

    /// The damage met in reading the log so far. What a snapshot covers is not read again.
    pub fn damage(&self) -> Vec<Damage> {
        self.refresh();
        self.shared.tailer.lock().damage()
    }

    fn current(&self) -> RwLockReadGuard<'_, History> {
        self.refresh();
        self.shared.history.read()
    }

    /// Writers only append. Their events are counted here, by whoever next reads.
    pub(crate) fn refresh(&self) {
        let token = match self.path() {
            None => ChangeToken::Writes(self.shared.log.writes()),
            Some(_) => ChangeToken::File(self.shared.log.disk.stat_log().ok()),
        };
        let is_unchanged = *self.shared.caught_up_at.read() == Some(token) && !self.shared.log.was_closed();
        if !is_unchanged || self.was_clock_set_back() {
            // Routing goes on with what is known, and the next call tries again.
            let _ = self.catch_up(SnapshotPolicy::Lazy);
        }
    }

    pub(crate) fn unload(&self) {
        let mut tailer = self.shared.tailer.lock();
        tailer.reset(&self.shared.history);
        *self.shared.caught_up_at.write() = None;
    }

    fn was_clock_set_back(&self) -> bool {
        if !self.shared.options.decay.is_set() {
            return false;
        }
        let now = micros(self.now());
        !self.shared.history.read().covers(now)
    }

    pub(crate) fn catch_up(&self, policy: SnapshotPolicy) -> Result<(), StoreError> {
        let Shared {
            log,
            tailer,
            history,
            caught_up_at,
            ..
        } = &*self.shared;
        let now = micros(self.now());
        let mut tailer = tailer.lock();
        let writes = log.writes();
        tailer.catch_up(log, history, now, policy)?;
        let token = if self.path().is_some() {
            ChangeToken::File(tailer.stat())
        } else {
            ChangeToken::Writes(writes)
        };
        *caught_up_at.write() = tailer.is_caught_up().then_some(token);
        Ok(())
    }
}

impl fmt::Debug for CoOccurrenceTracker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CoOccurrenceTracker")
            .field("path", &self.path())
            .finish_non_exhaustive()
    }
}
