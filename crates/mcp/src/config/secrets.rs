//! Which texts of a configuration must never be repeated?

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use parking_lot::RwLock;
use reqwest::Url;
use serde_json::Value;
use toolcue_catalog::internal::printable;

const MASK: &str = "[redacted]";
/// Anywhere in a name, these suggest a secret.
const SECRET_WORDS: [&str; 11] = [
    "key",
    "token",
    "secret",
    "pass",
    "pwd",
    "auth",
    "credential",
    "cookie",
    "bearer",
    "private",
    "webhook",
];
/// These suggest a secret only as a whole word, because `PATH` contains `pat`.
const SHORT_SECRET_WORDS: [&str; 6] = ["pat", "pw", "pin", "salt", "seed", "mnemonic"];
/// A name that ends in one of these is about a secret, as `AUTH_MODE` is, and does not hold it.
const SETTING_WORDS: [&str; 10] = [
    "mode", "type", "method", "provider", "scheme", "enabled", "name", "format", "layout", "limit",
];
/// A setting is made of words and short numbers. A longer run of letters or digits was generated.
const MAX_WORD_LETTERS: usize = 15;
const MAX_NUMBER_DIGITS: usize = 8;
/// As in `4o`, `utf8` or `arm64`.
const MAX_NUMBERED_WORD_CHARS: usize = 5;
/// Masking a shorter text would garble ordinary words.
const MIN_NAMED_BYTES: usize = 4;
const MIN_UNNAMED_BYTES: usize = 8;
/// Some hosted servers put the key in the URL's path.
const MIN_IN_PATH_BYTES: usize = 16;

/// The texts to mask in output. A changed configuration or a refreshed token adds to them, and none is ever
/// removed.
#[derive(Default)]
pub(crate) struct Secrets {
    /// The longest first, so that no secret is left half masked by one that it contains.
    texts: RwLock<Vec<String>>,
}

impl Secrets {
    /// Takes the value of a variable, header or flag. It is a secret if its name says so or if it looks
    /// generated. A path never is.
    pub(crate) fn add(&self, name: &str, value: &str) {
        let path = Path::new(value);
        if path.is_absolute()
            && path
                .parent()
                .is_some_and(|up| up.parent().is_some() && up.exists())
        {
            return;
        }
        // Logs are read a line at a time, so each line of a key file must be known by itself.
        for line in value.lines() {
            self.insert_value(name, line.trim());
        }
        // A value may label secrets of its own, as a header or a connection string does.
        let parts: Vec<_> = value
            .split(|c: char| c.is_whitespace() || "=;,\"'".contains(c))
            .collect();
        let parts: Vec<_> = parts
            .into_iter()
            .filter(|part| !["", ":"].contains(part))
            .collect();
        for (at, part) in parts.iter().enumerate().skip(1) {
            if is_label(parts[at - 1]) && !is_scheme(part) {
                self.insert(part, MIN_NAMED_BYTES);
            }
        }
        self.add_url(value);
    }

    /// Takes the password, the query and any long part of the path, if this is a URL.
    pub(crate) fn add_url(&self, text: &str) {
        let Some(url) = Url::parse(text).ok().filter(Url::has_host) else {
            return;
        };
        let login = url.password().unwrap_or(url.username());
        let decoded = percent_encoding::percent_decode_str(login).decode_utf8_lossy();
        let min_bytes = if url.password().is_some() {
            MIN_NAMED_BYTES
        } else {
            MIN_UNNAMED_BYTES
        };
        self.insert(login, min_bytes);
        self.insert(&decoded, min_bytes);
        let raw = url
            .query()
            .unwrap_or_default()
            .split('&')
            .filter_map(|pair| pair.split_once('='));
        for (name, value) in url
            .query_pairs()
            .chain(raw.map(|(name, value)| (name.into(), value.into())))
        {
            self.insert_value(&name, &value);
        }
        for part in url.path().split('/') {
            self.insert(part, MIN_IN_PATH_BYTES);
        }
    }

    /// Takes what follows `--token`, `KEY=`, `Authorization:` and the like on a command line.
    pub(crate) fn add_arguments(&self, arguments: &[String]) {
        let mut flag = "";
        for argument in arguments {
            if flag.starts_with('-')
                && !flag.contains('=')
                && names_a_secret(flag)
                && !argument.starts_with('-')
            {
                self.add(flag, argument);
            }
            match argument.split_once(['=', ':']) {
                Some((name, value)) if names_a_secret(name) => self.add(name, value.trim()),
                Some((_, value)) => self.add_url(value),
                None => {}
            }
            self.add_url(argument);
            flag = argument;
        }
    }

    fn insert_value(&self, name: &str, value: &str) {
        if names_a_secret(name) {
            self.insert(value, MIN_NAMED_BYTES);
        } else if looks_generated(value) {
            self.insert(value, MIN_UNNAMED_BYTES);
        }
    }

    fn insert(&self, text: &str, min_bytes: usize) {
        if text.len() < min_bytes || ["true", "false", "none"].contains(&text) {
            return;
        }
        let quoted = Value::from(text).to_string();
        self.keep(text);
        self.keep(&quoted[1..quoted.len() - 1]);
    }

    pub(crate) fn add_all(&self, others: &Self) {
        others.texts.read().iter().for_each(|text| self.keep(text));
    }

    /// Takes a text that is known to be a secret.
    pub(crate) fn add_token(&self, token: &str) {
        self.insert(token, MIN_NAMED_BYTES);
    }

