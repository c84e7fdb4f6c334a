//! What a server sends unasked: progress, changed lists, and requests for input.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ErrorCode, ErrorData, ProtocolVersion, ServerNotification,
    ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext, RoleClient, Service};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::event::Event;
use super::status::Upstream;
use super::traffic::Traffic;
use crate::client::Client;
use crate::registry::{Change, ListChanges};
use crate::wire::version::identity;

#[derive(Clone)]
pub(super) struct Handler {
    pub(super) upstream: Arc<Upstream>,
    pub(super) client: Arc<Client>,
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

    async fn ask(&self, question: Value) -> Result<Value, ErrorData> {
        if !self.client.is_modern() {
            return self.client.ask(&question).await;
        }
        // The old protocol does not say which call a question belongs to. The latest is the likeliest.
        let (reply, answer) = oneshot::channel();
        let latest = self
            .traffic
            .pending
            .lock()
            .iter()
            .rfind(|entry| entry.is_relayed)
            .map(|entry| entry.events.clone());
        // With no call to carry it, the question is dropped here, and so refused.
        match latest {
            Some(events) => _ = events.try_send(Event::Question(question, reply)),
            None => drop(reply),
        }
        answer
            .await
            .map_err(|_| ErrorData::new(ErrorCode::INVALID_REQUEST, "the client did not answer", None))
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
        self.traffic.questions.fetch_add(1, Ordering::Relaxed);
        let answer = context.ct.run_until_cancelled(self.ask(json!(request))).await;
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
        let mut info = ClientConfig::new(self.client.handshake_capabilities(), identity());
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info
    }
}
