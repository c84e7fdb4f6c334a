//! What a server sends unasked: progress, changed lists, and requests for input.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ErrorCode, ErrorData, ProtocolVersion, RequestId,
    ServerNotification, ServerRequest,
};
use rmcp::service::{InboundStreamOrigin, NotificationContext, RequestContext, RoleClient, Service};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::event::Event;
use super::status::Upstream;
use super::traffic::Traffic;
use crate::client::Audience;
use crate::registry::{Change, ListChanges};
use crate::wire::version::identity;

#[derive(Clone)]
pub(super) struct Handler {
    pub(super) upstream: Arc<Upstream>,
    pub(super) audience: Audience,
    pub(super) changes: ListChanges,
    pub(super) traffic: Arc<Traffic>,
}

impl Handler {
    pub(super) fn notice(&self, notification: ServerNotification) {
        match notification {
            ServerNotification::ProgressNotification(notice) => {
                let pending = self.traffic.pending.lock();
                let request = pending
                    .iter()
                    .find(|entry| entry.token == notice.params.progress_token);
                // Progress that the client is too slow for can be dropped: the next notice replaces it.
                if let Some(entry) = request {
                    _ = entry.events.try_send(Event::Progress(notice.params));
                }
            }
            ServerNotification::ToolListChangedNotification(_) => {
                self.upstream.announce_change();
                self.traffic.relist.notify_one();
            }
            ServerNotification::PromptListChangedNotification(_) => self.changes.announce(Change::Prompts),
            ServerNotification::ResourceListChangedNotification(_) => {
                self.changes.announce(Change::Resources)
            }
            _ => {}
        }
    }

    async fn ask(&self, question: Value, origin: Option<&RequestId>) -> Result<Value, ErrorData> {
        if let Audience::One(client) = &self.audience
            && !client.is_modern()
        {
            return client.ask(&question).await;
        }
        let refusal = |reason: &'static str| ErrorData::new(ErrorCode::INVALID_REQUEST, reason, None);
        let (reply, answer) = oneshot::channel();
        let call = self.traffic.call_asked_about(origin).map_err(refusal)?;
        _ = call.try_send(Event::Question(question, reply));
        answer
            .await
            .unwrap_or_else(|_| Err(refusal("the client did not answer")))
    }
}

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        if let ServerRequest::PingRequest(_) = request {
            return Ok(ClientResult::empty(()));
        }
        if let Audience::One(client) = &self.audience
            && client.is_modern()
            && request.method() == "roots/list"
            && (client.roots.known().is_some() || self.traffic.call_asked_about(None).is_err())
        {
            let roots = context.ct.run_until_cancelled(self.roots(&client.roots)).await;
            let roots = roots.unwrap_or_else(|| Err(ErrorData::internal_error("cancelled", None)))?;
            return Ok(ClientResult::CustomResult(CustomResult(roots)));
        }
        let origin = match context.extensions.get() {
            Some(InboundStreamOrigin::OutboundRequest(id)) => Some(id),
            _ => None,
        };
        self.traffic.questions.fetch_add(1, Ordering::Relaxed);
        let answer = context
            .ct
            .run_until_cancelled(self.ask(json!(request), origin))
            .await;
        self.traffic.questions.fetch_sub(1, Ordering::Relaxed);
        let answer = answer.unwrap_or_else(|| Err(ErrorData::internal_error("cancelled", None)))?;
        Ok(ClientResult::CustomResult(CustomResult(answer)))
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        self.notice(notification);
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::new(self.audience.capabilities(), identity());
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info
    }
}
