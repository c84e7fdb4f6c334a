//! Streamable HTTP, for many clients at once. rmcp speaks the protocol. Before it, `gate` decides who a
//! request is from, and `endpoint` whether there is room for it.

mod endpoint;
mod gate;
mod in_flight;
mod seats;
mod sessions;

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

use self::gate::Gate;
use self::seats::Seats;
use crate::client::Audience;
use crate::config::{Secrets, UserEntry};
use crate::error::Error;
use crate::handlers::own_tools_text;
use crate::state::SharedState;

const PATH: &str = "/mcp";
const HEALTH_PATH: &str = "/health";
/// How often the tokens file is looked at between requests, so that a removed user's streams end too.
const TOKENS_PAUSE: Duration = Duration::from_secs(1);
/// Connections past this limit wait in the system's queue.
const MAX_CONNECTIONS: usize = 4096;
/// A connection that sends no request for this long is closed.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// The pause after accepting fails, as it does when the process has no file descriptor left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

type ResponseBody = BoxBody<Bytes, Infallible>;
type Response = hyper::Response<ResponseBody>;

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
    secrets: Arc<Secrets>,
}

/// Serves until it is dropped. `users` is empty if no token is needed.
pub(crate) async fn serve(
    shared: Arc<SharedState>,
    listener: std::net::TcpListener,
    http: Http,
    users: Vec<UserEntry>,
) -> Result<(), Error> {
    let listener = TcpListener::from_std(listener).map_err(Error::System)?;
    let site = Arc::new(Site {
        gate: Gate::new(http, Seats::new(&shared, users)),
        secrets: Arc::clone(&shared.secrets),
    });
    shared.start_serving(Audience::Many, own_tools_text(""));
    let address = listener.local_addr().map_err(Error::System)?;
    shared
        .secrets
        .log(format_args!("listening on http://{address}{PATH}"));
    let followed = Arc::clone(&site);
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(TOKENS_PAUSE).await;
            followed.gate.seats.follow_file();
        }
    });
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
        let (Ok(local), Ok(peer)) = (stream.local_addr(), stream.peer_addr()) else {
            return;
        };
        // A stream's events are small, and must not wait for each other.
        _ = stream.set_nodelay(true);
        let service =
            service_fn(|request| async move { Ok::<_, Infallible>(self.answer(request, local, peer).await) });
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT);
        // A broken connection is the client's to notice.
        _ = builder.serve_connection(TokioIo::new(stream), service).await;
    }

    async fn answer(&self, mut request: Request<Incoming>, local: SocketAddr, peer: SocketAddr) -> Response {
        let path = request.uri().path().trim_end_matches('/').to_owned();
        // It tells nothing but that the gateway runs, so a load balancer needs neither a token nor a known Host.
        if path == HEALTH_PATH {
            return Response::new(Full::from("ok\n").boxed());
        }
        let (endpoint, response) = match self.gate.admit(request.headers_mut(), local.ip()) {
            Ok(endpoint) if path != PATH => (
                Some(endpoint),
                refusal(StatusCode::NOT_FOUND, &format!("the endpoint is {PATH}")),
            ),
            Ok(endpoint) => (Some(Arc::clone(&endpoint)), endpoint.answer(request).await),
            Err(refusal) => (None, *refusal),
        };
        if response.status().is_client_error() {
            let who = endpoint.map_or("a stranger".to_owned(), |endpoint| endpoint.user.to_string());
            self.secrets.log(format_args!(
                "{who} at {} was refused: HTTP {}",
                peer.ip(),
                response.status()
            ));
        }
        response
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
