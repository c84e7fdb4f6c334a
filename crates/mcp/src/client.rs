//! What can the client do, and how is it told or asked something?

use parking_lot::Mutex;
use rmcp::model::{
    ClientCapabilities, CustomRequest, ErrorCode, ErrorData, PromptListChangedNotification,
    ResourceListChangedNotification, ServerNotification, ServerRequest, ToolListChangedNotification,
};
use rmcp::service::{Peer, RoleServer, ServiceError};
use serde_json::json;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

pub(crate) struct Client {
    profile: Mutex<Profile>,
    changes: broadcast::Sender<Change>,
    /// It has closed the gateway's stdin.
    pub(crate) gone: CancellationToken,
}

#[derive(Default)]
struct Profile {
    capabilities: ClientCapabilities,
    /// Only a client of the old protocol can be sent requests.
    old_peer: Option<Peer<RoleServer>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Change {
    Tools,
    Prompts,
    Resources,
}

impl Change {
    pub(crate) fn notification(self) -> ServerNotification {
        match self {
            Self::Tools => ToolListChangedNotification::default().into(),
            Self::Prompts => PromptListChangedNotification::default().into(),
            Self::Resources => ResourceListChangedNotification::default().into(),
        }
    }
}

impl Default for Client {
    fn default() -> Self {
        Self {
            profile: Mutex::default(),
            changes: broadcast::Sender::new(64),
            gone: CancellationToken::new(),
        }
    }
}

impl Client {
    pub(crate) fn meet(&self, capabilities: &ClientCapabilities, old_peer: Option<Peer<RoleServer>>) {
        *self.profile.lock() = Profile { capabilities: relayable(capabilities), old_peer };
    }

    pub(crate) fn is_modern(&self) -> bool {
        self.profile.lock().old_peer.is_none()
    }

    /// What a server is told in its handshake.
    pub(crate) fn standing_capabilities(&self) -> ClientCapabilities {
        let mut capabilities = self.profile.lock().capabilities.clone();
        if self.is_modern() {
            // Old servers ask for roots outside any call, when a new client cannot be asked.
            capabilities.roots = None;
        }
        capabilities
    }

    /// Puts a server's request, as its method and params, to an old client.
    pub(crate) async fn ask(&self, question: &serde_json::Value) -> Result<serde_json::Value, ErrorData> {
        let method = question["method"].as_str().unwrap_or_default();
        let peer = self.profile.lock().old_peer.clone();
        let peer =
            peer.ok_or_else(|| ErrorData::new(ErrorCode::METHOD_NOT_FOUND, method.to_owned(), None))?;
        let request =
            ServerRequest::CustomRequest(CustomRequest::new(method, question.get("params").cloned()));
        match peer.send_request(request).await {
            Ok(answer) => Ok(json!(answer)),
            Err(ServiceError::McpError(error)) => Err(error),
            Err(other) => Err(ErrorData::internal_error(other.to_string(), None)),
        }
    }

    pub(crate) fn announce(&self, change: Change) {
        // Fails only while nobody listens.
        _ = self.changes.send(change);
    }

    /// Passes on every change from now until the client leaves.
    pub(crate) async fn relay_changes<F: Future>(&self, tell: impl Fn(ServerNotification) -> F) {
        let mut changes = self.changes.subscribe();
        while let Some(change) = self.gone.run_until_cancelled(changes.recv()).await {
            let missed = [Change::Tools, Change::Prompts, Change::Resources];
            for change in change.map_or(missed.to_vec(), |change| vec![change]) {
                tell(change.notification()).await;
            }
        }
    }
}

/// The capabilities that hold through the gateway. Tasks and extensions do not.
pub(crate) fn relayable(capabilities: &ClientCapabilities) -> ClientCapabilities {
    let mut kept = ClientCapabilities::default();
    kept.elicitation = capabilities.elicitation.clone();
    kept.sampling = capabilities.sampling.clone();
    kept.roots = capabilities.roots.clone();
    kept
}
