//! The client for requests that go on to another server.

use std::net::IpAddr;

use reqwest::redirect::Policy;
use reqwest::{ClientBuilder, Url};

/// A client for this URL that sends no request twice, and follows no redirect.
pub fn client_for(url: &Url) -> ClientBuilder {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds everywhere"
    )]
    let provider = rustls::crypto::ring::default_provider();
    // Fails only if a provider is installed already.
    _ = provider.install_default();
    let mut builder = reqwest::Client::builder()
        .retry(reqwest::retry::never())
        .redirect(Policy::none());
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // Plain HTTP must work on a machine with no certificates.
        builder = builder.tls_certs_only([]);
    }
    builder
}

/// Whether the URL names this machine.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
