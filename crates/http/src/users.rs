//! Who may use a server?

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;
use toolcue_catalog::internal::decoded;

use crate::Error;

/// Room for some hundred thousand users.
const MAX_FILE_BYTES: u64 = 16 << 20;
/// Failed attempts are not rate-limited, so a token must be too long to guess.
const MIN_TOKEN_CHARS: usize = 16;
const KEYS: [&str; 3] = ["token", "profile", "store"];
const LAYOUT: &str = "it must have a [users.NAME] table for each user, and nothing else";

/// One `[users.NAME]` table of a tokens file.
pub struct UserEntry {
    /// For messages.
    pub name: String,
    /// Never to be logged.
    pub token: String,
    /// A profile of the settings. Without one, all tools are allowed.
    pub profile: Option<String>,
    /// The store of the user's history, if the table names one.
    pub store: Option<PathBuf>,
    /// The gateway's servers that they may use under a person's login.
    pub logins: Vec<String>,
    /// `None` for a pipe, which cannot be read again.
    pub(crate) file: Option<TokensFile>,
}

#[derive(Clone)]
pub(crate) struct TokensFile {
    pub(crate) path: PathBuf,
    /// Its time and length when it was last read, or `None` if it was gone.
    stamp: Option<(SystemTime, u64)>,
}

impl TokensFile {
    /// Tells whether the file has changed since the last call. Call it before reading, so that no change is missed.
    pub(crate) fn catch_up(&mut self) -> bool {
        let metadata = std::fs::metadata(&self.path).ok();
        let stamp = metadata.and_then(|file| Some((file.modified().ok()?, file.len())));
        std::mem::replace(&mut self.stamp, stamp) != stamp
    }
}

impl UserEntry {
    /// The folder of this user's history, where the server's own is `store`.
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
    users.ok_or_else(|| Error::Tokens {
        path: path.as_ref().to_owned(),
        reason: LAYOUT.to_owned(),
    })
}

pub(crate) fn read_users_if_any(path: &Path) -> Result<Vec<UserEntry>, Error> {
    let refused = |reason| Error::Tokens {
        path: path.to_owned(),
        reason,
    };
    let mut file = TokensFile {
        path: path.to_owned(),
        stamp: None,
    };
    file.catch_up();
    let document = read_document(path).map_err(refused)?;
    let is_users = |(key, value): (&String, &Value)| key == "users" && value.is_object();
    if !document.as_object().is_some_and(|keys| keys.iter().all(is_users)) {
        return Err(refused(LAYOUT.to_owned()));
    }
    let tables = document["users"].as_object().into_iter().flatten();
    let mut users: Vec<UserEntry> = Vec::new();
    for (name, table) in tables {
        let user =
            read_user(name, table, &file).map_err(|reason| refused(format!("user {name:?}: {reason}")))?;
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

/// TOML or JSON. An error names a line and never quotes it.
fn read_document(path: &Path) -> Result<Value, String> {
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| decoded(file)?.take(MAX_FILE_BYTES + 1).read_to_string(&mut text))
        .map_err(|error| format!("cannot read the tokens: {error}; check the path and its permissions"))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(format!(
            "larger than the limit of {} MiB; check the path",
            MAX_FILE_BYTES >> 20
        ));
    }
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(&text).map_err(|error| error.to_string());
    }
    toml::from_str(&text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        format!("line {line}: {}", error.message().trim_end())
    })
}

fn read_user(name: &str, table: &Value, file: &TokensFile) -> Result<UserEntry, String> {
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
        logins: (table["logins"].as_array().into_iter().flatten())
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect(),
        file: file.path.is_file().then(|| file.clone()),
        profile: table["profile"].as_str().map(str::to_owned),
        store: table["store"].as_str().map(|store| {
            match store.strip_prefix("~/").zip(std::env::home_dir()) {
                Some((rest, home)) => home.join(rest),
                None => file.path.parent().unwrap_or(&file.path).join(store),
            }
        }),
    })
}
