//! Why would a server on HTTP not take a request? In each of these cases it has run nothing.

use std::error::Error;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rmcp::transport::auth::AuthError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use tokio::time::Instant;

use crate::config::{Endpoint, Server};

/// A longer `Retry-After` counts as this.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) enum Refusal {
    /// 401
    Unauthorized,
    /// 403, with the scope that it names.
    Forbidden(Option<String>),
    /// 429, with its `Retry-After`.
    RateLimited(Option<Duration>),
    /// The token had run out, and no new one could be got.
    NoToken(String),
}

impl Refusal {
    pub(super) fn of(error: &(dyn Error + 'static)) -> Option<Self> {
        let status = match error.downcast_ref::<StreamableHttpError<reqwest::Error>>()? {
            StreamableHttpError::AuthRequired(_)
            | StreamableHttpError::Auth(AuthError::AuthorizationRequired) => 401,
            StreamableHttpError::InsufficientScope(refusal) => {
                return Some(Self::Forbidden(refusal.required_scope.clone()));
            }
            StreamableHttpError::Auth(error) => return Some(Self::NoToken(error.to_string())),
            StreamableHttpError::HttpStatus(refusal) if refusal.status == 429 => {
                return Some(Self::RateLimited(
                    refusal.retry_after.as_deref().and_then(retry_after),
                ));
            }
            StreamableHttpError::UnexpectedServerResponse(text) => {
                text.strip_prefix("HTTP ")?.get(..3)?.parse().ok()?
            }
            _ => return None,
        };
        match status {
            401 => Some(Self::Unauthorized),
            403 => Some(Self::Forbidden(None)),
            _ => None,
        }
    }

    /// What happened, and what the user can do about it.
    pub(crate) fn with_cure(&self, server: &Server) -> String {
        let (Endpoint::Remote(remote), name) = (&server.endpoint, &server.name) else {
            return self.to_string();
        };
        match self {
            Self::Unauthorized if remote.has_token() => {
                format!("{self}; put a valid one in its Authorization header")
            }
            Self::Unauthorized if remote.login_id.is_none() => {
                format!("it wants a login (HTTP 401); run `toolcue login {name}`")
            }
            Self::Unauthorized => {
                format!("{self}, and the login cannot be refreshed; run `toolcue login {name}`")
            }
            // The text is the server's, and may be pasted into a shell.
            Self::Forbidden(Some(scope)) if !remote.has_token() && is_safe_in_quotes(scope) => {
                format!("{self}; run `toolcue login {name} --scope \"{scope}\"`")
            }
            _ => self.to_string(),
        }
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unauthorized => f.write_str("it refused the token (HTTP 401)"),
            Self::Forbidden(Some(scope)) => {
                write!(f, "the token lacks a scope (HTTP 403): it wants {scope:?}")
            }
            Self::Forbidden(None) => f.write_str("it forbids this to the token's owner (HTTP 403)"),
            Self::RateLimited(Some(wait)) => {
                write!(
                    f,
                    "its rate limit is reached (HTTP 429); try again in {} s",
                    wait.as_secs_f64().ceil()
                )
            }
            Self::RateLimited(None) => f.write_str("its rate limit is reached (HTTP 429); try again later"),
            Self::NoToken(reason) => write!(f, "its login could not be refreshed: {reason}"),
        }
    }
}

fn is_safe_in_quotes(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || " :/._-".contains(c))
}

/// Seconds, or a date.
fn retry_after(text: &str) -> Option<Duration> {
    let wait = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => httpdate::parse_http_date(text)
            .ok()?
            .duration_since(SystemTime::now())
            .unwrap_or_default(),
    };
    Some(wait.min(MAX_RETRY_AFTER))
}

/// Until when a server has asked to be sent nothing. It outlasts a connection.
#[derive(Default)]
pub(super) struct RateLimit(Mutex<Option<Instant>>);

impl RateLimit {
    pub(super) fn note(&self, refusal: &Refusal) {
        if let Refusal::RateLimited(Some(wait)) = refusal {
            let mut until = self.0.lock();
            *until = (*until).max(Some(Instant::now() + *wait));
        }
    }

    pub(super) fn wait(&self) -> Duration {
        self.0.lock().map_or(Duration::ZERO, |until| {
            until.saturating_duration_since(Instant::now())
        })
    }
}
