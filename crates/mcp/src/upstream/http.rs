//! The transport to a server on streamable HTTP.

use std::error::Error;
use std::net::IpAddr;

use reqwest::StatusCode;
use reqwest::redirect::{Attempt, Policy};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};

use crate::config::{NO_OAUTH, Remote};
use crate::wire::lines::MAX_MESSAGE_BYTES;

const MAX_REDIRECTS: usize = 5;
const MAX_IN_FLIGHT: usize = 256;

pub(super) fn transport(remote: &Remote) -> Result<StreamableHttpClientTransport<reqwest::Client>, String> {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds everywhere"
    )]
    let provider = rustls::crypto::ring::default_provider();
    // Fails only if a provider is installed already.
    _ = provider.install_default();
    // A kept connection may have been closed by the server, and a call that fails on it cannot be sent again.
    let mut builder = reqwest::Client::builder()
        .pool_max_idle_per_host(0)
        .retry(reqwest::retry::never());
    builder = builder.redirect(Policy::custom(|attempt| {
        if may_follow(&attempt) {
            attempt.follow()
        } else {
            attempt.stop()
        }
    }));
    let host = remote.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()) {
        builder = builder.no_proxy();
    }
    if remote.url.scheme() == "http" {
        // Plain HTTP must work on a machine with no certificates.
        builder = builder.tls_certs_only([]);
    }
    let client = builder.build().map_err(|error| describe(&error))?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(remote.url.as_str());
    config.custom_headers = remote.headers.clone();
    config.max_concurrent_requests = MAX_IN_FLIGHT;
    (config.max_sse_event_size, config.max_json_response_size) = (MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES);
    // rmcp would send the call again in a new session.
    config.reinit_on_expired_session = false;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

/// The headers hold secrets, so they go to no other origin.
fn may_follow(attempt: &Attempt<'_>) -> bool {
    [StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT].contains(&attempt.status())
        && attempt.previous().len() <= MAX_REDIRECTS
        && attempt
            .previous()
            .first()
            .is_some_and(|first| first.origin() == attempt.url().origin())
}

/// The root cause of a transport's error. The layers above it repeat the URL.
pub(super) fn describe(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => {
            NO_OAUTH.into()
        }
        Some(StreamableHttpError::HttpStatus(refusal)) if refusal.status == 401 => NO_OAUTH.into(),
        Some(StreamableHttpError::UnexpectedServerResponse(text)) if text.starts_with("HTTP 401") => {
            NO_OAUTH.into()
        }
        Some(StreamableHttpError::Client(inner)) => describe(inner),
        _ => error.source().map_or_else(|| error.to_string(), describe),
    }
}

pub(super) fn is_too_large(error: &(dyn Error + 'static)) -> bool {
    let error = error.downcast_ref::<StreamableHttpError<reqwest::Error>>();
    matches!(error, Some(StreamableHttpError::ResponseBodyTooLarge { .. }))
}
