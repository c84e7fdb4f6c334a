//! What coding agents print for other programs, and hand to their hooks.

use serde_json::Value;

use super::{Action, Event, What};
use crate::read::fields::{field, first, first_field, get, is_set, list, mcp_name};
use crate::read::messages::{Message, Role};
use crate::read::wrappers;
use crate::times;

/// The input of a hook of Claude Code or Gemini CLI, and of the hosts that follow them.
pub(super) fn hook(record: &Value) -> Option<Event<'_>> {
    let name = field(record, "hook_event_name")?.to_ascii_lowercase();
    let result = get(record, "tool_response");
    let action = |failed| Action {
        arguments: get(record, "tool_input"),
        result,
        failed,
        ..Action::new(field(record, "tool_name"), field(record, "tool_use_id"))
    };
    let what = match name.as_str() {
        "userpromptsubmit" | "beforeagent" | "beforesubmitprompt" => What::Request(get(record, "prompt")),
        "pretooluse" | "beforetool" => What::Start(action(false)),
        "posttooluse" => What::End(action(get(result, "isError") == true)),
        "aftertool" => What::End(action(is_set(get(result, "error")))),
        "posttoolusefailure" | "permissiondenied" => What::End(action(true)),
        _ => What::Nothing,
    };
    Some(Event {
        session: first_field(record, &["session_id", "conversation_id"]),
        agent: field(record, "agent_id"),
        at: times::from_json(get(record, "timestamp")),
        wrappers: wrappers::CLAUDE_CODE,
        what,
    })
}

/// `codex exec --json`. Its built-in tools get the names that they have in a rollout.
pub(super) fn codex_exec(record: &Value) -> Option<Event<'_>> {
    let item = get(record, "item");
    let has_ended = match field(record, "type")? {
        "thread.started" => {
            return Some(Event {
                session: Some(field(record, "thread_id")?),
                ..Event::default()
            });
        }
        "turn.started" if get(record, "data").is_null() => return Some(What::Turn.into()),
        "item.started" | "item.updated" => false,
        "item.completed" => true,
        _ => return None,
    };
    let name = match first_field(item, &["type", "item_type"])? {
        "mcp_tool_call" => field(item, "tool").map(|tool| mcp_name(field(item, "server"), tool)),
        "collab_tool_call" => field(item, "tool").map(str::to_owned),
        "command_execution" => Some("exec_command".to_owned()),
        "file_change" => Some("apply_patch".to_owned()),
        "web_search" => Some("web_search".to_owned()),
        "agent_message" | "reasoning" => return Some(What::StepEnd.into()),
        _ => return Some(Event::default()),
    };
    let action = Action {
        arguments: get(item, "arguments"),
        result: first(item, &["result", "aggregated_output"]),
        failed: matches!(field(item, "status"), Some("failed" | "declined"))
            || is_set(first(item, &["error", "exit_code"])),
        ..Action::new(name, field(item, "id"))
    };
    Some(Event {
        wrappers: wrappers::CODEX,
        what: if has_ended {
            What::End(action)
        } else {
            What::Start(action)
        },
        ..Event::default()
    })
}

/// Gemini CLI's `--output-format stream-json`.
pub(super) fn gemini_stream(record: &Value) -> Option<Event<'_>> {
    let kind = field(record, "type")?;
    let action = |name| Some(Action::new(name, Some(field(record, "tool_id")?)));
    // Other formats have such messages too, with more fields.
    let is_bare = || {
        let mut keys = record.as_object().into_iter().flat_map(|fields| fields.keys());
        keys.all(|key| ["type", "timestamp", "role", "content", "delta"].contains(&key.as_str()))
    };
    let what = match kind {
        "init" if field(record, "model").is_some() => What::Nothing,
        "tool_use" => What::Start(Action {
            arguments: get(record, "parameters"),
            ..action(field(record, "tool_name"))?
        }),
        "tool_result" => What::End(Action {
            result: get(record, "output"),
            failed: get(record, "status") == "error",
            ..action(None)?
        }),
        "message"
            if get(record, "content").is_string() && field(record, "timestamp").is_some() && is_bare() =>
        {
            match field(record, "role")? {
                "user" => What::Request(get(record, "content")),
                _ => What::Nothing,
            }
        }
        _ => return None,
    };
    Some(Event {
        session: field(record, "session_id"),
        at: times::from_json(get(record, "timestamp")),
        what,
        ..Event::default()
    })
}

/// `opencode export`, one of its messages, or a line of `opencode run --format json`.
pub(super) fn opencode(record: &Value) -> Option<Event<'_>> {
    let (info, part) = (get(record, "info"), get(record, "part"));
    let messages = list(get(record, "messages"));
    if info.is_object() && messages.first().is_some_and(|first| opencode(first).is_some()) {
        return Some(What::Holds(messages).into());
    }
    if let Some(session) = field(part, "sessionID") {
        let state = get(part, "state");
        let what = match field(part, "type")? {
            "tool" => What::End(Action {
                reply: field(part, "messageID"),
                arguments: get(state, "input"),
                result: get(state, "output"),
                failed: get(state, "status") == "error",
                ..Action::new(field(part, "tool"), field(part, "id"))
            }),
            "step-start" => What::StepEnd,
            _ => What::Nothing,
        };
        return Some(Event {
            session: Some(session),
            at: times::from_json(get(record, "timestamp")),
            what,
            ..Event::default()
        });
    }
    let parts = record.get("parts").filter(|parts| parts.is_array());
    let (session, parts) = (field(info, "sessionID")?, parts?);
    let what = match field(info, "role")? {
        // opencode also writes user messages of its own, as when it compacts the history.
        "user" if list(parts).iter().all(|part| get(part, "type") != "text") => What::Nothing,
        "user" => What::Request(parts),
        _ => What::Message(Message::with_role(Role::Assistant, record)),
    };
    Some(Event {
        session: Some(session),
        at: times::from_json(get(get(info, "time"), "created")),
        what,
        ..Event::default()
    })
}
