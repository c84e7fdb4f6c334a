//! What a span's attributes mean: in OpenTelemetry's GenAI conventions, in OpenInference, and to Vercel's AI SDK.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;

use crate::read::fields::{field, first, get, id, list, unquoted};
use crate::read::messages::parts::Part;
use crate::read::messages::{Message, Role, is_message, text};
use crate::read::wrappers::{self, Unwrapped};

/// Where an agent's input holds the request, if it is an object.
const REQUEST_KEYS: [&str; 12] = [
    "messages",
    "contents",
    "new_message",
    "input",
    "prompt",
    "query",
    "question",
    "task",
    "user_input",
    "user_message",
    "message",
    "args",
];
const MAX_REQUEST_DEPTH: usize = 4;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Convention {
    #[default]
    GenAi,
    /// A call as an MCP client or server saw it, which a framework's own span may hold.
    Mcp,
    Other,
}

/// The fields named `other_` come from outside the GenAI conventions, and count where those say nothing.
#[derive(Default)]
pub(super) struct Meaning {
    pub(super) tool: Option<String>,
    pub(super) unwrapped: Option<Unwrapped>,
    pub(super) convention: Convention,
    pub(super) conversation: Option<String>,
    pub(super) other_conversation: Option<String>,
    pub(super) request: Option<String>,
    pub(super) other_request: Option<String>,
    pub(super) is_agent: bool,
    pub(super) has_error: bool,
}

/// The attributes that matter, whichever convention they are from.
#[derive(Default)]
struct Attributes<'a> {
    operation: Option<&'a str>,
    mcp_method: Option<&'a str>,
    kind: Option<&'a str>,
    gen_ai_tool: Option<String>,
    other_tool: Option<String>,
    arguments: Option<&'a Value>,
    input: Option<&'a Value>,
    /// OpenInference flattens messages into keys. By each one's number, whether it is the user's, and its text.
    flat_messages: BTreeMap<u32, (bool, Vec<&'a str>)>,
}

impl Meaning {
    /// `pairs` are the span's attributes, each a `key` and a `value`.
    pub(super) fn of(span_name: Option<&str>, pairs: &[Value]) -> Result<Self, String> {
        let (mut meaning, mut found) = (Self::default(), Attributes::default());
        for pair in pairs {
            let (key, any_value) = (field(pair, "key").unwrap_or_default(), get(pair, "value"));
            let value = scalar(any_value);
            match key {
                "gen_ai.operation.name" => found.operation = value.as_str(),
                "gen_ai.tool.name" => found.gen_ai_tool = id(value),
                "gen_ai.conversation.id" => meaning.conversation = id(value),
                "gen_ai.input.messages" => meaning.request = last_request(&unquoted(&plain(any_value))),
                "gen_ai.tool.call.arguments" | "ai.toolCall.args" => found.arguments = Some(any_value),
                "mcp.method.name" => found.mcp_method = value.as_str(),
                "error.type" => meaning.has_error = true,
                "openinference.span.kind" | "ai.operationId" => found.kind = found.kind.or(value.as_str()),
                "mlflow.spanType" => {
                    found.kind = found.kind.or(value.as_str().map(|kind| kind.trim_matches('"')))
                }
                "tool.name" | "ai.toolCall.name" => found.other_tool = id(value),
                "session.id" | "ai.telemetry.metadata.sessionId" => meaning.other_conversation = id(value),
                "input.value" | "ai.prompt" | "ai.prompt.messages" | "mlflow.spanInputs" => {
                    found.input = Some(value)
                }
                _ => found.add_flat_message(key, value),
            }
        }
        meaning.is_agent = found.operation == Some("invoke_agent") || found.kind == Some("AGENT");
        let arguments = found
            .arguments
            .map(plain)
            .or(found.input.map(Cow::Borrowed))
            .unwrap_or_default();

        let is_mcp = found.mcp_method == Some("tools/call");
        if is_mcp || found.operation == Some("execute_tool") {
            let in_title = || Some(span_name?.split_once(' ')?.1.to_owned()).filter(|name| !name.is_empty());
            let name = found
                .gen_ai_tool
                .or_else(in_title)
                .or(found.other_tool)
                .ok_or("a tool span has no gen_ai.tool.name")?;
            return Ok(meaning.calling(
                name,
                if is_mcp {
                    Convention::Mcp
                } else {
                    Convention::GenAi
                },
                &arguments,
            ));
        }
        if matches!(found.kind, Some("TOOL" | "ai.toolCall")) {
            let name = found
                .other_tool
                .or(span_name.map(str::to_owned))
                .ok_or("a tool span has no tool.name")?;
            return Ok(meaning.calling(name, Convention::Other, &arguments));
        }
        // What a retriever or an embedding model is given is no request.
        let takes_requests =
            |kind: &str| matches!(kind, "AGENT" | "CHAIN" | "LLM") || kind.starts_with("ai.");
        if meaning.request.is_none() && found.kind.is_some_and(takes_requests) {
            let mut from_user = found
                .flat_messages
                .values()
                .rev()
                .filter(|(is_user, texts)| *is_user && !texts.is_empty());
            let flat = from_user.next().map(|(_, texts)| texts.join("\n"));
            meaning.other_request = flat.or_else(|| request_in(found.input?));
        }
        Ok(meaning)
    }

