//! A conversation of which only the searches and the calls are seen, as in the gateway.
//!
//! A search stands for the user's request, and the timing of calls tells which are one step. Schemas reach the model
//! in results, so the session keeps track of those that it holds. Nothing here ranks or writes under the
//! conversation's lock, since that would stall the relay.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use toolcue_catalog::Tool;
use toolcue_cooccur::internal::{CONTEXT_BYTES, head, history, refresh, try_record};
use toolcue_cooccur::{Call, Outcome, Placement, StoreError};

use super::{Conversation, SearchResult, Session, Shared};
use crate::engine::Route;
use crate::{Error, Limits};

/// The least probability at which a schema is sent unasked. On training sessions, each search that it saved
/// cost about 440 tokens of unused schemas, and each further one at half this value about 1,500.
pub const DEFAULT_CONFIDENCE: f32 = 0.1;
/// A model is trusted to remember this many schemas.
const KEPT_SCHEMAS: usize = 256;
/// Of the searches since the last call, this many become turns.
const MAX_WAITING_SEARCHES: usize = 8;

#[derive(Clone, Default)]
pub(super) struct Relay {
    /// The tools whose schemas were sent, the latest first, and whether each came unasked.
    held: VecDeque<(Tool, bool)>,
    /// The searches since the last call.
    waiting: VecDeque<Arc<RelayedSearch>>,
    /// The latest search that became a turn, and the query of it that the current turn stands for.
    current: Option<(Arc<RelayedSearch>, usize)>,
    /// The requests that are to be written with the next call.
    unwritten: Vec<String>,
}

/// A search's queries, each with what it found. Several sessions may be given one, and it becomes a turn of
/// whichever makes a call first.
#[derive(Debug)]
pub struct RelayedSearch {
    queries: Vec<(String, Vec<Tool>)>,
    is_claimed: AtomicBool,
}

/// A tool whose schema is worth sending unasked.
#[derive(Debug, Clone)]
pub struct LikelyTool {
    /// As the catalog has it now.
    pub tool: Tool,
    /// The probability that the rest of the conversation uses it.
    pub probability: f32,
}

/// A call that has begun and has no result yet.
#[derive(Debug)]
#[must_use]
pub struct PendingCall {
    call: Call,
    /// How many steps the conversation had when the call began.
    steps_before: u64,
}

/// A call that its session goes by already, and the store does not have yet. Write calls in the order of their ends.
#[must_use]
pub struct UnwrittenCall {
    session: Arc<Shared>,
    requests: Vec<String>,
    call: Call,
}

impl Relay {
    /// Whether the model was sent this tool's schema, as it is now.
    pub(super) fn holds(&self, tool: &Tool) -> bool {
        self.held.iter().any(|(held, _)| held == tool)
    }
}

impl RelayedSearch {
    /// One that no session has claimed.
    pub fn new(queries: Vec<(String, Vec<Tool>)>) -> Arc<Self> {
        Arc::new(Self {
            queries,
            is_claimed: AtomicBool::new(false),
        })
    }
}

impl Conversation {
    /// Starts a turn with the query that ranked this tool highest, unless that is the current turn. The first query
    /// stands in if none found it.
    fn ask_for(&mut self, tool: &str, search: Arc<RelayedSearch>, current: Option<usize>) {
        let rank_in = |at: usize| search.queries[at].1.iter().position(|found| found.name() == tool);
        let best = (0..search.queries.len())
            .filter_map(|at| Some((rank_in(at)?, Some(at) != current, at)))
            .min();
        let at = best.map(|(.., at)| at).or(current).unwrap_or(0);
        if let Some((query, found)) = search.queries.get(at).filter(|_| Some(at) != current) {
            self.ask("", query);
            self.shown = Some(found.clone());
            self.relay.unwritten.push(query.clone());
            self.relay.current = Some((search, at));
        }
    }
}

#[doc(hidden)]
impl Session {
    /// Searches with several queries, and notes nothing. Tools whose schemas the model holds take none of the budget.
    pub fn search_all(&self, queries: &[String], limits: &Limits) -> Result<SearchResult, Error> {
        let mut conversation = self.lock().clone();
        let view = self.view(&mut conversation, None, limits)?;
        conversation.search(&view, queries, usize::MAX)
    }

    /// Notes a search. It becomes a turn with the next call.
    pub fn add_search(&self, search: Arc<RelayedSearch>) {
        let waiting = &mut self.lock().relay.waiting;
        if waiting.len() == MAX_WAITING_SEARCHES {
            waiting.pop_front();
        }
        waiting.push_back(search);
    }

    /// Whether the model was sent this tool's schema, as it is now.
    pub fn holds(&self, tool: &Tool) -> bool {
        self.lock().relay.holds(tool)
    }

