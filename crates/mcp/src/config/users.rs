//! Who may use a gateway over HTTP?

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::syntax;
use super::variables::at_home;
use crate::error::Error;

/// Failed attempts are not rate-limited, so a token must be too long to guess.
const MIN_TOKEN_CHARS: usize = 16;
const KEYS: [&str; 3] = ["token", "profile", "store"];

/// One `[users.NAME]` table of a tokens file.
pub struct UserEntry {
    /// For messages.
    pub name: String,
    pub(crate) token: String,
    /// A profile of the settings. Without one, all tools are allowed.
    pub profile: Option<String>,
    /// A store of the user's own. Without one, the gateway's is used.
    pub store: Option<PathBuf>,
}

/// Reads a tokens file. No error quotes a token.
pub fn read_users(path: impl AsRef<Path>) -> Result<Vec<UserEntry>, Error> {
    let path = path.as_ref();
    let refused = |reason| Error::Config {
        path: path.to_owned(),
        reason,
    };
    let document = syntax::read(path)?;
    let has_only_users = document.as_object().is_some_and(|keys| keys.len() == 1);
    let tables = document["users"]
        .as_object()
        .filter(|users| has_only_users && !users.is_empty());
    let tables = tables.ok_or_else(|| {
        refused("it must have a [users.NAME] table for each user, and nothing else".to_owned())
    })?;
    let mut users: Vec<UserEntry> = Vec::new();
    for (name, table) in tables {
        let user =
            read_user(name, table, path).map_err(|reason| refused(format!("user {name:?}: {reason}")))?;
        if let Some(other) = users.iter().find(|other| other.token == user.token) {
            return Err(refused(format!(
                "users {:?} and {name:?} have the same token",
                other.name
            )));
        }
        users.push(user);
    }
    Ok(users)
}

fn read_user(name: &str, table: &Value, file: &Path) -> Result<UserEntry, String> {
    let fields = table.as_object().ok_or("it must be a table with a token")?;
    if let Some((key, _)) = fields
        .iter()
        .find(|(key, value)| !KEYS.contains(&key.as_str()) || !value.is_string())
    {
        return Err(format!(
            "{key} is not understood; a user has a token, a profile and a store, each a string"
        ));
    }
    let token = table["token"].as_str().unwrap_or_default();
    // Variables are not expanded in tokens, because every server would inherit them. So `${NAME}` must not be
    // accepted as a token.
    let is_token_character = |c: char| c.is_ascii_alphanumeric() || "-._~+/=".contains(c);
    if token.len() < MIN_TOKEN_CHARS || !token.chars().all(is_token_character) {
        return Err(format!(
            "token must be {MIN_TOKEN_CHARS} or more letters, digits and -._~+/=; make one with openssl rand -hex 32"
        ));
    }
    Ok(UserEntry {
        name: name.to_owned(),
        token: token.to_owned(),
        profile: table["profile"].as_str().map(str::to_owned),
        store: table["store"]
            .as_str()
            .map(|store| file.parent().unwrap_or(file).join(at_home(store))),
    })
}
