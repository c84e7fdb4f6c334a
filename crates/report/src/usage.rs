//! What the page needs to know of each tool, from one pass over the history.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::SystemTime;

use toolcue_catalog::Catalog;
use toolcue_catalog::internal::built_in_calls;
use toolcue_cooccur::internal::misses;
use toolcue_cooccur::{Call, CoOccurrenceTracker, Link, Placement, StoreError, Transcript, Turn};
use toolcue_traces::Filter;
use toolcue_traces::internal::scan_sessions;

const REQUESTS_PER_TOOL: usize = 3;
const REQUEST_BYTES: usize = 240;
/// The places on a shortlist up to which hits are counted. The last stands for anywhere on it.
pub(crate) const CUTOFFS: [u32; 4] = [1, 3, 5, u32::MAX];

#[derive(Default)]
pub(crate) struct Usage {
    /// The most called first.
    pub(crate) tools: Vec<ToolUsage>,
    /// Sorted by their number of sessions. Sorting by calls would let a few wide parallel steps outweigh all else.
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
    pub(crate) sessions: u64,
    pub(crate) calls: u64,
    pub(crate) failures: u64,
    pub(crate) requests: Vec<String>,
}

/// Refers to tools by their place in [`Usage::tools`].
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) before: usize,
    pub(crate) after: usize,
    pub(crate) sessions: u64,
    /// How many steps with `after` followed one with `before`.
    pub(crate) steps: u64,
}

/// The tools that are a coding agent's own.
pub(crate) fn built_in_tools(
    tracker: &CoOccurrenceTracker,
    catalog: &Catalog,
) -> Result<BTreeSet<String>, StoreError> {
    let mut built_ins = BTreeSet::new();
    scan_sessions(tracker, &Filter::new(), |session| {
        let names: BTreeSet<&str> = session.calls().map(|call| &*call.tool).collect();
        built_ins.extend(built_in_calls(names.iter().copied(), catalog).map(str::to_owned));
    })?;
    Ok(built_ins)
}

/// For each pair of tools, in how many steps the second followed the first. As in the store, a failed call is
/// passed over.
fn pairs(session: &Transcript, places: &HashMap<String, usize>) -> HashMap<(usize, usize), u64> {
    let (mut pairs, mut previous) = (HashMap::new(), HashSet::new());
    for step in session.turns.iter().flat_map(Turn::steps) {
        if step[0].link == Link::AfterGap {
            previous.clear();
        }
        let worked = step.iter().filter(|call| call.succeeded());
        let current: HashSet<usize> = worked.map(|call| places[&call.tool]).collect();
        for &after in &current {
            for &before in &previous {
                *pairs.entry((before, after)).or_default() += 1;
            }
        }
        if !current.is_empty() {
            previous = current;
        }
    }
    pairs
}

impl Usage {
    pub(crate) fn of(
        tracker: &CoOccurrenceTracker,
        filter: &Filter,
        keeps_requests: bool,
    ) -> Result<Self, StoreError> {
        let (mut usage, mut places) = (Self::default(), HashMap::new());
        let mut edges = HashMap::<(usize, usize), (u64, u64)>::new();
        scan_sessions(tracker, filter, |session| {
            usage.add_session(&session, &mut places, keeps_requests);
            for (pair, steps) in pairs(&session, &places) {
                let totals = edges.entry(pair).or_default();
                *totals = (totals.0 + 1, totals.1 + steps);
            }
        })?;
        usage
            .tools
            .sort_by(|a, b| (Reverse(a.calls), &a.name).cmp(&(Reverse(b.calls), &b.name)));
        let mut sorted_place = vec![0; usage.tools.len()];
        for (place, tool) in usage.tools.iter().enumerate() {
            sorted_place[places[&tool.name]] = place;
        }
        let edge = |((before, after), (sessions, steps)): ((usize, usize), _)| Edge {
            before: sorted_place[before],
            after: sorted_place[after],
            sessions,
            steps,
        };
        usage.edges = edges.into_iter().map(edge).collect();
        usage
            .edges
            .sort_by_key(|edge| (Reverse((edge.sessions, edge.steps)), edge.before, edge.after));
        Ok(usage)
    }

    /// `places` says where each tool is in [`Self::tools`].
    fn add_session(
        &mut self,
        session: &Transcript,
        places: &mut HashMap<String, usize>,
        keeps_requests: bool,
    ) {
        let mut seen = HashSet::new();
        for turn in &session.turns {
            let request = if keeps_requests { turn.request.trim() } else { "" };
            for (call, is_miss) in misses(turn) {
                self.add(call, is_miss);
                if !places.contains_key(&call.tool) {
                    places.insert(call.tool.clone(), self.tools.len());
                    self.tools.push(ToolUsage {
                        name: call.tool.clone(),
                        ..ToolUsage::default()
                    });
                }
                let place = places[&call.tool];
                self.tools[place].sessions += u64::from(seen.insert(place));
                self.tools[place].add(!call.succeeded(), request);
            }
        }
    }

    fn add(&mut self, call: &Call, is_miss: bool) {
        self.extend_period(call.at);
        self.shortlisted += u64::from(call.placement != Placement::Unknown);
        let rank = match call.placement {
            Placement::Rank(rank) => rank,
            // The tool joined the list after its first miss, at a rank that was not recorded.
            Placement::Missed if !is_miss => u32::MAX,
            _ => return,
        };
        for (hits, cutoff) in self.hits.iter_mut().zip(CUTOFFS) {
            *hits += u64::from(rank <= cutoff);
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
