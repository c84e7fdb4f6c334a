//! Given the last step, what came next before?

use std::borrow::Cow;
use std::time::SystemTime;

use toolcue_bm25::internal::{IndexSnapshot, Scored};
use toolcue_cooccur::internal::{History, NameId};
use toolcue_cooccur::{CoOccurrenceTracker, Transcript};

use crate::ToolId;
use crate::snapshot::name_map::NameMap;
use crate::stats::LeaveOutView;
use crate::stats::counts::Condition;

/// `auto` takes a pair's count as it is up to here. A pair seen 25,000 times then counts about as much as
/// all that the window keeps of one task.
const MAX_UNDAMPED_COUNT: f32 = 256.0;

/// Where follow counts are read from.
pub(crate) trait FollowCounts {
    fn name_id(&self, name: &str) -> Option<NameId>;

    /// Visits each name that followed this one, with its count. Returns what to divide those by.
    fn followers(&self, name: NameId, visit: impl FnMut(NameId, f64)) -> f64;
}

/// The tracker's counts, windowed or decayed if it was built so.
pub(crate) struct CountsAt<'a>(&'a History, SystemTime);

impl<'a> CountsAt<'a> {
    pub(crate) fn now(history: &'a History, tracker: &CoOccurrenceTracker) -> Self {
        // Most histories do not go by time, and are spared reading the clock.
        Self(
            history,
            if history.is_timed() {
                tracker.now()
            } else {
                SystemTime::UNIX_EPOCH
            },
        )
    }
}

impl FollowCounts for CountsAt<'_> {
    fn name_id(&self, name: &str) -> Option<NameId> {
        self.0.name_id(name)
    }

    fn followers(&self, name: NameId, visit: impl FnMut(NameId, f64)) -> f64 {
        self.0.followers(name, self.1, visit)
    }
}

/// What followed one call of the last step.
#[derive(Debug, Clone)]
pub(crate) struct Successors {
    /// The call's tool, if the catalog has it.
    pub(crate) tool: Option<ToolId>,
    /// Its name as given, if not.
    pub(crate) unknown_name: String,
    /// The name that its history is pooled under.
    name: Option<NameId>,
    /// A tool that was logged under several names is here once for each.
    pub(crate) counts: Vec<Scored>,
    /// Includes the tools that are no longer in the catalog.
    pub(crate) total: f32,
}

/// A row for each successful call of the latest step that had one.
#[derive(Debug, Clone, Default)]
pub(crate) struct Transitions(pub(crate) Vec<Successors>);

impl Transitions {
    pub(crate) fn new(
        transcript: &Transcript,
        index: &IndexSnapshot,
        name_map: &NameMap,
        counts: &impl FollowCounts,
    ) -> Self {
        let mut steps = transcript.turns.iter().rev().flat_map(|turn| turn.steps().rev());
        let last_step = steps
            .find(|step| step.iter().any(|call| call.succeeded()))
            .unwrap_or_default();
        let mut rows = Vec::with_capacity(last_step.len());
        for call in last_step.iter().filter(|call| call.succeeded()) {
            let tool = index.resolve(&call.tool);
            let mut row = Successors {
                tool,
                unknown_name: String::new(),
                name: None,
                counts: Vec::with_capacity(64),
                total: 0.0,
            };
            if let Some(tool) = tool {
                for name in name_map.names(tool) {
                    row.add_followers(name, name_map, counts);
                }
            } else {
                row.unknown_name.clone_from(&call.tool);
                if let Some(name) = counts.name_id(&call.tool) {
                    row.add_followers(name, name_map, counts);
                }
            }
            rows.push(row);
        }
        Self(rows)
    }

