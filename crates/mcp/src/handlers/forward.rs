//! What prompts and resources have in common: one list from all servers, and a request passed to one.

use futures::future::join_all;
use rmcp::model::ErrorData;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::state::{ClientState, SharedState};
use crate::upstream::{Failure, LIST_WAIT, Request, Upstream};

/// A list that a server may have.
pub(super) struct ListKind {
    pub(super) capability: &'static str,
    pub(super) method: &'static str,
    /// The field of the result that holds the items.
    pub(super) field: &'static str,
}

/// The items of every server that has this list, each with its server's name.
pub(super) async fn list_all(state: &ClientState, kind: &ListKind) -> Vec<(String, Value)> {
    _ = timeout(LIST_WAIT, state.servers_known()).await;
    let upstreams = state.upstreams();
    let lists = join_all(
        upstreams
            .iter()
            .map(|upstream| list_one(&state.shared, upstream, kind)),
    )
    .await;
    let mut all = Vec::new();
    for (upstream, items) in upstreams.iter().zip(lists) {
        all.extend(items.into_iter().map(|item| (upstream.name().to_owned(), item)));
    }
    all
}

/// A server that fails is logged and left out.
async fn list_one(shared: &SharedState, upstream: &Upstream, kind: &ListKind) -> Vec<Value> {
    // Clients ask for these lists as they start, which would wake every server.
    if upstream.is_idle() {
        return Vec::new();
    }
    _ = timeout(LIST_WAIT, upstream.settled()).await;
    let Some(connection) = upstream
        .connection()
        .filter(|connection| connection.offers(kind.capability))
    else {
        return Vec::new();
    };
    let time_limit = upstream.timeouts.start;
    let failure = match timeout(time_limit, connection.list(kind.method, kind.field)).await {
        Ok(Ok(listing)) => return listing.items,
        Ok(Err(failure)) => failure,
        Err(_) => Failure::Silent(time_limit),
    };
    if !failure.is_unknown_method() {
        shared.secrets.log(format_args!(
            "server {}, {}: {failure}",
            upstream.name(),
            kind.method
        ));
    }
    Vec::new()
}

pub(super) async fn forward(
    state: &ClientState,
    upstream: &Upstream,
    request: Request<'_>,
) -> Result<Value, ErrorData> {
    let failed = |reason| ErrorData::internal_error(format!("server {}: {reason}", upstream.name()), None);
    let connection = upstream.ready().await.map_err(failed)?;
    match state
        .relay
        .forward(&connection, upstream.timeouts.call, request)
        .await
    {
        Ok(result) => Ok(result),
        Err(Failure::Refused(error)) => Err(error),
        Err(Failure::NotTaken(refusal)) => Err(failed(refusal.with_cure(&upstream.server))),
        Err(other) => Err(failed(other.to_string())),
    }
}

/// The gateway offers completions for all servers, so it answers for one that has none.
pub(super) async fn forward_completion(
    state: &ClientState,
    upstream: &Upstream,
    request: Request<'_>,
) -> Result<Value, ErrorData> {
    if upstream
        .ready()
        .await
        .is_ok_and(|connection| !connection.offers("completions"))
    {
        return Ok(json!({"completion": {"values": []}}));
    }
    forward(state, upstream, request).await
}
