use std::error::Error as StdError;
use std::io;

use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use toolcue::internal::error_body;
use toolcue_http::{Response, whole};

/// Why a proxy could not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The upstream's URL cannot be used. The message never quotes it, since it may hold a key.
    #[error("--upstream: {0}")]
    Upstream(String),

    /// The address cannot be listened on, or must not be.
    #[error(transparent)]
    Listen(#[from] toolcue_http::Error),

    /// The system refused a thread or a signal handler.
    #[error("cannot start the proxy: {0}")]
    System(#[from] io::Error),
}

/// Why one request failed.
pub(crate) struct Fault {
    pub(crate) status: StatusCode,
    pub(crate) reason: String,
}

impl Fault {
    pub(crate) fn new(status: StatusCode, reason: impl ToString) -> Self {
        let reason = reason.to_string();
        Self { status, reason }
    }

    pub(crate) fn body(&self) -> String {
        error_body(&self.reason).to_string()
    }

    pub(crate) fn response(&self) -> Response {
        let mut response = Response::new(whole(self.body()));
        *response.status_mut() = self.status;
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        Self::new(
            StatusCode::BAD_GATEWAY,
            format!("the upstream failed: {}", cause(error)),
        )
    }
}

impl From<toolcue::Error> for Fault {
    fn from(error: toolcue::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

/// The root cause. The URL is left out, since its query may hold a key.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn StdError), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