    fn keep(&self, text: &str) {
        let mut texts = self.texts.write();
        if !texts.iter().any(|known| known == text) {
            let place = texts.partition_point(|known| known.len() > text.len());
            texts.insert(place, text.to_owned());
        }
    }

    pub(crate) fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for secret in self.texts.read().iter() {
            if text.contains(secret) {
                text = Cow::Owned(text.replace(secret, MASK));
            }
        }
        text
    }

    pub(crate) fn scrub_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Cow::Owned(clean) = self.scrub(text) {
                    *text = clean;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.scrub_value(field)),
            _ => {}
        }
    }

    /// One line on stderr. The gateway logs in no other way.
    pub(crate) fn log(&self, message: impl std::fmt::Display) {
        let line = format!("toolcue: {}\n", printable(&self.scrub(&message.to_string())));
        // With stderr gone there is nobody left to tell.
        _ = std::io::stderr().write_all(line.as_bytes());
    }
}

pub(super) fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).collect();
    if words.last().is_some_and(|last| SETTING_WORDS.contains(last)) {
        return false;
    }
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || words.iter().any(|word| SHORT_SECRET_WORDS.contains(word))
}

fn is_scheme(word: &str) -> bool {
    ["bearer", "basic", "token"]
        .iter()
        .any(|scheme| word.eq_ignore_ascii_case(scheme))
}

fn is_label(word: &str) -> bool {
    is_scheme(word) || names_a_secret(word)
}

/// Whether a value looks like a key. Values such as `production` or `us-east-1` must not, because requests contain
/// them too.
fn looks_generated(value: &str) -> bool {
    !value
        .split(|c: char| !c.is_ascii_alphanumeric())
        .all(is_word_or_number)
}

fn is_word_or_number(run: &str) -> bool {
    let letters = run.trim_matches(|c: char| c.is_ascii_digit());
    if letters.is_empty() {
        return run.len() <= MAX_NUMBER_DIGITS;
    }
    let is_word = letters[1..].bytes().all(|byte| byte.is_ascii_lowercase())
        || letters.bytes().all(|byte| byte.is_ascii_uppercase());
    is_word
        && run.len()
            <= if letters == run {
                MAX_WORD_LETTERS
            } else {
                MAX_NUMBERED_WORD_CHARS
            }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_masked_with_and_without_their_scheme() {
        let secrets = Secrets::default();
        secrets.add("Authorization", "Bearer abc123");
        assert_eq!(
            secrets.scrub("sent Bearer abc123, bad abc123"),
            "sent [redacted], bad [redacted]"
        );
    }

    #[test]
    fn command_lines_give_up_flags_and_url_passwords() {
        let secrets = Secrets::default();
        let line = [
            "--api-key",
            "k-1234",
            "--token=t-5678",
            "postgres://me:p%40ss1@db/x",
            "--port",
            "8080",
        ];
        secrets.add_arguments(&line.map(String::from));
        assert_eq!(
            secrets.scrub("k-1234 t-5678 p@ss1 8080"),
            "[redacted] [redacted] [redacted] 8080"
        );
    }

    #[test]
    fn settings_stay_readable() {
        for (name, value) in [
            ("LOG_LEVEL", "info"),
            ("USE_AUTH", "true"),
            ("NODE_ENV", "production"),
            ("AUTH_MODE", "disabled"),
            ("GIT_AUTHOR_NAME", "Dana Lee"),
            ("AWS_REGION", "us-east-1"),
            ("MODEL", "gpt-4o-mini-20240718"),
            ("TZ", "America/New_York"),
            ("LANG", "en_US.UTF-8"),
            ("NODE_OPTIONS", "--max-old-space-size=4096"),
            ("BASE_URL", "https://api.example.com/v2?view=complete"),
            ("Accept", "application/json"),
        ] {
            let secrets = Secrets::default();
            secrets.add(name, value);
            assert_eq!(secrets.scrub(value), value);
        }
    }

    #[test]
    fn a_secret_shows_in_its_name_or_in_its_shape() {
        for (name, value, secret) in [
            ("DB_PASSWORD", "production", "production"),
            ("DB_PW", "correct horse", "correct horse"),
            ("GH_PAT", "plumtree", "plumtree"),
            ("AUTH_MODE", "x7Kq9mPz", "x7Kq9mPz"),
            ("SLACK", "xoxb-1234567890-abc", "xoxb-1234567890-abc"),
            ("ACCOUNT", "hunter22", "hunter22"),
            ("CLIENT", "0f8fad5b-d9cb-469f", "0f8fad5b-d9cb-469f"),
            ("APP", "qwhdkzpvnrtsyxbm", "qwhdkzpvnrtsyxbm"),
            ("DATABASE_URL", "postgres://me:plumtree@db/shop", "plumtree"),
            ("DSN", "host=db user=me password=plumtree", "plumtree"),
            ("CONNECTION", "Server=db;Pwd=plumtree;", "plumtree"),
            (
                "EXTRA_HEADERS",
                r#"{"Authorization": "Bearer plumtree"}"#,
                "plumtree",
            ),
            ("X-Access", "Bearer plumtree", "plumtree"),
        ] {
            let secrets = Secrets::default();
            secrets.add(name, value);
            for text in [value, secret] {
                assert!(!secrets.scrub(text).contains(secret), "{name}");
            }
        }
    }
}
