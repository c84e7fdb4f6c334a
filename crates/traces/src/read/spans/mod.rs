//! Traces of spans. They arrive in any order, so a file is sorted at its end.
//!
//! [`formats`] maps each exporter's JSON onto one span record, and [`conventions`] reads its attributes.

mod conventions;
mod formats;
mod platforms;

use hashbrown::{HashMap, HashSet};
use serde_json::Value;
use toolcue_cooccur::Transcript;
use xxhash_rust::xxh3::xxh3_64;

use self::conventions::Convention;
pub(super) use self::formats::{DIVISIBLE_KEYS, Format};
use self::formats::{SpanRecord, for_each_span};
use super::draft::{Draft, ToolCall};
use super::messages::text;
use super::output::{Halt, Output};
use super::wrappers::Unwrapped;
use crate::names::Names;
use crate::times;

/// How many ancestors are looked at. It also ends a cycle of parents.
const MAX_DEPTH: usize = 128;

#[derive(Default)]
pub(super) struct Spans {
    spans: Vec<Span>,
    by_id: HashMap<(u32, u64), usize>,
    /// Trace ids, conversation ids, requests and tool names.
    texts: Names,
    /// The data that only a few spans have is kept in maps, by the span's position.
    unwrapped: HashMap<usize, Unwrapped>,
    unwrapped_bytes: usize,
    other_conversations: HashMap<usize, u32>,
    other_requests: HashMap<usize, u32>,
}

struct Span {
    trace: u32,
    parent: Option<u64>,
    start: u64,
    end: u64,
    tool: Option<u32>,
    conversation: Option<u32>,
    request: Option<u32>,
    is_agent: bool,
    convention: Convention,
    failed: bool,
}

/// A call with what its ancestors and its trace say about it.
struct Placed {
    session: u32,
    span: u32,
    request: Option<u32>,
    other_request: Option<u32>,
    /// The ancestor that holds the request, if one does.
    asker: Option<u32>,
}

impl Spans {
    /// About how much memory the spans take, and will take to sort.
    pub(super) fn bytes(&self) -> usize {
        256 * self.spans.len() + self.texts.bytes() + self.unwrapped_bytes
    }

    pub(super) fn take(&mut self, record: &Value) -> Result<(), String> {
        let mut outcome = Ok(());
        for_each_span(record, &mut |span| {
            let added = self.add(span);
            if outcome.is_ok() {
                outcome = added;
            }
        });
        outcome
    }

    fn add(&mut self, record: SpanRecord) -> Result<(), String> {
        let (meaning, at) = (record.meaning?, self.spans.len());
        let trace = self.texts.number(record.trace.ok_or("a span has no traceId")?);
        // Exporters send a batch again when they miss its acknowledgement.
        if let Some(own) = record.id
            && self
                .by_id
                .try_insert((trace, xxh3_64(own.as_bytes())), at)
                .is_err()
        {
            return Ok(());
        }
        let mut number = |text: Option<String>| text.map(|text| self.texts.number(&text));
        self.spans.push(Span {
            trace,
            parent: record.parent.map(|parent| xxh3_64(parent.as_bytes())),
            start: record.start,
            end: record.end,
            tool: number(meaning.tool),
            conversation: number(meaning.conversation),
            request: number(meaning.request),
            is_agent: meaning.is_agent,
            convention: meaning.convention,
            failed: record.failed || meaning.has_error,
        });
        if let Some(conversation) = number(meaning.other_conversation) {
            self.other_conversations.insert(at, conversation);
        }
        if let Some(request) = number(meaning.other_request) {
            self.other_requests.insert(at, request);
        }
        if let Some(unwrapped) = meaning.unwrapped {
            self.unwrapped_bytes += 256 + unwrapped.tool.len();
            self.unwrapped.insert(at, unwrapped);
        }
        Ok(())
    }

    /// The span's parent, its parent's parent and so on.
    fn ancestors(&self, span: usize) -> impl Iterator<Item = usize> {
        let parent = |&at: &usize| {
            self.by_id
                .get(&(self.spans[at].trace, self.spans[at].parent?))
                .copied()
        };
        std::iter::successors(parent(&span), parent).take(MAX_DEPTH)
    }

    /// The outer call that this span records again, from the MCP client's or server's side.
    fn same_call(&self, at: usize) -> Option<usize> {
        let span = &self.spans[at];
        let within_agent = self
            .ancestors(at)
            .take_while(|&outer| !self.spans[outer].is_agent);
        let calls = within_agent.filter(|&outer| self.spans[outer].tool.is_some());
        calls
            .take_while(|&outer| span.convention == Convention::Mcp || self.spans[outer].tool == span.tool)
            .last()
    }

