//! The items of OpenAI's Responses API, in which a call or a result stands by itself, outside any message.

use serde_json::Value;

use super::NAMELESS_CALL;
use super::text::shows_failure;
use crate::read::draft::{Draft, ToolCall};
use crate::read::fields::{field, first_field, get, is_set, qualified};

/// Items that the provider runs itself, so that call and result are one item.
const HOSTED_CALLS: [&str; 4] = [
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
];
/// Items for built-in tools that the client runs.
const CLIENT_CALLS: [&str; 5] = [
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "tool_search_call",
];

pub(super) fn is_item(kind: &str) -> bool {
    matches!(kind, "function_call" | "custom_tool_call" | "mcp_call")
        || kind.ends_with("_call_output")
        || HOSTED_CALLS.contains(&kind)
        || CLIENT_CALLS.contains(&kind)
}

/// Whether this is an item that goes with calls, and is none itself.
pub(in crate::read) fn is_about_calls(kind: &str) -> bool {
    matches!(
        kind,
        "mcp_list_tools"
            | "mcp_approval_request"
            | "mcp_approval_response"
            | "tool_search_output"
            | "additional_tools"
    )
}

/// Adds an item. The calls before the next output are one step.
pub(in crate::read) fn take(kind: &str, item: &Value, draft: &mut Draft) -> Result<(), String> {
    let id = first_field(item, &["call_id", "id"]);
    let failed = get(item, "status") == "failed" || is_set(get(item, "error"));
    let name = |server| {
        field(item, "name")
            .map(|name| qualified(field(item, server), name))
            .ok_or(NAMELESS_CALL)
    };
    let name = match kind {
        "function_call" | "custom_tool_call" => name("namespace")?,
        "mcp_call" => name("server_label")?,
        _ if kind.ends_with("_output") => {
            draft.end_step();
            draft.measure(id, get(item, "output"));
            if failed || shows_failure(get(item, "output")) {
                draft.fail(id);
            }
            return Ok(());
        }
        _ if is_item(kind) => kind.trim_end_matches("_call").to_owned(),
        _ => return Ok(()),
    };
    draft.call(ToolCall {
        arguments: get(item, "arguments"),
        failed,
        is_alone: kind == "mcp_call" || HOSTED_CALLS.contains(&kind),
        is_search: kind == "tool_search_call",
        ..ToolCall::new(name, id)
    });
    Ok(())
}
