//! Which tools keep failing?
//!
//! A tool that sinks is not shown, so it is not called, so no success can raise it again. Its
//! failures therefore fade with time.

use std::fmt;
use std::time::{Duration, SystemTime};

use toolcue_cooccur::CoOccurrenceTracker;
use toolcue_cooccur::internal::History;

use crate::ToolId;
use crate::snapshot::name_map::NameMap;

/// Fewer failures may be the model's own mistakes.
const MIN_FAILURES: f32 = 3.0;
/// The worst outage has faded after three half-lives, so a tool is back within a day.
const FAILURE_HALF_LIFE: Duration = Duration::from_hours(6);

/// Set for a tool whose latest calls have at least three failures, and no more successes than that,
/// with each failure counted as far as it has faded.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Failing {
    failed: u32,
    succeeded: u32,
    faded_failures: f32,
}

impl Failing {
    /// `tracker` tells the time.
    pub(crate) fn of(
        tool: ToolId,
        name_map: &NameMap,
        history: &History,
        tracker: &CoOccurrenceTracker,
    ) -> Option<Self> {
        let (mut failed, mut succeeded) = (0, 0);
        for tally in name_map.names(tool).map(|name| history.tally(name)) {
            failed += tally.recent.count_ones();
            succeeded += u32::from(tally.recent_len) - tally.recent.count_ones();
        }
        let is_enough = |failures: f32| failures >= MIN_FAILURES.max(succeeded as f32);
        // Every route calls this for every candidate, so the clock is read only for the few with failures.
        if !is_enough(failed as f32) {
            return None;
        }
        let now = tracker.now();
        let times = name_map.names(tool).flat_map(|name| history.failure_times(name));
        let faded_failures = times.map(|at| weight(at, now)).sum();
        is_enough(faded_failures).then_some(Self {
            failed,
            succeeded,
            faded_failures,
        })
    }

    /// What the tool's odds are multiplied by. Never zero, so that it can be tried again and recover.
    pub(crate) fn penalty(self) -> f32 {
        let failure_rate = self.faded_failures / (self.faded_failures + self.succeeded as f32 + 1.0);
        (1.0 - failure_rate).powi(2)
    }
}

/// Halves in whole steps, so that two routes a moment apart give the same scores. A time in the
/// future fades by its distance too, or a clock that was once ahead would sink a tool until then.
fn weight(failed_at: SystemTime, now: SystemTime) -> f32 {
    let age = now
        .duration_since(failed_at)
        .unwrap_or_else(|ahead| ahead.duration());
    let half_lives = age.as_secs() / FAILURE_HALF_LIFE.as_secs();
    (-(half_lives as f32)).exp2()
}

impl fmt::Display for Failing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "failed {} of its last {} calls",
            self.failed,
            self.failed + self.succeeded
        )
    }
}
