//! How each tool and server has been used, over the whole history.

use std::ops::ControlFlow;

use hashbrown::{HashMap, HashSet};
use toolcue_bm25::internal::{IndexSnapshot, Query};
use toolcue_catalog::internal::{built_in_calls, resolve};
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
    /// Calls to tools that are neither in the catalog nor a host's own.
    pub(super) calls_outside: u64,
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
            calls_outside: 0,
            tools,
            servers: HashMap::new(),
            requests,
            spread: HashMap::new(),
        };
        tracker.for_each_entry(|entry| {
            match entry {
                Entry::Session(transcript) => {
                    usage.add_session(&transcript, index);
                    usage.add_requests(&transcript, index);
                }
                // A bare pair shows that its tools are used, but not in what share of sessions.
                Entry::Pair(pair) => {
                    for name in [pair.before, pair.after] {
                        match resolve(index.catalog(), &name) {
                            Some(tool) => usage.add_call(tool, false, index),
                            None => usage.calls_outside += 1,
                        }
                    }
                }
                _ => {}
            }
            ControlFlow::Continue(())
        })?;
        Ok(usage)
    }

    fn add_session(&mut self, transcript: &Transcript, index: &'a IndexSnapshot) {
        let names: Vec<&str> = transcript.calls().map(|call| &*call.tool).collect();
        let routed_calls = names.len() - built_in_calls(names.iter().copied(), index.catalog()).count();
        self.sessions += u64::from(routed_calls > 0);
        self.calls_outside += routed_calls as u64;
        let (mut tools_seen, mut servers_seen) = (HashSet::new(), HashSet::new());
        for call in transcript.calls() {
            let Some(tool) = resolve(index.catalog(), &call.tool) else {
                continue;
            };
            self.calls_outside -= 1;
            self.add_call(tool, !call.succeeded(), index);
            self.tools[tool].sessions += u64::from(tools_seen.insert(tool));
            if let Some(server) = index.catalog().tools()[tool].server() {
                self.servers.entry(server).or_default().sessions += u64::from(servers_seen.insert(server));
            }
        }
    }

    fn add_call(&mut self, tool: usize, failed: bool, index: &'a IndexSnapshot) {
        let add = |tally: &mut Tally| {
            tally.calls += 1;
            tally.failed += u64::from(failed);
        };
        add(&mut self.tools[tool]);
        if let Some(server) = index.catalog().tools()[tool].server() {
            add(self.servers.entry(server).or_default());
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
