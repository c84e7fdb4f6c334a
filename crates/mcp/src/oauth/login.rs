//! From a server's challenge to a saved login.

use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderMap, WWW_AUTHENTICATE};
use reqwest::{StatusCode, Url};
use rmcp::model::ProtocolVersion;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationRequest, AuthorizationSession,
    StoredCredentials,
};
use serde_json::json;

use super::callback::Callback;
use super::credentials::Captured;
use super::{log_in_as_client, new_manager};
use crate::config::{Login, LoginFile, OAuthSettings, Remote};
use crate::wire::http_client::{self, describe};
use crate::wire::version::identity;

const CLIENT_NAME: &str = "toolcue";
const SESSION_HEADER: &str = "mcp-session-id";
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

/// `show` gets the address that the user must open. `more_scopes` add to those of the present login.
pub(crate) async fn log_in(
    remote: &Remote,
    more_scopes: &[String],
    show: impl FnOnce(&str),
) -> Result<(), String> {
    if remote.has_token() {
        return Err(
            "its entry has an Authorization header, which is used in place of a login; remove that".into(),
        );
    }
    let file = LoginFile::of(&remote.url).map_err(|error| error.to_string())?;
    let challenge = challenge(remote).await?;
    let mut manager = new_manager(remote.url.as_str(), &remote.oauth)
        .await
        .map_err(in_words)?;
    let (metadata, is_published) = match manager
        .resolve_metadata_from_challenge(challenge.as_deref())
        .await
    {
        Ok(found) if challenge.is_none() && !found.source.is_discovered() => {
            return Err("it neither asks for a login nor offers one".to_owned());
        }
        Ok(found) => (found.metadata, found.source.is_discovered()),
        Err(error) => (
            metadata_at_root(&remote.url, &error)
                .await
                .ok_or_else(|| in_words(error))?,
            true,
        ),
    };
    // A server of 2025-03-26 may publish no metadata at all, and that protocol requires PKCE of it.
    let mut methods = metadata.code_challenge_methods_supported.iter().flatten();
    if is_published && !remote.oauth.uses_client_credentials && !methods.any(|method| method == "S256") {
        return Err(
            "its authorization server does not advertise PKCE with S256, so MCP forbids a login".to_owned(),
        );
    }
    for endpoint in [&metadata.authorization_endpoint, &metadata.token_endpoint] {
        let is_safe =
            |url: Url| url.scheme() == "https" || (url.scheme() == "http" && toolcue_http::is_loopback(&url));
        if !Url::parse(endpoint).is_ok_and(is_safe) {
            return Err(format!(
                "its authorization server's endpoint {endpoint:?} is not on HTTPS"
            ));
        }
    }
    manager.set_metadata(metadata.clone());

    let mut scopes = remote.oauth.scopes.clone();
    if scopes.is_empty() {
        scopes = manager.select_initial_scopes(&[]).await;
    }
    let granted = file.load().ok().flatten().filter(|_| !more_scopes.is_empty());
    let granted = granted
        .map(|login| login.credentials.granted_scopes)
        .unwrap_or_default();
    for scope in granted
        .iter()
        .chain(more_scopes)
        .flat_map(|scopes| scopes.split_whitespace())
    {
        if !scopes.iter().any(|known| known == scope) {
            scopes.push(scope.to_owned());
        }
    }
    let mut login = Login {
        id: fastrand::u64(..),
        url: remote.url.to_string(),
        resource: remote.url.to_string(),
        metadata,
        client_secret: None,
        credentials: StoredCredentials::new(String::new(), None, scopes, None),
    };
    if remote.oauth.uses_client_credentials {
        login.credentials = log_in_as_client(&login, &remote.oauth).await.map_err(in_words)?;
    } else {
        ask_user(manager, &remote.oauth, &mut login, show).await?;
    }
    let saved = file.lock().and_then(|_lock| file.save(&login));
    saved.map_err(|error| format!("cannot write {}: {error}", file.path().display()))
}

