//! OpenTelemetry GenAI spans in OTLP JSON. They arrive in any order, so a file is sorted at its end.

use hashbrown::HashMap;
use serde_json::Value;
use toolcue_cooccur::Transcript;
use xxhash_rust::xxh3::xxh3_64;

use super::draft::Draft;
use super::output::Halt;
use super::text::{self, field, list};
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
    is_mcp: bool,
    failed: bool,
}

/// A call with what its ancestors and its trace say about it.
struct Placed {
    session: u32,
    span: usize,
    request: Option<u32>,
    /// The ancestor that holds the request, if one does.
    asker: Option<usize>,
}

pub(super) fn is_record(record: &Value) -> bool {
    let keys = ["resourceSpans", "resource_spans", "batches", "resourceMetrics", "resourceLogs"];
    keys.iter().any(|key| record[key].is_array())
}

/// OTLP JSON is camelCase, but protobuf printers also write the fields' own names.
fn either<'a>(object: &'a Value, camel: &str, snake: &str) -> &'a Value {
    object.get(camel).unwrap_or(&object[snake])
}

impl Spans {
    pub(super) fn take(&mut self, record: &Value) -> Result<(), String> {
        let resources =
            list(either(record, "resourceSpans", "resource_spans")).iter().chain(list(&record["batches"]));
        let scopes = resources.flat_map(|resource| list(either(resource, "scopeSpans", "scope_spans")));
        let mut outcome = Ok(());
        for span in scopes.flat_map(|scope| list(&scope["spans"])) {
            outcome = outcome.and(self.add(span));
        }
        outcome
    }

    fn add(&mut self, span: &Value) -> Result<(), String> {
        let attribute = |key: &str| {
            list(&span["attributes"]).iter().find(|pair| pair["key"] == key).map(|pair| plain(&pair["value"]))
        };
        let text = |key| attribute(key).as_ref().and_then(text::id);
        let id = |camel, snake| either(span, camel, snake).as_str().filter(|id| !id.is_empty());
        let nanos = |camel, snake| {
            let time = either(span, camel, snake);
            time.as_u64().or_else(|| time.as_str()?.parse().ok()).or_else(|| Some(time.as_f64()? as u64))
        };
        let operation = text("gen_ai.operation.name").unwrap_or_default();
        let is_mcp = text("mcp.method.name").is_some_and(|method| method == "tools/call");
        let tool = if operation == "execute_tool" || is_mcp {
            let in_title = || Some(field(span, "name")?.split_once(' ')?.1.to_owned());
            let name = text("gen_ai.tool.name").or_else(in_title).filter(|name| !name.is_empty());
            Some(name.ok_or("a tool span has no gen_ai.tool.name")?)
        } else {
            None
        };
        let trace = self.texts.number(id("traceId", "trace_id").ok_or("a span has no traceId")?);
        // Exporters send a batch again when they miss its acknowledgement.
        if let Some(own) = id("spanId", "span_id")
            && self.by_id.try_insert((trace, xxh3_64(own.as_bytes())), self.spans.len()).is_err()
        {
            return Ok(());
        }
        let (start, code) = (nanos("startTimeUnixNano", "start_time_unix_nano"), &span["status"]["code"]);
        let mut number = |text: Option<String>| text.map(|text| self.texts.number(&text));
        let span = Span {
            trace,
            parent: id("parentSpanId", "parent_span_id").map(|parent| xxh3_64(parent.as_bytes())),
            start: start.unwrap_or(0),
            end: nanos("endTimeUnixNano", "end_time_unix_nano").unwrap_or(0),
            tool: number(tool),
            conversation: number(text("gen_ai.conversation.id")),
            request: number(attribute("gen_ai.input.messages").and_then(last_request)),
            is_agent: operation == "invoke_agent",
            is_mcp,
            failed: code.as_f64() == Some(2.0)
                || code == "2"
                || code == "STATUS_CODE_ERROR"
                || attribute("error.type").is_some(),
        };
        self.spans.push(span);
        Ok(())
    }

    /// The span's parent, its parent's parent and so on.
    fn ancestors(&self, span: usize) -> impl Iterator<Item = usize> {
        let parent = |&at: &usize| self.by_id.get(&(self.spans[at].trace, self.spans[at].parent?)).copied();
        std::iter::successors(parent(&span), parent).take(MAX_DEPTH)
    }

