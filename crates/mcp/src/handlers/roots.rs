//! Gets a modern client's roots for a server of the old protocol.
//!
//! Such a server asks for them as it starts, when a modern client cannot be asked anything. So the client is asked
//! with its next call to that server, and the server gets them before the call.

use serde_json::{Value, json};

use crate::state::ClientState;
use crate::upstream::{Request, UpstreamConnection};
use crate::wire::version::is_modern;

const STATE: &str = "toolcue-roots";
const QUESTION_KEY: &str = "roots";

/// `Err` is the question for the client.
pub(super) async fn provide(
    state: &ClientState,
    connection: &UpstreamConnection,
    request: &mut Request<'_>,
) -> Result<(), Value> {
    let (roots, params) = (&state.client.roots, &mut request.params);
    if params["requestState"] == STATE {
        roots.set(params["inputResponses"][QUESTION_KEY].clone());
        if let Some(fields) = params.as_object_mut() {
            fields.retain(|key, _| key != "requestState" && key != "inputResponses");
        }
    }
    if !connection.wants_roots() || !is_modern(request.context) {
        return Ok(());
    }
    let is_repeat = !params["requestState"].is_null() || !params["inputResponses"].is_null();
    if !is_repeat && roots.is_stale() && state.client.capabilities_in(request.context).roots.is_some() {
        return Err(json!({
            "resultType": "input_required",
            "inputRequests": {QUESTION_KEY: {"method": "roots/list", "params": {}}},
            "requestState": STATE,
        }));
    }
    if let Some(roots) = roots.known() {
        connection.update_roots(&roots).await;
    }
    Ok(())
}