/// A server of 2025-03-26 is its own authorization server, and has the metadata at its root even if the
/// issuer has a path. rmcp refuses that. It is safe while the issuer is on the server's own origin.
async fn metadata_at_root(server: &Url, error: &AuthError) -> Option<AuthorizationMetadata> {
    let AuthError::AuthorizationServerMismatch {
        expected_issuer,
        received_issuer,
    } = error
    else {
        return None;
    };
    let is_own = |issuer: &str| Url::parse(issuer).is_ok_and(|issuer| issuer.origin() == server.origin());
    if !is_own(expected_issuer) || !is_own(received_issuer) {
        return None;
    }
    let request = http_client::for_server(server)
        .ok()?
        .get(server.join("/.well-known/oauth-authorization-server").ok()?);
    let metadata: AuthorizationMetadata = request
        .timeout(PROBE_TIMEOUT)
        .send()
        .await
        .ok()?
        .json()
        .await
        .ok()?;
    Some(metadata).filter(|metadata| metadata.issuer.as_ref() == Some(received_issuer))
}

/// The authorization code grant. `login` comes with the scopes to ask for, and gets the rest.
async fn ask_user(
    mut manager: AuthorizationManager,
    settings: &OAuthSettings,
    login: &mut Login,
    show: impl FnOnce(&str),
) -> Result<(), String> {
    let (callback, store) = (
        Callback::listen(settings.redirect_uri.as_deref()).await?,
        Captured::default(),
    );
    manager.set_credential_store(store.clone());
    let scopes = &login.credentials.granted_scopes;
    let mut request = AuthorizationRequest::new(callback.uri())
        .with_scopes(scopes)
        .with_initial_scope_selection();
    let takes_documents = login
        .metadata
        .additional_fields
        .get("client_id_metadata_document_supported");
    if settings.client_id.is_some() {
        (request.client_id, request.client_secret) =
            (settings.client_id.clone(), settings.client_secret.clone());
    } else if settings.client_metadata_url.is_some() && takes_documents == Some(&json!(true)) {
        request.client_metadata_url = settings.client_metadata_url.clone();
    } else {
        // The client is registered here, because rmcp's session would not reveal the client secret that a refresh
        // needs.
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        let client = manager
            .register_client(CLIENT_NAME, callback.uri(), &scopes)
            .await
            .map_err(|error| {
                format!(
                    "{error}; register a client with the server's provider, and give it as oauth.clientId"
                )
            })?;
        login.client_secret = client.client_secret.clone();
        (request.client_id, request.client_secret) = (Some(client.client_id), client.client_secret);
    }
    let session = AuthorizationSession::new(manager, request)
        .await
        .map_err(|(_, error)| in_words(error))?;
    let address = Url::parse(session.get_authorization_url()).map_err(|error| error.to_string())?;
    let parameter = |name: &str| {
        address
            .query_pairs()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into_owned())
    };
    if let Some(resource) = parameter("resource") {
        login.resource = resource;
    }
    show(address.as_str());
    let answer = callback.wait(&parameter("state").unwrap_or_default()).await?;
    session
        .handle_callback_url(answer.as_str())
        .await
        .map_err(in_words)?;
    login.credentials = store.take().map_err(in_words)?;
    Ok(())
}

/// The `WWW-Authenticate` of the first request that is refused, which says where to log in and for what.
/// Some servers let anyone through the handshake.
async fn challenge(remote: &Remote) -> Result<Option<String>, String> {
    let client = http_client::for_server(&remote.url)?;
    let mut headers: HeaderMap = remote.headers.clone().into_iter().collect();
    let hello = json!({"protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE, "capabilities": {}, "clientInfo": identity()});
    for (id, (method, params)) in [("initialize", hello), ("tools/list", json!({}))]
        .into_iter()
        .enumerate()
    {
        let request = client
            .post(remote.url.clone())
            .headers(headers.clone())
            .header(ACCEPT, "application/json, text/event-stream")
            .json(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        let response = request.timeout(PROBE_TIMEOUT).send().await;
        let response = response.map_err(|error| format!("it cannot be reached: {}", describe(&error)))?;
        if response.status() == StatusCode::UNAUTHORIZED {
            let challenge = response
                .headers()
                .get(WWW_AUTHENTICATE)
                .and_then(|value| value.to_str().ok());
            return Ok(Some(challenge.unwrap_or("Bearer").to_owned()));
        }
        if let Some(session) = response.headers().get(SESSION_HEADER) {
            headers.insert(SESSION_HEADER, session.clone());
        }
    }
    Ok(None)
}

fn in_words(error: AuthError) -> String {
    match std::error::Error::source(&error) {
        Some(cause) => format!("{error}: {}", describe(cause)),
        None => error.to_string(),
    }
}
