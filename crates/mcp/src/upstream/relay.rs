//! How does one request get to a server and back, with its progress and its requests for input?
//!
//! An old server asks for input with a request of its own, and a new one with an `input_required` result
//! that the client answers by repeating the call. Where the two sides differ, this translates.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use rmcp::model::{ErrorCode, ErrorData, RequestMetaObject};
use rmcp::service::{RequestContext, RoleServer};
use serde_json::{Value, json};

use super::connection::{PendingRequest, UpstreamConnection};
use super::event::{Event, Failure, Reply};
use super::refusal::Refusal;
use crate::client::{Client, relayable};
use crate::wire::version::{is_modern, needs_input};

const STATE_PREFIX: &str = "toolcue-parked:";
const QUESTION_KEY: &str = "input";
const MAX_PARKING: Duration = Duration::from_secs(60 * 60);
const MAX_ROUNDS: usize = 32;
const MAX_RATE_LIMIT_RETRIES: usize = 2;
/// Past this many calls that wait for one client's input, a further question is refused.
const MAX_PARKED: usize = 1024;
/// If a server asks for a retry without asking a question, the gateway first waits this long.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// A request of the client's. `params` is an object.
pub(crate) struct Request<'a> {
    pub(crate) method: &'a str,
    pub(crate) params: Value,
    pub(crate) context: &'a RequestContext<RoleServer>,
}

/// A call, and where the answer to its question goes.
type Parked = (PendingRequest, Reply);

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
            return self.send(connection, time_limit, method, params, context).await;
        }
        for _ in 0..MAX_ROUNDS {
            let result = self
                .send(connection, time_limit, method, params.clone(), context)
                .await?;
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

    /// Sends the request again only if a rate limit kept it from running, and said when to come back.
    async fn send(
        &self,
        connection: &UpstreamConnection,
        time_limit: Duration,
        method: &str,
        mut params: Value,
        context: &RequestContext<RoleServer>,
    ) -> Result<Value, Failure> {
        let mut retries_left = if connection.is_remote {
            MAX_RATE_LIMIT_RETRIES
        } else {
            0
        };
        loop {
            let sent = if retries_left > 0 {
                params.clone()
            } else {
                params.take()
            };
            let meta = meta_for(connection, context);
            let pending = connection.send(method, sent, meta, Some(self.client.id)).await?;
            match self.follow(pending, time_limit, context).await {
                Err(Failure::NotTaken(Refusal::RateLimited(Some(_)))) if retries_left > 0 => {
                    retries_left -= 1
                }
                other => return other,
            }
        }
    }

    async fn follow(
        &self,
        mut pending: PendingRequest,
        time_limit: Duration,
        context: &RequestContext<RoleServer>,
    ) -> Result<Value, Failure> {
        pending.awaits_progress = context.meta.get_progress_token().is_some();
        let mut questions = FuturesUnordered::new();
        loop {
            let event = tokio::select! {
                event = pending.next(time_limit) => event,
                Some(()) = questions.next() => continue,
            };
            match event {
                Event::Done(result) => return result,
                Event::Question(question, reply) if !self.can_answer(&question, context) => {
                    let reason = format!("the client cannot answer {}", question["method"]);
                    _ = reply.send(Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, reason, None)));
                }
                Event::Question(question, reply) if is_modern(context) => {
                    if self.parked.lock().len() < MAX_PARKED {
                        return Ok(self.park(pending, question, reply));
                    }
                }
                Event::Question(question, reply) => questions.push(self.pass_on(question, reply)),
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

    /// Whether this client can answer the question. A shared server is told that every client can, so it may ask
    /// anyway.
    fn can_answer(&self, question: &Value, context: &RequestContext<RoleServer>) -> bool {
        let (capability, _) = question["method"]
            .as_str()
            .and_then(|method| method.split_once('/'))
            .unwrap_or_default();
        !json!(self.client.capabilities_in(context))[capability].is_null()
    }

    /// Puts an old server's question to an old client, until the server withdraws it.
    async fn pass_on(&self, question: Value, mut reply: Reply) {
        tokio::select! {
            answer = self.client.ask(&question) => drop(reply.send(answer)),
            () = reply.closed() => {}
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

    fn park(&self, pending: PendingRequest, question: Value, reply: Reply) -> Value {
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
            _ = reply.send(Ok(answer.clone()));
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
