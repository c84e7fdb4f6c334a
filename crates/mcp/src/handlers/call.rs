//! Runs a server's tool: checks the call, sends it once, records it, and adds the prediction.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::maybe_done;
use rmcp::model::{ErrorCode, ErrorData};
use serde_json::{Value, json};
use toolcue::{Outcome, Provider, Tool};

use super::definitions::{CALL, HANDLE, SEARCH, handle_in};
use super::{arguments, consent, prediction, roots};
use crate::config::{Endpoint, Server};
use crate::registry::AllowedTool;
use crate::state::{CallDigest, ClientState, Consent, ConversationKey};
use crate::upstream::{Failure, Request, Upstream, UpstreamConnection};
use crate::wire::content::{append_text, error_result, items};
use crate::wire::lines::MAX_MESSAGE_BYTES;
use crate::wire::version::needs_input;

/// A result goes without a prediction rather than wait longer, as behind a large search.
const PREDICTION_WAIT: Duration = Duration::from_secs(2);

/// What the model asked to have run.
pub(super) struct ToolCall {
    name: String,
    arguments: Result<Value, String>,
    handle: Option<String>,
    read_only: bool,
    pinned: bool,
}

impl ToolCall {
    /// From the arguments of a call tool.
    pub(super) fn wrapped(mut given: Value, read_only: bool) -> Result<Self, String> {
        let name = given["name"]
            .as_str()
            .ok_or("name must be a tool's name, as a string")?
            .to_owned();
        let mut keys = given.as_object().into_iter().flat_map(|fields| fields.keys());
        // Running the tool without what was put in the wrong place could do something else entirely.
        let arguments = match keys.find(|key| !["name", "arguments", HANDLE].contains(&key.as_str())) {
            Some(stray) => Err(format!(
                "{stray:?} was given beside name; put the parameters inside arguments"
            )),
            None => arguments::object(given["arguments"].take()),
        };
        Ok(Self {
            name,
            arguments,
            handle: handle_in(&given).map(str::to_owned),
            read_only,
            pinned: false,
        })
    }

    /// A call by the tool's own name, which only a pinned tool can get.
    pub(super) async fn pinned(
        state: &ClientState,
        listed: &str,
        arguments: Result<Value, String>,
    ) -> Result<Self, ErrorData> {
        if state.user.view().pinned_as(listed).is_none() {
            state.servers_known().await;
            match state.owner(listed) {
                Some((upstream, _)) => upstream.settled().await,
                None if state.shared.registry.options.short_names => state.searchable().await,
                None => {}
            }
        }
        let name = state.user.view().pinned_as(listed).ok_or_else(|| {
            state.log_use("was refused", listed);
            let reason =
                format!("{listed:?} is not on the tool list; find it with {SEARCH}, run it with {CALL}");
            ErrorData::invalid_params(reason, None)
        })?;
        Ok(Self {
            name,
            arguments,
            handle: None,
            read_only: false,
            pinned: true,
        })
    }

    fn conversation_key(&self) -> ConversationKey<'_> {
        match &self.handle {
            Some(handle) => ConversationKey::Handle(handle),
            None if self.pinned => ConversationKey::Latest,
            None => ConversationKey::Connection,
        }
    }
}

/// A call that has passed every check.
struct CheckedCall {
    name: String,
    allowed: Arc<AllowedTool>,
    upstream: Arc<Upstream>,
    connection: Arc<UpstreamConnection>,
    /// Set if the user had to agree.
    confirmed: Option<CallDigest>,
}

/// Fills in the request for the tool's server. An error is the result that the model gets instead.
async fn check(state: &ClientState, call: ToolCall, request: &mut Request<'_>) -> Result<CheckedCall, Value> {
    let name = state.user.view().pinned_as(&call.name).unwrap_or(call.name);
    // A look at the files would add to the time of a local call. Any other may have been cured a moment ago.
    let is_local = |upstream: &Upstream| matches!(upstream.server.endpoint, Endpoint::Program(_));
    if !state
        .owner(&name)
        .is_some_and(|(upstream, _)| is_local(&upstream) && upstream.connection().is_some())
    {
        state.servers_known().await;
    }
    let Some((upstream, own_name)) = state.owner(&name) else {
        state.searchable().await;
        return Err(unknown(state, &name).await);
    };
    let down = |reason| {
        error_result(format!(
            "{name} was not run: server {} is down: {reason}",
            upstream.name()
        ))
    };
    let mut connection = upstream.ready().await.map_err(down)?;
    // A denied tool gets the same answer as one that does not exist.
    let Some(allowed) = state.user.view().tool(&name) else {
        return Err(unknown(state, &name).await);
    };
    let tool = &allowed.tool;
    // The client's rules for a listed tool apply only to a call by its own name.
    if let Some(listed) = state.user.view().listed_name(tool).filter(|_| !call.pinned) {
        return Err(error_result(format!(
            "{name} was not run: it is on the tool list as {listed}, so call it directly. If you do not have it, \
             the client has switched it off."
        )));
    }
    if call.read_only && !tool.is_read_only() {
        return Err(error_result(format!(
            "{name} was not run: it is not marked read-only. Use {CALL}."
        )));
    }
    match call.arguments.and_then(|given| allowed.schema().check(given)) {
        Ok(given) => request.params["arguments"] = given,
        Err(fault) => {
            return Err(error_result(format!(
                "{name} was not run: {fault}. {}",
                schema_note(tool)
            )));
        }
    }
    request.params["name"] = json!(own_name);
    roots::provide(state, &connection, request).await?;
    let mut confirmed = None;
    if let Some(need) = consent::need(state, &allowed, &upstream.server, call.pinned) {
        confirmed = Some(consent::confirm(state, &name, need, request).await?);
        // The server may have been restarted while the user thought.
        connection = upstream.ready().await.map_err(down)?;
    }

    Ok(CheckedCall {
        name,
        allowed,
        upstream,
        connection,
        confirmed,
    })
}

