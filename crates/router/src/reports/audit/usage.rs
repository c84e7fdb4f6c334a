//! How each tool and server has been used, over the whole history.

use std::ops::ControlFlow;

use hashbrown::{HashMap, HashSet};
use toolcue_bm25::internal::{IndexSnapshot, Query};
use toolcue_catalog::internal::resolve;
use toolcue_cooccur::{CoOccurrenceTracker, Entry, StoreError, Transcript};

/// A tool's first this many requests are enough to show its usual words, and bound the memory.
const MAX_REQUESTS_READ: u32 = 200;

#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Tally {
    pub(super) sessions: u64,
    pub(super) calls: u64,
    pub(super) failed: u64,
}

/// The words of the requests whose first call was to one tool.
#[derive(Debug, Default, Clone)]
pub(super) struct Requests {
    pub(super) count: u32,
    /// By stem.
    pub(super) words: HashMap<u64, UsedWord>,
}

#[derive(Debug, Clone)]
pub(super) struct UsedWord {
    pub(super) spelling: String,
    pub(super) term: Option<u32>,
    pub(super) requests: u32,
}

pub(super) struct Usage<'a> {
    pub(super) sessions: u64,
    pub(super) tools: Vec<Tally>,
    pub(super) servers: HashMap<&'a str, Tally>,
    pub(super) requests: Vec<Requests>,
    /// For each stem, the number of those requests that had it, whatever their tool.
    pub(super) spread: HashMap<u64, u32>,
}

impl<'a> Usage<'a> {
    pub(super) fn read(tracker: &CoOccurrenceTracker, index: &'a IndexSnapshot) -> Result<Self, StoreError> {
        let count = index.catalog().len();
        let (tools, requests) = (vec![Tally::default(); count], vec![Requests::default(); count]);
        let mut usage = Self {
            sessions: 0,
            tools,
            servers: HashMap::new(),
            requests,
            spread: HashMap::new(),
        };
        tracker.for_each_entry(|entry| {
            if let Entry::Session(transcript) = entry {
                usage.add_calls(&transcript, index);
                usage.add_requests(&transcript, index);
            }
            ControlFlow::Continue(())
        })?;
        Ok(usage)
    }

    fn add_calls(&mut self, transcript: &Transcript, index: &'a IndexSnapshot) {
        self.sessions += u64::from(transcript.calls().next().is_some());
        let (mut tools_seen, mut servers_seen) = (HashSet::new(), HashSet::new());
        for call in transcript.calls() {
            let Some(tool) = resolve(index.catalog(), &call.tool) else {
                continue;
            };
            let add = |tally: &mut Tally, first: bool| {
                tally.sessions += u64::from(first);
                tally.calls += 1;
                tally.failed += u64::from(!call.succeeded());
            };
            add(&mut self.tools[tool], tools_seen.insert(tool));
            if let Some(server) = index.catalog().tools()[tool].server() {
                add(
                    self.servers.entry(server).or_default(),
                    servers_seen.insert(server),
                );
            }
        }
    }

    fn add_requests(&mut self, transcript: &Transcript, index: &IndexSnapshot) {
        for turn in transcript.turns.iter().filter(|turn| !turn.request.is_empty()) {
            let first = turn.calls.iter().find(|call| call.succeeded());
            let Some(tool) = first.and_then(|call| resolve(index.catalog(), &call.tool)) else {
                continue;
            };
            let requests = &mut self.requests[tool];
            if requests.count == MAX_REQUESTS_READ {
                continue;
            }
            requests.count += 1;
            let query = Query::words_of(&turn.request, index);
            for word in query.words.iter().filter(|word| !word.light) {
                let unseen = || UsedWord {
                    spelling: query.spelling(word).to_lowercase(),
                    term: word.term,
                    requests: 0,
                };
                requests.words.entry(word.stem).or_insert_with(unseen).requests += 1;
                *self.spread.entry(word.stem).or_default() += 1;
            }
        }
    }
}
