//! The HTTP client through which a server is reached.

use std::error::Error;
use std::net::IpAddr;

use reqwest::redirect::{Attempt, Policy};
use reqwest::{StatusCode, Url};
use rmcp::transport::streamable_http_client::StreamableHttpError;

const MAX_REDIRECTS: usize = 5;

pub(crate) fn for_server(url: &Url) -> Result<reqwest::Client, String> {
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
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // Plain HTTP must work on a machine with no certificates.
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| describe(&error))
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
pub(crate) fn describe(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(inner)) => describe(inner),
        _ => error.source().map_or_else(|| error.to_string(), describe),
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
