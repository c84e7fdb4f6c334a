//! Streamable HTTP, for many clients at once. rmcp speaks the protocol. Before it, `gate` decides who a
//! request is from, and `endpoint` whether there is room for it.

mod endpoint;
mod gate;

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use self::endpoint::Endpoint;
use self::gate::Gate;
use crate::client::Audience;
use crate::error::Error;
use crate::handlers::own_tools_text;
use crate::state::SharedState;

const PATH: &str = "/mcp";
/// Connections past this limit wait in the system's queue.
const MAX_CONNECTIONS: usize = 4096;
/// A connection that sends no request for this long is closed.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// The pause after accepting fails, as it does when the process has no file descriptor left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

type Response = hyper::Response<BoxBody<Bytes, Infallible>>;

/// Where to listen, and under which names.
pub struct Http {
    /// `HOST:PORT`, or a port alone for loopback.
    pub address: String,
    /// The names that it answers to, beside `localhost` and the address that it listens on.
    pub hosts: Vec<String>,
    /// It takes requests that carry one of these as their `Origin`.
    pub origins: Vec<String>,
}

impl Http {
    /// Opens the port, unless strangers could then use the servers.
    pub(crate) fn bind(&self, has_tokens: bool) -> Result<std::net::TcpListener, Error> {
        let refused = |reason: String| Error::Listen {
            address: self.address.clone(),
            reason,
        };
        let addresses: Vec<SocketAddr> = match self.address.trim_start_matches(':').parse::<u16>() {
            Ok(port) => vec![(Ipv4Addr::LOCALHOST, port).into()],
            Err(_) => {
                let resolved = self.address.to_socket_addrs();
                resolved
                    .map_err(|error| refused(format!("{error}; write HOST:PORT, as in 127.0.0.1:8080")))?
                    .collect()
            }
        };
        if !has_tokens
            && !addresses
                .iter()
                .all(|address| address.ip().to_canonical().is_loopback())
        {
            let reason = "other machines could reach it, so it needs bearer tokens; give --tokens FILE, or listen on 127.0.0.1";
            return Err(refused(reason.to_owned()));
        }
        std::net::TcpListener::bind(&addresses[..])
            .and_then(|listener| listener.set_nonblocking(true).map(|()| listener))
            .map_err(|error| refused(error.to_string()))
    }
}

struct Site {
    gate: Gate,
    /// One for each user.
    endpoints: Vec<Endpoint>,
}

/// Serves until it is dropped. `tokens` has one for each user, or none at all.
pub(crate) async fn serve(
    shared: Arc<SharedState>,
    listener: std::net::TcpListener,
    http: Http,
    tokens: Vec<String>,
) -> Result<(), Error> {
    let listener = TcpListener::from_std(listener).map_err(Error::System)?;
    let site = Arc::new(Site {
        gate: Gate::new(http, tokens),
        endpoints: shared
            .registry
            .users
            .iter()
            .map(|user| Endpoint::new(&shared, user))
            .collect(),
    });
    shared.start_serving(Audience::Many, own_tools_text());
    let address = listener.local_addr().map_err(Error::System)?;
    shared
        .secrets
        .log(format_args!("listening on http://{address}{PATH}"));
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let place = Arc::clone(&room).acquire_owned().await;
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let site = Arc::clone(&site);
        tokio::spawn(async move {
            site.serve_connection(stream).await;
            drop(place);
        });
    }
}

impl Site {
    async fn serve_connection(&self, stream: TcpStream) {
        let Ok(local) = stream.local_addr() else { return };
        // A stream's events are small, and must not wait for each other.
        _ = stream.set_nodelay(true);
        let service =
            service_fn(|request| async move { Ok::<_, Infallible>(self.answer(request, local).await) });
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT);
        // A broken connection is the client's to notice.
        _ = builder.serve_connection(TokioIo::new(stream), service).await;
    }

    async fn answer(&self, mut request: Request<Incoming>, local: SocketAddr) -> Response {
        match self.gate.admit(request.headers_mut(), local.ip()) {
            Ok(_) if request.uri().path().trim_end_matches('/') != PATH => {
                refusal(StatusCode::NOT_FOUND, &format!("the endpoint is {PATH}"))
            }
            Ok(user) => self.endpoints[user].answer(request).await,
            Err(refusal) => *refusal,
        }
    }
}

fn refusal(status: StatusCode, reason: &str) -> Response {
    let mut response = Response::new(Full::from(format!("{reason}\n")).boxed());
    *response.status_mut() = status;
    response.headers_mut().insert(
        CONTENT_TYPE,
        HeaderValue::from_static("text/plain; charset=utf-8"),
    );
    response
}
