//! What can the client do, and how is it asked something?

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rmcp::model::{ClientCapabilities, CustomRequest, ErrorCode, ErrorData, ServerRequest};
use rmcp::service::{Peer, RequestContext, RoleServer, ServiceError};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::backlog::Backlog;
use crate::wire::version::is_modern;

/// While this many bytes wait to be written to the client, the gateway reads neither the client nor any server on
/// stdio.
const MAX_UNREAD_BYTES: usize = 4 << 20;

/// A modern client does not announce a change of its roots, so it is asked again after this long.
const ROOTS_LIFETIME: Duration = Duration::from_secs(10);

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// The client or clients that the servers serve, and that get the servers' questions.
#[derive(Clone)]
pub(crate) enum Audience {
    One(Arc<Client>),
    /// A question goes only to the client whose call caused it.
    Many,
}

impl Audience {
    /// What a server is told in its handshake.
    pub(crate) fn capabilities(&self) -> ClientCapabilities {
        let Self::One(client) = self else {
            let askable = json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}});
            return serde_json::from_value(askable).unwrap_or_default();
        };
        let mut capabilities = client.capabilities();
        if let Some(roots) = capabilities.roots.as_mut().filter(|_| client.is_modern()) {
            // The gateway gets a modern client's roots only with a call, and then announces them.
            roots.list_changed = Some(true);
        }
        capabilities
    }

    /// While this is full, no server on stdio is read. One slow client of many must not stall the rest.
    pub(crate) fn unread(&self) -> Backlog {
        match self {
            Self::One(client) => client.unread.clone(),
            Self::Many => Backlog::new(usize::MAX),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct UserId(u64);

impl UserId {
    pub(crate) fn next() -> Self {
        Self(NEXT_ID.fetch_add(1, Ordering::Relaxed))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ClientId {
    pub(crate) user: UserId,
    number: u64,
}

pub(crate) struct Client {
    pub(crate) id: ClientId,
    /// The messages that it has not read yet, in bytes.
    pub(crate) unread: Backlog,
    /// Full while any question waits for its answer.
    pub(crate) questions: Backlog,
    introduction: Mutex<Introduction>,
    pub(crate) roots: Roots,
    /// It has closed the gateway's stdin, or its session has ended.
    pub(crate) gone: CancellationToken,
}

#[derive(Default)]
struct Introduction {
    capabilities: ClientCapabilities,
    /// Only a client of the old protocol can be sent requests.
    old_peer: Option<Peer<RoleServer>>,
}

/// A modern client's last answer to `roots/list`, and when it came.
#[derive(Default)]
pub(crate) struct Roots(watch::Sender<Option<(Value, Instant)>>);

impl Roots {
    pub(crate) fn set(&self, answer: Value) {
        let answer = if answer["roots"].is_array() {
            answer
        } else {
            json!({"roots": []})
        };
        self.0.send_replace(Some((answer, Instant::now())));
    }

    pub(crate) fn known(&self) -> Option<Value> {
        self.0.borrow().as_ref().map(|(answer, _)| answer.clone())
    }

    pub(crate) fn is_stale(&self) -> bool {
        self.0
            .borrow()
            .as_ref()
            .is_none_or(|(_, since)| since.elapsed() >= ROOTS_LIFETIME)
    }

    pub(crate) async fn awaited(&self) -> Value {
        _ = self.0.subscribe().wait_for(Option::is_some).await;
        self.known().unwrap_or_default()
    }
}

impl Client {
    pub(crate) fn new(user: UserId) -> Self {
        let number = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self {
            id: ClientId { user, number },
            unread: Backlog::new(MAX_UNREAD_BYTES),
            questions: Backlog::new(1),
            introduction: Mutex::default(),
            roots: Roots::default(),
            gone: CancellationToken::new(),
        }
    }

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

    /// What it can do, as far as this request goes.
    pub(crate) fn capabilities_in(&self, context: &RequestContext<RoleServer>) -> ClientCapabilities {
        if is_modern(context) {
            context.client_capabilities().unwrap_or_default()
        } else {
            self.capabilities()
        }
    }

    /// Puts a server's request, as its method and params, to an old client.
    pub(crate) async fn ask(&self, question: &Value) -> Result<Value, ErrorData> {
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
