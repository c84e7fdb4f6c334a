//! Bodies: reading one of a bounded size, and giving a plain one.

use std::io;
use std::time::Duration;

use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::StatusCode;
use hyper::body::{Body as _, Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use tokio::time::timeout;

/// A client that is still sending gets a reset and not the refusal, so the rest is read and dropped for this long.
const DRAIN_TIME: Duration = Duration::from_secs(5);

/// An error breaks the connection off, so that the client cannot take a part for the whole.
pub type Body = UnsyncBoxBody<Bytes, io::Error>;
/// What a [`Service`](crate::Service) answers with.
pub type Response = hyper::Response<Body>;

/// How large a request's body may be, and how long it may take to come.
#[derive(Debug, Clone, Copy)]
pub struct BodyLimit {
    /// A whole number of MiB.
    pub bytes: usize,
    /// From the end of the headers.
    pub time: Duration,
}

impl BodyLimit {
    /// The whole body, or the status and the reason to refuse it with.
    pub async fn read(self, mut body: Incoming) -> Result<Bytes, (StatusCode, String)> {
        if body.size_hint().lower() <= self.bytes as u64 {
            match timeout(self.time, Limited::new(&mut body, self.bytes).collect()).await {
                Ok(Ok(body)) => return Ok(body.to_bytes()),
                Ok(Err(error)) if error.is::<LengthLimitError>() => {}
                Ok(Err(error)) => {
                    return Err((
                        StatusCode::BAD_REQUEST,
                        format!("the body cannot be read: {error}"),
                    ));
                }
                Err(_) => {
                    let reason = format!("the body did not come within {:?}", self.time);
                    return Err((StatusCode::REQUEST_TIMEOUT, reason));
                }
            }
        }
        tokio::spawn(timeout(DRAIN_TIME, async move {
            while let Some(Ok(_)) = body.frame().await {}
        }));
        let reason = format!("the body is over the limit of {} MiB", self.bytes >> 20);
        Err((StatusCode::PAYLOAD_TOO_LARGE, reason))
    }
}

/// A body that is at hand.
pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(io::Error::other).boxed_unsync()
}

/// An error, with its reason as plain text.
pub fn refusal(status: StatusCode, reason: &str) -> Response {
    let mut response = Response::new(whole(format!("{reason}\n")));
    *response.status_mut() = status;
    response.headers_mut().insert(
        CONTENT_TYPE,
        HeaderValue::from_static("text/plain; charset=utf-8"),
    );
    response
}