pub(super) async fn run(
    state: &ClientState,
    call: ToolCall,
    mut request: Request<'_>,
) -> Result<Value, ErrorData> {
    state.shared.records.room().await;
    let (open, is_pinned) = (state.conversations.find(call.conversation_key()), call.pinned);
    let wanted = call.name.clone();
    let CheckedCall {
        name,
        allowed,
        upstream,
        connection,
        confirmed,
    } = match check(state, call, &mut request).await {
        Ok(checked) => checked,
        Err(result) => {
            if !needs_input(&result) {
                state.log_use("was refused", &wanted);
            }
            return Ok(result);
        }
    };
    state.log_use("called", &name);
    let tool = &allowed.tool;

    let guard = state.conversations.begin_call(&open, &name);
    let forwarding = state.relay.forward(&connection, upstream.timeouts.call, request);
    let mut forwarding = pin!(forwarding);
    // The request goes out first. The prediction is made while the server works, so it adds nothing to the
    // call's time.
    let early_answer = tokio::select! {
        biased;
        answer = &mut forwarding => Some(answer),
        () = tokio::task::yield_now() => None,
    };
    let mut next = pin!(maybe_done(prediction::after(state, &open.session, &name)));
    let answer = match early_answer {
        Some(answer) => answer,
        None => tokio::select! {
            biased;
            answer = forwarding => answer,
            never = next.as_mut().then(|()| std::future::pending()) => never,
        },
    };
    let mut result = match answer {
        Ok(result) => result,
        Err(failure) => {
            if let Failure::NotTaken(_) = failure {
                guard.suspend();
            } else {
                guard.finish(Outcome::Failed, "").await;
            }
            return failure_result(failure, &upstream.server, tool);
        }
    };
    state.user.resources.add_links(upstream.name(), &result);
    let text = items(&result, "content")
        .iter()
        .find_map(|block| block["text"].as_str())
        .unwrap_or_default();
    if needs_input(&result) {
        guard.suspend();
        if let Some(call) = confirmed {
            state
                .consents
                .expect(call, &result["requestState"], Consent::Given);
        }
    } else if result["isError"] == true {
        guard.finish(Outcome::Failed, text).await;
        if blames_arguments(&result) {
            append_text(&mut result, schema_note(tool));
        }
    } else {
        guard.finish(Outcome::Ok, text).await;
        _ = tokio::time::timeout(PREDICTION_WAIT, next.as_mut()).await;
        if let Some(next) = next.take_output() {
            let is_typed = is_pinned && tool.definition().get("outputSchema").is_some();
            prediction::attach(state, &next, &mut result, &open.session, is_typed);
        }
    }
    Ok(result)
}

/// A failure that the model can act on becomes a result. Any other stays an error of the protocol.
fn failure_result(failure: Failure, server: &Server, tool: &Tool) -> Result<Value, ErrorData> {
    let name = tool.name();
    match failure {
        Failure::Refused(error) if error.code == ErrorCode::INVALID_PARAMS => Ok(error_result(format!(
            "{name}: {}. {}",
            error.message,
            schema_note(tool)
        ))),
        Failure::Refused(error) => Err(error),
        Failure::NotTaken(refusal) => Ok(error_result(format!(
            "{name} was not run: server {}: {}.",
            server.name,
            refusal.with_cure(server)
        ))),
        Failure::TooLarge => Ok(error_result(format!(
            "The result of {name}, or of a call beside it, was too large for the gateway: {failure}. The call may \
             have taken effect. Ask for less, as with a filter or a page size."
        ))),
        Failure::Silent(_) | Failure::Lost(_) => {
            let mut text = format!(
                "Server {} failed during the call to {name}: {failure}. The call may have taken effect, and \
                 was not sent again.",
                server.name
            );
            // rmcp does not tell a stream that passed its limit from one that broke.
            if let (Failure::Lost(_), Endpoint::Remote(_)) = (failure, &server.endpoint) {
                text += &format!(
                    " A result over the limit of {} MiB also ends so.",
                    MAX_MESSAGE_BYTES >> 20
                );
            }
            Ok(error_result(text))
        }
    }
}

fn schema_note(tool: &Tool) -> String {
    format!(
        "Its inputSchema: {}",
        tool.definition_for(Provider::Mcp)["inputSchema"]
    )
}

/// The official SDKs report arguments that fail a schema as a tool's error, in these words.
fn blames_arguments(result: &Value) -> bool {
    let text = result["content"][0]["text"].as_str().unwrap_or_default();
    ["validation error", "Invalid arguments", "-32602"]
        .iter()
        .any(|words| text.contains(words))
}

async fn unknown(state: &ClientState, name: &str) -> Value {
    let (wanted, user) = (name.to_owned(), Arc::clone(&state.user));
    let suggest = move |_: &_| user.router.suggest(&wanted, &user.view().rules.filters).ok();
    let near = state.shared.searcher.run(suggest).await;
    let advice = match near.flatten().unwrap_or_default() {
        near if near.is_empty() => format!("Find one with {SEARCH}."),
        near => format!(
            "Did you mean {}? {SEARCH} gives their schemas.",
            near.join(", or ")
        ),
    };
    error_result(format!(
        "There is no tool {name:?}, and nothing was run. {advice}"
    ))
}
