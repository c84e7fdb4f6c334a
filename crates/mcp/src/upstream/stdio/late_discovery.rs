//! A modern server that is slow to start.
//!
//! rmcp gives `server/discover` ten seconds, then sends `initialize` and drops the first answer. The server refuses
//! `initialize`, and would have to be started again. So its late answer is passed off as the answer to that, which
//! rmcp takes with a modern version too.

use rmcp::model::{
    ClientRequest, DiscoverResult, InitializeResult, JsonRpcMessage, ProtocolVersion, RequestId,
    ServerJsonRpcMessage, ServerResult,
};

#[derive(Default)]
pub(super) struct LateDiscovery {
    /// The `server/discover` that is still unanswered.
    discover: Option<RequestId>,
    /// An `initialize` that was sent meanwhile.
    initialize: Option<RequestId>,
    found: Option<InitializeResult>,
    /// The refusal of `initialize`, while the other answer is awaited.
    refusal: Option<ServerJsonRpcMessage>,
}

impl LateDiscovery {
    pub(super) fn note_request(&mut self, id: &RequestId, request: &ClientRequest) {
        match request {
            ClientRequest::DiscoverRequest(_) => self.discover = Some(id.clone()),
            ClientRequest::InitializeRequest(_) if self.discover.is_some() => {
                self.initialize = Some(id.clone())
            }
            _ => {}
        }
    }

    /// What rmcp gets in place of this message. The two answers may come in either order.
    pub(super) fn pass(&mut self, message: ServerJsonRpcMessage) -> Option<ServerJsonRpcMessage> {
        let (id, result) = match &message {
            JsonRpcMessage::Response(response) => (Some(&response.id), Some(&response.result)),
            JsonRpcMessage::Error(error) => (error.id.as_ref(), None),
            _ => return Some(message),
        };
        let is_discovery = self.discover.take_if(|sent| id == Some(sent)).is_some();
        let Some(initialize) = self.initialize.clone() else {
            return Some(message);
        };
        match result {
            Some(ServerResult::DiscoverResult(found)) if is_discovery => self.found = as_handshake(found),
            _ if is_discovery => {}
            None if id == Some(&initialize) => self.refusal = Some(message),
            _ => return Some(message),
        }
        let refusal = self.refusal.take_if(|_| self.discover.is_none())?;
        self.initialize = None;
        Some(match self.found.take() {
            Some(found) => JsonRpcMessage::response(ServerResult::InitializeResult(found), initialize),
            None => refusal,
        })
    }
}

fn as_handshake(found: &DiscoverResult) -> Option<InitializeResult> {
    let mut handshake = InitializeResult::new(found.capabilities.clone());
    handshake.protocol_version = ProtocolVersion::V_2026_07_28;
    handshake.instructions = found.instructions.clone();
    handshake.server_info = found.server_info().unwrap_or(handshake.server_info);
    Some(handshake).filter(|handshake| found.supported_versions.contains(&handshake.protocol_version))
}