    /// These counts less those of the episodes that `stats` leaves out.
    pub(crate) fn without_left_out(&self, stats: &LeaveOutView, name_map: &NameMap) -> Cow<'_, Self> {
        let mut others = Cow::Borrowed(self);
        for (at, row) in self.0.iter().enumerate() {
            let Some(name) = row.name else { continue };
            for &(next, times) in stats.left_out_counts(Condition::After(name)) {
                others.to_mut().0[at].subtract(name_map.tool(next), times as f32);
            }
        }
        others
    }

    pub(crate) fn has_large_counts(&self) -> bool {
        self.0.iter().any(|row| row.total > MAX_UNDAMPED_COUNT)
    }

    /// Makes large counts grow with their logarithm, so that a loop or a job cannot take the whole of
    /// a tool's row. The commoner of two followers stays ahead.
    pub(crate) fn damp(&mut self) {
        for row in &mut self.0 {
            // Summed in `f64`, so that the order of learning leaves no trace in the result.
            let sum =
                |counts: &[Scored]| counts.iter().map(|&(_, count)| f64::from(count)).sum::<f64>() as f32;
            let outside_catalog = (row.total - sum(&row.counts)).max(0.0);
            for (_, count) in &mut row.counts {
                *count = damped(*count);
            }
            row.total = sum(&row.counts) + damped(outside_catalog);
        }
    }

    /// Each tool's share of the successors, averaged over the step. A tool can come up more than once.
    pub(crate) fn parts(&self) -> impl Iterator<Item = Scored> {
        let calls = self.0.len() as f32;
        let rows = self.0.iter().filter(|row| row.total > 0.0);
        rows.flat_map(move |row| {
            row.counts
                .iter()
                .map(move |&(tool, count)| (tool, count / (row.total * calls)))
        })
    }

    /// Each tool's share of the successors, summed so that a tool comes up once.
    pub(crate) fn shares(&self) -> Vec<Scored> {
        let mut parts: Vec<Scored> = self.parts().collect();
        // Sorted by value too, so that the sum does not depend on the order of learning.
        parts.sort_unstable_by_key(|&(tool, share)| (tool, share.to_bits()));
        let of_each_tool = parts.chunk_by(|a, b| a.0 == b.0);
        of_each_tool
            .map(|parts| (parts[0].0, parts.iter().map(|&(_, share)| share).sum()))
            .collect()
    }

    pub(crate) fn share_of(&self, tool: ToolId) -> f32 {
        let known = self.0.iter().filter(|row| row.total > 0.0);
        known.fold(0.0, |sum, row| sum + row.count_of(tool) / row.total) / self.0.len().max(1) as f32
    }

    /// The number of times that the shares rest on.
    pub(crate) fn seen(&self) -> f32 {
        self.0.iter().map(|row| row.total).sum::<f32>() / self.0.len().max(1) as f32
    }
}

/// Sublinear scaling: `c` up to `m`, and `m × (1 + ln(c / m))` beyond.
fn damped(count: f32) -> f32 {
    if count <= MAX_UNDAMPED_COUNT {
        count
    } else {
        MAX_UNDAMPED_COUNT * (1.0 + (count / MAX_UNDAMPED_COUNT).ln())
    }
}

impl Successors {
    pub(crate) fn count_of(&self, tool: ToolId) -> f32 {
        self.counts
            .iter()
            .filter(|entry| entry.0 == tool)
            .fold(0.0, |sum, entry| sum + entry.1)
    }

    /// Subtracts no more than the count holds, since decay may have made it smaller than its number of events.
    fn subtract(&mut self, follower: Option<ToolId>, times: f32) {
        let mut left = times;
        for (_, count) in self.counts.iter_mut().filter(|entry| Some(entry.0) == follower) {
            let taken = left.min(*count);
            *count -= taken;
            left -= taken;
        }
        self.counts.retain(|&(_, count)| count > 0.0);
        let of_known_tools = self.counts.iter().fold(0.0, |sum, entry| sum + entry.1);
        self.total = (self.total - times).max(of_known_tools);
    }

    fn add_followers(&mut self, name: NameId, name_map: &NameMap, counts: &impl FollowCounts) {
        self.name = Some(name_map.pooled(name));
        let total = counts.followers(name, |next, count| {
            if let Some(tool) = name_map.tool(next) {
                self.counts.push((tool, count as f32));
            }
        });
        self.total += total as f32;
    }
}
