//! `search_tools` with a server and no query: all of that server's tools, without their schemas.

use std::sync::Arc;

use serde_json::{Value, json};
use toolcue::{TokenCounter, Tool};

use crate::registry::{ToolRegistry, User};
use crate::state::ClientState;
use crate::upstream::Upstream;
use crate::wire::content::{error_result, text_result};

pub(super) async fn list_tools(state: &ClientState, upstream: &Arc<Upstream>) -> Value {
    upstream.listed().await;
    let (server, user) = (Arc::clone(upstream), Arc::clone(&state.user));
    let Some(tools) = state
        .shared
        .searcher
        .run(move |registry| summaries(registry, &user, server.name()))
        .await
    else {
        return error_result("The listing failed.".to_owned());
    };
    let mut reply = json!({
        "server": upstream.name(),
        "tools": tools,
        "note": "To get the schemas of some, search for select:NAME,NAME.",
    });
    if let Some(reason) = upstream.down_reason() {
        reply["down"] = json!([{"server": upstream.name(), "reason": reason}]);
        reply["note"] = json!("This server cannot be used now, so the list may be empty or out of date.");
    }
    text_result(reply.to_string())
}

/// Each tool's name and first sentence or, if those pass the budget, its name alone.
fn summaries(registry: &ToolRegistry, user: &User, server: &str) -> Value {
    let allowed = user.view().allowed();
    let tools = allowed
        .tools()
        .iter()
        .filter(|tool| tool.server() == Some(server));
    let summaries: Value = tools.clone().map(Tool::brief).collect();
    let (text, budget) = (summaries.to_string(), user.profile.search_tokens());
    // A token has at least one byte, so a short list needs no tokenizer.
    let fits = text.len() <= budget || registry.tokens.count(&text) <= budget;
    registry.release_tokenizer();
    if fits {
        summaries
    } else {
        tools.map(|tool| json!({"name": tool.name()})).collect()
    }
}
