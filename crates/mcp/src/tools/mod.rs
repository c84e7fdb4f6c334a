//! The tools that the model sees.

mod arguments;
mod prediction;
mod run;
mod search;

use std::time::Duration;

use rmcp::model::ErrorData;
use serde_json::{Value, json};

pub(crate) use self::prediction::DEFAULT_CONFIDENCE;
use crate::hub::Hub;
use crate::relay::Request;
use crate::upstream::Upstream;

const SEARCH: &str = "search_tools";
const CALL: &str = "call_tool";
const CALL_READ_ONLY: &str = "call_read_only_tool";
const HANDLE: &str = "conversation";
/// How long the list waits for a server whose pinned tools are remembered.
const FRESH_PINS_WAIT: Duration = Duration::from_secs(3);

/// Nothing in these depends on the servers, so a provider's prompt cache holds across starts.
fn own_definitions() -> [Value; 3] {
    let handle = json!({
        "type": "string",
        "description": "The handle that search_tools returned earlier in this conversation, if it has."
    });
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
            "description": "Find tools for a task among the many that are not listed here, with their \
                schemas. Run them with call_tool. Pass the conversation handle from your first search to \
                every later search and call.",
            "inputSchema": {
                "type": "object",
                "properties": {
                    "query": {"type": "string", "description": "What you want to do, or a tool's name."},
                    "queries": {
                        "type": "array",
                        "items": {"type": "string"},
                        "description": "Further queries, one for each other thing that you need."
                    },
                    "server": {"type": "string", "description": "Search only this server's tools."},
                    HANDLE: handle
                }
            },
            "annotations": {"readOnlyHint": true, "openWorldHint": false}
        }),
        json!({
            "name": CALL,
            "description": "Run a tool that search_tools found. The result may end with the schema of the \
                tool that usually comes next, which you can then call without a search.",
            "inputSchema": call_schema,
            "annotations":
                {"readOnlyHint": false, "destructiveHint": true, "idempotentHint": false, "openWorldHint": true}
        }),
        json!({
            "name": CALL_READ_ONLY,
            "description": "Like call_tool, but runs only tools whose annotations have readOnlyHint, and \
                refuses any other. Prefer it for those.",
            "inputSchema": call_schema,
            "annotations": {"readOnlyHint": true, "destructiveHint": false, "openWorldHint": true}
        }),
    ]
}

pub(crate) async fn list(hub: &Hub) -> Value {
    futures::future::join_all(hub.upstreams.iter().map(|upstream| await_pins(hub, upstream))).await;
    let pinned = hub.shelf.pinned().into_iter().map(|(name, tool)| {
        let mut definition = tool.definition();
        definition["name"] = json!(name);
        definition
    });
    json!({"tools": own_definitions().into_iter().chain(pinned).collect::<Vec<_>>()})
}

async fn await_pins(hub: &Hub, upstream: &Upstream) {
    let could_match = |pin: &String| {
        let pin = pin.strip_prefix("mcp__").or(pin.strip_prefix("server:")).unwrap_or(pin);
        let server = pin.split("__").next().and_then(|server| hub.upstream(server));
        server.is_none_or(|server| server.name() == upstream.name())
    };
    if hub.shelf.settings.selection.pins.iter().any(could_match) {
        let remembered = hub.shelf.memory.recall(&upstream.server).is_some();
        _ = tokio::time::timeout(
            if remembered { FRESH_PINS_WAIT } else { Duration::MAX },
            upstream.settled(),
        )
        .await;
    }
}

pub(crate) async fn call(hub: &Hub, mut request: Request<'_>) -> Result<Value, ErrorData> {
    let name = request.params["name"].as_str().unwrap_or_default().to_owned();
    let given = arguments::object(request.params["arguments"].take());
    let mut result = match (name.as_str(), given) {
        (SEARCH | CALL | CALL_READ_ONLY, Err(fault)) => misused(&name, &fault),
        (SEARCH, Ok(given)) => {
            search::search(hub, &given).await.unwrap_or_else(|fault| misused(SEARCH, &fault))
        }
        (CALL | CALL_READ_ONLY, Ok(given)) => match run::Order::wrapped(given, name == CALL_READ_ONLY) {
            Ok(order) => run::run(hub, order, request).await?,
            Err(fault) => misused(&name, &fault),
        },
        (_, given) => run::run(hub, run::Order::pinned(hub, &name, given).await?, request).await?,
    };
    if result["isError"] == true {
        let blocks = result.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten();
        blocks.filter_map(|block| block.get_mut("text")).for_each(|text| hub.secrets.scrub_value(text));
        result.get_mut("structuredContent").into_iter().for_each(|data| hub.secrets.scrub_value(data));
    }
    Ok(result)
}

/// One of the gateway's own tools got arguments that it cannot use.
fn misused(tool: &str, fault: &str) -> Value {
    let definition = own_definitions().into_iter().find(|own| own["name"] == tool).unwrap_or_default();
    failure(format!("{tool}: {fault}. Its schema: {}", definition["inputSchema"]))
}

/// An error that the model gets to read, which one of the protocol may not be.
fn failure(text: String) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": true})
}

pub(crate) fn append_text(result: &mut Value, text: String) {
    let block = json!({"type": "text", "text": text});
    match &mut result["content"] {
        Value::Array(blocks) => blocks.push(block),
        other => *other = json!([block]),
    }
}

fn handle_in(given: &Value) -> Option<&str> {
    given[HANDLE].as_str().map(str::trim).filter(|handle| !handle.is_empty())
}
