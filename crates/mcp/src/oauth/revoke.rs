//! Has a provider revoke a login's tokens (RFC 7009), so that a copy of them stops working too.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};

use crate::config::{Login, OAuthSettings};
use crate::wire::http_client::{self, describe};

const TIMEOUT: Duration = Duration::from_secs(10);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(crate) async fn revoke(login: &Login, settings: &OAuthSettings) -> Result<(), String> {
    let metadata = json!(login.metadata);
    let url = |key: &str| Url::parse(metadata[key].as_str()?).ok();
    let endpoint = url("revocation_endpoint").ok_or("their provider offers no way to do that")?;
    // The login checked the token endpoint, so no other host gets the tokens or the client's secret.
    if url("token_endpoint").is_none_or(|checked| checked.origin() != endpoint.origin()) {
        return Err("their provider takes them back on another host than it issues them".to_owned());
    }
    let encoded = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
    let id = encoded(&login.credentials.client_id);
    let secret = settings.client_secret.as_ref().or(login.client_secret.as_ref());
    let secret = secret.map(|secret| encoded(secret));
    let (client, tokens) = (
        http_client::for_server(&endpoint)?,
        json!(login.credentials.token_response),
    );
    let mut is_revoked = false;
    for kind in ["refresh_token", "access_token"] {
        let Some(token) = tokens[kind].as_str() else {
            continue;
        };
        let mut form = format!("token={}&token_type_hint={kind}", encoded(token));
        let mut request = client.post(endpoint.clone()).timeout(TIMEOUT);
        match &secret {
            Some(secret) if takes_basic(&metadata) => request = request.basic_auth(&id, Some(secret)),
            Some(secret) => form += &format!("&client_id={id}&client_secret={secret}"),
            None => form += &format!("&client_id={id}"),
        }
        let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let status = request
            .body(form)
            .send()
            .await
            .map_err(|error| describe(&error))?
            .status();
        // A provider must take back a refresh token, but may leave an access token to expire.
        is_revoked |= status.is_success();
        if !is_revoked {
            return Err(format!("their provider answered {status}"));
        }
    }
    Ok(())
}

fn takes_basic(metadata: &Value) -> bool {
    let methods = ["revocation", "token"]
        .into_iter()
        .find_map(|endpoint| metadata[format!("{endpoint}_endpoint_auth_methods_supported")].as_array());
    methods.is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic"))
}
