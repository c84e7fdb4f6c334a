//! One user's sessions and requests. Each user has a service of their own, which knows no other's session,
//! and limits of their own, which no other can use up.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::unfold;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Body as _, Incoming};
use hyper::header::{HeaderValue, RETRY_AFTER};
use hyper::{HeaderMap, Request, StatusCode};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::{Mutex, Semaphore};
use tokio_util::sync::CancellationToken;
use toolcue_http::{Body, BodyLimit, Response, refusal};

use super::in_flight::InFlight;
use super::sessions::{MAX_SESSIONS, Sessions};
use crate::handlers::{Handler, HttpHandler};
use crate::registry::User;
use crate::state::{ClientState, SharedState};
use crate::wire::integers;

const BODY_LIMIT: BodyLimit = BodyLimit {
    bytes: 4 << 20,
    time: Duration::from_secs(30),
};
/// At most this many request bodies are read at once. The others wait.
const MAX_BODIES_BEING_READ: usize = 32;
const SESSION_HEADER: &str = "mcp-session-id";

pub(super) struct Endpoint {
    pub(super) user: Arc<User>,
    service: StreamableHttpService<HttpHandler, LocalSessionManager>,
    sessions: Arc<Sessions>,
    /// Held from counting the sessions until the new one is added, so that the limit cannot be passed.
    opening: Mutex<()>,
    reading: Semaphore,
    in_flight: InFlight,
    closed: CancellationToken,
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
        let sessions = Arc::new(Sessions::new());
        // The gate has checked Host and Origin, and `relay` the body's size.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(usize::MAX);
        let new_handler = move || Ok(HttpHandler::new(Arc::clone(&sessionless)));
        Self {
            service: StreamableHttpService::new(new_handler, Arc::clone(&sessions.manager), config),
            user: Arc::clone(user),
            sessions,
            opening: Mutex::new(()),
            reading: Semaphore::new(MAX_BODIES_BEING_READ),
            in_flight: InFlight::new(),
            closed: CancellationToken::new(),
        }
    }

    /// Ends its sessions, streams and requests.
    pub(super) fn close(&self) {
        self.closed.cancel();
        let sessions = Arc::clone(&self.sessions);
        tokio::spawn(async move { sessions.end_all().await });
    }

    pub(super) async fn answer(&self, request: Request<Incoming>) -> Response {
        let answer = self.closed.run_until_cancelled(self.relay(request)).await;
        answer.unwrap_or_else(|| refusal(StatusCode::UNAUTHORIZED, "the token has been removed"))
    }

    async fn relay(&self, request: Request<Incoming>) -> Response {
        let (mut parts, body) = request.into_parts();
        let turn = self.reading.acquire().await;
        let mut body = match BODY_LIMIT.read(body).await {
            Ok(body) => body,
            Err((status, reason)) => return refusal(status, &reason),
        };
        drop(turn);
        if let Cow::Owned(marked) = integers::marked(&body) {
            body = marked.into();
        }
        let envelope: Envelope = serde_json::from_slice(&body).unwrap_or_default();
        let (waiting, session) = (Arc::new(()), session_in(&parts.headers));
        // An answer or a cancellation always passes, since the requests in flight may all wait for it.
        if envelope.method.is_some() && envelope.id.is_some() {
            let cancel = self.closed.child_token();
            let Some(place) = self.in_flight.admit(body.len(), &waiting, cancel.clone()) else {
                return busy("too many of your requests are in flight; nothing was run");
            };
            // rmcp hands the parts to the request's handler, so the place is held until that ends.
            parts.extensions.insert(place);
            parts.extensions.insert(cancel);
        }
        let request = Request::from_parts(parts, Full::new(body));
        let mut opening = None;
        if envelope.method.as_deref() == Some("initialize") {
            opening = Some(self.opening.lock().await);
            if !self.sessions.make_room().await {
                return busy(&format!(
                    "you have {MAX_SESSIONS} sessions in use; end one with DELETE"
                ));
            }
        }
        let response = self.service.handle(request).await;
        let session = session
            .or_else(|| session_in(response.headers()))
            .unwrap_or_default();
        let in_use = self.sessions.enter(&session).await;
        drop(opening);
        let response = response.map(|body| body.map_err(std::io::Error::other).boxed_unsync());
        response.map(|body| self.followed(body, session, (waiting, in_use)))
    }

    /// A response's body, which keeps `held` until it has been sent or its client has gone.
    fn followed(&self, body: Body, session: String, held: impl Send + Sync + 'static) -> Body {
        if body.is_end_stream() {
            return body;
        }
        let start = (body, None, (Arc::clone(&self.sessions), session, held));
        let frames = unfold(start, |(mut body, stream, kept)| async move {
            let Some(Ok(frame)) = body.frame().await else {
                if let Some(stream) = stream {
                    kept.0.forget_stream(&kept.1, stream).await;
                }
                return None;
            };
            let stream = stream.or_else(|| stream_number(frame.data_ref()?));
            let frame = frame.map_data(|data| match integers::restored(&data) {
                Cow::Owned(restored) => restored.into(),
                Cow::Borrowed(_) => data,
            });
            Some((Ok(frame), (body, stream, kept)))
        });
        BodyExt::boxed_unsync(StreamBody::new(
            frames.take_until(self.closed.clone().cancelled_owned()),
        ))
    }
}

fn session_in(headers: &HeaderMap) -> Option<String> {
    Some(headers.get(SESSION_HEADER)?.to_str().ok()?.to_owned())
}

/// rmcp gives each event of a request's stream the id `INDEX/STREAM`.
fn stream_number(event: &[u8]) -> Option<u64> {
    let id = event
        .split(|&byte| byte == b'\n')
        .find_map(|line| line.strip_prefix(b"id:"))?;
    str::from_utf8(id).ok()?.split_once('/')?.1.trim().parse().ok()
}

fn busy(reason: &str) -> Response {
    let mut response = refusal(StatusCode::TOO_MANY_REQUESTS, reason);
    response
        .headers_mut()
        .insert(RETRY_AFTER, HeaderValue::from_static("1"));
    response
}
