//! The servers' prompts, each named `server__prompt`.

use std::collections::HashSet;

use rmcp::model::ErrorData;
use serde_json::{Value, json};

use super::forward::{ListKind, forward, forward_completion, list_all};
use crate::state::{ClientState, SharedState};
use crate::upstream::{Request, Upstream};

const PROMPTS: ListKind = ListKind {
    capability: "prompts",
    method: "prompts/list",
    field: "prompts",
};

pub(super) async fn list(shared: &SharedState) -> Value {
    let (mut prompts, mut seen) = (Vec::new(), HashSet::new());
    for (server, mut prompt) in list_all(shared, &PROMPTS).await {
        let Some(own_name) = prompt["name"].as_str() else {
            continue;
        };
        let name = format!("{server}__{own_name}");
        prompt["name"] = json!(name);
        if seen.insert(name) {
            prompts.push(prompt);
        }
    }
    json!({"prompts": prompts})
}

pub(super) async fn get(state: &ClientState, mut request: Request<'_>) -> Result<Value, ErrorData> {
    let (upstream, own_name) = owner(&state.shared, &request.params["name"])?;
    request.params["name"] = own_name;
    forward(state, upstream, request).await
}

pub(super) async fn complete(state: &ClientState, mut request: Request<'_>) -> Result<Value, ErrorData> {
    let (upstream, own_name) = owner(&state.shared, &request.params["ref"]["name"])?;
    request.params["ref"]["name"] = own_name;
    forward_completion(state, upstream, request).await
}

/// The prompt's server, and the name that it knows.
fn owner<'a>(shared: &'a SharedState, name: &Value) -> Result<(&'a Upstream, Value), ErrorData> {
    match name.as_str().and_then(|name| shared.owner(name)) {
        Some((upstream, own_name)) => Ok((upstream, json!(own_name))),
        None => Err(ErrorData::invalid_params(
            format!("there is no prompt {name}; names are server__prompt"),
            None,
        )),
    }
}
