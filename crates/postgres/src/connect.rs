//! Tries each host, and each address of a host, in turn and with a time limit of its own.

use std::error::Error as _;
use std::net::IpAddr;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_postgres::config::{LoadBalanceHosts, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::address::{Address, Host};
use crate::error::{SyncError, describe};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Connected {
    pub(crate) client: Client,
    /// Moves the client's messages. Its failure shows in the next statement.
    pub(crate) driver: JoinHandle<()>,
    /// The host that answered, for messages.
    pub(crate) server: String,
}

pub(crate) async fn connect(address: &Address, timeout: Duration) -> Result<Connected, SyncError> {
    let limit = address
        .config
        .get_connect_timeout()
        .copied()
        .unwrap_or(CONNECT_TIMEOUT)
        .min(timeout);
    let attempts = Attempts {
        address,
        tls: address.trust.connector()?,
        limit,
    };
    let (mut hosts, mut reasons) = (address.hosts.clone(), Vec::new());
    if address.config.get_load_balance_hosts() == LoadBalanceHosts::Random {
        fastrand::shuffle(&mut hosts);
    }
    for host in &hosts {
        match attempts.host(host).await {
            Ok(connected) => return Ok(connected),
            Err(reason) if hosts.len() == 1 => reasons.push(reason),
            Err(reason) => reasons.push(format!("{host}: {reason}")),
        }
    }
    Err(SyncError::Connection {
        server: address.server(),
        reason: reasons.join("; "),
    })
}

pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, String> {
    tokio::time::timeout(limit, work)
        .await
        .map_err(|_| format!("no answer in {limit:?}"))
}

struct Attempts<'a> {
    address: &'a Address,
    tls: MakeRustlsConnect,
    limit: Duration,
}

impl Attempts<'_> {
    async fn host(&self, host: &Host) -> Result<Connected, String> {
        let mut config = self.address.config.clone();
        config.host(&host.name).port(host.port);
        if host.is_socket() {
            return self.endpoint(host, config.ssl_mode(SslMode::Disable)).await;
        }
        let mut reasons = Vec::new();
        for ip in self.ips(host).await? {
            match self.endpoint(host, config.clone().hostaddr(ip)).await {
                Ok(connected) => return Ok(connected),
                Err(reason) => reasons.push(reason),
            }
        }
        reasons.dedup();
        Err(reasons.join("; "))
    }

    async fn ips(&self, host: &Host) -> Result<Vec<IpAddr>, String> {
        if let Some(ip) = host.ip {
            return Ok(vec![ip]);
        }
        let found = within(self.limit, tokio::net::lookup_host((&*host.name, host.port))).await?;
        Ok(found
            .map_err(|error| error.to_string())?
            .map(|socket| socket.ip())
            .collect())
    }

    async fn endpoint(&self, host: &Host, config: &mut Config) -> Result<Connected, String> {
        let (client, connection) = match within(self.limit, config.connect(self.tls.clone())).await? {
            Ok(connected) => connected,
            // As in libpq, `prefer` goes on without TLS where it cannot go on with it.
            Err(error) if config.get_ssl_mode() == SslMode::Prefer && may_be_due_to_tls(&error) => {
                let plain = config.ssl_mode(SslMode::Disable).connect(self.tls.clone());
                within(self.limit, plain).await?.map_err(|_| explain(&error))?
            }
            Err(error) => return Err(explain(&error)),
        };
        let driver = tokio::spawn(async { drop(connection.await) });
        Ok(Connected {
            client,
            driver,
            server: self.address.describe(std::slice::from_ref(host)),
        })
    }
}

/// Whether the handshake failed, or `pg_hba.conf` has no line for this kind of connection.
fn may_be_due_to_tls(error: &tokio_postgres::Error) -> bool {
    let cause = error
        .source()
        .and_then(|cause| cause.downcast_ref::<std::io::Error>()?.get_ref());
    cause.is_some_and(|cause| cause.is::<rustls::Error>())
        || error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}

/// Describes an error, and adds a remedy for the cases in which psql can connect and this client cannot.
fn explain(error: &tokio_postgres::Error) -> String {
    // The libraries tell these apart only in their messages.
    const CURES: [(&str, &str); 6] = [
        (
            "server does not support TLS",
            "turn ssl on there, or on a network that you trust set sslmode=disable",
        ),
        (
            "password missing",
            "put it in the URL or in PGPASSWORD; .pgpass is not read",
        ),
        (
            "UnknownIssuer",
            "set sslrootcert to the authority's certificate, or to the server's own",
        ),
        (
            "UnsupportedCertVersion",
            "the server's certificate is X.509 v1: set sslrootcert to that certificate itself, or issue it again with a subjectAltName",
        ),
        (
            "CaUsedAsEndEntity",
            "the server's certificate is self-signed or an authority's: set sslrootcert to that certificate itself",
        ),
        (
            "not valid for name",
            "connect by a name in the certificate, or use sslmode=verify-ca with sslrootcert",
        ),
    ];
    let reason = describe(error);
    match CURES.iter().find(|(symptom, _)| reason.contains(symptom)) {
        Some((_, cure)) => format!("{reason} ({cure})"),
        None => reason,
    }
}
