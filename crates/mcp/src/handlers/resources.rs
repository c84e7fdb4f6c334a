//! The servers' resources. Each keeps its URI, unless an earlier server has listed the same one.

use rmcp::model::ErrorData;
use serde_json::{Value, json};

use super::forward::{ListKind, forward, forward_completion, list_all};
use crate::registry::ResourceRoutes;
use crate::state::{ClientState, SharedState};
use crate::upstream::{Request, Upstream};
use crate::wire::content::items_mut;

const RESOURCES: ListKind = ListKind {
    capability: "resources",
    method: "resources/list",
    field: "resources",
};
const TEMPLATES: ListKind = ListKind {
    capability: "resources",
    method: "resources/templates/list",
    field: "resourceTemplates",
};

pub(super) async fn list(shared: &SharedState) -> Value {
    let resources = list_all(shared, &RESOURCES).await;
    json!({RESOURCES.field: shared.resources.set_resources(resources)})
}

pub(super) async fn list_templates(shared: &SharedState) -> Value {
    let templates = list_all(shared, &TEMPLATES).await;
    json!({TEMPLATES.field: shared.resources.set_templates(templates)})
}

pub(super) async fn read(state: &ClientState, mut request: Request<'_>) -> Result<Value, ErrorData> {
    let asked_uri = request.params["uri"].clone();
    let (upstream, own_uri) = owner(&state.shared, &asked_uri).await?;
    request.params["uri"] = own_uri.clone();
    let mut result = forward(state, upstream, request).await?;
    for content in items_mut(&mut result, "contents") {
        if content["uri"] == own_uri {
            content["uri"] = asked_uri.clone();
        }
    }
    Ok(result)
}

pub(super) async fn complete(state: &ClientState, mut request: Request<'_>) -> Result<Value, ErrorData> {
    let (upstream, own_uri) = owner(&state.shared, &request.params["ref"]["uri"]).await?;
    request.params["ref"]["uri"] = own_uri;
    forward_completion(state, upstream, request).await
}

/// The resource's server, and the URI that it knows.
async fn owner<'a>(shared: &'a SharedState, uri: &Value) -> Result<(&'a Upstream, Value), ErrorData> {
    let (uri, scheme) = (uri.as_str().unwrap_or_default(), ResourceRoutes::ALIAS_SCHEME);
    let (server, own_uri) = match uri.strip_prefix(scheme).and_then(|rest| rest.split_once('/')) {
        Some((server, own_uri)) => (Some(server.to_owned()), own_uri),
        None => (find_server(shared, uri).await, uri),
    };
    match server.and_then(|server| shared.upstream(&server)) {
        Some(upstream) => Ok((upstream, json!(own_uri))),
        None => {
            let reason = format!("no server lists {uri}; to ask one anyway, read {scheme}SERVER/{uri}");
            Err(ErrorData::resource_not_found(reason, None))
        }
    }
}

async fn find_server(shared: &SharedState, uri: &str) -> Option<String> {
    if let Some(server) = shared.resources.owner(uri) {
        return Some(server);
    }
    // A client may read without listing first.
    shared.settled().await;
    tokio::join!(list(shared), list_templates(shared));
    if let Some(server) = shared.resources.owner(uri) {
        return Some(server);
    }
    let has_resources = |upstream: &Upstream| {
        upstream
            .connection()
            .is_some_and(|connection| connection.offers(RESOURCES.capability))
    };
    match shared
        .upstreams
        .iter()
        .filter(|upstream| has_resources(upstream))
        .collect::<Vec<_>>()[..]
    {
        [only] => Some(only.name().to_owned()),
        _ => None,
    }
}
