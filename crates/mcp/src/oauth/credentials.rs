//! rmcp's view of a login. The file is read for each request, since another gateway may have refreshed it.

use std::io;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use parking_lot::Mutex;
use rmcp::transport::auth::{AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials};
use serde_json::json;

use super::log_in_as_client;
use crate::config::{Login, LoginFile, OAuthSettings, Secrets};

pub(super) struct FileCredentials {
    file: LoginFile,
    settings: OAuthSettings,
    /// Every token that is loaded or saved is added to these, so that it is masked.
    secrets: Arc<Secrets>,
}

impl FileCredentials {
    pub(super) fn new(file: LoginFile, settings: OAuthSettings, secrets: Arc<Secrets>) -> Self {
        Self {
            file,
            settings,
            secrets,
        }
    }

    fn failure(&self, error: io::Error) -> AuthError {
        AuthError::CredentialStoreError(format!("{}: {error}", self.file.path().display()))
    }
}

#[async_trait]
impl CredentialStore for FileCredentials {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        let Some(mut login) = self.file.load().map_err(|error| self.failure(error))? else {
            return Ok(None);
        };
        if self.settings.uses_client_credentials && is_half_spent(&login.credentials) {
            login.credentials = log_in_as_client(&login, &self.settings).await?;
            self.save(login.credentials.clone()).await?;
        }
        add_secrets(&login, &self.secrets);
        Ok(Some(login.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let login = self.file.load().map_err(|error| self.failure(error))?;
        // A refresh does not undo a logout.
        let login = Login {
            credentials,
            ..login.ok_or(AuthError::AuthorizationRequired)?
        };
        add_secrets(&login, &self.secrets);
        self.file.save(&login).map_err(|error| self.failure(error))
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.file.take().map(drop).map_err(|error| self.failure(error))
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let file = self.file.clone();
        let lock = tokio::task::spawn_blocking(move || file.lock())
            .await
            .unwrap_or_else(|error| Err(error.into()));
        Ok(Some(CredentialRefreshGuard::new(
            lock.map_err(|error| self.failure(error))?,
        )))
    }
}

fn add_secrets(login: &Login, secrets: &Secrets) {
    let tokens = json!(login.credentials.token_response);
    let texts = ["access_token", "refresh_token", "id_token"].map(|key| tokens[key].as_str());
    for text in texts
        .into_iter()
        .chain([login.client_secret.as_deref()])
        .flatten()
    {
        secrets.add_token(text);
    }
}

/// rmcp would try a refresh token in the second half of a token's life.
fn is_half_spent(credentials: &StoredCredentials) -> bool {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs();
    let age = now.saturating_sub(credentials.token_received_at.unwrap_or(now));
    json!(credentials.token_response)["expires_in"]
        .as_u64()
        .is_some_and(|lifetime| age >= lifetime / 2)
}

/// Catches the credentials of one exchange. A clone shares them.
#[derive(Clone, Default)]
pub(super) struct Captured(Arc<Mutex<Option<StoredCredentials>>>);

impl Captured {
    pub(super) fn take(&self) -> Result<StoredCredentials, AuthError> {
        self.0.lock().take().ok_or(AuthError::AuthorizationRequired)
    }
}

#[async_trait]
impl CredentialStore for Captured {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.0.lock().clone())
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        *self.0.lock() = Some(credentials);
        Ok(())
    }

    async fn clear(&self) -> Result<(), AuthError> {
        *self.0.lock() = None;
        Ok(())
    }
}
