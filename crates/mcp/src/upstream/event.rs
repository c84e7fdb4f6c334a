//! What can become of a request to a server?

use std::time::Duration;

use rmcp::model::{ErrorCode, ErrorData, ProgressNotificationParam};
use rmcp::service::ServiceError;
use serde_json::Value;
use tokio::sync::oneshot;

use super::http::is_too_large;
use super::refusal::Refusal;
use crate::wire::http_client::describe;
use crate::wire::lines::MAX_MESSAGE_BYTES;

pub(crate) type Reply = oneshot::Sender<Result<Value, ErrorData>>;

pub(crate) enum Event {
    Progress(ProgressNotificationParam),
    /// An old server's request for input. To drop the sender is to refuse it.
    Question(Value, Reply),
    Done(Result<Value, Failure>),
}

pub(crate) enum Failure {
    /// The server answered with an error.
    Refused(ErrorData),
    /// It did not take the request, so nothing ran.
    NotTaken(Refusal),
    Silent(Duration),
    /// It sent a message over the limit, and nobody can tell which request that answered.
    TooLarge,
    Lost(String),
}

impl Failure {
    pub(crate) fn is_unknown_method(&self) -> bool {
        matches!(self, Self::Refused(error) if error.code == ErrorCode::METHOD_NOT_FOUND)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Refused(error) => write!(f, "it answered with the error: {}", error.message),
            Self::NotTaken(refusal) => refusal.fmt(f),
            Self::Silent(time) => write!(f, "it did not answer within {time:?}"),
            Self::TooLarge => write!(f, "it sent a message of over {} MiB", MAX_MESSAGE_BYTES >> 20),
            Self::Lost(reason) => f.write_str(reason),
        }
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => Self::Refused(error),
            ServiceError::TransportSend(error) if is_too_large(&*error.error) => Self::TooLarge,
            ServiceError::TransportSend(error) => match Refusal::of(&*error.error) {
                Some(refusal) => Self::NotTaken(refusal),
                None => Self::Lost(describe(&*error.error)),
            },
            ServiceError::TransportClosed => Self::Lost("the connection closed".to_owned()),
            other => Self::Lost(other.to_string()),
        }
    }
}
