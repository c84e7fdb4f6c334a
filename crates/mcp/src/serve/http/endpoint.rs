//! One user's sessions and requests. Each user has a service of their own, which knows no other's session,
//! and limits of their own, which no other can use up.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{HeaderValue, RETRY_AFTER};
use hyper::{Request, StatusCode};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::{Mutex, Semaphore};

use super::{Response, refusal};
use crate::handlers::{Handler, HttpHandler};
use crate::registry::User;
use crate::state::{ClientState, SharedState};

const MAX_BODY_BYTES: usize = 4 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// At most this many request bodies are read at once. The others wait.
const MAX_BODIES_BEING_READ: usize = 32;
const MAX_SESSIONS: usize = 256;
/// A session with no request and no open stream ends after this long.
const SESSION_LIFETIME: Duration = Duration::from_secs(30 * 60);
/// The most bytes that the requests in flight may take.
const MAX_IN_FLIGHT_BYTES: usize = 64 << 20;
/// The most requests in flight, however small they are.
const MAX_IN_FLIGHT_REQUESTS: usize = 256;

pub(super) struct Endpoint {
    service: StreamableHttpService<HttpHandler, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    /// Held from counting the sessions until the new one is added, so that the limit cannot be passed.
    opening: Mutex<()>,
    reading: Semaphore,
    /// Has one permit for each byte that may be in flight.
    in_flight: Arc<Semaphore>,
}

/// What kind of message a body holds. rmcp answers one that is none.
#[derive(Default, Deserialize)]
struct Envelope {
    id: Option<IgnoredAny>,
    method: Option<String>,
}

impl Endpoint {
    pub(super) fn new(shared: &Arc<SharedState>, user: &Arc<User>) -> Self {
        let sessionless = Arc::new(Handler::new(ClientState::new(
            Arc::clone(shared),
            Arc::clone(user),
        )));
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(SESSION_LIFETIME);
        let sessions = Arc::new(sessions);
        // The gate has checked Host and Origin.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(MAX_BODY_BYTES);
        let new_handler = move || Ok(HttpHandler::new(Arc::clone(&sessionless)));
        Self {
            service: StreamableHttpService::new(new_handler, Arc::clone(&sessions), config),
            sessions,
            opening: Mutex::new(()),
            reading: Semaphore::new(MAX_BODIES_BEING_READ),
            in_flight: Arc::new(Semaphore::new(MAX_IN_FLIGHT_BYTES)),
        }
    }

    pub(super) async fn answer(&self, request: Request<Incoming>) -> Response {
        let (mut parts, body) = request.into_parts();
        let body = match self.read(body).await {
            Ok(body) => body,
            Err(refusal) => return *refusal,
        };
        let envelope: Envelope = serde_json::from_slice(&body).unwrap_or_default();
        // An answer or a cancellation always passes, since the requests in flight may all wait for it.
        if envelope.method.is_some() && envelope.id.is_some() {
            let bytes = body.len().max(MAX_IN_FLIGHT_BYTES / MAX_IN_FLIGHT_REQUESTS);
            let Ok(place) = Arc::clone(&self.in_flight).try_acquire_many_owned(bytes as u32) else {
                return busy("too many of your requests are in flight; nothing was run");
            };
            // rmcp hands the parts to the request's handler, so the place is held until that ends.
            parts.extensions.insert(Arc::new(place));
        }
        let request = Request::from_parts(parts, Full::new(body));
        if envelope.method.as_deref() != Some("initialize") {
            return self.service.handle(request).await;
        }
        let _opening = self.opening.lock().await;
        if self.sessions.sessions.read().await.len() >= MAX_SESSIONS {
            return busy(&format!(
                "you have {MAX_SESSIONS} sessions open; end one with DELETE"
            ));
        }
        self.service.handle(request).await
    }

    async fn read(&self, body: Incoming) -> Result<Bytes, Box<Response>> {
        let _turn = self.reading.acquire().await;
        let (status, reason) =
            match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
                Ok(Ok(body)) => return Ok(body.to_bytes()),
                Ok(Err(error)) if error.is::<LengthLimitError>() => (
                    StatusCode::PAYLOAD_TOO_LARGE,
                    format!("the body is over the limit of {} MiB", MAX_BODY_BYTES >> 20),
                ),
                Ok(Err(error)) => (
                    StatusCode::BAD_REQUEST,
                    format!("the body cannot be read: {error}"),
                ),
                Err(_) => (
                    StatusCode::REQUEST_TIMEOUT,
                    format!("the body did not come within {BODY_TIMEOUT:?}"),
                ),
            };
        Err(Box::new(refusal(status, &reason)))
    }
}

fn busy(reason: &str) -> Response {
    let mut response = refusal(StatusCode::TOO_MANY_REQUESTS, reason);
    response
        .headers_mut()
        .insert(RETRY_AFTER, HeaderValue::from_static("1"));
    response
}
