//! Where the browser comes back to after a login: a port on loopback (RFC 8252).

use std::convert::Infallible;
use std::io::IsTerminal;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use reqwest::Url;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use toolcue_http::is_loopback;

const DEFAULT_URI: &str = "http://127.0.0.1:0/callback";
const USER_TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub(super) struct Callback {
    listener: TcpListener,
    uri: Url,
    /// A provider compares it letter for letter with the one that was registered.
    uri_as_written: String,
}

impl Callback {
    pub(super) async fn listen(given: Option<&str>) -> Result<Self, String> {
        let uri = Url::parse(given.unwrap_or(DEFAULT_URI))
            .ok()
            .filter(|uri| uri.scheme() == "http" && is_loopback(uri));
        let mut uri =
            uri.ok_or("oauth.redirectUri must be on this machine, as http://localhost:8080/callback is")?;
        let failed = |error| format!("cannot listen for the browser: {error}");
        let mut addresses = uri.socket_addrs(|| None).map_err(failed)?;
        // Every browser tries IPv4 for `localhost`.
        addresses.sort();
        let listener = TcpListener::bind(&addresses[..]).await.map_err(failed)?;
        _ = uri.set_port(Some(listener.local_addr().map_err(failed)?.port()));
        Ok(Self {
            uri_as_written: given.unwrap_or(uri.as_str()).to_owned(),
            listener,
            uri,
        })
    }

    pub(super) fn uri(&self) -> &str {
        &self.uri_as_written
    }

    /// The address that the browser was sent to, with the code in it. One with another `state` is ignored.
    pub(super) async fn wait(&self, state: &str) -> Result<Url, String> {
        let (mut connections, mut pasted) = (FuturesUnordered::new(), pasted_lines());
        let waiting = async {
            loop {
                tokio::select! {
                    Ok((stream, _)) = self.listener.accept() => connections.push(self.serve(stream, state)),
                    Some(answer) = connections.next() => if let Some(answer) = answer {
                        return answer;
                    },
                    Some(line) = pasted.recv() => if let Some(answer) = self.answer_in(line.trim(), state) {
                        return answer;
                    },
                    else => {}
                }
            }
        };
        let answer = tokio::time::timeout(USER_TIMEOUT, waiting).await;
        let answer = answer.map_err(|_| {
            format!(
                "the browser did not come back within {} minutes",
                USER_TIMEOUT.as_secs() / 60
            )
        })?;
        match parameter(&answer, "error") {
            Some(error) => {
                let detail = parameter(&answer, "error_description").map(|text| format!(": {text}"));
                Err(format!(
                    "the login was refused ({error}){}",
                    detail.unwrap_or_default()
                ))
            }
            None => Ok(answer),
        }
    }

    async fn serve(&self, stream: TcpStream, state: &str) -> Option<Url> {
        let found = Mutex::new(None);
        let service = service_fn(|request: Request<Incoming>| {
            let answer = self.answer_in(&request.uri().to_string(), state);
            let mut response =
                Response::new("You can close this page, and go back to the terminal.\n".to_owned());
            if answer.is_none() {
                *response.status_mut() = StatusCode::NOT_FOUND;
                "This is not the login that toolcue waits for.\n".clone_into(response.body_mut());
            }
            *found.lock() = answer;
            std::future::ready(Ok::<_, Infallible>(response))
        });
        _ = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service)
            .await;
        found.into_inner()
    }

    fn answer_in(&self, address: &str, state: &str) -> Option<Url> {
        self.uri
            .join(address)
            .ok()
            .filter(|url| parameter(url, "state").is_some_and(|given| given == state))
    }
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs()
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into_owned())
}

/// A browser on another machine cannot reach the port, so the user may paste the address that it ends at.
fn pasted_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    if std::io::stdin().is_terminal() {
        std::thread::spawn(move || {
            std::io::stdin()
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.blocking_send(line))
        });
    }
    lines
}
