//! How does one request get to a server and back, with its progress and its requests for input?
//!
//! An old server asks for input with a request of its own, and a new one with an `input_required` result
//! that the client answers by repeating the call. Where the two sides differ, this translates.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{ErrorData, RequestMetaObject};
use rmcp::service::{RequestContext, RoleServer};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::connection::{PendingRequest, UpstreamConnection};
use super::event::{Event, Failure};
use crate::client::{Client, relayable};
use crate::wire::version::{is_modern, needs_input};

const STATE_PREFIX: &str = "toolcue-parked:";
const QUESTION_KEY: &str = "input";
const MAX_PARKING: Duration = Duration::from_secs(60 * 60);
const MAX_ROUNDS: usize = 32;
/// Asked to come back with no question to answer, the gateway first waits this long.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// A request of the client's. `params` is an object.
pub(crate) struct Request<'a> {
    pub(crate) method: &'a str,
    pub(crate) params: Value,
    pub(crate) context: &'a RequestContext<RoleServer>,
}

/// A call, and where the answer to its question goes.
type Parked = (PendingRequest, oneshot::Sender<Value>);

pub(crate) struct Relay {
    client: Arc<Client>,
    /// Calls to old servers that wait for a new client's answer, by the `requestState` that it was given.
    parked: Arc<Mutex<HashMap<String, Parked>>>,
}

impl Relay {
    pub(crate) fn new(client: Arc<Client>) -> Self {
        Self {
            client,
            parked: Arc::default(),
        }
    }

    /// The result is an object. Dropping the future cancels the request.
    pub(crate) async fn forward(
        &self,
        connection: &UpstreamConnection,
        time_limit: Duration,
        request: Request<'_>,
    ) -> Result<Value, Failure> {
        let Request {
            method,
            mut params,
            context,
        } = request;
        if let Some(state) = params["requestState"]
            .as_str()
            .filter(|state| state.starts_with(STATE_PREFIX))
        {
            let pending = self.resume(state, &params["inputResponses"][QUESTION_KEY])?;
            return self.follow(pending, time_limit, context).await;
        }
        if is_modern(context) || !connection.modern {
            let pending = connection
                .send(method, params, meta_for(connection, context))
                .await?;
            return self.follow(pending, time_limit, context).await;
        }
        for _ in 0..MAX_ROUNDS {
            let pending = connection
                .send(method, params.clone(), meta_for(connection, context))
                .await?;
            let result = self.follow(pending, time_limit, context).await?;
            if !needs_input(&result) {
                return Ok(result);
            }
            self.answer(&result, &mut params)
                .await
                .map_err(Failure::Refused)?;
        }
        Err(Failure::Lost(format!(
            "it still asked for input after {MAX_ROUNDS} answers"
        )))
    }

    async fn follow(
        &self,
        mut pending: PendingRequest,
        time_limit: Duration,
        context: &RequestContext<RoleServer>,
    ) -> Result<Value, Failure> {
        loop {
            match pending.next(time_limit).await {
                Event::Done(result) => return result,
                Event::Question(question, reply) => return Ok(self.park(pending, question, reply)),
                Event::Progress(mut progress) => {
                    let Some(token) = context.meta.get_progress_token() else {
                        continue;
                    };
                    progress.progress_token = token;
                    _ = context.peer.notify_progress(progress).await;
                }
            }
        }
    }

    /// Puts a new server's questions to an old client, and their answers into the next round's params.
    async fn answer(&self, result: &Value, params: &mut Value) -> Result<(), ErrorData> {
        let mut answers = serde_json::Map::new();
        for (key, question) in result["inputRequests"].as_object().into_iter().flatten() {
            answers.insert(key.clone(), self.client.ask(question).await?);
        }
        if answers.is_empty() {
            tokio::time::sleep(RETRY_PAUSE).await;
            params["inputResponses"] = Value::Null;
        } else {
            params["inputResponses"] = answers.into();
        }
        params["requestState"] = result["requestState"].clone();
        if let Some(fields) = params.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        Ok(())
    }

    fn park(&self, pending: PendingRequest, question: Value, reply: oneshot::Sender<Value>) -> Value {
        let state = format!("{STATE_PREFIX}{:032x}", fastrand::u128(..));
        self.parked.lock().insert(state.clone(), (pending, reply));
        let (parked, expired) = (Arc::clone(&self.parked), state.clone());
        tokio::spawn(async move {
            tokio::time::sleep(MAX_PARKING).await;
            parked.lock().remove(&expired);
        });
        json!({"resultType": "input_required", "inputRequests": {QUESTION_KEY: question}, "requestState": state})
    }

    fn resume(&self, state: &str, answer: &Value) -> Result<PendingRequest, Failure> {
        let (pending, reply) = self.parked.lock().remove(state).ok_or_else(|| {
            let reason = "this requestState was used or has expired, and the call is not sent again";
            Failure::Refused(ErrorData::invalid_params(reason, None))
        })?;
        if answer.is_object() {
            _ = reply.send(answer.clone());
        }
        Ok(pending)
    }
}

/// The client's `_meta`, less what describes its own connection.
fn meta_for(connection: &UpstreamConnection, context: &RequestContext<RoleServer>) -> RequestMetaObject {
    let mut meta = context.meta.clone();
    meta.0
        .0
        .retain(|key, _| key != "progressToken" && !key.starts_with("io.modelcontextprotocol/"));
    if connection.modern {
        meta.set_client_capabilities(relayable(&context.client_capabilities().unwrap_or_default()));
    }
    meta
}
