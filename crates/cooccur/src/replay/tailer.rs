//! Keeps a [`History`] up to date with a log that grows, and is now and then replaced.

use parking_lot::RwLock;

use super::bounds::Bounds;
use super::{Replay, ReplayHints, snapshot};
use crate::error::{Damage, StoreError};
use crate::history::History;
use crate::history::counts::{Counts, Tables};
use crate::history::timeline::{Decay, Timeline};
use crate::log::Log;
use crate::log::disk::Stat;
use crate::log::frame::HEADER_LEN;
use crate::log::renames::Renames;
use crate::log::view::{Mark, View};
use crate::model::time::Micros;

/// Saving a snapshot takes milliseconds, so a tracker that is routing lets the log run this many times further
/// ahead.
const LAG_FACTOR_WHILE_ROUTING: u64 = 64;

/// How soon a tracker that has caught up saves a snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SnapshotPolicy {
    /// While routing, which should seldom wait for one.
    Lazy,
    /// On opening, or at the end of a bulk change.
    Eager,
}

pub(crate) struct LogTailer {
    decay: Decay,
    uses_snapshots: bool,
    replay: Replay,
    /// Of the log as it was last read.
    stat: Option<Stat>,
    has_damaged_header: bool,
    mark: Option<Mark>,
    snapshot_offset: u64,
}

impl LogTailer {
    pub(crate) fn new(bounds: Bounds, decay: Decay, is_lasting: bool) -> Self {
        // A snapshot has no timeline, and trackers with different windows may share a store.
        let uses_snapshots = is_lasting && !decay.is_set();
        let replay = Replay::new(bounds, ReplayHints::default());
        Self {
            decay,
            uses_snapshots,
            replay,
            stat: None,
            has_damaged_header: false,
            mark: None,
            snapshot_offset: 0,
        }
    }

    pub(crate) fn empty_history(&self) -> History {
        History::new(Counts::new(Tables::default(), Timeline::new(self.decay)))
    }

    pub(crate) fn mark(&self) -> Option<Mark> {
        self.mark
    }

    pub(crate) fn renames(&self) -> &Renames {
        &self.replay.hints.renames
    }

    pub(crate) fn damage(&self) -> Vec<Damage> {
        let mut damage = self.replay.damage.clone();
        if self.has_damaged_header {
            damage.insert(
                0,
                Damage {
                    offset: 0,
                    length: HEADER_LEN,
                },
            );
        }
        damage
    }

    /// Whether there is nothing to read as long as the log looks as it last did. A torn tail can be
    /// replaced by a frame of the same length.
    pub(crate) fn is_caught_up(&self) -> bool {
        self.stat.is_none_or(|stat| stat.len == self.replay.offset)
    }

    pub(crate) fn stat(&self) -> Option<Stat> {
        self.stat
    }

    /// Lets go of all that was read.
    pub(crate) fn reset(&mut self, history: &RwLock<History>) {
        if self.stat.take().is_some() {
            self.replay = Replay::new(self.replay.bounds, ReplayHints::default());
            (self.mark, self.has_damaged_header) = (None, false);
            replace(history, self.empty_history());
        }
    }

    pub(crate) fn catch_up(
        &mut self,
        log: &Log,
        history: &RwLock<History>,
        now: Micros,
        policy: SnapshotPolicy,
    ) -> Result<(), StoreError> {
        let Some(view) = log.view()? else {
            log.note_missing();
            self.reset(history);
            return Ok(());
        };
        let is_same_log = self.mark.map_or(Ok(false), |mark| view.holds(&mark))?;
        let can_go_on = is_same_log && history.read().covers(now);
        if can_go_on {
            advance(&mut self.replay, &view, history, now)?;
        }
        if !can_go_on || self.replay.must_restart {
            let hints = is_same_log.then(|| self.replay.hints.clone());
            replace(history, self.rebuild(log, &view, hints, now)?);
        }
        let mark = view.mark(self.replay.offset)?;
        (self.stat, self.mark, self.has_damaged_header) = (Some(view.stat), Some(mark), !view.header.intact);
        log.note_read(view, mark);

        let lag_factor = if policy == SnapshotPolicy::Lazy {
            LAG_FACTOR_WHILE_ROUTING
        } else {
            1
        };
        let lag = mark.offset.saturating_sub(self.snapshot_offset);
        if self.uses_snapshots && lag > self.replay.bounds.snapshot_lag * lag_factor {
            self.snapshot_offset = mark.offset;
            let tables = history.read().counts.tables().clone();
            // A failed write is ignored, because a read-only, full or busy store works without a snapshot.
            let _ = log.write_cache(
                snapshot::FILE,
                &snapshot::encode(&self.replay, tables, mark),
                &mark,
            );
        }
        Ok(())
    }

    /// Builds a history on the side, so that routing goes on with the old one if this fails.
    fn rebuild(
        &mut self,
        log: &Log,
        view: &View,
        mut hints: Option<ReplayHints>,
        now: Micros,
    ) -> Result<History, StoreError> {
        let bounds = self.replay.bounds;
        loop {
            let saved = if self.uses_snapshots && hints.is_none() {
                log.read_side(snapshot::FILE)
                    .and_then(|bytes| snapshot::decode(bytes, view, bounds))
            } else {
                None
            };
            let (mut replay, history) = match saved {
                Some((replay, counts)) => (replay, History::new(counts)),
                None => (
                    Replay::new(bounds, hints.unwrap_or_default()),
                    self.empty_history(),
                ),
            };
            let (start, history) = (replay.offset, RwLock::new(history));
            advance(&mut replay, view, &history, now)?;
            if !replay.must_restart {
                (self.replay, self.snapshot_offset) = (replay, start);
                return Ok(history.into_inner());
            }
            hints = Some(replay.hints);
        }
    }
}

fn advance(
    replay: &mut Replay,
    view: &View,
    history: &RwLock<History>,
    now: Micros,
) -> Result<(), StoreError> {
    if history.read().is_timed()
        && let Some(timeline) = &mut history.write().counts.timeline
    {
        timeline.advance(now);
    }
    replay.advance(view, history)
}

fn replace(history: &RwLock<History>, mut new: History) {
    let mut current = history.write();
    new.succeed(&current);
    let old = std::mem::replace(&mut *current, new);
    // Freeing a large history takes long enough to do it outside the lock.
    drop(current);
    drop(old);
}