    /// Notes that a tool's schema goes to the model.
    pub fn add_schema(&self, tool: &Tool, is_unasked: bool) {
        let held = &mut self.lock().relay.held;
        held.retain(|(known, _)| known.name() != tool.name());
        held.truncate(KEPT_SCHEMAS - 1);
        held.push_front((tool.clone(), is_unasked));
    }

    /// For a model that may no longer have them.
    pub fn forget_schemas(&self) {
        self.lock().relay.held.clear();
    }

    /// What to send unasked with the answer to this search. See [`Session::likely_after_call`].
    pub fn likely_after_search(
        &self,
        query: &str,
        found: &SearchResult,
        limits: &Limits,
        bounds: (f32, usize),
    ) -> Result<Vec<LikelyTool>, Error> {
        let mut after = self.lock().clone();
        after.ask("", query);
        self.likely(after, &found.names(), limits, bounds)
    }

    /// What to send unasked with the result of this call, which has not finished yet. That is each tool that the
    /// model lacks and the rest of the conversation is likely to use, the likeliest first. `bounds` are the least
    /// probability and the most tokens.
    pub fn likely_after_call(
        &self,
        called: &str,
        limits: &Limits,
        bounds: (f32, usize),
    ) -> impl FnOnce() -> Result<Vec<LikelyTool>, Error> + use<> {
        // The copy is taken now, since the call may finish before the caller's thread gets to the work.
        let (session, mut after, called, limits) = (
            self.clone(),
            self.lock().clone(),
            called.to_owned(),
            limits.clone(),
        );
        move || {
            after.add_call(Call::new(&called, Outcome::Ok));
            session.likely(after, &[&called], &limits, bounds)
        }
    }

    fn likely(
        &self,
        mut after: Conversation,
        known: &[&str],
        limits: &Limits,
        (least, mut tokens): (f32, usize),
    ) -> Result<Vec<LikelyTool>, Error> {
        refresh(&self.shared.tracker);
        if known.is_empty() || history(&self.shared.tracker).name_count() == 0 {
            return Ok(Vec::new());
        }
        let view = self.view(&mut after, None, limits)?;
        let route = Route {
            found: known,
            ..Route::new(&after.transcript, &view.limits, Some(after.key))
        };
        let mut likely = Vec::new();
        for (tool, probability, cost) in view.engine.likely_tools(route, least)? {
            if cost <= tokens && !known.contains(&tool.name()) && !after.relay.holds(&tool) {
                tokens -= cost;
                likely.push(LikelyTool { tool, probability });
            }
        }
        Ok(likely)
    }

    /// Notes where the model saw a tool that it is about to call. `tool` is its exact name in the catalog.
    pub fn begin_call(&self, tool: &str) -> PendingCall {
        let conversation = &mut *self.lock();
        for search in std::mem::take(&mut conversation.relay.waiting) {
            if !search.is_claimed.swap(true, Relaxed) {
                conversation.ask_for(tool, search, None);
            }
        }
        if let Some((search, at)) = conversation.relay.current.clone() {
            conversation.ask_for(tool, search, Some(at));
        }
        let mut call = Call::new(tool, Outcome::Failed);
        let came_unasked = conversation
            .relay
            .held
            .iter()
            .any(|(held, is_unasked)| *is_unasked && held.name() == tool);
        call.placement = if came_unasked {
            Placement::Rank(1)
        } else {
            conversation.placement(tool)
        };
        PendingCall {
            call,
            steps_before: conversation.steps,
        }
    }

    /// Adds the call to the conversation. The start of `result` informs its later searches, and is never stored.
    pub fn finish_call(&self, pending: PendingCall, outcome: Outcome, result: &str) -> UnwrittenCall {
        let (mut conversation, mut call) = (self.lock(), pending.call);
        call.outcome = outcome;
        // A call that began before the latest step's result came cannot have been chosen because of it.
        if conversation.steps > pending.steps_before {
            call = call.together();
        }
        let mut with_result = call.clone();
        head(result, CONTEXT_BYTES).clone_into(&mut with_result.result);
        conversation.add_call(with_result);
        let requests = std::mem::take(&mut conversation.relay.unwritten);
        UnwrittenCall {
            session: Arc::clone(&self.shared),
            requests,
            call,
        }
    }
}

impl UnwrittenCall {
    /// The size of its texts.
    pub fn bytes(&self) -> usize {
        self.call.tool.len() + self.requests.iter().map(String::len).sum::<usize>()
    }

    /// Writes it, unless that would wait for another writer or for `fsync`.
    pub fn try_write(&mut self) -> Option<Result<(), StoreError>> {
        let recorder = &mut self.session.recording.lock().recorder;
        self.requests.drain(..).for_each(|request| recorder.ask(&request));
        try_record(recorder, &self.call)
    }

    /// Writes it, and waits for the store if it must.
    pub fn write(self) -> Result<(), StoreError> {
        let recorder = &mut self.session.recording.lock().recorder;
        self.requests.iter().for_each(|request| recorder.ask(request));
        recorder.record(self.call)
    }
}
