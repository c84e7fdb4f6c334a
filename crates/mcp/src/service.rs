//! The server that the client sees. Requests are handled as plain JSON, so that nothing is lost to a type.

use std::sync::Arc;

use rmcp::ServerHandler;
use rmcp::model::{
    ClientNotification, ClientRequest, CustomRequest, CustomResult, ErrorCode, ErrorData, ServerConfig,
    ServerResult, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, RoleServer, Service, SubscriptionContext};
use serde_json::{Value, json};
use toolcue::TokenCounter;

use crate::hub::Hub;
use crate::relay::{Request, is_modern};
use crate::shelf::Shelf;
use crate::{library, tools};

const CACHEABLE: [&str; 5] =
    ["tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/read"];

/// Turns typed requests back into JSON. rmcp then checks their metadata, and sees to the handshakes.
pub(crate) struct Front(Handler);

struct Handler(Arc<Hub>);

impl Front {
    pub(crate) fn new(hub: Arc<Hub>) -> Self {
        Self(Handler(hub))
    }

    /// The servers start with the client's first request, since they must be told what it can do.
    fn greet(&self, request: &ClientRequest, context: &RequestContext<RoleServer>) {
        let hub = &self.0.0;
        let is_first = hub.start();
        if let ClientRequest::InitializeRequest(request) = request {
            hub.client.meet(&request.params.capabilities, Some(context.peer.clone()));
        } else if is_first {
            hub.client.meet(&context.client_capabilities().unwrap_or_default(), None);
        }
        if is_first {
            let hub = Arc::clone(hub);
            tokio::spawn(async move {
                // Loads the tokenizer while the servers start, and not during the first search.
                hub.searcher.run(|shelf| shelf.tokens.count(" ")).await;
                hub.settled().await;
                hub.searcher.run(Shelf::finish_start).await
            });
        }
    }
}

impl Service<RoleServer> for Front {
    async fn handle_request(
        &self,
        request: ClientRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        self.greet(&request, &context);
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
        self.0.handle_request(request, context).await
    }

    async fn handle_notification(
        &self,
        notification: ClientNotification,
        context: NotificationContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        let hub = &self.0.0;
        match notification {
            ClientNotification::InitializedNotification(_) if !hub.client.is_modern() => {
                hub.client.relay_changes(|change| context.peer.send_notification(change)).await;
            }
            ClientNotification::RootsListChangedNotification(_) => {
                let links = hub.upstreams.iter().filter_map(|upstream| upstream.link());
                for link in links.filter(|link| !link.modern) {
                    link.notify(notification.clone()).await;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn get_info(&self) -> ServerConfig {
        ServerHandler::get_info(&self.0)
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let changes = json!({"listChanged": true});
        let capabilities =
            json!({"tools": changes, "prompts": changes, "resources": changes, "completions": {}});
        let mut info = ServerConfig::new(serde_json::from_value(capabilities).unwrap_or_default());
        let servers: Vec<_> = self.0.upstreams.iter().map(|upstream| upstream.name()).collect();
        info.server_info = crate::identity();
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
            () = self.0.client.relay_changes(|change| context.sink().send(change)) => Ok(()),
            () = context.cancelled() => Ok(()),
        }
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        let (hub, method) = (&self.0, request.method.as_str());
        let params = request.params.filter(Value::is_object).unwrap_or_else(|| json!({}));
        let request = Request { method, params, context: &context };
        let answer = async {
            match method {
                "tools/list" => Ok(tools::list(hub).await),
                "tools/call" => tools::call(hub, request).await,
                "prompts/list" => Ok(library::list_prompts(hub).await),
                "prompts/get" => library::get_prompt(hub, request).await,
                "resources/list" => Ok(library::list_resources(hub).await),
                "resources/templates/list" => Ok(library::list_templates(hub).await),
                "resources/read" => library::read_resource(hub, request).await,
                "completion/complete" => library::complete(hub, request).await,
                _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, format!("no method {method}"), None)),
            }
        };
        // Dropping the answer cancels whatever it has sent upstream.
        let answer = context.ct.run_until_cancelled(answer).await;
        match answer.unwrap_or_else(|| Err(ErrorData::internal_error("cancelled", None))) {
            Ok(result) => Ok(CustomResult(for_version(result, method, is_modern(&context)))),
            Err(mut error) => {
                error.message = hub.secrets.scrub(&error.message).into_owned().into();
                error.data.iter_mut().for_each(|data| hub.secrets.scrub_value(data));
                Err(error)
            }
        }
    }
}

/// Adds what the new protocol requires, or takes out what the old one forbids.
fn for_version(mut result: Value, method: &str, modern: bool) -> Value {
    let Some(fields) = result.as_object_mut() else { return result };
    if modern {
        if *fields.entry("resultType").or_insert(json!("complete")) == "complete"
            && CACHEABLE.contains(&method)
        {
            fields.entry("ttlMs").or_insert(json!(0));
            fields.entry("cacheScope").or_insert(json!("private"));
        }
        return result;
    }
    fields.retain(|key, _| !["resultType", "ttlMs", "cacheScope"].contains(&key.as_str()));
    if fields.get("structuredContent").is_some_and(|structured| !structured.is_object()) {
        let structured = fields.shift_remove("structuredContent").unwrap_or_default();
        let says_it = |block: &Value| {
            block["text"].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok()).as_ref()
                == Some(&structured)
        };
        if !structured.is_null() && !result["content"].as_array().is_some_and(|all| all.iter().any(says_it)) {
            tools::append_text(&mut result, structured.to_string());
        }
    }
    for tool in result.get_mut("tools").and_then(Value::as_array_mut).into_iter().flatten() {
        let Some(tool) = tool.as_object_mut() else { continue };
        tool.retain(|key, schema| key != "outputSchema" || schema["type"] == "object");
    }
    result
}
