//! Runs a server's tool: checks the order, sends it once, records it, and adds the prediction.

use std::time::Duration;

use futures::future::{Either, select};
use rmcp::model::{ErrorCode, ErrorData};
use serde_json::{Value, json};
use toolcue::{Provider, Tool};

use super::{CALL, HANDLE, SEARCH, append_text, arguments, failure, handle_in, prediction};
use crate::conversations::Whose;
use crate::hub::Hub;
use crate::relay::{Request, needs_input};
use crate::upstream::Failure;

/// A result goes without a prediction rather than wait longer, as behind a large search.
const PREDICTION_WAIT: Duration = Duration::from_secs(2);

/// What the model asked to have run.
pub(super) struct Order {
    name: String,
    arguments: Result<Value, String>,
    handle: Option<String>,
    read_only: bool,
    pinned: bool,
}

impl Order {
    /// From the arguments of a call tool.
    pub(super) fn wrapped(mut given: Value, read_only: bool) -> Result<Self, String> {
        let name = given["name"].as_str().ok_or("name must be a tool's name, as a string")?.to_owned();
        let mut keys = given.as_object().into_iter().flat_map(|fields| fields.keys());
        // Running the tool without what was put in the wrong place could do something else entirely.
        let arguments = match keys.find(|key| !["name", "arguments", HANDLE].contains(&key.as_str())) {
            Some(stray) => {
                Err(format!("{stray:?} was given beside name; put the parameters inside arguments"))
            }
            None => arguments::object(given["arguments"].take()),
        };
        Ok(Self { name, arguments, handle: handle_in(&given).map(str::to_owned), read_only, pinned: false })
    }

    /// A call by the tool's own name, which only a pinned tool can get.
    pub(super) async fn pinned(
        hub: &Hub,
        listed: &str,
        arguments: Result<Value, String>,
    ) -> Result<Self, ErrorData> {
        if let (None, Some((upstream, _))) = (hub.shelf.pinned_as(listed), hub.owner(listed)) {
            upstream.settled().await;
        }
        let name = hub.shelf.pinned_as(listed).ok_or_else(|| {
            let reason =
                format!("{listed:?} is not on the tool list; find it with {SEARCH}, run it with {CALL}");
            ErrorData::invalid_params(reason, None)
        })?;
        Ok(Self { name, arguments, handle: None, read_only: false, pinned: true })
    }

    fn whose(&self) -> Whose<'_> {
        self.handle
            .as_deref()
            .map_or(if self.pinned { Whose::Latest } else { Whose::Connection }, Whose::Handle)
    }
}

pub(super) async fn run(hub: &Hub, order: Order, mut request: Request<'_>) -> Result<Value, ErrorData> {
    let conversation = hub.conversations.find(order.whose());
    let name = hub.shelf.pinned_as(&order.name).unwrap_or(order.name);
    let Some((upstream, own_name)) = hub.owner(&name) else {
        hub.settled().await;
        return Ok(unknown(hub, &name).await);
    };
    let link = match upstream.ready().await {
        Ok(link) => link,
        Err(reason) => {
            return Ok(failure(format!("{name} was not run: server {} is down: {reason}", upstream.name())));
        }
    };
    // A denied tool gets the same answer as one that does not exist.
    let Some(tool) = hub.shelf.tool(&name) else { return Ok(unknown(hub, &name).await) };
    if order.read_only && !tool.is_read_only() {
        return Ok(failure(format!("{name} was not run: it is not marked read-only. Use {CALL}.")));
    }
    match order.arguments.and_then(|given| arguments::check(&given, &tool.schema()).map(|()| given)) {
        Ok(given) => request.params["arguments"] = given,
        Err(fault) => return Ok(failure(format!("{name} was not run: {fault}. {}", schema_note(&tool)))),
    }
    request.params["name"] = json!(own_name);

    let attempt = hub.conversations.begin(conversation.clone(), &name);
    let answer = std::pin::pin!(hub.relay.forward(&link, upstream.timeouts.call, request));
    // The prediction is made while the server works, so it adds nothing to the call's time.
    let next = std::pin::pin!(prediction::after(hub, &attempt.conversation.clone(), &name));
    let (answer, next) = match select(answer, next).await {
        Either::Left((answer, next)) => (answer, Either::Left(next)),
        Either::Right((next, answer)) => (answer.await, Either::Right(std::future::ready(next))),
    };
    let mut result = match answer {
        Ok(result) => result,
        Err(Failure::Refused(error)) if error.code == ErrorCode::INVALID_PARAMS => {
            return Ok(failure(format!("{name}: {}. {}", error.message, schema_note(&tool))));
        }
        Err(Failure::Refused(error)) => return Err(error),
        Err(lost) => {
            return Ok(failure(format!(
                "Server {} failed during the call to {name}: {lost}. The call may have taken effect, and \
                 was not sent again.",
                upstream.name()
            )));
        }
    };
    hub.library.note_links(upstream.name(), &result);
    if needs_input(&result) {
        attempt.suspend();
    } else if result["isError"] != true {
        attempt.succeed();
        if let Ok(Some(next)) = tokio::time::timeout(PREDICTION_WAIT, next).await {
            next.attach(&mut result, &conversation);
        }
    } else if blames_arguments(&result) {
        append_text(&mut result, schema_note(&tool));
    }
    Ok(result)
}

fn schema_note(tool: &Tool) -> String {
    format!("Its inputSchema: {}", tool.definition_for(Provider::Mcp)["inputSchema"])
}

/// The official SDKs report arguments that fail a schema as a tool's error, in these words.
fn blames_arguments(result: &Value) -> bool {
    let text = result["content"][0]["text"].as_str().unwrap_or_default();
    ["validation error", "Invalid arguments", "-32602"].iter().any(|words| text.contains(words))
}

async fn unknown(hub: &Hub, name: &str) -> Value {
    let wanted = name.to_owned();
    let near =
        hub.searcher.run(move |shelf| shelf.router.suggest(&wanted, &shelf.settings.filters).ok()).await;
    let advice = match near.flatten().unwrap_or_default() {
        near if near.is_empty() => format!("Find one with {SEARCH}."),
        near => format!("Did you mean {}? {SEARCH} gives their schemas.", near.join(", or ")),
    };
    failure(format!("There is no tool {name:?}, and nothing was run. {advice}"))
}
