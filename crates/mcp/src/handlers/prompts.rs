//! The servers' prompts, each named `server__prompt`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rmcp::model::ErrorData;
use serde_json::{Value, json};

use super::forward::{ListKind, forward, forward_completion, list_all};
use crate::registry::Change;
use crate::state::ClientState;
use crate::upstream::{LIST_WAIT, Request, Upstream};

const PROMPTS: ListKind = ListKind {
    capability: "prompts",
    method: "prompts/list",
    field: "prompts",
    change: Change::Prompts,
};

pub(super) async fn list(state: &ClientState) -> Value {
    let prompts: Vec<_> = listed(state)
        .await
        .into_iter()
        .map(|(_, prompt)| prompt)
        .collect();
    json!({"prompts": prompts})
}

/// Each prompt's full name, and the prompt as it is listed.
async fn listed(state: &ClientState) -> Vec<(String, Value)> {
    let all = list_all(state, &PROMPTS, LIST_WAIT).await;
    let mut uses = HashMap::<String, usize>::new();
    for own_name in all.iter().filter_map(|(_, prompt)| prompt["name"].as_str()) {
        *uses.entry(own_name.to_owned()).or_default() += 1;
    }
    let (mut prompts, mut seen) = (Vec::new(), HashSet::new());
    for (server, mut prompt) in all {
        let Some(own_name) = prompt["name"].as_str() else {
            continue;
        };
        let name = format!("{server}__{own_name}");
        if !state.shared.registry.options.short_names || uses[own_name] > 1 || own_name.contains("__") {
            prompt["name"] = json!(name);
        }
        if seen.insert(name.clone()) {
            prompts.push((name, prompt));
        }
    }
    prompts
}

pub(super) async fn get(state: &ClientState, mut request: Request<'_>) -> Result<Value, ErrorData> {
    let (upstream, own_name) = owner(state, &request.params["name"]).await?;
    request.params["name"] = own_name;
    forward(state, &upstream, request).await
}

pub(super) async fn complete(state: &ClientState, mut request: Request<'_>) -> Result<Value, ErrorData> {
    let (upstream, own_name) = owner(state, &request.params["ref"]["name"]).await?;
    request.params["ref"]["name"] = own_name;
    forward_completion(state, &upstream, request).await
}

/// The prompt's server, and the name that it knows.
async fn owner(state: &ClientState, given: &Value) -> Result<(Arc<Upstream>, Value), ErrorData> {
    state.servers_known().await;
    let mut name = given.as_str().unwrap_or_default().to_owned();
    if state.shared.registry.options.short_names
        && !name.contains("__")
        && let Some((full_name, _)) = listed(state)
            .await
            .into_iter()
            .find(|(_, prompt)| prompt["name"] == *given)
    {
        name = full_name;
    }
    match state.owner(&name) {
        Some((upstream, own_name)) => Ok((upstream, json!(own_name))),
        None => Err(ErrorData::invalid_params(
            format!("there is no prompt {given}; names are server__prompt"),
            None,
        )),
    }
}
