//! The parts of a message, under the names that each API and framework gives them.

use serde_json::Value;

use super::NAMELESS_CALL;
use crate::error::excerpt;
use crate::read::draft::{Draft, ToolCall};
use crate::read::fields::{field, first, first_field, get, is_set, mcp_name, qualified};
use crate::read::table::phases::names_a_tool;

const NAME_KEYS: [&str; 4] = ["name", "toolName", "tool_name", "function_name"];
const ID_KEYS: [&str; 6] = [
    "tool_use_id",
    "tool_call_id",
    "toolCallId",
    "toolUseId",
    "call_id",
    "id",
];
const ARGUMENT_KEYS: [&str; 3] = ["input", "arguments", "args"];
/// Gemini and Bedrock give a part no type, but one key that holds the rest.
const CALL_KEYS: [&str; 3] = ["functionCall", "function_call", "toolUse"];
const RESULT_KEYS: [&str; 3] = ["functionResponse", "function_response", "toolResult"];
/// These are in the types of parts that go with a call, or that define a tool.
const ABOUT_CALLS: [&str; 8] = [
    "approval",
    "Confirmation",
    "reference",
    "addition",
    "removal",
    "list",
    "chunk",
    "invalid",
];

pub(in crate::read) enum Part<'a> {
    Call(ToolCall<'a>),
    Result {
        id: Option<&'a str>,
        failed: bool,
        body: &'a Value,
    },
    /// What the user typed, in a format that tells it from the other text in a message.
    Prompt(&'a Value),
    SystemPrompt(&'a Value),
    /// A whole part that holds words.
    Text(&'a Value),
    /// A message can hold all the steps of a turn, with this between them.
    StepStart,
    /// The type of a part that seems to be a call or a result, in a format that is not known.
    Unknown(&'a str),
    Other,
}

impl<'a> Part<'a> {
    pub(in crate::read) fn of(part: &'a Value) -> Result<Self, String> {
        let Some(kind) = first_field(part, &["type", "part_kind"]) else {
            return Self::of_untyped(part);
        };
        Ok(match kind {
            "text" => Self::Text(part),
            // Vercel's UI messages keep a call and its outcome in one part, with the name in its type.
            _ if get(part, "state").is_string() && kind.starts_with("tool-") => Self::Call(named_call(
                field(part, "toolName").unwrap_or(&kind["tool-".len()..]),
                part,
            )),
            "tool_use" | "tool_call" | "toolCall" | "tool-call" | "dynamic-tool" => Self::Call(call(part)?),
            "tool-invocation" => Self::Call(call(get(part, "toolInvocation"))?),
            "server_tool_use" | "mcp_tool_use" | "builtin-tool-call" => {
                let mut call = call(part)?;
                call.is_search |= kind == "server_tool_use" && call.name.starts_with("tool_search_tool");
                call.name = qualified(field(part, "server_name"), &call.name);
                Self::Call(ToolCall {
                    is_alone: true,
                    ..call
                })
            }
            "tool_result" | "tool_call_response" | "tool-result" | "tool-return" | "builtin-tool-return" => {
                result(part)
            }
            _ if kind.ends_with("_tool_result") => result(part),
            "tool-error" | "retry-prompt" => Self::Result {
                id: first_field(part, &ID_KEYS),
                failed: true,
                body: part,
            },
            "user-prompt" => Self::Prompt(get(part, "content")),
            "system-prompt" => Self::SystemPrompt(get(part, "content")),
            "step-start" => Self::StepStart,
            // opencode keeps a call and its outcome in one part.
            "tool" if get(part, "state").is_object() => {
                let state = get(part, "state");
                Self::Call(ToolCall {
                    arguments: get(state, "input"),
                    failed: has_failed_status(state),
                    result: get(state, "output"),
                    ..ToolCall::new(field(part, "tool").ok_or(NAMELESS_CALL)?, field(part, "callID"))
                })
            }
            // goose wraps both in a status. A call that it could not parse has no name.
            "toolRequest" | "frontendToolRequest" => match get(get(part, "toolCall"), "value") {
                Value::Null => Self::Other,
                value => Self::Call(ToolCall {
                    id: field(part, "id"),
                    ..call(value)?
                }),
            },
            "toolResponse" => {
                let (outcome, id) = (get(part, "toolResult"), field(part, "id"));
                let body = get(outcome, "value");
                let failed = has_failed(outcome) || has_failed(body);
                Self::Result { id, failed, body }
            }
            _ if names_a_tool(kind) && !ABOUT_CALLS.iter().any(|word| kind.contains(word)) => {
                Self::Unknown(kind)
            }
            _ => Self::Other,
        })
    }

    /// A call without an id is answered by its tool's name.
    fn of_untyped(part: &'a Value) -> Result<Self, String> {
        let (called, answered) = (first(part, &CALL_KEYS), first(part, &RESULT_KEYS));
        let id = |body| first_field(body, &ID_KEYS).or(field(body, "name"));
        Ok(if called.is_object() {
            Self::Call(ToolCall {
                id: id(called),
                ..call(called)?
            })
        } else if answered.is_object() {
            Self::Result {
                id: id(answered),
                failed: has_failed(answered),
                body: answered,
            }
        // AutoGen's parts are bare calls and results.
        } else if field(part, "id").is_some() && get(part, "arguments").is_string() {
            Self::Call(call(part)?)
        } else if field(part, "call_id").is_some() && field(part, "name").is_some() {
            result(part)
        } else {
            Self::Other
        })
    }

    /// Adds a call, or its outcome. Whether a prompt starts a turn depends on the rest of the message.
    pub(in crate::read) fn add_to(self, draft: &mut Draft) {
        match self {
            Self::Call(call) => draft.call(call),
            Self::Result { id, failed, body } => {
                draft.measure(id, body);
                if failed {
                    draft.fail(id);
                }
            }
            Self::StepStart => draft.end_step(),
            Self::Unknown(kind) if !draft.is_live() => {
                let warning = || format!("parts of the unknown type {:?} were left out", excerpt(kind));
                draft.doubt.get_or_insert_with(warning);
            }
            Self::Prompt(_) | Self::SystemPrompt(_) | Self::Text(_) | Self::Unknown(_) | Self::Other => {}
        }
    }
}

/// A call from a list beside a message's content, such as OpenAI's `tool_calls`.
pub(in crate::read) fn listed_call(entry: &Value) -> Result<ToolCall<'_>, String> {
    let bodies = [get(entry, "function"), get(entry, "custom"), entry].into_iter();
    let (name, body) = bodies
        .filter_map(|body| Some((first_field(body, &NAME_KEYS)?, body)))
        .next()
        .ok_or(NAMELESS_CALL)?;
    // The old `function_call` has no id, and is answered by name.
    let id = field(entry, "id")
        .or_else(|| first_field(entry, &ID_KEYS))
        .unwrap_or(name);
    let name = match field(entry, "mcpToolName") {
        Some(tool) => mcp_name(field(entry, "mcpServerName"), tool),
        None => name.to_owned(),
    };
    Ok(ToolCall {
        arguments: first(body, &ARGUMENT_KEYS),
        failed: has_failed_status(entry),
        ..ToolCall::new(name, Some(id))
    })
}

fn call(body: &Value) -> Result<ToolCall<'_>, String> {
    Ok(named_call(
        first_field(body, &NAME_KEYS).ok_or(NAMELESS_CALL)?,
        body,
    ))
}

fn named_call<'a>(name: &str, body: &'a Value) -> ToolCall<'a> {
    ToolCall {
        arguments: first(body, &ARGUMENT_KEYS),
        failed: matches!(field(body, "state"), Some("output-error" | "output-denied")),
        is_alone: get(body, "providerExecuted") == true,
        is_search: get(body, "tool_kind") == "tool-search",
        result: first(body, &["output", "errorText", "result"]),
        ..ToolCall::new(name, first_field(body, &ID_KEYS))
    }
}

fn result(part: &Value) -> Part<'_> {
    let failed = has_failed(part);
    Part::Result {
        id: first_field(part, &ID_KEYS),
        failed,
        body: part,
    }
}

fn has_failed(result: &Value) -> bool {
    result
        .as_object()
        .into_iter()
        .flatten()
        .any(|(key, value)| match key.as_str() {
            "is_error" | "isError" => value == true,
            "status" => value == "error",
            "outcome" => value.is_string() && value != "success",
            "content" => field(value, "type").is_some_and(|kind| kind.ends_with("_error")),
            "output" => matches!(
                field(value, "type"),
                Some("error-text" | "error-json" | "execution-denied")
            ),
            "response" => {
                is_set(get(value, "error"))
                    || get(value, "isError") == true
                    || get(value, "status") == "error"
            }
            _ => false,
        })
}

/// How Gemini CLI and Qwen Code mark a call that gave no result.
pub(in crate::read) fn has_failed_status(record: &Value) -> bool {
    matches!(field(record, "status"), Some("error" | "cancelled"))
}
