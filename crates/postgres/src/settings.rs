//! Reads a connection URL or libpq's `key=value` form, and fills it in from the environment as psql does.
//!
//! The client library reads both too, but knows neither the verifying modes nor the environment, and
//! cannot tell a port that was left out.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use regex::Regex;

use crate::error::SyncError;

pub(crate) const MALFORMED: SyncError = SyncError::Url {
    problem: "is malformed or has an unknown option",
};

const VARIABLES: [(&str, &str); 11] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("application_name", "PGAPPNAME"),
];

/// Values are bytes, since a password need not be UTF-8. An empty value is the same as none.
#[derive(Default)]
pub(crate) struct Settings(BTreeMap<String, Vec<u8>>);

impl Settings {
    pub(crate) fn read(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, SyncError> {
        let (text, mut settings) = (text.trim(), Self::default());
        // An unset shell variable must not send a history to whatever PGHOST names.
        if text.is_empty() {
            return Err(SyncError::Url { problem: "is empty" });
        }
        match text
            .strip_prefix("postgres://")
            .or(text.strip_prefix("postgresql://"))
        {
            Some(rest) => settings.read_url(rest)?,
            None => settings.read_pairs(text)?,
        }
        for (key, name) in VARIABLES {
            if !settings.0.contains_key(key)
                && let Some(value) = variable(name)
            {
                settings.set(key, value.into_bytes());
            }
        }
        Ok(settings)
    }

    fn set(&mut self, key: &str, value: Vec<u8>) {
        if !value.is_empty() {
            self.0.insert(key.to_owned(), value);
        }
    }

    fn set_encoded(&mut self, key: &str, value: &str) {
        self.set(key, percent_decode_str(value).collect());
    }

    /// `[user[:password]@][host[:port],...][/database][?key=value&...]`
    fn read_url(&mut self, url: &str) -> Result<(), SyncError> {
        // An @ in the query, as in `/tools?user=me@example`, does not end a password.
        let query_start = url.find('?').filter(|&start| {
            url[start..]
                .split('@')
                .next()
                .is_some_and(|query| query.contains('='))
        });
        let (credentials, rest) = match url.find('@') {
            Some(at) if query_start.is_none_or(|start| at < start) => (&url[..at], &url[at + 1..]),
            _ => ("", url),
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        // The rest of a password with an @ in it would pass for the host, and be shown.
        if rest.contains('@') {
            return Err(SyncError::Url {
                problem: "has more than one @",
            });
        }
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (hosts, ports): (Vec<&str>, Vec<&str>) = servers.split(',').map(host_and_port).unzip();
        if hosts.iter().any(|host| host.contains(['[', ']'])) {
            return Err(MALFORMED);
        }
        self.set_encoded("user", user);
        self.set_encoded("password", password);
        self.set_encoded("host", &hosts.join(","));
        if ports.iter().any(|port| !port.is_empty()) {
            self.set_encoded("port", &ports.join(","));
        }
        self.set_encoded("dbname", database);
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').ok_or(MALFORMED)?;
            self.set_encoded(key, value);
        }
        Ok(())
    }

    fn read_pairs(&mut self, mut text: &str) -> Result<(), SyncError> {
        let pair = Regex::new(r"(?s)^(\w+)\s*=\s*(?:'((?:\\.|[^\\'])*)'|((?:\\.|\S)+))\s*")
            .expect("the pattern is valid");
        let escape = Regex::new(r"(?s)\\(.)").expect("the pattern is valid");
        while !text.is_empty() {
            let found = pair.captures(text).ok_or(MALFORMED)?;
            let value = found.get(2).or(found.get(3)).map_or("", |value| value.as_str());
            self.set(&found[1], escape.replace_all(value, "$1").as_bytes().to_vec());
            text = &text[found[0].len()..];
        }
        Ok(())
    }

    pub(crate) fn take_bytes(&mut self, key: &str) -> Option<Vec<u8>> {
        self.0.remove(key)
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<String> {
        self.take_bytes(key)
            .map(|value| String::from_utf8_lossy(&value).into_owned())
    }

    /// A setting with a value for each host.
    pub(crate) fn take_list(&mut self, key: &str) -> Vec<String> {
        self.take(key)
            .map_or_else(Vec::new, |list| list.split(',').map(str::to_owned).collect())
    }

    /// The settings that have not been taken, in the `key=value` form.
    pub(crate) fn rest(&self) -> String {
        let pairs = self.0.iter().map(|(key, value)| {
            let value = String::from_utf8_lossy(value)
                .replace('\\', r"\\")
                .replace('\'', r"\'");
            format!("{key}='{value}' ")
        });
        pairs.collect()
    }
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((ipv6, port)) => (ipv6, port.strip_prefix(':').unwrap_or(port)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}
