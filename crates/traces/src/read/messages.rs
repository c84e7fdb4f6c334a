//! Message lists: OpenAI chat, OpenAI Responses items, Anthropic messages and LangChain's dictionaries.

use std::time::SystemTime;

use serde_json::Value;
use toolcue_cooccur::Transcript;

use super::draft::Draft;
use super::text::{self, field, is_set, list, qualified, shows_failure};
use crate::{LogError, times};

/// Responses items that the provider runs itself, so that call and result are one item.
const HOSTED_CALLS: [&str; 4] =
    ["web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"];
/// Responses items for built-in tools that the client runs.
const CLIENT_CALLS: [&str; 5] =
    ["computer_call", "local_shell_call", "shell_call", "apply_patch_call", "tool_search_call"];
pub(super) const NAMELESS_CALL: &str = "a tool call has no name";

/// Reads the messages that a framework holds in memory as one session.
///
/// Takes a list of OpenAI chat messages, OpenAI Responses items or Anthropic messages, or a saved request
/// or response that holds such a list.
///
/// ```
/// let messages = serde_json::json!([
///     {"role": "user", "content": "Will it rain?"},
///     {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "get_forecast"}}]},
/// ]);
/// let session = toolcue_traces::read_messages(&messages)?;
/// assert_eq!(session.turns[0].request, "Will it rain?");
/// assert_eq!(session.turns[0].calls[0].tool, "get_forecast");
/// # Ok::<(), toolcue_traces::LogError>(())
/// ```
pub fn read_messages(messages: &Value) -> Result<Transcript, LogError> {
    if messages.as_array().is_some_and(Vec::is_empty) {
        return Ok(Transcript::default());
    }
    let expected =
        || Err("expected a list of OpenAI or Anthropic messages, each with a role or type".to_owned());
    conversation(messages).unwrap_or_else(expected).map_err(|reason| LogError::Invalid { reason })
}

pub(super) fn is_message(record: &Value) -> bool {
    let is_item = |kind: &str| {
        let is_call = matches!(kind, "function_call" | "custom_tool_call" | "mcp_call");
        is_call
            || kind.ends_with("_call_output")
            || HOSTED_CALLS.contains(&kind)
            || CLIENT_CALLS.contains(&kind)
    };
    match field(record, "type") {
        _ if record["role"].is_string() => !record["tool"].is_string() || record.get("content").is_some(),
        Some("human" | "ai" | "tool") => {
            record.get("content").or_else(|| record["data"].get("content")).is_some()
        }
        Some(kind) => is_item(kind),
        None => false,
    }
}

pub(super) fn session_name(record: &Value) -> Option<String> {
    let keys = ["session", "session_id", "sessionId", "conversation", "conversation_id", "thread_id"];
    let within = |object: &Value| {
        keys.iter().find_map(|key| text::id(&object[key]).or_else(|| text::id(&object[key]["id"])))
    };
    within(record).or_else(|| within(&record["metadata"]))
}

fn time(record: &Value) -> Option<SystemTime> {
    ["timestamp", "created_at", "created"].iter().find_map(|key| times::from_json(&record[key]))
}

/// The session in a list of messages or in a saved exchange, or `None` if `record` is neither.
pub(super) fn conversation(record: &Value) -> Option<Result<Transcript, String>> {
    let bodies = [record, &record["body"], &record["request"], &record["request"]["body"]]
        .into_iter()
        .chain([&record["response"], &record["response"]["body"]]);
    let (mut draft, mut messages) = (Draft::default(), Vec::new());
    let (mut prompt, mut has_list) = (None, false);
    for body in bodies.filter(|body| !body.is_null()) {
        draft.name = draft.name.or_else(|| session_name(body));
        draft.now = draft.now.or_else(|| time(body));
        prompt = prompt.or_else(|| field(body, "input"));
        has_list |= body["messages"].as_array().is_some_and(Vec::is_empty);
        let keys = ["messages", "input", "items", "data", "history", "conversation", "output"];
        let lists = [body].into_iter().chain(keys.map(|key| &body[key])).map(list);
        messages.extend(lists.filter(|items| items.iter().any(is_message)).flatten());
        messages.extend([&body["choices"][0]["message"], body].into_iter().filter(|reply| is_message(reply)));
    }
    if messages.is_empty() && !has_list {
        return None;
    }
    if let Some(prompt) = prompt {
        draft.ask(prompt);
    }
    let saved_at = draft.now;
    let taken = (1..).zip(messages).try_for_each(|(number, message): (u64, _)| {
        take(message, saved_at, &mut draft).map_err(|reason| format!("message {number}: {reason}"))
    });
    Some(taken.map(|()| draft.finish()))
}

