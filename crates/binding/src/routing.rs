//! Conversations and tools on their way to a router.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use toolcue::{
    Catalog, Limits, Model, Provider, Router, Session, Source, StepInput, Tool, ToolList, Transcript, Turn,
};
use toolcue_traces::internal::read_messages_and_warning;
use toolcue_traces::{parse_session, read_messages};

use crate::provider::report_json;
use crate::{Failure, values};

/// A [`StepInput`], as it crosses.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Input {
    messages: Value,
    #[serde(skip)]
    transcript: Transcript,
    turn: Option<String>,
    states: Vec<String>,
    subagent: Option<String>,
    passed: Vec<String>,
    required: Vec<String>,
    other_tools: usize,
    omitted: usize,
    model: Option<Model>,
    message_bytes: Option<usize>,
    records_calls: bool,
}

impl Input {
    /// Its `messages` are a list of messages, or a session line.
    pub fn read(json: &str) -> Result<Self, Failure> {
        let mut input: Self = serde_json::from_str(json).map_err(|error| Failure::new("LogError", error))?;
        input.transcript = match &input.messages {
            Value::Array(_) => read_messages(&input.messages)?,
            session => parse_session(&session.to_string())?,
        };
        Ok(input)
    }

    /// Runs the step, and gives it as JSON.
    pub fn step(
        &self,
        session: &Session,
        tools: Option<&Arc<ToolList>>,
        limits: &Limits,
    ) -> Result<String, Failure> {
        let mut step = session.step(self.with(tools), limits)?;
        let (report, mut fields) = (step.report.take(), json!(step));
        (fields["state"], fields["report"]) = (json!(session.state()), report_json(report));
        Ok(fields.to_string())
    }

    /// For the library, with the tools that the run brings.
    pub fn with<'a>(&'a self, tools: Option<&'a Arc<ToolList>>) -> StepInput<'a> {
        StepInput {
            messages: &self.transcript,
            turn: self.turn.as_deref(),
            states: &self.states,
            tools,
            subagent: self.subagent.as_deref(),
            passed: &self.passed,
            required: &self.required,
            other_tools: self.other_tools,
            model: self.model.as_ref(),
            message_bytes: self.message_bytes,
            omitted: self.omitted,
            shape: Provider::Mcp,
            records_calls: self.records_calls,
        }
    }
}

/// Reads a session so far: a JSON object is a session line, and an array is a list of messages.
pub fn transcript(json: &str) -> Result<Transcript, Failure> {
    Ok(transcript_and_warning(json)?.0)
}

pub(crate) fn transcript_and_warning(json: &str) -> Result<(Transcript, Option<String>), Failure> {
    if json.starts_with('[') {
        Ok(read_messages_and_warning(&values::json(json, "LogError")?)?)
    } else {
        Ok((parse_session(json)?, None))
    }
}

/// `request` is the words of a request, or with `is_json` a whole session. `after` are the calls since.
pub fn so_far(request: String, is_json: bool, after: Vec<String>) -> Result<Transcript, Failure> {
    let mut so_far = if is_json {
        transcript(&request)?
    } else {
        Transcript::new([Turn::new(request)])
    };
    let current = so_far.turns.pop().unwrap_or_default();
    so_far.turns.push(current.with_calls(after));
    Ok(so_far)
}

/// Reads files as one catalog. Each may come with the name of its server.
pub fn read_sources(
    sources: impl IntoIterator<Item = (Option<String>, PathBuf)>,
) -> Result<Catalog, Failure> {
    let source = |(server, path): (Option<String>, PathBuf)| match server {
        Some(server) => Source::new(path).server(server),
        None => Source::new(path),
    };
    Ok(Catalog::from_sources(sources.into_iter().map(source))?)
}

/// Adds a definition as `annotate` leaves it, and tells whether it replaced a tool of the same name.
pub fn insert(
    router: &Router,
    definition: &str,
    annotate: impl FnOnce(Catalog) -> Catalog,
) -> Result<bool, Failure> {
    let tool = Tool::from_definition(&values::json(definition, "CatalogError")?)?;
    Ok(annotate(Catalog::new([tool]))
        .tools()
        .iter()
        .any(|tool| router.insert(tool.clone()).is_some()))
}

/// The mean seconds of a route in Rust alone, which a benchmark takes from those through its binding.
pub fn seconds_per_route(router: &Router, requests: &[String], limits: &Limits) -> Result<f64, Failure> {
    let transcripts: Vec<_> = requests
        .iter()
        .map(|words| Transcript::new([Turn::new(words)]))
        .collect();
    let start = std::time::Instant::now();
    for so_far in &transcripts {
        std::hint::black_box(router.route(so_far, limits)?);
    }
    Ok(start.elapsed().as_secs_f64() / transcripts.len() as f64)
}

/// The place of the last request in a list of messages, which may be any part of a conversation.
pub fn latest_request(json: &str) -> Result<Option<usize>, Failure> {
    let asks = |message: &Value| {
        read_messages(&json!([message]))
            .is_ok_and(|read| read.turns.iter().any(|turn| !turn.request.is_empty()))
    };
    let messages = values::json(json, "LogError")?;
    Ok(messages.as_array().and_then(|all| all.iter().rposition(asks)))
}
