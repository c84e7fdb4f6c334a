//! The graph of which tool follows which.

use std::ops::ControlFlow;

use hashbrown::HashMap;
use toolcue_cooccur::{CoOccurrenceTracker, Link, StoreError, Transcript, Turn};

use crate::Filter;
use crate::names::Names;

/// Everything is in the order of the tools' names, and refers to a tool by its place in `tools`.
pub(super) struct Follows {
    pub(super) tools: Vec<String>,
    pub(super) edges: Vec<(usize, usize, u64)>,
    pub(super) starts: Vec<(usize, u64)>,
    pub(super) ends: Vec<(usize, u64)>,
}

#[derive(Default)]
struct Tally {
    names: Names,
    edges: HashMap<(u32, u32), u64>,
    starts: HashMap<u32, u64>,
    ends: HashMap<u32, u64>,
}

impl Follows {
    pub(super) fn from_counts(tracker: &CoOccurrenceTracker, filter: &Filter) -> Self {
        let mut tally = Tally::default();
        for (before, row) in tracker.export() {
            let before = tally.names.number(&before);
            tally.edges.extend(
                row.iter()
                    .map(|(after, &count)| ((before, tally.names.number(after)), count)),
            );
        }
        tally.sorted(filter)
    }

    pub(super) fn from_scan(tracker: &CoOccurrenceTracker, filter: &Filter) -> Result<Self, StoreError> {
        let mut tally = Tally::default();
        filter.scan_sessions(tracker, |session| {
            tally.add(&session);
            ControlFlow::Continue(())
        })?;
        Ok(tally.sorted(filter))
    }
}

impl Tally {
    fn add(&mut self, session: &Transcript) {
        // Each distinct tool with its number of calls, so that a wide step of few tools stays cheap.
        let (mut previous, mut current) = (Vec::new(), Vec::new());
        let mut tools = Vec::new();
        for step in session.turns.iter().flat_map(Turn::steps) {
            if step[0].link == Link::AfterGap {
                self.end(&mut previous);
            }
            tools.clear();
            tools.extend(
                step.iter()
                    .filter(|call| call.succeeded())
                    .map(|call| self.names.number(&call.tool)),
            );
            tools.sort_unstable();
            current.clear();
            current.extend(tools.chunk_by(u32::eq).map(|same| (same[0], same.len() as u64)));
            for &(after, calls) in &current {
                if previous.is_empty() {
                    *self.starts.entry(after).or_default() += calls;
                }
                for &(before, earlier_calls) in &previous {
                    *self.edges.entry((before, after)).or_default() += earlier_calls * calls;
                }
            }
            if !current.is_empty() {
                std::mem::swap(&mut previous, &mut current);
            }
        }
        self.end(&mut previous);
    }

    fn end(&mut self, last_step: &mut Vec<(u32, u64)>) {
        last_step
            .drain(..)
            .for_each(|(tool, calls)| *self.ends.entry(tool).or_default() += calls);
    }

    fn sorted(mut self, filter: &Filter) -> Follows {
        let least = filter.min_count.unwrap_or(1);
        self.edges.retain(|_, count| *count >= least);
        self.starts.retain(|_, count| *count >= least);
        self.ends.retain(|_, count| *count >= least);
        let linked = self.edges.keys().flat_map(|&(before, after)| [before, after]);
        let mut used: Vec<u32> = linked
            .chain(self.starts.keys().chain(self.ends.keys()).copied())
            .collect();
        used.sort_unstable();
        used.dedup();
        used.sort_unstable_by_key(|&tool| self.names.name(tool));
        let place: HashMap<u32, usize> = used.iter().copied().zip(0..).collect();
        let in_order = |counts: &HashMap<u32, u64>| {
            used.iter()
                .enumerate()
                .filter_map(|(place, tool)| Some((place, *counts.get(tool)?)))
                .collect()
        };
        let mut edges: Vec<_> = self
            .edges
            .iter()
            .map(|((before, after), &count)| (place[before], place[after], count))
            .collect();
        edges.sort_unstable();
        let tools = used
            .iter()
            .map(|&tool| self.names.name(tool).to_owned())
            .collect();
        Follows {
            tools,
            edges,
            starts: in_order(&self.starts),
            ends: in_order(&self.ends),
        }
    }
}
