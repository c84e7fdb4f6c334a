//! Where to connect, as whom, and whom to believe.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use crate::error::SyncError;
use crate::settings::{MALFORMED, Settings};
use crate::tls::Trust;

const DEFAULT_PORT: u16 = 5432;

/// Options of libpq that have no counterpart here, each with what to do instead.
const UNSUPPORTED: [(&str, &str); 5] = [
    (
        "sslcert",
        "has sslcert, and client certificates are not supported (log in with a password)",
    ),
    (
        "sslkey",
        "has sslkey, and client certificates are not supported (log in with a password)",
    ),
    (
        "sslcrl",
        "has sslcrl, and revocation lists are not supported (leave it out)",
    ),
    ("passfile", "has passfile, which is not read (set PGPASSWORD)"),
    (
        "service",
        "has service, and service files are not read (name the host and database)",
    ),
];

#[derive(Clone)]
pub(crate) struct Address {
    /// The settings without any host, because each host is tried separately with its own time limit.
    pub(crate) config: Config,
    /// In the order in which to try them. Never empty.
    pub(crate) hosts: Vec<Host>,
    pub(crate) trust: Trust,
}

#[derive(Debug, Clone)]
pub(crate) struct Host {
    /// A name, an IP address, or the folder of a socket.
    pub(crate) name: String,
    /// If this is set, the name is not looked up.
    pub(crate) ip: Option<IpAddr>,
    pub(crate) port: u16,
}

impl Address {
    pub(crate) fn parse(text: &str) -> Result<Self, SyncError> {
        Self::from_settings(Settings::read(text, |name| std::env::var(name).ok())?)
    }

    fn from_settings(mut settings: Settings) -> Result<Self, SyncError> {
        for (key, problem) in UNSUPPORTED {
            if settings.take(key).is_some() {
                return Err(SyncError::Url { problem });
            }
        }
        if settings.take("gssencmode").as_deref() == Some("require") {
            return Err(SyncError::Url {
                problem: "requires GSSAPI, which is not supported (use sslmode)",
            });
        }
        let hosts = take_hosts(&mut settings)?;
        let (mode, trust) = take_tls(&mut settings, hosts.iter().all(Host::is_local))?;
        let password = settings.take_bytes("password");
        // The library's own message may quote a piece of the password.
        let mut config: Config = settings.rest().parse().map_err(|_| MALFORMED)?;
        config.ssl_mode(mode);
        if let Some(password) = password {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("toolcue");
        }
        Ok(Self { config, hosts, trust })
    }

    /// Every host and port, and the database, for messages.
    pub(crate) fn server(&self) -> String {
        self.describe(&self.hosts)
    }

    pub(crate) fn describe(&self, hosts: &[Host]) -> String {
        let hosts: Vec<String> = hosts.iter().map(Host::to_string).collect();
        format!(
            "{}/{}",
            hosts.join(","),
            self.config.get_dbname().unwrap_or_default()
        )
    }
}

impl Host {
    pub(crate) fn is_socket(&self) -> bool {
        self.ip.is_none() && self.name.starts_with('/')
    }

    /// It goes by what was written, because what a name resolves to is for others to say.
    fn is_local(&self) -> bool {
        let is_loopback = |ip: IpAddr| ip.to_canonical().is_loopback();
        let is_own_name =
            self.name.eq_ignore_ascii_case("localhost") || self.name.parse().is_ok_and(is_loopback);
        self.is_socket() || (is_own_name && self.ip.is_none_or(is_loopback))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name, self.port)
    }
}

fn take_hosts(settings: &mut Settings) -> Result<Vec<Host>, SyncError> {
    let [mut names, ips, ports] = ["host", "hostaddr", "port"].map(|key| settings.take_list(key));
    if names.is_empty() {
        names.clone_from(&ips);
    }
    if names.is_empty() {
        return Err(SyncError::Url {
            problem: "names no host, and PGHOST is not set",
        });
    }
    if (!ips.is_empty() && ips.len() != names.len()) || (ports.len() > 1 && ports.len() != names.len()) {
        return Err(SyncError::Url {
            problem: "has lists of hosts, addresses and ports that differ in length",
        });
    }
    let mut hosts = Vec::new();
    for (index, name) in names.into_iter().enumerate() {
        let ip = ips
            .get(index)
            .map(|ip| ip.parse())
            .transpose()
            .map_err(|_| MALFORMED)?;
        let port = match ports.get(index).or(ports.first()) {
            Some(port) if !port.is_empty() => port.parse().map_err(|_| MALFORMED)?,
            _ => DEFAULT_PORT,
        };
        hosts.push(Host { name, ip, port });
    }
    Ok(hosts)
}

