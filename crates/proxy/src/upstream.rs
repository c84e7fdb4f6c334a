//! The one server that requests go on to.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::Bytes;
use hyper::header::{CONNECTION, CONTENT_LENGTH, EXPECT, HOST};
use hyper::http::request::Parts;
use hyper::{HeaderMap, StatusCode};
use reqwest::Url;
use toolcue_http::{Response, client_for, is_loopback};

use crate::error::{Error, Fault, cause};

/// There is no other timeout. A slow model may be silent for minutes, and the client decides how long to wait.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// These are about one connection, and go no further (RFC 9110, 7.6.1).
const HOP_HEADERS: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub(crate) struct Upstream {
    url: Url,
    client: reqwest::Client,
}

impl Upstream {
    pub(crate) fn new(url: &str) -> Result<Self, Error> {
        let refused = |reason: &str| Error::Upstream(reason.to_owned());
        let url = Url::parse(url)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let url =
            url.ok_or_else(|| refused("give a URL such as https://api.openai.com or http://127.0.0.1:8080"))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().or(url.fragment()).is_some()
        {
            return Err(refused(
                "give a URL with no user, password or query; each client sends its own key",
            ));
        }
        let mut builder = client_for(&url).connect_timeout(CONNECT_TIMEOUT);
        // The proxy of `HTTP_PROXY` would read the keys. That of `HTTPS_PROXY` sees only a tunnel.
        if url.scheme() == "http" {
            builder = builder.no_proxy();
        }
        let client = builder.build().map_err(|error| Error::Upstream(cause(error)))?;
        Ok(Self { url, client })
    }

    /// Refuses to be its own upstream.
    pub(crate) fn check_is_not(&self, own: SocketAddr) -> Result<(), Error> {
        let is_here = is_loopback(&self.url) && (own.ip().is_loopback() || own.ip().is_unspecified());
        if is_here && self.url.port_or_known_default() == Some(own.port()) {
            return Err(Error::Upstream(
                "that is the proxy's own address; give the model's".to_owned(),
            ));
        }
        Ok(())
    }

    pub(crate) async fn send(&self, request: &Parts, body: Bytes) -> Result<reqwest::Response, Fault> {
        let base = self.url.as_str().trim_end_matches('/');
        let path = request.uri.path_and_query().map_or("/", |path| path.as_str());
        // Parsing resolves `..`, which must not lead out of the upstream's own path.
        let is_inside = |url: &Url| {
            url.as_str()
                .strip_prefix(base)
                .is_some_and(|rest| rest.starts_with('/'))
        };
        let url = Url::parse(&format!("{base}{path}")).ok().filter(is_inside);
        let url =
            url.ok_or_else(|| Fault::new(StatusCode::BAD_REQUEST, "the path leads out of the upstream's"))?;
        let mut sent = reqwest::Request::new(request.method.clone(), url);
        let headers = sent.headers_mut();
        *headers = request.headers.clone();
        remove_hop_headers(headers);
        let had_length = headers.remove(CONTENT_LENGTH).is_some();
        headers.remove(HOST);
        headers.remove(EXPECT);
        if had_length || !body.is_empty() {
            headers.insert(CONTENT_LENGTH, body.len().into());
            *sent.body_mut() = Some(body.into());
        }
        Ok(self.client.execute(sent).await?)
    }
}

/// The reply as it came, with its body as it arrives.
pub(crate) fn passed(reply: reqwest::Response) -> Response {
    let mut response = hyper::Response::from(reply);
    remove_hop_headers(response.headers_mut());
    *response.version_mut() = hyper::Version::HTTP_11;
    response.map(|body| {
        body.map_err(|error| io::Error::other(cause(error)))
            .boxed_unsync()
    })
}

/// The reply's status and headers, for a body of another length.
pub(crate) fn head_of(reply: &reqwest::Response) -> hyper::Response<()> {
    let mut head = hyper::Response::new(());
    *head.status_mut() = reply.status();
    *head.headers_mut() = reply.headers().clone();
    remove_hop_headers(head.headers_mut());
    head.headers_mut().remove(CONTENT_LENGTH);
    head
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    let lists = headers
        .get_all(CONNECTION)
        .iter()
        .filter_map(|list| list.to_str().ok());
    let named = Vec::from_iter(
        lists
            .flat_map(|list| list.split(','))
            .map(|name| name.trim().to_owned()),
    );
    for name in named.iter().map(String::as_str).chain(HOP_HEADERS) {
        headers.remove(name);
    }
}
