//! What the page needs to know of each tool, from one pass over the history.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use toolcue_cooccur::internal::misses;
use toolcue_cooccur::{Call, CoOccurrenceTracker, Placement, StoreError, Transcript};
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

impl Usage {
    pub(crate) fn of(
        tracker: &CoOccurrenceTracker,
        filter: &Filter,
        keeps_requests: bool,
    ) -> Result<Self, StoreError> {
        let (mut usage, mut places) = (Self::default(), HashMap::new());
        scan_sessions(tracker, filter, |session| {
            usage.add_session(&session, &mut places, keeps_requests);
        })?;
        usage
            .tools
            .sort_by(|a, b| (Reverse(a.calls), &a.name).cmp(&(Reverse(b.calls), &b.name)));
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
