//! How LangSmith, MLflow and the OpenAI Agents SDK write a span.

use serde_json::Value;

use super::conventions::{Convention, Meaning, request_in};
use super::formats::{ROOT, SpanRecord, nanos_of, otlp_ids};
use crate::error::excerpt;
use crate::read::fields::{field, first, first_field, get, id, is_set, list, unquoted, whole_number};

pub(super) fn is_langsmith_run(record: &Value) -> bool {
    field(record, "run_type").is_some() && first_field(record, &["id", "trace_id"]).is_some()
}

/// A run, and the runs inside it. `trace` stands in where an export leaves that out.
pub(super) fn langsmith<'a>(run: &'a Value, trace: Option<&'a str>, visit: &mut impl FnMut(SpanRecord<'a>)) {
    let parent = field(run, "parent_run_id");
    let trace = field(run, "trace_id").or(trace).or(parent).or(field(run, "id"));
    let kind = field(run, "run_type").unwrap_or_default().to_ascii_lowercase();
    let metadata = [get(get(run, "extra"), "metadata"), get(run, "metadata")];
    // A run's own `session_id` is its project.
    let thread = |metadata| id(first(metadata, &["thread_id", "session_id", "conversation_id"]));
    let mut meaning = Meaning {
        other_conversation: metadata
            .into_iter()
            .find_map(thread)
            .or(id(get(run, "thread_id"))),
        ..Meaning::default()
    };
    // An inner chain's input is often the output of the one before it.
    if kind == "llm" || kind == "chain" && parent.is_none() {
        meaning.other_request = request_in(get(run, "inputs"));
    }
    let (start, written) = (nanos_of(get(run, "start_time")), field(run, "start_time"));
    let meaning = match (kind.as_str(), field(run, "name"), written) {
        (.., Some(time)) if start == 0 => Err(format!(
            "{:?} is not a time like 2026-03-02T09:00:00Z",
            excerpt(time)
        )),
        ("tool", Some(name), _) => {
            Ok(meaning.calling(name.to_owned(), Convention::Other, get(run, "inputs")))
        }
        ("tool", None, _) => Err("a tool run has no name".to_owned()),
        _ => Ok(meaning),
    };
    let is_error =
        |holder| field(holder, "status").is_some_and(|status| status.eq_ignore_ascii_case("error"));
    visit(SpanRecord {
        trace,
        id: field(run, "id"),
        parent,
        start,
        end: nanos_of(get(run, "end_time")),
        failed: is_set(get(run, "error")) || is_error(run) || is_error(get(get(run, "outputs"), "output")),
        meaning,
    });
    for child in list(get(run, "child_runs")) {
        langsmith(child, trace, visit);
    }
}

/// A trace of the OpenAI Agents SDK, or one of its spans.
pub(super) fn openai_agents(record: &Value) -> SpanRecord<'_> {
    let (data, is_trace) = (get(record, "span_data"), get(record, "object") == "trace");
    let mut meaning = Meaning {
        other_conversation: id(get(record, "group_id")),
        is_agent: get(data, "type") == "agent",
        ..Meaning::default()
    };
    let meaning = match (field(data, "type"), field(data, "name")) {
        (Some("function"), Some(name)) => {
            Ok(meaning.calling(name.to_owned(), Convention::Other, get(data, "input")))
        }
        (Some("function"), None) => Err("a function span has no name".to_owned()),
        (Some("generation" | "response"), _) => {
            meaning.other_request = request_in(get(data, "input"));
            Ok(meaning)
        }
        _ => Ok(meaning),
    };
    SpanRecord {
        trace: field(record, if is_trace { "id" } else { "trace_id" }),
        id: if is_trace { Some(ROOT) } else { field(record, "id") },
        parent: field(record, "parent_id").or(Some(ROOT)).filter(|_| !is_trace),
        start: nanos_of(get(record, "started_at")),
        end: nanos_of(get(record, "ended_at")),
        failed: is_set(get(record, "error")),
        meaning,
    }
}

pub(super) fn is_mlflow_span(span: &Value) -> bool {
    !first(
        get(span, "attributes"),
        &["mlflow.traceRequestId", "mlflow.spanType"],
    )
    .is_null()
}

/// A span of MLflow 2 or 3, with the `info` of its trace. Each attribute is JSON in a string.
pub(super) fn mlflow<'a>(span: &'a Value, info: &Value) -> SpanRecord<'a> {
    let attribute = |key| unquoted(get(get(span, "attributes"), key));
    let (kind, inputs) = (attribute("mlflow.spanType"), attribute("mlflow.spanInputs"));
    let mut record = otlp_ids(span);
    let context = get(span, "context");
    if context.is_object() {
        (record.trace, record.id) = (field(context, "trace_id"), field(context, "span_id"));
        record.parent = field(span, "parent_id");
        record.start = whole_number(get(span, "start_time")).unwrap_or(0);
        record.end = whole_number(get(span, "end_time")).unwrap_or(0);
        record.failed = get(span, "status_code") == "ERROR";
    }
    let metadata = first(info, &["trace_metadata", "request_metadata"]);
    let mut meaning = Meaning {
        other_conversation: id(get(metadata, "mlflow.trace.session"))
            .or_else(|| id(&attribute("session.id"))),
        is_agent: *kind == "AGENT",
        ..Meaning::default()
    };
    if *kind == "TOOL" {
        let name = field(span, "name").ok_or_else(|| "a tool span has no name".to_owned());
        record.meaning = name.map(|name| meaning.calling(name.to_owned(), Convention::Other, &inputs));
        return record;
    }
    if record.parent.is_none() || *kind == "LLM" || *kind == "CHAT_MODEL" {
        meaning.other_request = request_in(&inputs);
    }
    record.meaning = Ok(meaning);
    record
}
