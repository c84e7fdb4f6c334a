//! Which format a record of spans is in, and how OTLP, Jaeger and Langfuse write one.

use serde_json::Value;

use super::conventions::{Convention, Meaning, request_in};
use super::platforms;
use crate::read::fields::{field, first, first_field, get, id, list, whole_number};
use crate::times;

const LANGFUSE_TYPES: [&str; 10] = [
    "TOOL",
    "AGENT",
    "GENERATION",
    "SPAN",
    "EVENT",
    "CHAIN",
    "RETRIEVER",
    "EMBEDDING",
    "EVALUATOR",
    "GUARDRAIL",
];
/// The id that is given to a trace's own record, as the parent of its outermost spans.
pub(super) const ROOT: &str = "trace";
/// What query APIs put around their answers.
const ENVELOPES: [&str; 5] = ["data", "trace", "result", "runs", "traces"];
/// OTLP JSON is camelCase, but protobuf printers also write the fields' own names. Tempo has older ones.
const RESOURCE_KEYS: [&str; 3] = ["resourceSpans", "resource_spans", "batches"];
const SCOPE_KEYS: [&str; 4] = [
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "instrumentation_library_spans",
];
/// The keys under which a large export can be read a part at a time.
pub(in crate::read) const DIVISIBLE_KEYS: [&str; 13] = [
    "runs",
    "traces",
    "data",
    "trace",
    "result",
    "resourceSpans",
    "resource_spans",
    "batches",
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "spans",
    "observations",
];

/// A span as any format records it.
pub(super) struct SpanRecord<'a> {
    pub(super) trace: Option<&'a str>,
    pub(super) id: Option<&'a str>,
    pub(super) parent: Option<&'a str>,
    /// Nanoseconds since 1970, or 0.
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) failed: bool,
    pub(super) meaning: Result<Meaning, String>,
}

#[derive(Clone, Copy)]
pub(in crate::read) enum Format {
    Otlp,
    Jaeger,
    LangfuseTrace,
    LangfuseObservation,
    LangSmith,
    Mlflow,
    OpenAiAgents,
}

impl Format {
    /// The format of this record, or of what it is an envelope around.
    pub(in crate::read) fn of(record: &Value) -> Option<Self> {
        Self::of_bare(record).or_else(|| {
            let inner = first(record, &ENVELOPES);
            Self::of_bare(list(inner).first().unwrap_or(inner))
        })
    }

    fn of_bare(record: &Value) -> Option<Self> {
        record
            .as_object()?
            .iter()
            .find_map(|(key, value)| match key.as_str() {
                "resourceSpans" | "resource_spans" | "batches" | "resourceMetrics" | "resourceLogs" => {
                    value.is_array().then_some(Self::Otlp)
                }
                "spans" => match list(value).first()? {
                    span if platforms::is_mlflow_span(span) => Some(Self::Mlflow),
                    span => get(span, "spanID").is_string().then_some(Self::Jaeger),
                },
                "data" => {
                    platforms::is_mlflow_span(list(get(value, "spans")).first()?).then_some(Self::Mlflow)
                }
                "run_type" => platforms::is_langsmith_run(record).then_some(Self::LangSmith),
                "object" => (value == "trace.span" || value == "trace" && field(record, "id").is_some())
                    .then_some(Self::OpenAiAgents),
                "observations" => {
                    let is_trace = get(record, "trace").is_object() || get(record, "htmlPath").is_string();
                    (is_trace || list(value).first().is_some_and(is_observation))
                        .then_some(Self::LangfuseTrace)
                }
                "startTime" | "start_time" => is_observation(record).then_some(Self::LangfuseObservation),
                _ => None,
            })
    }

    pub(in crate::read) fn name(self) -> &'static str {
        match self {
            Self::Otlp => "OpenTelemetry data",
            Self::Jaeger => "a Jaeger trace",
            Self::LangfuseTrace | Self::LangfuseObservation => "a Langfuse export",
            Self::LangSmith => "LangSmith runs",
            Self::Mlflow => "an MLflow trace",
            Self::OpenAiAgents => "OpenAI Agents traces",
        }
    }
}

fn is_observation(record: &Value) -> bool {
    field(record, "type").is_some_and(|kind| LANGFUSE_TYPES.contains(&kind))
        && first_field(record, &["traceId", "trace_id"]).is_some()
        && first(record, &["tool", "tool_name", "toolName"]).is_null()
}

