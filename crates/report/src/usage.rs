//! What the page needs to know of each tool, from one pass over the history.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::time::SystemTime;

use toolcue_cooccur::{Call, CoOccurrenceTracker, Entry, Placement, StoreError};

const REQUESTS_PER_TOOL: usize = 3;
const REQUEST_BYTES: usize = 240;
/// The places on a shortlist up to which hits are counted. The last stands for anywhere on it.
pub(crate) const CUTOFFS: [u32; 4] = [1, 3, 5, u32::MAX];

#[derive(Default)]
pub(crate) struct Usage {
    /// The most called first.
    pub(crate) tools: Vec<ToolUsage>,
    /// The strongest first.
    pub(crate) edges: Vec<Edge>,
    /// The first and the last call.
    pub(crate) period: Option<(SystemTime, SystemTime)>,
    /// Calls that were made while a shortlist was shown.
    pub(crate) shortlisted: u64,
    pub(crate) hits: [u64; CUTOFFS.len()],
}

#[derive(Default)]
pub(crate) struct ToolUsage {
    pub(crate) name: String,
    pub(crate) calls: u64,
    pub(crate) failures: u64,
    pub(crate) requests: Vec<String>,
}

/// Refers to tools by their place in [`Usage::tools`].
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) before: usize,
    pub(crate) after: usize,
    pub(crate) count: u64,
}

impl Usage {
    pub(crate) fn of(tracker: &CoOccurrenceTracker, keeps_requests: bool) -> Result<Self, StoreError> {
        let (mut usage, mut tools) = (Self::default(), HashMap::<String, ToolUsage>::new());
        tracker.for_each_entry(|entry| {
            match entry {
                Entry::Session(session) => {
                    for turn in session.turns {
                        let request = if keeps_requests { turn.request.trim() } else { "" };
                        for call in turn.calls {
                            usage.add(&call);
                            let failed = !call.succeeded();
                            tools.entry(call.tool).or_default().add(failed, request);
                        }
                    }
                }
                Entry::Pair(pair) => {
                    usage.extend_period(pair.at);
                    [pair.before, pair.after]
                        .into_iter()
                        .for_each(|tool| tools.entry(tool).or_default().add(false, ""));
                }
                _ => {}
            }
            ControlFlow::Continue(())
        })?;
        usage.tools = tools
            .into_iter()
            .map(|(name, tool)| ToolUsage { name, ..tool })
            .collect();
        usage
            .tools
            .sort_by(|a, b| (Reverse(a.calls), &a.name).cmp(&(Reverse(b.calls), &b.name)));

        let places: HashMap<&String, usize> = usage.tools.iter().map(|tool| &tool.name).zip(0..).collect();
        for (before, row) in tracker.export() {
            // A tool is missing only if another process has just called it for the first time.
            let edge = |(after, &count)| {
                Some(Edge {
                    before: *places.get(&before)?,
                    after: *places.get(after)?,
                    count,
                })
            };
            usage.edges.extend(row.iter().filter_map(edge));
        }
        usage
            .edges
            .sort_by_key(|edge| (Reverse(edge.count), edge.before, edge.after));
        Ok(usage)
    }

    fn add(&mut self, call: &Call) {
        self.extend_period(call.at);
        self.shortlisted += u64::from(call.placement != Placement::Unknown);
        if let Placement::Rank(rank) = call.placement {
            self.hits
                .iter_mut()
                .zip(CUTOFFS)
                .for_each(|(hits, cutoff)| *hits += u64::from(rank <= cutoff));
        }
    }

    fn extend_period(&mut self, at: Option<SystemTime>) {
        if let Some(at) = at {
            self.period = Some(
                self.period
                    .map_or((at, at), |(first, last)| (first.min(at), last.max(at))),
            );
        }
    }
}

impl ToolUsage {
    fn add(&mut self, failed: bool, request: &str) {
        self.calls += 1;
        self.failures += u64::from(failed);
        if !request.is_empty() && self.requests.len() < REQUESTS_PER_TOOL {
            let (start, rest) = request.split_at(request.floor_char_boundary(REQUEST_BYTES));
            let request = format!("{start}{}", if rest.is_empty() { "" } else { "…" });
            if !self.requests.contains(&request) {
                self.requests.push(request);
            }
        }
    }
}