    /// Lets the GenAI conventions decide wherever a trace follows them, and the others count elsewhere.
    fn merge_conventions(&mut self) {
        if self.other_conversations.is_empty()
            && self.spans.iter().all(|span| span.convention != Convention::Other)
        {
            return;
        }
        let mut gen_ai_traces = HashSet::new();
        for at in 0..self.spans.len() {
            if self.spans[at].tool.is_none() || self.spans[at].convention == Convention::Other {
                continue;
            }
            gen_ai_traces.insert(self.spans[at].trace);
            // Two instrumentations can each record one call.
            while let Some(outer) = self
                .same_call(at)
                .filter(|&outer| self.spans[outer].convention == Convention::Other)
            {
                self.spans[outer].tool = None;
                self.spans[at].failed |= self.spans[outer].failed;
            }
        }
        for (&at, &conversation) in &self.other_conversations {
            let span = &mut self.spans[at];
            if !gen_ai_traces.contains(&span.trace) {
                span.conversation = span.conversation.or(Some(conversation));
            }
        }
    }

    fn placed_calls(&mut self) -> Vec<Placed> {
        let mut order: Vec<usize> = (0..self.spans.len()).collect();
        order.sort_by_key(|&at| self.spans[at].start);
        let conversations: HashMap<u32, u32> = (order.iter().rev())
            .filter_map(|&at| Some((self.spans[at].trace, self.spans[at].conversation?)))
            .collect();
        let (mut calls, mut latest_requests, mut latest_other_requests) =
            (Vec::new(), HashMap::new(), HashMap::new());
        for at in order {
            let span = &self.spans[at];
            if let Some(request) = span.request {
                latest_requests.insert(span.trace, request);
            }
            // What a tool asks of a model is made of its arguments and its data.
            if let Some(&request) = self.other_requests.get(&at)
                && self.ancestors(at).all(|outer| self.spans[outer].tool.is_none())
            {
                latest_other_requests.insert(span.trace, request);
            }
            if span.tool.is_none() {
                continue;
            }
            if let Some(outer) = self.same_call(at) {
                self.spans[outer].failed |= self.spans[at].failed;
                continue;
            }
            let conversation = [at]
                .into_iter()
                .chain(self.ancestors(at))
                .find_map(|at| self.spans[at].conversation);
            let session = conversation
                .or_else(|| conversations.get(&span.trace).copied())
                .unwrap_or(span.trace);
            let asker = self
                .ancestors(at)
                .filter(|&outer| self.spans[outer].request.is_some())
                .last();
            let request = asker.map_or_else(
                || latest_requests.get(&span.trace).copied(),
                |at| self.spans[at].request,
            );
            let mut other_request = None;
            if request.is_none() && !self.other_requests.is_empty() {
                let outermost = self
                    .ancestors(at)
                    .filter_map(|outer| self.other_requests.get(&outer))
                    .last();
                other_request = outermost.or(latest_other_requests.get(&span.trace)).copied();
            }
            calls.push(Placed {
                session,
                span: at as u32,
                request,
                other_request,
                asker: asker.map(|at| at as u32),
            });
        }
        calls.sort_by_key(|call| call.session);
        calls
    }

    pub(super) fn finish(mut self, output: &mut Output) -> Result<(), Halt> {
        self.merge_conventions();
        let calls = self.placed_calls();
        calls
            .chunk_by(|a, b| a.session == b.session)
            .try_for_each(|session| {
                let transcript = self.transcript(session, output)?;
                output.entry(transcript, "spans")
            })
    }

    fn transcript(&mut self, calls: &[Placed], output: &Output) -> Result<Transcript, Halt> {
        let mut draft = Draft::default();
        draft.name = calls.first().map(|call| self.texts.name(call.session).to_owned());
        let spans = &self.spans;
        let time = |call: &Placed| {
            let start = spans[call.span as usize].start;
            (start > 0).then(|| times::system_time((start / 1_000) as i64))
        };
        let turn_of = |call: &Placed| (spans[call.span as usize].trace, call.request, call.asker);
        for turn in calls.chunk_by(|a, b| turn_of(a) == turn_of(b)) {
            let text = |number: Option<u32>| number.map_or("", |number| self.texts.name(number));
            draft.now = time(&turn[0]);
            draft.ask(text::typed(text(turn[0].request.or(turn[0].other_request))).unwrap_or_default());
            let (mut step_start, mut step_end) = (turn[0].span as usize, 0);
            for call in turn {
                let (at, span) = (call.span as usize, &spans[call.span as usize]);
                if span.start >= step_end || !self.are_siblings(step_start, at) {
                    draft.end_step();
                    (step_start, step_end) = (at, 0);
                }
                step_end = step_end.max(span.end);
                output.hold(self.bytes() + draft.bytes())?;
                draft.now = time(call);
                draft.call(ToolCall {
                    failed: span.failed,
                    ..ToolCall::new(text(span.tool), None)
                });
                if let Some(unwrapped) = self.unwrapped.remove(&at) {
                    draft.unwrap_latest(unwrapped);
                }
            }
        }
        Ok(draft.finish())
    }

    fn are_siblings(&self, one: usize, other: usize) -> bool {
        // LangGraph gives each of a step's calls a parent of its own.
        let grandparent = |at| {
            self.ancestors(at)
                .nth(1)
                .filter(|_| self.spans[at].convention == Convention::Other)
        };
        self.spans[one].parent == self.spans[other].parent
            || grandparent(one).is_some_and(|shared| Some(shared) == grandparent(other))
    }
}
