//! Reads a connection URL, or libpq's `key=value` form.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use regex::Regex;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use crate::error::SyncError;
use crate::tls::Trust;

#[derive(Clone)]
pub(crate) struct Address {
    pub(crate) config: Config,
    pub(crate) trust: Trust,
}

impl Address {
    pub(crate) fn parse(text: &str) -> Result<Self, SyncError> {
        let refuse = |problem| SyncError::Url { problem };
        // The client library knows neither the verifying modes nor root certificates.
        let mut text = text.trim().to_owned();
        let mut setting =
            |key, variable| take_setting(&mut text, key).or_else(|| std::env::var(variable).ok());
        let (mode, roots) = (setting("sslmode", "PGSSLMODE"), setting("sslrootcert", "PGSSLROOTCERT"));

        // The library's own message may quote a piece of the password.
        let mut config: Config = text.parse().map_err(|_| refuse("is malformed or has an unknown option"))?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(refuse("names no host"));
        }
        let roots_file = roots.as_deref().filter(|roots| *roots != "system").map(PathBuf::from);
        let default_mode = if roots.as_deref() == Some("system") { "verify-full" } else { "prefer" };
        let (mode, trust) = match mode.as_deref().unwrap_or(default_mode) {
            "disable" => (SslMode::Disable, Trust::Anyone),
            "allow" | "prefer" => (SslMode::Prefer, Trust::Anyone),
            "require" if roots.is_none() => (SslMode::Require, Trust::Anyone),
            // Any site has a certificate from some public authority, so with those the name must count.
            "require" | "verify-ca" => {
                (SslMode::Require, Trust::Signed { check_name: roots_file.is_none(), roots_file })
            }
            "verify-full" => (SslMode::Require, Trust::Signed { check_name: true, roots_file }),
            _ => {
                return Err(refuse(
                    "has an sslmode other than disable, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        config.ssl_mode(mode);
        if config.get_password().is_none()
            && let Ok(password) = std::env::var("PGPASSWORD")
        {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("toolcue");
        }
        let address = Self { config, trust };
        // The rest of a password with an @ in it would pass for the host, and be shown.
        if is_url(&text) && text.split('?').next().is_some_and(|start| start.matches('@').count() > 1) {
            return Err(refuse("has more than one @"));
        }
        Ok(address)
    }

    /// The host, port and database, for messages.
    pub(crate) fn server(&self) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => self.config.get_hostaddrs().first().map(ToString::to_string).unwrap_or_default(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        format!("{host}:{port}/{}", self.config.get_dbname().unwrap_or_default())
    }
}

fn is_url(text: &str) -> bool {
    text.starts_with("postgres://") || text.starts_with("postgresql://")
}

/// Removes every mention of a setting, and returns the last value.
fn take_setting(text: &mut String, key: &str) -> Option<String> {
    let mut value = None;
    if is_url(text) {
        let after_password = text.find('@').unwrap_or(0);
        let query_start = text[after_password..].find('?').map(|at| after_password + at).or(text.find('?'))?;
        let (start, query) = (&text[..query_start], &text[query_start + 1..]);
        let kept = query.split('&').filter(|pair| match pair.split_once('=') {
            Some((name, found)) if name == key => {
                value = Some(percent_decode_str(found).decode_utf8_lossy().into_owned());
                false
            }
            _ => true,
        });
        *text = format!("{start}?{}", kept.collect::<Vec<_>>().join("&"));
    } else {
        let pair =
            Regex::new(r"(\w+)\s*=\s*(?:'((?:\\.|[^\\'])*)'|((?:\\.|\S)+))").expect("the pattern is valid");
        let kept = pair.replace_all(text, |found: &regex::Captures| {
            if &found[1] != key {
                return found[0].to_owned();
            }
            value = found.get(2).or(found.get(3)).map(|value| value.as_str().to_owned());
            String::new()
        });
        *text = kept.into_owned();
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_same_settings() {
        for text in [
            "postgres://me:p%40ss@db:6000/tools?sslmode=verify-ca&connect_timeout=3&sslrootcert=/my%20ca.pem",
            "host=db port=6000 sslmode = verify-ca user=me password='p@ss' dbname=tools sslrootcert='/my ca.pem'",
        ] {
            let address = Address::parse(text).unwrap();
            assert_eq!(address.server(), "db:6000/tools");
            assert_eq!(address.config.get_password().unwrap(), b"p@ss");
            assert_eq!(
                address.trust,
                Trust::Signed { check_name: false, roots_file: Some("/my ca.pem".into()) }
            );
        }
    }

    #[test]
    fn a_bad_url_is_refused_without_being_repeated() {
        for text in [
            "",
            "mysql://me:hunter2@db/tools",
            "postgres://me:pass@hunter2@db/tools",
            "postgres://me:pass@word?hunter2=@db/tools",
            "postgres://me:hunter2",
            "postgres://me:hunter2@db/tools?sslmode=hunter2",
            "host=db password=my hunter2=x",
        ] {
            let error = Address::parse(text).err().unwrap_or_else(|| panic!("{text} was accepted"));
            assert!(
                matches!(error, SyncError::Url { .. }) && !format!("{error} {error:?}").contains("hunter2")
            );
        }
    }
}
