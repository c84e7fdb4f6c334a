//! What routing reads: aggregates of the whole log, and its most recent episodes.

pub(crate) mod counts;
pub(crate) mod predecessor;
pub(crate) mod recent;
pub(crate) mod sign;
pub(crate) mod tally;
pub(crate) mod timeline;

use std::sync::Arc;
use std::time::SystemTime;

use self::counts::Counts;
use self::recent::{Change, EpisodeId, Recent};
use self::tally::Tally;
use crate::model::episode::{Episode, NameId};
use crate::model::time::{Micros, micros, system_time};

/// The counts are a function of the set of events alone. The order in which those arrived shows only in
/// [`NameId`]s and, once a source is over its quota, in which of the oldest episodes are kept.
pub struct History {
    pub(crate) counts: Counts,
    recent: Recent,
    epoch: u64,
    version: u64,
}

impl History {
    pub(crate) fn new(counts: Counts) -> Self {
        Self {
            counts,
            recent: Recent::default(),
            epoch: 0,
            version: 0,
        }
    }

    /// Takes the place of `old`, which was built from another log or under other names.
    pub(crate) fn succeed(&mut self, old: &Self) {
        self.epoch = old.epoch + 1;
        self.version = old.version + 1;
        self.recent.restart_journal(self.version);
    }

    /// Marks a change to the counts, along with any to the episodes.
    pub(crate) fn publish(&mut self, changes: Vec<Change>) {
        self.version += 1;
        self.recent.apply(changes, self.version);
    }

    /// Changes whenever [`NameId`]s stop being valid, as after a rename or a forget.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Grows with every change.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// Ids are dense, and only grow within an epoch.
    pub fn name_count(&self) -> usize {
        self.counts.tools().len()
    }

    /// Empty for an id of another epoch that is out of range.
    pub fn name(&self, tool: NameId) -> &str {
        self.counts
            .tools()
            .get(tool as usize)
            .map_or("", |tool| &tool.name)
    }

    pub fn name_id(&self, name: &str) -> Option<NameId> {
        self.counts.id(name)
    }

    /// Visits each follower's count, windowed or decayed if so built, and returns what to divide by.
    pub fn followers(&self, tool: NameId, now: SystemTime, mut visit: impl FnMut(NameId, f64)) -> f64 {
        let mut total = 0.0;
        self.counts.followers(tool, Some(micros(now)), |follower, count| {
            visit(follower, count);
            total += count;
        });
        total
            + self
                .counts
                .timeline
                .as_ref()
                .map_or(0.0, |timeline| timeline.prior())
    }

    /// Whether `now` matters to [`History::followers`].
    pub fn is_timed(&self) -> bool {
        self.counts.timeline.is_some()
    }

    /// False if pairs that count at this time were let go while the clock was ahead.
    pub(crate) fn covers(&self, now: Micros) -> bool {
        self.counts
            .timeline
            .as_ref()
            .is_none_or(|timeline| timeline.covers(now))
    }

    pub fn tally(&self, tool: NameId) -> Tally {
        self.counts
            .tools()
            .get(tool as usize)
            .map(|tool| tool.outcomes.tally())
            .unwrap_or_default()
    }

    /// When each failure in [`Tally::recent`] happened.
    pub fn failure_times(&self, tool: NameId) -> impl Iterator<Item = SystemTime> {
        let counts = self.counts.tools().get(tool as usize);
        counts
            .into_iter()
            .flat_map(|tool| tool.outcomes.failure_times())
            .map(system_time)
    }

    /// The recent window, oldest first.
    pub fn episodes(&self) -> impl DoubleEndedIterator<Item = Arc<Episode>> + ExactSizeIterator {
        self.recent.episodes().cloned()
    }

    /// Each episode that changed, entered or left the window after `version`, with its present value.
    /// `None` when the journal no longer reaches back that far.
    pub fn changed_since(&self, version: u64) -> Option<Vec<(EpisodeId, Option<Arc<Episode>>)>> {
        self.recent.changed_since(version)
    }
}
