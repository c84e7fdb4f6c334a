//! The server that the client sees. Requests are handled as plain JSON, so that nothing is lost to a type.

use std::sync::Arc;

use rmcp::ServerHandler;
use rmcp::model::{
    ClientNotification, ClientRequest, CustomRequest, CustomResult, ErrorCode, ErrorData, ServerConfig,
    ServerResult, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, Peer, RequestContext, RoleServer, Service, SubscriptionContext};
use serde_json::{Value, json};

use super::{own_tools_text, prompts, resources, tools};
use crate::client::Audience;
use crate::state::ClientState;
use crate::upstream::{LIST_WAIT, Request};
use crate::wire::version::{identity, is_modern, make_modern, make_old};

/// Turns typed requests back into JSON. rmcp then checks their metadata, and sees to the handshakes.
pub(crate) struct McpService {
    handler: Handler,
}

/// Answers one client.
pub(crate) struct Handler {
    pub(super) state: ClientState,
}

impl McpService {
    pub(crate) fn new(state: ClientState) -> Self {
        Self {
            handler: Handler::new(state),
        }
    }

    /// The servers start with the client's first request, since they must be told what it can do.
    fn start_servers(&self, request: &ClientRequest, context: &RequestContext<RoleServer>) {
        let ClientState { shared, client, .. } = &self.handler.state;
        if let ClientRequest::InitializeRequest(request) = request {
            client.introduce(&request.params.capabilities, Some(context.peer.clone()));
        } else if !shared.is_started() {
            client.introduce(&context.client_capabilities().unwrap_or_default(), None);
        }
        if !shared.is_started() {
            shared.start_serving(Audience::One(Arc::clone(client)), own_tools_text(""));
        }
    }
}

impl Handler {
    pub(crate) fn new(state: ClientState) -> Self {
        Self { state }
    }

    /// Tells an old client of every changed list, until it is gone.
    pub(super) fn relay_changes(&self, peer: Peer<RoleServer>) {
        let (changes, gone) = (self.state.shared.changes.clone(), self.state.client.gone.clone());
        tokio::spawn(async move {
            gone.run_until_cancelled(changes.relay(|change| peer.send_notification(change)))
                .await
        });
    }

    async fn logged(
        &self,
        name: Value,
        answer: impl Future<Output = Result<Value, ErrorData>>,
    ) -> Result<Value, ErrorData> {
        let answer = answer.await;
        let verb = if answer.is_ok() { "read" } else { "was refused" };
        self.state.log_use(verb, name.as_str().unwrap_or_default());
        answer
    }

    async fn answer(&self, request: Request<'_>) -> Result<Value, ErrorData> {
        let state = &self.state;
        match request.method {
            "tools/list" => Ok(tools::list(state).await),
            "tools/call" => tools::call(state, request).await,
            "prompts/list" => Ok(prompts::list(state).await),
            "prompts/get" => {
                self.logged(request.params["name"].clone(), prompts::get(state, request))
                    .await
            }
            "resources/list" => Ok(resources::list(state, LIST_WAIT).await),
            "resources/templates/list" => Ok(resources::list_templates(state, LIST_WAIT).await),
            "resources/read" => {
                self.logged(request.params["uri"].clone(), resources::read(state, request))
                    .await
            }
            "completion/complete" if request.params["ref"]["uri"].is_string() => {
                resources::complete(state, request).await
            }
            "completion/complete" => prompts::complete(state, request).await,
            other => Err(ErrorData::new(
                ErrorCode::METHOD_NOT_FOUND,
                format!("no method {other}"),
                None,
            )),
        }
    }
}

impl Service<RoleServer> for McpService {
    async fn handle_request(
        &self,
        request: ClientRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        self.start_servers(&request, &context);
        let request = match request {
            ClientRequest::InitializeRequest(_)
            | ClientRequest::DiscoverRequest(_)
            | ClientRequest::PingRequest(_)
            | ClientRequest::SubscriptionsListenRequest(_) => request,
            other => {
                let params = json!(other).get_mut("params").map(Value::take);
                ClientRequest::CustomRequest(CustomRequest::new(other.method(), params))
            }
        };
        self.handler.handle_request(request, context).await
    }

    async fn handle_notification(
        &self,
        notification: ClientNotification,
        context: NotificationContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        let ClientState { shared, client, .. } = &self.handler.state;
        match notification {
            ClientNotification::InitializedNotification(_) if !client.is_modern() => {
                self.handler.relay_changes(context.peer);
            }
            ClientNotification::RootsListChangedNotification(_) => {
                for upstream in shared.upstreams() {
                    if let Some(connection) = upstream.connection()
                        && !connection.modern
                    {
                        connection.notify(notification.clone()).await;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn get_info(&self) -> ServerConfig {
        ServerHandler::get_info(&self.handler)
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let changes = json!({"listChanged": true});
        let capabilities =
            json!({"tools": changes, "prompts": changes, "resources": changes, "completions": {}});
        let mut info = ServerConfig::new(serde_json::from_value(capabilities).unwrap_or_default());
        let upstreams = self.state.upstreams();
        let servers: Vec<_> = upstreams.iter().map(|upstream| upstream.name()).collect();
        info.server_info = identity();
        info.instructions = Some(format!(
            "The tools of these servers are behind search_tools: {}. Search before concluding that \
             something cannot be done, then run what you found with call_tool.",
            servers.join(", ")
        ));
        info
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        // The sink refuses the kinds that were not subscribed to.
        tokio::select! {
            () = self.state.shared.changes.relay(|change| context.sink().send(change)) => Ok(()),
            () = self.state.client.gone.cancelled() => Ok(()),
            () = context.cancelled() => Ok(()),
        }
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        let method = request.method.as_str();
        let params = request
            .params
            .filter(Value::is_object)
            .unwrap_or_else(|| json!({}));
        // Boxed, because it is large and rmcp moves a request's future several times.
        let answer = Box::pin(self.answer(Request {
            method,
            params,
            context: &context,
        }));
        // Dropping the answer cancels whatever it has sent upstream.
        match context.ct.run_until_cancelled(answer).await {
            Some(Ok(mut result)) => {
                if is_modern(&context) {
                    make_modern(&mut result, method);
                } else {
                    make_old(&mut result);
                }
                Ok(CustomResult(result))
            }
            Some(Err(mut error)) => {
                let secrets = &self.state.shared.secrets;
                error.message = secrets.scrub(&error.message).into_owned().into();
                if let Some(data) = &mut error.data {
                    secrets.scrub_value(data);
                }
                Err(error)
            }
            None => Err(ErrorData::internal_error("cancelled", None)),
        }
    }
}
