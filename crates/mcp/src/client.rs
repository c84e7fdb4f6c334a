//! What can the client do, and how is it asked something?

use parking_lot::Mutex;
use rmcp::model::{ClientCapabilities, CustomRequest, ErrorCode, ErrorData, ServerRequest};
use rmcp::service::{Peer, RoleServer, ServiceError};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::backlog::Backlog;

/// While this much waits to be written to the client, neither it nor a server on stdio is read.
const MAX_UNREAD_BYTES: usize = 4 << 20;

pub(crate) struct Client {
    /// The messages that it has not read yet, in bytes.
    pub(crate) unread: Backlog,
    /// Full while any question waits for its answer.
    pub(crate) questions: Backlog,
    introduction: Mutex<Introduction>,
    /// It has closed the gateway's stdin.
    pub(crate) gone: CancellationToken,
}

#[derive(Default)]
struct Introduction {
    capabilities: ClientCapabilities,
    /// Only a client of the old protocol can be sent requests.
    old_peer: Option<Peer<RoleServer>>,
}

impl Default for Client {
    fn default() -> Self {
        Self {
            unread: Backlog::new(MAX_UNREAD_BYTES),
            questions: Backlog::new(1),
            introduction: Mutex::default(),
            gone: CancellationToken::new(),
        }
    }
}

impl Client {
    pub(crate) fn introduce(&self, capabilities: &ClientCapabilities, old_peer: Option<Peer<RoleServer>>) {
        *self.introduction.lock() = Introduction {
            capabilities: relayable(capabilities),
            old_peer,
        };
    }

    pub(crate) fn is_modern(&self) -> bool {
        self.introduction.lock().old_peer.is_none()
    }

    /// What an old client said that it can do. A modern one says so with each request.
    pub(crate) fn capabilities(&self) -> ClientCapabilities {
        self.introduction.lock().capabilities.clone()
    }

    /// What a server is told in its handshake.
    pub(crate) fn handshake_capabilities(&self) -> ClientCapabilities {
        let mut capabilities = self.capabilities();
        if self.is_modern() {
            // Old servers ask for roots outside any call, when a new client cannot be asked.
            capabilities.roots = None;
        }
        capabilities
    }

    /// Puts a server's request, as its method and params, to an old client.
    pub(crate) async fn ask(&self, question: &serde_json::Value) -> Result<serde_json::Value, ErrorData> {
        let method = question["method"].as_str().unwrap_or_default();
        let peer = self.introduction.lock().old_peer.clone();
        let peer =
            peer.ok_or_else(|| ErrorData::new(ErrorCode::METHOD_NOT_FOUND, method.to_owned(), None))?;
        let request =
            ServerRequest::CustomRequest(CustomRequest::new(method, question.get("params").cloned()));
        let _question = self.questions.add(1);
        match peer.send_request(request).await {
            Ok(answer) => Ok(json!(answer)),
            Err(ServiceError::McpError(error)) => Err(error),
            Err(other) => Err(ErrorData::internal_error(other.to_string(), None)),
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
