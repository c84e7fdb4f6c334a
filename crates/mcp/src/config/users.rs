//! Who may use a gateway over HTTP?

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::source::Source;
use super::syntax;
use super::variables::at_home;
use crate::error::Error;
use crate::wire::content::items;

/// Failed attempts are not rate-limited, so a token must be too long to guess.
const MIN_TOKEN_CHARS: usize = 16;
const KEYS: [&str; 3] = ["token", "profile", "store"];
const LAYOUT: &str = "it must have a [users.NAME] table for each user, and nothing else";

/// One `[users.NAME]` table of a tokens file.
pub struct UserEntry {
    /// For messages.
    pub name: String,
    pub(crate) token: String,
    /// A profile of the settings. Without one, all tools are allowed.
    pub profile: Option<String>,
    /// The store of the user's history, if the table names one.
    pub store: Option<PathBuf>,
    /// The servers that they may use under a person's login.
    pub(crate) logins: Vec<String>,
    pub(crate) source: Source,
}

impl UserEntry {
    /// The folder of this user's history, where the gateway's own is `store`.
    pub fn own_store(&self, store: &Path) -> PathBuf {
        // Names that differ only by case or by an odd character must not share a folder.
        let spelt = |byte: u8| match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
            _ => format!("%{byte:02x}"),
        };
        store
            .join("users")
            .join(self.name.bytes().map(spelt).collect::<String>())
    }

    /// Whether only the token differs.
    pub(crate) fn has_settings_of(&self, other: &Self) -> bool {
        (&self.name, &self.profile, &self.store, &self.logins)
            == (&other.name, &other.profile, &other.store, &other.logins)
    }
}

/// Reads a tokens file. No error quotes a token.
pub fn read_users(path: impl AsRef<Path>) -> Result<Vec<UserEntry>, Error> {
    let users = Some(read_users_if_any(path.as_ref())?).filter(|users| !users.is_empty());
    users.ok_or_else(|| Error::Config {
        path: path.as_ref().to_owned(),
        reason: LAYOUT.to_owned(),
    })
}

pub(crate) fn read_users_if_any(path: &Path) -> Result<Vec<UserEntry>, Error> {
    let refused = |reason| Error::Config {
        path: path.to_owned(),
        reason,
    };
    let mut source = Source::default();
    // A pipe cannot be read again.
    if path.is_file() {
        source.paths.push(path.to_owned());
        source.watch(path);
    }
    let document = syntax::read(path)?;
    let is_users = |(key, value): (&String, &Value)| key == "users" && value.is_object();
    if !document.as_object().is_some_and(|keys| keys.iter().all(is_users)) {
        return Err(refused(LAYOUT.to_owned()));
    }
    let tables = document["users"].as_object().into_iter().flatten();
    let mut users: Vec<UserEntry> = Vec::new();
    for (name, table) in tables {
        let user = read_user(name, table, path, &source)
            .map_err(|reason| refused(format!("user {name:?}: {reason}")))?;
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

fn read_user(name: &str, table: &Value, file: &Path, source: &Source) -> Result<UserEntry, String> {
    let fields = table.as_object().ok_or("it must be a table with a token")?;
    let is_understood = |key: &str, value: &Value| match value {
        Value::Array(names) => key == "logins" && names.iter().all(Value::is_string),
        other => KEYS.contains(&key) && other.is_string(),
    };
    if let Some((key, _)) = fields.iter().find(|(key, value)| !is_understood(key, value)) {
        return Err(format!(
            "{key} is not understood; a user has a token, a profile and a store, each a string, and a list of logins"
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
        logins: items(table, "logins")
            .iter()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect(),
        source: source.clone(),
        profile: table["profile"].as_str().map(str::to_owned),
        store: table["store"]
            .as_str()
            .map(|store| file.parent().unwrap_or(file).join(at_home(store))),
    })
}
