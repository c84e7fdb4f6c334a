//! `tools/list` and `tools/call`.

use std::time::Duration;

use futures::future::join_all;
use rmcp::model::ErrorData;
use serde_json::{Value, json};
use toolcue_catalog::internal::{Matching, Pattern};

use super::call::{self, ToolCall};
use super::definitions::{CALL, CALL_READ_ONLY, SEARCH, own_definitions, usage_error};
use super::{arguments, directory, search};
use crate::config::Secrets;
use crate::state::ClientState;
use crate::upstream::{Request, Upstream};
use crate::wire::content::items_mut;

/// How long the list waits for a server whose pinned tools are remembered.
const FRESH_PINS_WAIT: Duration = Duration::from_secs(3);

pub(super) async fn list(state: &ClientState) -> Value {
    let (mut upstreams, view) = (state.shared.upstreams(), state.user.view());
    upstreams.retain(|upstream| view.may_show_server(upstream.name()));
    tokio::join!(
        join_all(upstreams.iter().map(|upstream| await_pins(state, upstream))),
        join_all(
            upstreams
                .iter()
                .map(|upstream| upstream.if_quick(upstream.searchable()))
        ),
    );
    let mut tools = Vec::from(own_definitions(&directory::for_client(state)));
    for (name, tool) in &state.user.view().pinned {
        let mut definition = tool.definition();
        definition["name"] = json!(name);
        tools.push(definition);
    }
    json!({"tools": tools})
}

/// Waits for a server that is starting, if a pin could match one of its tools.
async fn await_pins(state: &ClientState, upstream: &Upstream) {
    let shared = &state.shared;
    let could_match = |pin: &String| {
        let pattern = Pattern::new(pin, Matching::Exact);
        let server = pattern.server_part().and_then(|server| shared.upstream(server));
        server.is_none_or(|server| server.name() == upstream.name())
    };
    if upstream.is_idle() || !state.user.profile.selection.pins.iter().any(could_match) {
        return;
    }
    if shared.registry.cache.pinned(&upstream.server).is_some() {
        _ = tokio::time::timeout(FRESH_PINS_WAIT, upstream.settled()).await;
    } else {
        upstream.settled().await;
    }
}

pub(super) async fn call(state: &ClientState, mut request: Request<'_>) -> Result<Value, ErrorData> {
    let name = request.params["name"].as_str().unwrap_or_default().to_owned();
    let given = arguments::object(request.params["arguments"].take());
    let misused = |fault: &str| {
        state.log_use("was refused", &name);
        usage_error(&name, fault)
    };
    let mut result = match (name.as_str(), given) {
        (SEARCH | CALL | CALL_READ_ONLY, Err(fault)) => misused(&fault),
        (SEARCH, Ok(given)) => match search::search(state, &given).await {
            Ok(result) => result,
            Err(fault) => usage_error(SEARCH, &fault),
        },
        (CALL | CALL_READ_ONLY, Ok(given)) => match ToolCall::wrapped(given, name == CALL_READ_ONLY) {
            Ok(tool_call) => call::run(state, tool_call, request).await?,
            Err(fault) => misused(&fault),
        },
        (_, given) => call::run(state, ToolCall::pinned(state, &name, given).await?, request).await?,
    };
    if result["isError"] == true {
        scrub_error(&state.shared.secrets, &mut result);
    }
    Ok(result)
}

fn scrub_error(secrets: &Secrets, result: &mut Value) {
    for block in items_mut(result, "content") {
        if let Some(text) = block.get_mut("text") {
            secrets.scrub_value(text);
        }
    }
    if let Some(structured) = result.get_mut("structuredContent") {
        secrets.scrub_value(structured);
    }
}