    /// The outer call that this span records again, from the MCP client's or server's side.
    fn same_call(&self, at: usize) -> Option<usize> {
        let span = &self.spans[at];
        let within_agent = self.ancestors(at).take_while(|&outer| !self.spans[outer].is_agent);
        let calls = within_agent.filter(|&outer| self.spans[outer].tool.is_some());
        calls.take_while(|&outer| span.is_mcp || self.spans[outer].tool == span.tool).last()
    }

    fn placed_calls(&mut self) -> Vec<Placed> {
        let mut order: Vec<usize> = (0..self.spans.len()).collect();
        order.sort_by_key(|&at| self.spans[at].start);
        let conversations: HashMap<u32, u32> = (order.iter().rev())
            .filter_map(|&at| Some((self.spans[at].trace, self.spans[at].conversation?)))
            .collect();
        let (mut calls, mut latest_requests) = (Vec::new(), HashMap::new());
        for at in order {
            let span = &self.spans[at];
            latest_requests.extend(span.request.map(|request| (span.trace, request)));
            if span.tool.is_none() {
                continue;
            }
            if let Some(outer) = self.same_call(at) {
                self.spans[outer].failed |= self.spans[at].failed;
                continue;
            }
            let conversation =
                [at].into_iter().chain(self.ancestors(at)).find_map(|at| self.spans[at].conversation);
            let session =
                conversation.or_else(|| conversations.get(&span.trace).copied()).unwrap_or(span.trace);
            let asker = self.ancestors(at).filter(|&outer| self.spans[outer].request.is_some()).last();
            let request =
                asker.map_or_else(|| latest_requests.get(&span.trace).copied(), |at| self.spans[at].request);
            calls.push(Placed { session, span: at, request, asker });
        }
        calls.sort_by_key(|call| call.session);
        calls
    }

    pub(super) fn finish(mut self, mut emit: impl FnMut(Transcript) -> Result<(), Halt>) -> Result<(), Halt> {
        let calls = self.placed_calls();
        calls.chunk_by(|a, b| a.session == b.session).try_for_each(|session| emit(self.transcript(session)))
    }

    fn transcript(&self, calls: &[Placed]) -> Transcript {
        let mut draft = Draft::default();
        draft.name = calls.first().map(|call| self.texts.name(call.session).to_owned());
        let (mut turn, mut step_parent, mut step_end) = (None, None, 0);
        for call in calls {
            let span = &self.spans[call.span];
            draft.now = (span.start > 0).then(|| times::system_time((span.start / 1_000) as i64));
            let own_turn = Some((span.trace, call.request, call.asker));
            if turn != own_turn {
                turn = own_turn;
                draft.ask(call.request.map_or("", |request| self.texts.name(request)));
                step_end = 0;
            }
            if span.parent != step_parent || span.start >= step_end {
                draft.end_step();
                (step_parent, step_end) = (span.parent, 0);
            }
            step_end = step_end.max(span.end);
            if let Some(tool) = span.tool {
                draft.call(self.texts.name(tool).to_owned(), None, span.failed);
            }
        }
        draft.finish()
    }
}

/// An OTLP `AnyValue` as ordinary JSON.
fn plain(value: &Value) -> Value {
    let Some((kind, inner)) = value.as_object().and_then(|fields| fields.iter().next()) else {
        return value.clone();
    };
    let values = list(&inner["values"]).iter();
    match kind.as_str() {
        "arrayValue" | "array_value" => values.map(plain).collect(),
        "kvlistValue" | "kvlist_value" => {
            values.filter_map(|pair| Some((field(pair, "key")?, plain(&pair["value"])))).collect()
        }
        _ => inner.clone(),
    }
}

fn last_request(messages: Value) -> Option<String> {
    let messages = match messages {
        Value::String(json) => serde_json::from_str(&json).ok()?,
        structured => structured,
    };
    let is_result = |part: &Value| matches!(field(part, "type"), Some("tool_call_response" | "tool_result"));
    let users = list(&messages).iter().rev().filter(|message| message["role"] == "user");
    let contents = users.map(|message| message.get("parts").unwrap_or(&message["content"]));
    contents.filter(|content| !list(content).iter().any(is_result)).find_map(text::request)
}
