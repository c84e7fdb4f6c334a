//! The gateway's own three tools.

use serde_json::{Value, json};
use toolcue::internal::SEARCH_ADVICE;

use crate::wire::content::error_result;
pub(super) use crate::wire::content::{CALL, CALL_READ_ONLY, SEARCH};

/// The parameter that names a conversation.
pub(super) const HANDLE: &str = "conversation";

/// Only the directory depends on the servers. It comes last, since some hosts cut a long description short.
pub(super) fn own_definitions(directory: &str) -> [Value; 3] {
    let advice = format!(
        "{SEARCH_ADVICE} Run them with call_tool. Pass the conversation handle from your first search to \
         every later search and call.\n{directory}"
    );
    let query = "What you want to do, or a tool's name, or server:NAME for a server's list.";
    let handle = json!({
        "type": "string",
        "description": "The handle that search_tools returned earlier in this conversation, if it has."
    });
    // Claude Code would otherwise hide these behind a search of its own.
    let meta = json!({"anthropic/alwaysLoad": true});
    let call_schema = json!({
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "The tool's exact name, as server__tool."},
            "arguments": {
                "type": "object",
                "description": "Its arguments, as its inputSchema describes them.",
                "additionalProperties": true
            },
            HANDLE: handle
        },
        "required": ["name"]
    });
    [
        json!({
            "name": SEARCH,
            "description": advice.trim_end(),
            "inputSchema": {
                "type": "object",
                "properties": {
                    "query": {"type": "string", "description": query},
                    "queries": {
                        "type": "array",
                        "items": {"type": "string"},
                        "description": "Further queries, one for each other thing that you need."
                    },
                    "server": {"type": "string", "description": "Search only this server's tools. With no query, list them all."},
                    HANDLE: handle
                }
            },
            "annotations": {"readOnlyHint": true, "openWorldHint": false},
            "_meta": meta
        }),
        json!({
            "name": CALL,
            "description": "Run a tool that search_tools found. The result may end with the schema of the \
                tool that usually comes next, which you can then call without a search.",
            "inputSchema": call_schema,
            "annotations":
                {"readOnlyHint": false, "destructiveHint": true, "idempotentHint": false, "openWorldHint": true},
            "_meta": meta
        }),
        json!({
            "name": CALL_READ_ONLY,
            "description": "Like call_tool, but runs only tools whose annotations have readOnlyHint, and \
                refuses any other. Prefer it for those.",
            "inputSchema": call_schema,
            "annotations": {"readOnlyHint": true, "destructiveHint": false, "openWorldHint": true},
            "_meta": meta
        }),
    ]
}

/// What they cost a model is counted in this.
pub(crate) fn own_tools_text(directory: &str) -> String {
    json!(own_definitions(directory)).to_string()
}

/// The result for arguments that one of these tools cannot use.
pub(super) fn usage_error(tool: &str, fault: &str) -> Value {
    let definition = own_definitions("")
        .into_iter()
        .find(|own| own["name"] == tool)
        .unwrap_or_default();
    error_result(format!(
        "{tool}: {fault}. Its schema: {}",
        definition["inputSchema"]
    ))
}

pub(super) fn handle_in(arguments: &Value) -> Option<&str> {
    arguments[HANDLE]
        .as_str()
        .map(str::trim)
        .filter(|handle| !handle.is_empty())
}