pub(super) fn for_each_span<'a>(record: &'a Value, visit: &mut impl FnMut(SpanRecord<'a>)) {
    match Format::of_bare(record) {
        Some(Format::Otlp) => {
            let resources = RESOURCE_KEYS.iter().flat_map(|key| list(get(record, key)));
            let scopes = resources.flat_map(|resource| list(first(resource, &SCOPE_KEYS)));
            scopes
                .flat_map(|scope| list(get(scope, "spans")))
                .map(otlp)
                .for_each(visit);
        }
        Some(Format::Jaeger) => list(get(record, "spans")).iter().map(jaeger).for_each(visit),
        Some(Format::LangfuseTrace) => {
            visit(langfuse_trace(record.get("trace").unwrap_or(record)));
            // A list of traces names its observations by id alone.
            list(get(record, "observations"))
                .iter()
                .filter(|entry| entry.is_object())
                .map(langfuse)
                .for_each(visit);
        }
        Some(Format::LangfuseObservation) => visit(langfuse(record)),
        Some(Format::LangSmith) => platforms::langsmith(record, None, visit),
        Some(Format::OpenAiAgents) => visit(platforms::openai_agents(record)),
        Some(Format::Mlflow) => {
            let spans = list(get(record.get("data").unwrap_or(record), "spans"));
            spans
                .iter()
                .for_each(|span| visit(platforms::mlflow(span, get(record, "info"))));
        }
        None => match first(record, &ENVELOPES) {
            Value::Array(records) => records.iter().for_each(|inner| for_each_span(inner, visit)),
            inner @ Value::Object(_) => for_each_span(inner, visit),
            _ => {}
        },
    }
}

fn otlp(span: &Value) -> SpanRecord<'_> {
    SpanRecord {
        meaning: Meaning::of(field(span, "name"), list(get(span, "attributes"))),
        ..otlp_ids(span)
    }
}

/// All of a span but what its attributes mean.
pub(super) fn otlp_ids(span: &Value) -> SpanRecord<'_> {
    let nanos = |keys| whole_number(first(span, keys)).unwrap_or(0);
    let code = get(get(span, "status"), "code");
    SpanRecord {
        trace: first_field(span, &["traceId", "trace_id"]),
        id: first_field(span, &["spanId", "span_id"]),
        parent: first_field(span, &["parentSpanId", "parent_span_id"]),
        start: nanos(&["startTimeUnixNano", "start_time_unix_nano"]),
        end: nanos(&["endTimeUnixNano", "end_time_unix_nano"]),
        failed: code.as_f64() == Some(2.0) || code == "2" || code == "STATUS_CODE_ERROR" || code == "ERROR",
        meaning: Ok(Meaning::default()),
    }
}

fn jaeger(span: &Value) -> SpanRecord<'_> {
    let (references, tags) = (list(get(span, "references")), list(get(span, "tags")));
    let parent = references
        .iter()
        .find(|reference| get(reference, "refType") == "CHILD_OF");
    let nanos = |key| whole_number(get(span, key)).unwrap_or(0).saturating_mul(1_000);
    let is_error = |tag: &Value| match field(tag, "key") {
        Some("error") => get(tag, "value") == true || get(tag, "value") == "true",
        Some("otel.status_code") => get(tag, "value") == "ERROR",
        _ => false,
    };
    SpanRecord {
        trace: field(span, "traceID"),
        id: field(span, "spanID"),
        parent: parent
            .and_then(|parent| field(parent, "spanID"))
            .or(field(span, "parentSpanID")),
        start: nanos("startTime"),
        end: nanos("startTime").saturating_add(nanos("duration")),
        failed: tags.iter().any(is_error),
        meaning: Meaning::of(field(span, "operationName"), tags),
    }
}

fn langfuse_trace(trace: &Value) -> SpanRecord<'_> {
    SpanRecord {
        trace: field(trace, "id"),
        id: Some(ROOT),
        parent: None,
        start: nanos_of(get(trace, "timestamp")),
        end: 0,
        failed: false,
        meaning: Ok(langfuse_meaning(trace, true)),
    }
}

fn langfuse(observation: &Value) -> SpanRecord<'_> {
    let kind = field(observation, "type").unwrap_or_default();
    let mut meaning = langfuse_meaning(
        observation,
        matches!(kind, "AGENT" | "CHAIN" | "SPAN" | "GENERATION"),
    );
    meaning.is_agent = kind == "AGENT";
    let meaning = match (kind, field(observation, "name")) {
        ("TOOL", Some(name)) => {
            Ok(meaning.calling(name.to_owned(), Convention::Other, get(observation, "input")))
        }
        ("TOOL", None) => Err("a tool observation has no name".to_owned()),
        _ => Ok(meaning),
    };
    SpanRecord {
        trace: first_field(observation, &["traceId", "trace_id"]),
        id: field(observation, "id"),
        parent: first_field(observation, &["parentObservationId", "parent_observation_id"]).or(Some(ROOT)),
        start: nanos_of(first(observation, &["startTime", "start_time"])),
        end: nanos_of(first(observation, &["endTime", "end_time"])),
        failed: get(observation, "level") == "ERROR",
        meaning,
    }
}

fn langfuse_meaning(record: &Value, may_hold_request: bool) -> Meaning {
    Meaning {
        other_conversation: id(first(record, &["sessionId", "session_id"])),
        other_request: if may_hold_request {
            request_in(get(record, "input"))
        } else {
            None
        },
        ..Meaning::default()
    }
}

pub(super) fn nanos_of(time: &Value) -> u64 {
    let since_1970 = times::from_json(time).and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    since_1970.map_or(0, |span| u64::try_from(span.as_nanos()).unwrap_or(u64::MAX))
}
