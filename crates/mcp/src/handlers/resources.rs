//! The servers' resources. Each keeps its URI, unless an earlier server has listed the same one.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use rmcp::model::ErrorData;
use serde_json::{Value, json};

use super::forward::{ListKind, forward, forward_completion, list_all};
use crate::registry::{Change, ResourceRoutes};
use crate::state::ClientState;
use crate::upstream::{Request, Upstream};
use crate::wire::content::items_mut;

const RESOURCES: ListKind = ListKind {
    capability: "resources",
    method: "resources/list",
    field: "resources",
    change: Change::Resources,
};
const TEMPLATES: ListKind = ListKind {
    capability: "resources",
    method: "resources/templates/list",
    field: "resourceTemplates",
    change: Change::Resources,
};

pub(super) async fn list(state: &ClientState, wait: Duration) -> Value {
    let resources = list_all(state, &RESOURCES, wait).await;
    json!({RESOURCES.field: state.user.resources.set_resources(resources)})
}

pub(super) async fn list_templates(state: &ClientState, wait: Duration) -> Value {
    let templates = list_all(state, &TEMPLATES, wait).await;
    json!({TEMPLATES.field: state.user.resources.set_templates(templates)})
}

pub(super) async fn read(state: &ClientState, mut request: Request<'_>) -> Result<Value, ErrorData> {
    let asked_uri = request.params["uri"].clone();
    let (upstream, own_uri) = owner(state, &asked_uri).await?;
    request.params["uri"] = own_uri.clone();
    let mut result = forward(state, &upstream, request).await?;
    for content in items_mut(&mut result, "contents") {
        if content["uri"] == own_uri {
            content["uri"] = asked_uri.clone();
        }
    }
    Ok(result)
}

pub(super) async fn complete(state: &ClientState, mut request: Request<'_>) -> Result<Value, ErrorData> {
    let (upstream, own_uri) = owner(state, &request.params["ref"]["uri"]).await?;
    request.params["ref"]["uri"] = own_uri;
    forward_completion(state, &upstream, request).await
}

/// The resource's server, and the URI that it knows.
async fn owner(state: &ClientState, uri: &Value) -> Result<(Arc<Upstream>, Value), ErrorData> {
    state.servers_known().await;
    let (uri, scheme) = (uri.as_str().unwrap_or_default(), ResourceRoutes::ALIAS_SCHEME);
    let (server, own_uri) = match uri.strip_prefix(scheme).and_then(|rest| rest.split_once('/')) {
        Some((server, own_uri)) => (Some(server.to_owned()), own_uri),
        None => (find_server(state, uri).await, uri),
    };
    match server.and_then(|server| state.upstream(&server)) {
        Some(upstream) => Ok((upstream, json!(own_uri))),
        None => {
            let reason = format!("no server lists {uri}; to ask one anyway, read {scheme}SERVER/{uri}");
            Err(ErrorData::resource_not_found(reason, None))
        }
    }
}

async fn find_server(state: &ClientState, uri: &str) -> Option<String> {
    if let Some(server) = state.user.resources.owner(uri) {
        return Some(server);
    }
    // A client may read without listing first.
    join_all(state.upstreams().iter().map(|upstream| upstream.settled())).await;
    tokio::join!(list(state, Duration::MAX), list_templates(state, Duration::MAX));
    if let Some(server) = state.user.resources.owner(uri) {
        return Some(server);
    }
    let has_resources = |upstream: &Upstream| {
        upstream
            .connection()
            .is_some_and(|connection| connection.offers(RESOURCES.capability))
    };
    match state
        .upstreams()
        .iter()
        .filter(|upstream| has_resources(upstream))
        .collect::<Vec<_>>()[..]
    {
        [only] => Some(only.name().to_owned()),
        _ => None,
    }
}
