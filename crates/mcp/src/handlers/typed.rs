//! The same answers for rmcp's HTTP server, which takes requests and results only in its own types.

use std::sync::{Arc, OnceLock};

use hyper::http::request::Parts;
use rmcp::ServerHandler;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CompleteRequestParams, CompleteResult, CustomRequest,
    CustomResult, ErrorData, GetPromptRequestParams, GetPromptResponse, InitializeRequestParams,
    InitializeResult, InputRequiredResult, ListPromptsResult, ListResourceTemplatesResult,
    ListResourcesResult, ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams,
    ReadResourceResponse, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, RoleServer, SubscriptionContext};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::service::Handler;
use crate::state::ClientState;
use crate::wire::version::needs_input;

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

/// rmcp makes one for each session of the old protocols, and for each request of the modern one.
pub(crate) struct HttpHandler {
    /// A user's modern clients have no sessions, and share this.
    sessionless: Arc<Handler>,
    session: OnceLock<Handler>,
}

impl HttpHandler {
    pub(crate) fn new(sessionless: Arc<Handler>) -> Self {
        Self {
            sessionless,
            session: OnceLock::new(),
        }
    }

    fn handler(&self) -> &Handler {
        self.session.get().unwrap_or(&self.sessionless)
    }

    async fn answer(&self, method: &str, params: Value, context: Context) -> Result<Value, ErrorData> {
        let request = CustomRequest::new(method, Some(params));
        // The endpoint cancels a request whose place is needed, or whose user has been removed.
        let parts = context.extensions.get::<Parts>();
        let cancel = parts
            .and_then(|parts| parts.extensions.get::<CancellationToken>().cloned())
            .unwrap_or_default();
        match cancel
            .run_until_cancelled(self.handler().on_custom_request(request, context))
            .await
        {
            Some(result) => Ok(result?.0),
            None => Err(ErrorData::internal_error("cancelled", None)),
        }
    }
}

impl Drop for HttpHandler {
    fn drop(&mut self) {
        if let Some(session) = self.session.get() {
            session.state.client.gone.cancel();
        }
    }
}

fn typed<T: DeserializeOwned>(result: Value) -> Result<T, ErrorData> {
    serde_json::from_value(result).map_err(|error| {
        ErrorData::internal_error(format!("the server's result is not valid MCP: {error}"), None)
    })
}

/// For a result that may be a request for input instead.
fn response<T: DeserializeOwned, R: From<InputRequiredResult>>(
    result: Value,
    complete: impl FnOnce(T) -> R,
) -> Result<R, ErrorData> {
    if needs_input(&result) {
        typed::<InputRequiredResult>(result).map(R::from)
    } else {
        typed(result).map(complete)
    }
}

impl ServerHandler for HttpHandler {
    fn get_info(&self) -> ServerConfig {
        ServerHandler::get_info(self.handler())
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        let ClientState { shared, user, .. } = &self.sessionless.state;
        let session = self
            .session
            .get_or_init(|| Handler::new(ClientState::new(Arc::clone(shared), Arc::clone(user))));
        session
            .state
            .client
            .introduce(&request.capabilities, Some(context.peer.clone()));
        session.initialize(request, context).await
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if let Some(session) = self.session.get() {
            session.relay_changes(context.peer);
        }
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        self.handler().accepted_subscription_filter(requested)
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        self.handler().listen(context).await
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: Context,
    ) -> Result<CustomResult, ErrorData> {
        self.handler().on_custom_request(request, context).await
    }

    async fn list_tools(&self, _: Page, context: Context) -> Result<ListToolsResult, ErrorData> {
        typed(self.answer("tools/list", json!({}), context).await?)
    }

    async fn list_prompts(&self, _: Page, context: Context) -> Result<ListPromptsResult, ErrorData> {
        typed(self.answer("prompts/list", json!({}), context).await?)
    }

    async fn list_resources(&self, _: Page, context: Context) -> Result<ListResourcesResult, ErrorData> {
        typed(self.answer("resources/list", json!({}), context).await?)
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        typed(
            self.answer("resources/templates/list", json!({}), context)
                .await?,
        )
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Result<CompleteResult, ErrorData> {
        typed(
            self.answer("completion/complete", json!(request), context)
                .await?,
        )
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        response(
            self.answer("tools/call", json!(request), context).await?,
            CallToolResponse::Complete,
        )
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        response(
            self.answer("prompts/get", json!(request), context).await?,
            GetPromptResponse::Complete,
        )
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        response(
            self.answer("resources/read", json!(request), context).await?,
            ReadResourceResponse::Complete,
        )
    }
}
