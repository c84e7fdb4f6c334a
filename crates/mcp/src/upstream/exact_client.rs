//! rmcp's HTTP client, but for a tool's call. rmcp reads and writes the JSON itself, and would round large integers.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::StreamExt;
use futures::stream::{BoxStream, try_unfold};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, HttpStatusError, InsufficientScopeError, SseError, StreamableHttpClient,
    StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use sse_stream::{Sse, SseStream};

use crate::wire::integers;
use crate::wire::lines::MAX_MESSAGE_BYTES;

type Error = StreamableHttpError<reqwest::Error>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub(super) struct ExactClient(pub(super) reqwest::Client);

impl StreamableHttpClient for ExactClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        if !matches!(&message, JsonRpcMessage::Request(sent) if sent.request.method() == "tools/call") {
            let mut limits = StreamableHttpResponseLimits::default();
            (limits.max_sse_event_size, limits.max_json_response_size) =
                (MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES);
            return self
                .0
                .post_message_with_response_limits(uri, message, session, token, headers, limits)
                .await;
        }
        let mut request = self.0.post(&*uri).headers(headers.into_iter().collect());
        request = request
            .header(ACCEPT, "text/event-stream, application/json")
            .header(CONTENT_TYPE, "application/json");
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        if let Some(session) = &session {
            request = request.header("mcp-session-id", &**session);
        }
        let body = integers::restored(&serde_json::to_vec(&message)?).into_owned();
        match request.body(body).send().await? {
            response if response.status() == StatusCode::NOT_FOUND && session.is_some() => {
                Err(Error::SessionExpired)
            }
            response => read(response).await,
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let events = self.0.get_stream_with_max_sse_event_size(
            uri,
            session,
            last_event,
            token,
            headers,
            MAX_MESSAGE_BYTES,
        );
        Ok(events.await?.map(|event| event.map(marked)).boxed())
    }
}

/// Its errors are those that rmcp's own client gives, since rmcp refreshes a login by them.
async fn read(mut response: Response) -> Result<StreamableHttpPostResponse, Error> {
    let (status, headers) = (response.status(), response.headers().clone());
    let header = |name| Some(headers.get(name)?.to_str().ok()?.to_owned());
    let is_stream =
        header(CONTENT_TYPE).is_some_and(|kind| kind.to_lowercase().starts_with("text/event-stream"));
    let unexpected = || Error::UnexpectedServerResponse(format!("HTTP {status}, with no MCP message").into());
    match (status.as_u16(), header(WWW_AUTHENTICATE)) {
        (202 | 204, _) => return Ok(StreamableHttpPostResponse::Accepted),
        (401, Some(challenge)) => return Err(Error::AuthRequired(AuthRequiredError::new(challenge))),
        (403, Some(challenge)) => {
            let scope = scope_in(&challenge).map(str::to_owned);
            return Err(Error::InsufficientScope(InsufficientScopeError::new(
                challenge, scope,
            )));
        }
        (401 | 403, None) => return Err(unexpected()),
        (429, _) => return Err(HttpStatusError::new(429, header(RETRY_AFTER)).into()),
        (200, _) if is_stream => return Ok(StreamableHttpPostResponse::Sse(events(response), None)),
        _ => {}
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > MAX_MESSAGE_BYTES {
            return Err(Error::ResponseBodyTooLarge {
                max_size: MAX_MESSAGE_BYTES,
            });
        }
    }
    let message = serde_json::from_slice::<ServerJsonRpcMessage>(&integers::marked(&body)).ok();
    let message =
        message.filter(|message| status.is_success() || matches!(message, JsonRpcMessage::Error(_)));
    Ok(StreamableHttpPostResponse::Json(
        message.ok_or_else(unexpected)?,
        None,
    ))
}

fn events(response: Response) -> Events {
    // The bytes that have come since the last whole event.
    let pending = Arc::new(AtomicUsize::new(0));
    let chunks = try_unfold(
        (response, Arc::clone(&pending)),
        |(mut response, pending)| async move {
            match response.chunk().await.map_err(io::Error::other)? {
                Some(chunk) if pending.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_MESSAGE_BYTES => {
                    Err(io::Error::other("an event is too large"))
                }
                chunk => Ok(chunk.map(|chunk| (chunk, (response, pending)))),
            }
        },
    );
    let events = SseStream::from_bytes_stream(chunks).inspect(move |_| pending.store(0, Ordering::Relaxed));
    events.map(|event| event.map(marked)).boxed()
}

fn marked(mut event: Sse) -> Sse {
    event.data = event
        .data
        .map(|data| String::from_utf8_lossy(&integers::marked(data.as_bytes())).into_owned());
    event
}

fn scope_in(challenge: &str) -> Option<&str> {
    let (at, name) = challenge
        .match_indices("scope=")
        .find(|(at, _)| challenge[..*at].ends_with([' ', ',']))?;
    let value = &challenge[at + name.len()..];
    match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split([',', ' ']).next(),
    }
}
