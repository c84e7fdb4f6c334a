//! What stands behind the gate.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use hyper::Request;
use hyper::body::Incoming;

use crate::Response;

/// Answers the requests that were admitted.
pub trait Service: Send + Sync + 'static {
    /// What the requests under one token share.
    type Seat: Send + Sync + 'static;

    /// The header that carries a user's token. In `Authorization` the token comes after `Bearer`.
    const TOKEN_HEADER: &str;
    /// The path that answers 200 to anyone.
    const HEALTH_PATH: &str;

    /// A seat for the user at this place among those given to [`serve`](crate::serve). With no users it is 0.
    fn seat(&self, user: usize) -> Self::Seat;

    /// Ends what is under way for a seat whose token no longer works.
    fn close(&self, seat: &Self::Seat);

    /// The request no longer has its token.
    fn answer(
        &self,
        seat: Arc<Self::Seat>,
        request: Request<Incoming>,
        peer: IpAddr,
    ) -> impl Future<Output = Response> + Send;

    /// Tells whoever runs the server.
    fn log(&self, message: fmt::Arguments<'_>);

    /// Is told of each token that is read after the start, for a service whose log quotes what others wrote.
    fn keep_secret(&self, _token: &str) {}
}
