//! Keeps a [`History`] level with a log that grows, and is now and then replaced.

use parking_lot::RwLock;

use super::{Bounds, Foresight, Replay, snapshot};
use crate::error::{Damage, StoreError};
use crate::history::History;
use crate::history::counts::Counts;
use crate::history::timeline::{Fading, Timeline};
use crate::log::Log;
use crate::log::disk::Stat;
use crate::log::frame::HEADER_LEN;
use crate::log::view::{Mark, View};
use crate::renames::Renames;
use crate::time::Micros;

/// A snapshot takes milliseconds, so a tracker that is in use waits this many times longer for one.
const PATIENCE_IN_USE: u64 = 64;

/// Why a tracker is catching up, which decides how soon it saves a snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occasion {
    Routing,
    /// Opening, or the end of a bulk change.
    Pause,
}

pub(crate) struct Follower {
    fading: Fading,
    uses_snapshots: bool,
    replay: Replay,
    /// Held open, so that its identity cannot pass to another file.
    view: Option<View>,
    mark: Option<Mark>,
    snapshot_offset: u64,
}

impl Follower {
    pub(crate) fn new(bounds: Bounds, fading: Fading, is_lasting: bool) -> Self {
        // A snapshot has no timeline, and trackers with different windows may share a store.
        let uses_snapshots = is_lasting && Timeline::new(fading).is_none();
        let replay = Replay::new(bounds, Foresight::default());
        Self { fading, uses_snapshots, replay, view: None, mark: None, snapshot_offset: 0 }
    }

    pub(crate) fn empty_history(&self) -> History {
        History::new(Counts::new(Vec::new(), Timeline::new(self.fading)))
    }

    pub(crate) fn mark(&self) -> Option<Mark> {
        self.mark
    }

    pub(crate) fn renames(&self) -> &Renames {
        &self.replay.foresight.renames
    }

    pub(crate) fn damage(&self) -> Vec<Damage> {
        let header = self.view.iter().filter(|view| !view.header.intact);
        let header = header.map(|_| Damage { offset: 0, length: HEADER_LEN });
        header.chain(self.replay.damage.iter().copied()).collect()
    }

    /// Whether there is nothing to read as long as the log looks as it last did. A torn tail can be
    /// replaced by a frame of the same length.
    pub(crate) fn is_level(&self) -> bool {
        self.view.as_ref().is_none_or(|view| view.stat.len == self.replay.offset)
    }

    pub(crate) fn stat(&self) -> Option<Stat> {
        self.view.as_ref().map(|view| view.stat)
    }

    pub(crate) fn catch_up(
        &mut self,
        log: &Log,
        history: &RwLock<History>,
        now: Micros,
        occasion: Occasion,
    ) -> Result<(), StoreError> {
        let Some(view) = log.view()? else {
            if self.view.take().is_some() {
                (self.replay, self.mark) = (Replay::new(self.replay.bounds, Foresight::default()), None);
                replace(history, self.empty_history());
            }
            return Ok(());
        };
        let is_same_log = self.mark.map_or(Ok(false), |mark| view.holds(&mark))?;
        if is_same_log {
            advance(&mut self.replay, &view, history, now)?;
        }
        if !is_same_log || self.replay.must_restart {
            let foresight = is_same_log.then(|| self.replay.foresight.clone());
            replace(history, self.rebuild(log, &view, foresight, now)?);
        }
        let mark = view.mark(self.replay.offset)?;
        log.note_read(mark);
        (self.view, self.mark) = (Some(view), Some(mark));

        let patience = if occasion == Occasion::Routing { PATIENCE_IN_USE } else { 1 };
        let lag = mark.offset.saturating_sub(self.snapshot_offset);
        if self.uses_snapshots && lag > self.replay.bounds.snapshot_lag * patience {
            self.snapshot_offset = mark.offset;
            let tools = history.read().counts.tools().to_vec();
            // A store that is read-only, full or busy works without one.
            let _ = log.write_cache(snapshot::FILE, &snapshot::encode(&self.replay, tools, mark), &mark);
        }
        Ok(())
    }

    /// Builds a history on the side, so that routing goes on with the old one if this fails.
    fn rebuild(
        &mut self,
        log: &Log,
        view: &View,
        mut foresight: Option<Foresight>,
        now: Micros,
    ) -> Result<History, StoreError> {
        let bounds = self.replay.bounds;
        loop {
            let saved = (self.uses_snapshots && foresight.is_none())
                .then(|| snapshot::decode(log.read_side(snapshot::FILE)?, view, bounds))
                .flatten();
            let (mut replay, history) = match saved {
                Some((replay, counts)) => (replay, History::new(counts)),
                None => (Replay::new(bounds, foresight.unwrap_or_default()), self.empty_history()),
            };
            let (start, history) = (replay.offset, RwLock::new(history));
            advance(&mut replay, view, &history, now)?;
            if !replay.must_restart {
                (self.replay, self.snapshot_offset) = (replay, start);
                return Ok(history.into_inner());
            }
            foresight = Some(replay.foresight);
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
