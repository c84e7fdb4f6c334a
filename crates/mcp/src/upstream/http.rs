//! The transport to a server on streamable HTTP.

use std::error::Error;
use std::sync::Arc;

use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};

use super::exact_client::ExactClient;
use crate::config::{Remote, Secrets};
use crate::oauth;
use crate::wire::http_client;
use crate::wire::lines::MAX_MESSAGE_BYTES;

const MAX_IN_FLIGHT: usize = 256;

pub(super) type Transport = StreamableHttpClientTransport<AuthClient<ExactClient>>;

/// Each request carries the server's login, if it has one.
pub(super) async fn transport(remote: &Remote, secrets: &Arc<Secrets>) -> Result<Transport, String> {
    let client = AuthClient::new(
        ExactClient(http_client::for_server(&remote.url)?),
        oauth::manager(remote, secrets).await?,
    );
    let mut config = StreamableHttpClientTransportConfig::with_uri(remote.url.as_str());
    config.custom_headers = remote.headers.clone();
    config.max_concurrent_requests = MAX_IN_FLIGHT;
    (config.max_sse_event_size, config.max_json_response_size) = (MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES);
    // A 404 for the session means that the request was not run, so it is safe to send in a new one.
    config.reinit_on_expired_session = true;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

pub(super) fn is_too_large(error: &(dyn Error + 'static)) -> bool {
    let error = error.downcast_ref::<StreamableHttpError<reqwest::Error>>();
    matches!(error, Some(StreamableHttpError::ResponseBodyTooLarge { .. }))
}