/// Adds one message or item. `at` stands in for a time of its own.
pub(super) fn take(message: &Value, at: Option<SystemTime>, draft: &mut Draft) -> Result<(), String> {
    if !message.is_object() {
        return Err("it is not an object".to_owned());
    }
    let kind = field(message, "role").or_else(|| field(message, "type")).unwrap_or_default();
    // LangChain's `messages_to_dict` puts everything but the type one level down.
    let message = message.get("data").filter(|data| data.get("content").is_some()).unwrap_or(message);
    draft.now = time(message).or(at);
    let kind = kind.trim().to_lowercase();
    // Multi-agent frameworks put the agent's own name where the role should be.
    match if list(&message["tool_calls"]).is_empty() { kind.as_str() } else { "assistant" } {
        "user" | "human" => user(&message["content"], draft),
        "assistant" | "ai" => {
            let calls = chat_calls(message)?;
            // A Responses model can speak between the calls of one step, so plain text ends none.
            if !calls.is_empty() || list(&message["content"]).iter().any(|block| block["type"] == "tool_use")
            {
                draft.end_step();
            }
            if calls.is_empty() {
                return list(&message["content"]).iter().try_for_each(|part| block(part, draft));
            }
            calls.into_iter().for_each(|(tool, id)| draft.call(tool.to_owned(), Some(id), false));
        }
        "tool" | "function" => {
            draft.end_step();
            let flag =
                message["is_error"].as_bool().or_else(|| field(message, "status").map(|s| s == "error"));
            if flag.unwrap_or_else(|| shows_failure(&message["content"])) {
                draft.fail(field(message, "tool_call_id").or_else(|| field(message, "name")));
            }
        }
        kind => item(kind, message, draft)?,
    }
    Ok(())
}

/// The tools of a chat message with their ids. The old `function_call` is answered by name.
fn chat_calls(message: &Value) -> Result<Vec<(&str, &str)>, String> {
    let old =
        message.get("function_call").filter(|call| is_set(call) && list(&message["tool_calls"]).is_empty());
    let calls = list(&message["tool_calls"]).iter().chain(old).map(|call| {
        let tool =
            [&call["function"], &call["custom"], call].into_iter().find_map(|part| field(part, "name"))?;
        Some((tool, field(call, "id").unwrap_or(tool)))
    });
    calls.collect::<Option<_>>().ok_or_else(|| NAMELESS_CALL.to_owned())
}

/// A user message holds either results or a request: text beside a result starts no turn.
pub(super) fn user(content: &Value, draft: &mut Draft) {
    let results = list(content).iter().filter(|block| block["type"] == "tool_result");
    if results.map(|result| block_result(result, draft)).count() == 0
        && let Some(request) = text::request(content)
    {
        draft.ask(request);
    }
}

/// Adds one block of an Anthropic assistant message.
pub(super) fn block(block: &Value, draft: &mut Draft) -> Result<(), String> {
    let (name, id) = (|| field(block, "name").ok_or(NAMELESS_CALL), field(block, "id"));
    match field(block, "type").unwrap_or_default() {
        "tool_use" => draft.call(name()?.to_owned(), id, false),
        "server_tool_use" | "mcp_tool_use" => {
            draft.lone_call(qualified(field(block, "server_name"), name()?), id, false);
        }
        kind if kind.ends_with("_tool_result") => block_result(block, draft),
        _ => {}
    }
    Ok(())
}

fn block_result(result: &Value, draft: &mut Draft) {
    let is_server_error = field(&result["content"], "type").is_some_and(|kind| kind.ends_with("_error"));
    if result["is_error"] == true || is_server_error {
        draft.fail(field(result, "tool_use_id"));
    }
}

/// Adds a Responses item. The calls before the next output are one step.
pub(super) fn item(kind: &str, item: &Value, draft: &mut Draft) -> Result<(), String> {
    let id = field(item, "call_id").or_else(|| field(item, "id"));
    let name =
        |server| field(item, "name").map(|name| qualified(field(item, server), name)).ok_or(NAMELESS_CALL);
    let built_in = || kind.trim_end_matches("_call").to_owned();
    let failed = item["status"] == "failed" || is_set(&item["error"]);
    match kind {
        "function_call" | "custom_tool_call" => draft.call(name("namespace")?, id, failed),
        "mcp_call" => draft.lone_call(name("server_label")?, id, failed),
        _ if HOSTED_CALLS.contains(&kind) => draft.lone_call(built_in(), id, failed),
        _ if CLIENT_CALLS.contains(&kind) => draft.call(built_in(), id, failed),
        _ if kind.ends_with("_output") => {
            draft.end_step();
            if failed || shows_failure(&item["output"]) {
                draft.fail(id);
            }
        }
        _ => {}
    }
    Ok(())
}
