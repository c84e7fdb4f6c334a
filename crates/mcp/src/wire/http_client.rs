//! The HTTP client through which a server is reached.

use std::error::Error;

use reqwest::redirect::{Attempt, Policy};
use reqwest::{StatusCode, Url};
use rmcp::transport::streamable_http_client::StreamableHttpError;

const MAX_REDIRECTS: usize = 5;

pub(crate) fn for_server(url: &Url) -> Result<reqwest::Client, String> {
    // A kept connection may have been closed by the server, and a call that fails on it cannot be sent again.
    let builder = toolcue_http::client_for(url)
        .pool_max_idle_per_host(0)
        .redirect(Policy::custom(|attempt| {
            if may_follow(&attempt) {
                attempt.follow()
            } else {
                attempt.stop()
            }
        }));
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