fn take_tls(settings: &mut Settings, is_local: bool) -> Result<(SslMode, Trust), SyncError> {
    let (mode, roots) = (settings.take("sslmode"), settings.take("sslrootcert"));
    let roots_file = roots
        .as_deref()
        .filter(|roots| *roots != "system")
        .map(PathBuf::from);
    // libpq's default is `prefer` everywhere, which gives the password and the history to whoever answers.
    let default_mode = if !is_local || roots.as_deref() == Some("system") {
        "verify-full"
    } else {
        "prefer"
    };
    match mode.as_deref().unwrap_or(default_mode) {
        "disable" => Ok((SslMode::Disable, Trust::Anyone)),
        "allow" | "prefer" => Ok((SslMode::Prefer, Trust::Anyone)),
        "require" if roots.is_none() => Ok((SslMode::Require, Trust::Anyone)),
        // Anyone can get a certificate from a public authority, so the host's name must be checked when those are
        // trusted.
        "require" | "verify-ca" => Ok((
            SslMode::Require,
            Trust::Signed {
                check_name: roots_file.is_none(),
                roots_file,
            },
        )),
        "verify-full" => Ok((
            SslMode::Require,
            Trust::Signed {
                check_name: true,
                roots_file,
            },
        )),
        _ => Err(SyncError::Url {
            problem: "has an sslmode other than disable, prefer, require, verify-ca or verify-full",
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, environment: &[(&str, &str)]) -> Result<Address, SyncError> {
        let variable = |name: &str| {
            environment
                .iter()
                .find(|set| set.0 == name)
                .map(|set| set.1.to_owned())
        };
        Address::from_settings(Settings::read(text, variable)?)
    }

    #[test]
    fn the_environment_fills_in_only_what_the_url_leaves_out() {
        let environment = [
            ("PGUSER", "env"),
            ("PGHOST", "there"),
            ("PGPORT", "6432"),
            ("PGDATABASE", "other"),
        ];
        for (text, user, server) in [
            ("postgres://", "env", "there:6432/other"),
            ("postgres://db/tools", "env", "db:6432/tools"),
            ("postgres://:secret@db/tools", "env", "db:6432/tools"),
            ("postgres://me:a?b@[::1]:1,db/tools", "me", "::1:1,db:5432/tools"),
            (
                "postgres://db/tools?user=me@example&port=2",
                "me@example",
                "db:2/tools",
            ),
            ("postgres:///tools?host=%2Frun", "env", "/run:6432/tools"),
            (r"user='o\'neil' host=a,b port=3", "o'neil", "a:3,b:3/other"),
        ] {
            let address = parse(text, &environment).unwrap();
            assert_eq!(
                (address.config.get_user(), &*address.server()),
                (Some(user), server)
            );
        }
    }

    #[test]
    fn only_this_machine_is_believed_without_a_check() {
        let is_checked = |text: &str| {
            let address = parse(text, &[]).unwrap();
            let is_named = matches!(address.trust, Trust::Signed { check_name: true, .. });
            is_named && address.config.get_ssl_mode() == SslMode::Require
        };
        for text in [
            "postgres://db/tools",
            "postgres://10.0.0.7/tools",
            "postgres://localhost.example.com/tools",
            "postgres://localhost,db/tools",
            "host=localhost hostaddr=10.0.0.7",
            "host=db sslrootcert=ca.pem",
        ] {
            assert!(is_checked(text), "{text}");
        }
        for text in [
            "postgres://localhost/tools",
            "postgres://127.0.0.1,[::1]/tools",
            "host=/run/postgresql",
            "postgres://db/tools?sslmode=disable",
        ] {
            assert!(!is_checked(text), "{text}");
        }
    }

    #[test]
    fn an_option_that_is_not_supported_is_named() {
        let error = parse("postgres://db/tools?sslcert=me.crt", &[]).err().unwrap();
        assert!(
            error
                .to_string()
                .contains("client certificates are not supported"),
            "{error}"
        );
    }

    #[test]
    fn both_forms_give_the_same_settings() {
        for text in [
            "postgres://me:p%40ss@db:6000/tools?sslmode=verify-ca&connect_timeout=3&sslrootcert=/my%20ca.pem",
            "host=db port=6000 sslmode = verify-ca user=me password='p@ss' dbname=tools sslrootcert='/my ca.pem'",
        ] {
            let address = parse(text, &[]).unwrap();
            assert_eq!(address.server(), "db:6000/tools");
            assert_eq!(address.config.get_password().unwrap(), b"p@ss");
            assert_eq!(
                address.trust,
                Trust::Signed {
                    check_name: false,
                    roots_file: Some("/my ca.pem".into())
                }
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
            let error = parse(text, &[])
                .err()
                .unwrap_or_else(|| panic!("{text} was accepted"));
            assert!(
                matches!(error, SyncError::Url { .. }) && !format!("{error} {error:?}").contains("hunter2")
            );
        }
    }
}
