//! Streamable HTTP, for many clients at once. rmcp speaks the protocol. Before it, `toolcue_http` decides who a
//! request is from, and `endpoint` whether there is room for it.

mod endpoint;
mod in_flight;
mod sessions;

use std::fmt;
use std::net::{IpAddr, TcpListener};
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::{Request, StatusCode};
use toolcue_http::{Http, Response, Service, UserEntry, refusal};

use self::endpoint::Endpoint;
use crate::client::Audience;
use crate::error::Error;
use crate::handlers::own_tools_text;
use crate::state::SharedState;

const PATH: &str = "/mcp";

struct Endpoints(Arc<SharedState>);

/// Serves until it is dropped. `users` are in the registry's order, and empty if no token is needed.
pub(crate) async fn serve(
    shared: Arc<SharedState>,
    listener: TcpListener,
    http: Http,
    users: Vec<UserEntry>,
) -> Result<(), Error> {
    shared.start_serving(Audience::Many, own_tools_text(""));
    let address = listener.local_addr().map_err(Error::System)?;
    shared
        .secrets
        .log(format_args!("listening on http://{address}{PATH}"));
    let serving = toolcue_http::serve(Endpoints(shared), listener, http, users);
    serving.await.map_err(Error::System)
}

impl Service for Endpoints {
    type Seat = Endpoint;

    const TOKEN_HEADER: &str = "authorization";
    const HEALTH_PATH: &str = "/health";

    fn seat(&self, user: usize) -> Endpoint {
        Endpoint::new(&self.0, &self.0.registry.users[user])
    }

    fn close(&self, endpoint: &Endpoint) {
        endpoint.close();
    }

    async fn answer(&self, endpoint: Arc<Endpoint>, request: Request<Incoming>, peer: IpAddr) -> Response {
        let response = if request.uri().path().trim_end_matches('/') == PATH {
            endpoint.answer(request).await
        } else {
            refusal(StatusCode::NOT_FOUND, &format!("the endpoint is {PATH}"))
        };
        let status = response.status();
        if status.is_client_error() {
            self.log(format_args!(
                "{} at {peer} was refused: HTTP {status}",
                endpoint.user
            ));
        }
        response
    }

    fn log(&self, message: fmt::Arguments<'_>) {
        self.0.secrets.log(message);
    }

    fn keep_secret(&self, token: &str) {
        self.0.secrets.add_token(token);
    }
}
