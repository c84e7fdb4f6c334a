//! OAuth for servers on HTTP. rmcp does discovery, PKCE and refresh. `login` gets a login from the user, and
//! `credentials` keeps it for rmcp in a file.

mod callback;
mod credentials;
mod login;
mod revoke;

use std::sync::Arc;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, ClientCredentialsConfig, OAuthClientConfig, OAuthHttpClient,
    OAuthHttpClientFuture, OAuthHttpRequest, StoredCredentials,
};

use self::credentials::FileCredentials;
pub(crate) use self::login::log_in;
pub(crate) use self::revoke::revoke;
use crate::config::{Login, LoginFile, OAuthSettings, Remote, Secrets};

/// Gives the tokens for a server's requests: none, if it has no login.
pub(crate) async fn manager(remote: &Remote, secrets: &Arc<Secrets>) -> Result<AuthorizationManager, String> {
    let file = LoginFile::of(&remote.url)
        .ok()
        .filter(|_| remote.login_id.is_some());
    let login = file.as_ref().and_then(|file| file.load().ok().flatten());
    let (Some(file), Some(login)) = (file, login) else {
        // rmcp's own client would load the system's certificates, which plain HTTP must do without.
        let manager = AuthorizationManager::new_with_oauth_http_client(remote.url.clone(), Arc::new(Offline));
        return manager.await.map_err(|error| error.to_string());
    };
    let unusable = |error| format!("its login cannot be used: {error}");
    let mut manager = new_manager(&login.resource, &remote.oauth)
        .await
        .map_err(unusable)?;
    manager.set_metadata(login.metadata);
    let mut client = OAuthClientConfig::new(login.credentials.client_id, remote.url.as_str());
    client.client_secret = remote.oauth.client_secret.clone().or(login.client_secret);
    manager.configure_client(client).map_err(unusable)?;
    manager.set_credential_store(FileCredentials::new(
        file,
        remote.oauth.clone(),
        Arc::clone(secrets),
    ));
    Ok(manager)
}

async fn new_manager(resource: &str, settings: &OAuthSettings) -> Result<AuthorizationManager, AuthError> {
    if settings.allows_private_addresses {
        AuthorizationManager::new_allowing_private_addresses(resource).await
    } else {
        AuthorizationManager::new(resource).await
    }
}

/// The client credentials grant, which needs no user, and so also stands in for a refresh.
async fn log_in_as_client(login: &Login, settings: &OAuthSettings) -> Result<StoredCredentials, AuthError> {
    let (Some(client_id), Some(client_secret)) = (settings.client_id.clone(), settings.client_secret.clone())
    else {
        return Err(AuthError::ClientCredentialsError(
            "oauth must have a clientId and a clientSecret".to_owned(),
        ));
    };
    let client = ClientCredentialsConfig::ClientSecret {
        client_id,
        client_secret,
        scopes: login.credentials.granted_scopes.clone(),
        resource: Some(login.resource.clone()),
    };
    let (mut manager, store) = (
        new_manager(&login.resource, settings).await?,
        credentials::Captured::default(),
    );
    manager.set_metadata(login.metadata.clone());
    manager.set_credential_store(store.clone());
    manager.configure_client_credentials(&client)?;
    manager.exchange_client_credentials(&client).await?;
    store.take()
}

/// For a server without a login, whose manager never has cause to ask anything.
struct Offline;

impl OAuthHttpClient for Offline {
    fn execute(&self, _: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async { Err("there is no login".into()) })
    }
}
