//! Is a request routed, or does it pass?

use std::fmt;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::poll_fn;
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};
use tokio_util::sync::CancellationToken;
use toolcue::Api;
use toolcue::internal::Interceptor;
use toolcue_http::{Body, BodyLimit, Response, Service};

use crate::caller::{caller, key_id};
use crate::error::Fault;
use crate::log;
use crate::rounds::{Rounds, Shared};
use crate::stores::Stores;
use crate::upstream::passed;

/// Twice what Anthropic takes in a request, and time to send that on a slow line.
const BODY_LIMIT: BodyLimit = BodyLimit {
    bytes: 64 << 20,
    time: Duration::from_secs(300),
};

/// One user of the tokens file, or without one every client.
pub(crate) struct User {
    pub(crate) name: String,
    pub(crate) interceptor: Arc<Interceptor>,
    pub(crate) stores: Stores,
}

pub(crate) struct Users {
    pub(crate) shared: Arc<Shared>,
    pub(crate) users: Vec<Arc<User>>,
    pub(crate) has_tokens: bool,
}

pub(crate) struct Seat {
    user: Arc<User>,
    closed: CancellationToken,
}

impl Service for Users {
    type Seat = Seat;

    // `Authorization` and `/health` are the upstream's.
    const TOKEN_HEADER: &str = "x-toolcue-token";
    const HEALTH_PATH: &str = "/toolcue/health";

    fn seat(&self, user: usize) -> Seat {
        Seat {
            user: Arc::clone(&self.users[user]),
            closed: CancellationToken::new(),
        }
    }

    fn close(&self, seat: &Seat) {
        seat.closed.cancel();
    }

    async fn answer(&self, seat: Arc<Seat>, request: Request<Incoming>, peer: IpAddr) -> Response {
        let answer = seat
            .closed
            .run_until_cancelled(self.relay(&seat.user, request))
            .await;
        seat.user.interceptor.take_notices().into_iter().for_each(log);
        match answer
            .unwrap_or_else(|| Err(Fault::new(StatusCode::UNAUTHORIZED, "the token has been removed")))
        {
            Ok(response) if self.has_tokens => response.map(|body| until(body, seat.closed.clone())),
            Ok(response) => response,
            Err(fault) => {
                log(format_args!("a request from {peer} failed: {}", fault.reason));
                fault.response()
            }
        }
    }

    fn log(&self, message: fmt::Arguments<'_>) {
        log(message);
    }
}

impl Users {
    async fn relay(&self, user: &Arc<User>, request: Request<Incoming>) -> Result<Response, Fault> {
        let (request, body) = request.into_parts();
        let body = BODY_LIMIT.read(body).await;
        let body = body.map_err(|(status, reason)| Fault::new(status, reason))?;
        let Some(api) = api_of(&request) else {
            return Ok(passed(self.shared.upstream.send(&request, body).await?));
        };
        let (own, bytes) = (Arc::clone(user), body.clone());
        let beginning = self.shared.work(move || {
            let key = key_id(&request);
            let (store, is_new_owner) = own.stores.of_key(&key);
            let exchange = own
                .interceptor
                .begin(api, &bytes, caller(&request, (&own.name, &key), store))?;
            Ok((request, exchange.map(Box::new), is_new_owner))
        });
        let (request, exchange, is_new_owner) = beginning.await?;
        let response = match exchange {
            Some(exchange) => {
                let rounds = Rounds {
                    shared: Arc::clone(&self.shared),
                    api,
                    request,
                    body,
                };
                rounds.answer(exchange).await?
            }
            None => passed(self.shared.upstream.send(&request, body).await?),
        };
        if is_new_owner && [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&response.status()) {
            user.stores.release();
        }
        Ok(response)
    }
}

/// Servers put all sorts of paths before these.
fn api_of(request: &Parts) -> Option<Api> {
    let path = request.uri.path().trim_end_matches('/');
    let apis = [("/chat/completions", Api::Chat), ("/messages", Api::Messages)];
    let api = apis.into_iter().find(|(end, _)| path.ends_with(end));
    api.filter(|_| request.method == Method::POST).map(|(_, api)| api)
}

/// Breaks a body off when its token is removed.
fn until(body: Body, closed: CancellationToken) -> Body {
    let (mut frames, mut closed) = (BodyStream::new(body), Box::pin(closed.cancelled_owned()));
    let frames = poll_fn(move |context| match closed.as_mut().poll(context).is_ready() {
        true => Some(Err(io::Error::other("the token has been removed"))).into(),
        false => frames.poll_next_unpin(context),
    });
    StreamBody::new(frames).boxed_unsync()
}