    pub(super) fn calling(self, tool: String, convention: Convention, arguments: &Value) -> Self {
        Self {
            unwrapped: wrappers::unwrap(&tool, arguments),
            tool: Some(tool),
            convention,
            ..self
        }
    }
}

impl<'a> Attributes<'a> {
    fn add_flat_message(&mut self, key: &str, value: &'a Value) {
        let Some((number, part)) = key
            .strip_prefix("llm.input_messages.")
            .and_then(|rest| rest.split_once('.'))
        else {
            return;
        };
        let Ok(number) = number.parse() else { return };
        let (is_user, texts) = self.flat_messages.entry(number).or_default();
        if part == "message.role" {
            *is_user = value == "user" || value == "human";
        } else if part == "message.content" || part.ends_with(".message_content.text") {
            texts.extend(value.as_str());
        }
    }
}

/// What an OTLP `AnyValue` wraps. Jaeger's values are bare already.
fn scalar(value: &Value) -> &Value {
    value
        .as_object()
        .and_then(|fields| fields.values().next())
        .unwrap_or(value)
}

/// An OTLP `AnyValue` as ordinary JSON.
fn plain(value: &Value) -> Cow<'_, Value> {
    let values = list(get(scalar(value), "values")).iter();
    let owned = |value| plain(value).into_owned();
    match value
        .as_object()
        .and_then(|fields| fields.keys().next())
        .map(String::as_str)
    {
        Some("arrayValue" | "array_value") => Cow::Owned(values.map(owned).collect()),
        Some("kvlistValue" | "kvlist_value") => Cow::Owned(
            values
                .filter_map(|pair| Some((field(pair, "key")?, owned(get(pair, "value")))))
                .collect(),
        ),
        _ => Cow::Borrowed(scalar(value)),
    }
}

/// The last thing that the user asked in a list of GenAI messages.
fn last_request(messages: &Value) -> Option<String> {
    let is_result = |part: &Value| matches!(field(part, "type"), Some("tool_call_response" | "tool_result"));
    let users = list(messages)
        .iter()
        .rev()
        .filter(|message| get(message, "role") == "user");
    let contents = users.map(|message| first(message, &["parts", "content"]));
    contents
        .filter(|content| !list(content).iter().any(is_result))
        .find_map(text::request)
}

/// The request in what an agent was given: text, messages, or an object that holds one of those.
pub(super) fn request_in(input: &Value) -> Option<String> {
    request_within(&unquoted(input), MAX_REQUEST_DEPTH).filter(|request| !request.is_empty())
}

fn request_within(input: &Value, depth: usize) -> Option<String> {
    let inner = |value| request_within(value, depth.checked_sub(1)?);
    match input {
        Value::String(_) => text::request(input),
        Value::Array(items) => match &items[..] {
            // LangChain takes a message as a pair of its role and its text.
            [role, content] if role == "user" || role == "human" => text::request(content),
            [Value::String(role), Value::String(_)]
                if ["system", "assistant", "ai"].contains(&role.as_str()) =>
            {
                None
            }
            _ => items.iter().rev().find_map(inner),
        },
        // The arguments of a call often have one of the keys of a request.
        _ if field(input, "type").is_some_and(|kind| kind.starts_with("tool_call")) => None,
        _ if is_message(input) => {
            let message = Message::of(input);
            let has_results = message
                .parts()
                .flatten()
                .any(|part| matches!(part, Part::Result { .. } | Part::Unknown(_)));
            text::request(message.content).filter(|_| message.role == Role::User && !has_results)
        }
        _ => REQUEST_KEYS.iter().find_map(|key| inner(input.get(key)?)),
    }
}
