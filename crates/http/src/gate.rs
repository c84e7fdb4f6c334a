//! Is this request meant for this server, and whose is it?

use std::net::IpAddr;
use std::sync::Arc;

use hyper::header::{AUTHORIZATION, HOST, HeaderValue, ORIGIN, WWW_AUTHENTICATE};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode};

use crate::seats::Seats;
use crate::{Http, Response, Service, refusal};

pub(crate) struct Gate {
    hosts: Vec<String>,
    origins: Vec<String>,
}

impl Gate {
    pub(crate) fn new(http: Http) -> Self {
        let names = http
            .hosts
            .iter()
            .chain([&http.address])
            .map(String::as_str)
            .chain(["localhost"]);
        Self {
            hosts: names.filter_map(host_of).collect(),
            origins: http.origins,
        }
    }

    /// The seat of the request's user. The token is taken out, so that nothing further on can pass it on.
    pub(crate) fn admit<S: Service>(
        &self,
        headers: &mut HeaderMap,
        local: IpAddr,
        seats: &Seats<S>,
    ) -> Result<Arc<S::Seat>, Box<Response>> {
        let forbidden = |reason| Box::new(refusal(StatusCode::FORBIDDEN, reason));
        let authority = headers
            .get(HOST)
            .and_then(|host| host.to_str().ok())
            .unwrap_or_default();
        // A web page can point a name of its own at this address (DNS rebinding), but cannot choose the Host.
        if !host_of(authority).is_some_and(|host| self.is_own_host(&host, local)) {
            return Err(forbidden(
                "this Host is not allowed; toolcue's --allow-host adds one",
            ));
        }
        if !headers
            .get_all(ORIGIN)
            .iter()
            .all(|origin| self.allows_origin(origin, authority))
        {
            return Err(forbidden(
                "this Origin is not allowed; toolcue's --allow-origin adds one",
            ));
        }
        let credentials = headers.remove(S::TOKEN_HEADER);
        if AUTHORIZATION != S::TOKEN_HEADER {
            let seat = seats.find(credentials.as_ref().and_then(|token| token.to_str().ok()));
            let reason = || format!("send a valid token as {}: TOKEN", S::TOKEN_HEADER);
            return seat.ok_or_else(|| Box::new(refusal(StatusCode::UNAUTHORIZED, &reason())));
        }
        seats
            .find(credentials.as_ref().and_then(bearer_token))
            .ok_or_else(|| {
                let mut response = refusal(
                    StatusCode::UNAUTHORIZED,
                    "send a valid token as Authorization: Bearer TOKEN",
                );
                let challenge = if credentials.is_some() {
                    r#"Bearer error="invalid_token""#
                } else {
                    "Bearer"
                };
                response
                    .headers_mut()
                    .insert(WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
                Box::new(response)
            })
    }

    fn is_own_host(&self, host: &str, local: IpAddr) -> bool {
        let is_local = |address: IpAddr| address.is_loopback() || address == local.to_canonical();
        self.hosts.iter().any(|known| known == host) || host.parse().is_ok_and(is_local)
    }

    fn allows_origin(&self, origin: &HeaderValue, own_authority: &str) -> bool {
        let origin = origin.to_str().unwrap_or_default();
        origin
            .split_once("://")
            .is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(own_authority))
            || self
                .origins
                .iter()
                .any(|known| known.trim_end_matches('/').eq_ignore_ascii_case(origin))
    }
}

fn bearer_token(credentials: &HeaderValue) -> Option<&str> {
    let (scheme, token) = credentials.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Without its port, and the brackets of an IPv6 address.
fn host_of(authority: &str) -> Option<String> {
    let authority = authority
        .parse::<Authority>()
        .ok()
        .filter(|_| !authority.contains('@'))?;
    Some(authority.host().trim_matches(['[', ']']).to_ascii_lowercase())
}
