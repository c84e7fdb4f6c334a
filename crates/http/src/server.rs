//! Accepts connections, and passes their requests through the gate.

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use crate::gate::Gate;
use crate::seats::Seats;
use crate::{Http, Response, Service, UserEntry, whole};

/// How often the tokens file is looked at between requests, so that a removed user's streams end too.
const TOKENS_PAUSE: Duration = Duration::from_secs(1);
/// Connections past this limit wait in the system's queue.
const MAX_CONNECTIONS: usize = 4096;
/// A connection that sends no request for this long is closed.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// The pause after accepting fails, as it does when the process has no file descriptor left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

struct Site<S: Service> {
    gate: Gate,
    seats: Seats<S>,
}

/// Serves until it is dropped. `listener` is from [`Http::bind`], and `users` is empty if no token is needed.
pub async fn serve<S: Service>(
    service: S,
    listener: std::net::TcpListener,
    http: Http,
    users: Vec<UserEntry>,
) -> io::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    let site = Arc::new(Site {
        gate: Gate::new(http),
        seats: Seats::new(service, users),
    });
    let followed = Arc::clone(&site);
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(TOKENS_PAUSE).await;
            followed.seats.follow_file();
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

impl<S: Service> Site<S> {
    async fn serve_connection(&self, stream: TcpStream) {
        let (Ok(local), Ok(peer)) = (stream.local_addr(), stream.peer_addr()) else {
            return;
        };
        // A stream's events are small, and must not wait for each other.
        _ = stream.set_nodelay(true);
        let service = service_fn(|request| async move {
            Ok::<_, Infallible>(self.answer(request, local.ip(), peer.ip()).await)
        });
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT);
        // A broken connection is the client's to notice.
        _ = builder.serve_connection(TokioIo::new(stream), service).await;
    }

    async fn answer(&self, mut request: Request<Incoming>, local: IpAddr, peer: IpAddr) -> Response {
        // It tells nothing but that the server runs, so a load balancer needs neither a token nor a known Host.
        if request.uri().path().trim_end_matches('/') == S::HEALTH_PATH {
            return Response::new(whole("ok\n"));
        }
        let service = &self.seats.service;
        match self.gate.admit(request.headers_mut(), local, &self.seats) {
            Ok(seat) => service.answer(seat, request, peer).await,
            Err(refusal) => {
                service.log(format_args!(
                    "a stranger at {peer} was refused: HTTP {}",
                    refusal.status()
                ));
                *refusal
            }
        }
    }
}
