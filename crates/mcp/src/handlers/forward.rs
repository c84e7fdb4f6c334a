//! What prompts and resources have in common: one list from all servers, and a request passed to one.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use rmcp::model::ErrorData;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::registry::Change;
use crate::state::{ClientState, SharedState};
use crate::upstream::{Failure, Request, Upstream, UpstreamConnection};

/// A list that a server may have.
pub(super) struct ListKind {
    pub(super) capability: &'static str,
    pub(super) method: &'static str,
    /// The field of the result that holds the items.
    pub(super) field: &'static str,
    pub(super) change: Change,
}

/// The items of every server that has this list, each with its server's name. A server that takes longer than `wait`
/// to answer is given with the items that it had before.
pub(super) async fn list_all(
    state: &ClientState,
    kind: &'static ListKind,
    wait: Duration,
) -> Vec<(String, Value)> {
    state.shared.follow_configuration().await;
    let (mut upstreams, view) = (state.shared.upstreams(), state.user.view());
    // Clients ask for these lists as they start, which would wake every server.
    upstreams.retain(|upstream| view.may_show_server(upstream.name()) && !upstream.is_idle());
    join_all(
        upstreams
            .iter()
            .map(|upstream| upstream.if_quick(upstream.settled())),
    )
    .await;
    let upstreams = state.upstreams();
    let lists = upstreams
        .iter()
        .map(|upstream| list_one(&state.shared, upstream, kind, wait));
    let mut all = Vec::new();
    for (upstream, items) in upstreams.iter().zip(join_all(lists).await) {
        all.extend(items.into_iter().map(|item| (upstream.name().to_owned(), item)));
    }
    all
}

async fn list_one(
    shared: &Arc<SharedState>,
    upstream: &Arc<Upstream>,
    kind: &'static ListKind,
    wait: Duration,
) -> Vec<Value> {
    let Some(connection) = upstream
        .connection()
        .filter(|connection| connection.offers(kind.capability))
    else {
        return Vec::new();
    };
    let (in_time, answered) = oneshot::channel();
    let (shared, asked) = (Arc::clone(shared), Arc::clone(upstream));
    tokio::spawn(async move {
        let items = read_list(&shared, &asked, &connection, kind).await;
        let known = asked.lists.lock().insert(kind.method, items.clone());
        if in_time.send(()).is_err() && known.unwrap_or_default() != items {
            shared.changes.announce(kind.change);
        }
    });
    _ = timeout(wait, answered).await;
    upstream
        .lists
        .lock()
        .get(kind.method)
        .cloned()
        .unwrap_or_default()
}

/// A server that fails is logged and left out.
async fn read_list(
    shared: &SharedState,
    upstream: &Upstream,
    connection: &UpstreamConnection,
    kind: &ListKind,
) -> Vec<Value> {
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
