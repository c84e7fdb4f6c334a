//! Where a login is kept: in a file that only its owner can read, apart from any store.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use reqwest::Url;
use rmcp::transport::auth::{AuthorizationMetadata, StoredCredentials};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::files;

/// All that a refresh needs, so that a gateway starts without discovery.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Login {
    /// Identifies the login. It does not change when the tokens are refreshed.
    pub(crate) id: u64,
    /// The only address that the tokens are sent to.
    pub(crate) url: String,
    /// What they were issued for (RFC 8707).
    pub(crate) resource: String,
    pub(crate) metadata: AuthorizationMetadata,
    pub(crate) client_secret: Option<String>,
    pub(crate) credentials: StoredCredentials,
}

#[derive(Clone)]
pub(crate) struct LoginFile {
    path: PathBuf,
    url: String,
}

impl LoginFile {
    /// A login belongs to a URL, whatever a configuration calls the server.
    pub(crate) fn of(url: &Url) -> io::Result<Self> {
        let name = format!("{:032x}.json", xxh3_128(url.as_str().as_bytes()));
        Ok(Self {
            path: files::user_folder()?.join("logins").join(name),
            url: url.to_string(),
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn load(&self) -> io::Result<Option<Login>> {
        let bytes = match std::fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        // The parser's own message could quote a token.
        let login: Login = serde_json::from_slice(&bytes).map_err(|_| io::ErrorKind::InvalidData)?;
        Ok(Some(login).filter(|login| login.url == self.url))
    }

    /// Hold the [lock](Self::lock) meanwhile.
    pub(crate) fn save(&self, login: &Login) -> io::Result<()> {
        files::write_private(&self.path, &serde_json::to_vec(login)?)
    }

    /// Removes the file, and returns its login unless that is missing or damaged.
    pub(crate) fn take(&self) -> io::Result<Option<Login>> {
        if !self.path.exists() {
            return Ok(None);
        }
        let _lock = self.lock()?;
        let login = self.load().ok().flatten();
        std::fs::remove_file(&self.path).map(|()| login)
    }

    /// A refresh token may work only once, so gateways refresh in turn. Blocks.
    pub(crate) fn lock(&self) -> io::Result<File> {
        let file = files::open_lock(&self.path.with_extension("lock"))?;
        file.lock()?;
        Ok(file)
    }
}
