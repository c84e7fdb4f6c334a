//! Which part of the history is wanted?

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::SystemTime;

use toolcue_catalog::internal::{Matching, Pattern};
use toolcue_cooccur::{Call, CoOccurrenceTracker, Entry, Link, StoreError, Transcript, Turn};

/// Picks calls by time and tool. Leaving out b of a, b, c breaks the chain: it makes no pair of a and c.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Filter {
    since: Option<SystemTime>,
    until: Option<SystemTime>,
    tools: Vec<Pattern>,
    pub(crate) left_out: BTreeSet<String>,
    pub(crate) min_count: Option<u64>,
}

impl Filter {
    /// Everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only calls at or after this time.
    pub fn since(mut self, time: impl Into<Option<SystemTime>>) -> Self {
        self.since = time.into();
        self
    }

    /// Only calls before this time.
    pub fn until(mut self, time: impl Into<Option<SystemTime>>) -> Self {
        self.until = time.into();
        self
    }

    /// Only tools that match this pattern or another that was given. `*` and `?` are wildcards. A name
    /// is tried with and without its server, and `git` or `server:git` matches a server's tools.
    pub fn tool(mut self, pattern: &str) -> Self {
        self.tools.push(Pattern::new(pattern, Matching::Exact));
        self
    }

    /// Only pairs, chains and loops that were seen this often. Formats that list single calls ignore it.
    pub fn min_count(mut self, count: impl Into<Option<u64>>) -> Self {
        self.min_count = count.into();
        self
    }

    pub(crate) fn keeps_every_call(&self) -> bool {
        self.since.is_none() && self.until.is_none() && self.tools.is_empty() && self.left_out.is_empty()
    }

    fn keeps_time(&self, at: Option<SystemTime>) -> bool {
        at.is_none_or(|at| {
            self.since.is_none_or(|since| since <= at) && self.until.is_none_or(|until| at < until)
        })
    }

    fn keeps_tool(&self, tool: &str) -> bool {
        let is_picked =
            self.tools.is_empty() || self.tools.iter().any(|pattern| pattern.matches_logged(tool));
        is_picked && !self.left_out.contains(tool)
    }

    /// Visits what is left of each entry in the store, until `visit` breaks.
    pub(crate) fn scan(
        &self,
        tracker: &CoOccurrenceTracker,
        mut visit: impl FnMut(Entry) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        tracker.for_each_entry(|entry| self.apply(entry).map_or(ControlFlow::Continue(()), &mut visit))
    }

    /// Like [`Self::scan`], with a bare pair standing as a session of two calls.
    pub(crate) fn scan_sessions(
        &self,
        tracker: &CoOccurrenceTracker,
        mut visit: impl FnMut(Transcript) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        self.scan(tracker, |entry| match entry {
            Entry::Session(transcript) => visit(transcript),
            Entry::Pair(pair) => {
                let mut turn = Turn::new("").with_calls([pair.before, pair.after]);
                for call in &mut turn.calls {
                    call.at = pair.at;
                }
                let id = pair.id.map(|id| id.to_string()).unwrap_or_default();
                visit(Transcript::new([turn]).named(format!("pair-{id}")))
            }
            _ => ControlFlow::Continue(()),
        })
    }

    fn apply(&self, mut entry: Entry) -> Option<Entry> {
        let is_kept = match &mut entry {
            _ if self.keeps_every_call() => true,
            Entry::Pair(pair) => {
                self.keeps_time(pair.at) && self.keeps_tool(&pair.before) && self.keeps_tool(&pair.after)
            }
            Entry::Session(transcript) => {
                let mut after_gap = false;
                transcript.turns.retain_mut(|turn| {
                    let was_unanswered = turn.calls.is_empty() && self.keeps_time(turn.at);
                    turn.calls = self.kept_calls(turn, &mut after_gap);
                    was_unanswered || !turn.calls.is_empty()
                });
                transcript.calls().next().is_some()
            }
            _ => false,
        };
        is_kept.then_some(entry)
    }

    fn kept_calls(&self, turn: &Turn, after_gap: &mut bool) -> Vec<Call> {
        let mut kept: Vec<Call> = Vec::new();
        for step in turn.steps() {
            let start = kept.len();
            kept.extend(
                step.iter()
                    .filter(|call| self.keeps_time(call.at) && self.keeps_tool(&call.tool))
                    .cloned(),
            );
            let lost_its_link =
                step.iter().any(Call::succeeded) && !kept[start..].iter().any(Call::succeeded);
            *after_gap |= lost_its_link || step[0].link == Link::AfterGap;
            if let Some(first) = kept.get_mut(start) {
                first.link = if std::mem::take(after_gap) {
                    Link::AfterGap
                } else {
                    Link::Next
                };
            }
        }
        kept
    }
}
