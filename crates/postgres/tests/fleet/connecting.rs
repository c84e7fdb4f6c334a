//! TLS, passwords, rights, and servers that do not answer.

use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use toolcue_cooccur::CoOccurrenceTracker;
use toolcue_postgres::{Fleet, SyncError, Synced};

use crate::server::{PASSWORD, Server, run};

pub(crate) fn sync(url: &str) -> Result<Synced, SyncError> {
    let tracker = CoOccurrenceTracker::new();
    tracker.record("a", "b").unwrap();
    Fleet::new(url)?.sync(&tracker)
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

#[test]
fn tls_follows_sslmode() {
    let server = Server::new();
    let by_address = |settings: &str| sync(&format!("{}?{settings}", server.url())).is_ok();
    assert_eq!(
        ["sslmode=disable", "sslmode=prefer", "sslmode=require"].map(by_address),
        [true, true, false]
    );

    let (ours, other, key) = (authority(), authority(), KeyPair::generate().unwrap());
    let certificate = CertificateParams::new(["db.test".to_owned()])
        .unwrap()
        .signed_by(&key, &ours)
        .unwrap();
    server.write("data/server.crt", &certificate.pem());
    server.write("data/server.key", &key.serialize_pem());
    server.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n");
    server.configure("ssl = on");
    server.stop();
    server.start();
    let [ours, other] = [("ours.pem", ours), ("other.pem", other)]
        .map(|(name, authority)| format!("sslrootcert={}", server.write(name, &authority.pem()).display()));

    assert_eq!(
        ["sslmode=disable", "sslmode=prefer", "sslmode=require"].map(by_address),
        [false, true, true]
    );
    assert!(by_address(&format!("sslmode=verify-ca&{ours}")));
    assert!(!by_address(&format!("sslmode=verify-ca&{other}")));
    assert!(!by_address(&format!("sslmode=require&{other}")));
    assert!(
        !by_address(&format!("sslmode=verify-full&{ours}")),
        "the certificate is for another name"
    );

    let named = server.url().replace("127.0.0.1", "db.test");
    let by_name = |roots: &str| sync(&format!("{named}?hostaddr=127.0.0.1&sslmode=verify-full&{roots}"));
    by_name(&ours).unwrap();
    assert!(by_name(&other).is_err() && by_name("sslrootcert=system").is_err());
    assert!(matches!(
        by_name("sslrootcert=missing.pem"),
        Err(SyncError::RootCertificates { .. })
    ));
}

#[test]
fn no_message_shows_a_password() {
    let server = Server::new();
    let wrong = server.url().replace(PASSWORD, "wrong-horse");
    let refused = sync(&wrong).unwrap_err();
    assert!(
        refused.to_string().contains("password authentication failed"),
        "{refused}"
    );
    server.stop();
    let down = sync(&server.url()).unwrap_err();
    let shown = format!(
        "{refused} {refused:?} {down} {down:?} {:?}",
        Fleet::new(&server.url())
    );
    assert!(shown.contains("127.0.0.1") && !shown.contains("horse"), "{shown}");
}

#[test]
fn a_host_needs_only_the_documented_rights() {
    let server = Server::new();
    server.sql(&format!("CREATE ROLE host LOGIN PASSWORD '{PASSWORD}'"));
    let as_host = server.url().replace("agent", "host");
    assert!(matches!(
        sync(&as_host),
        Err(SyncError::Database {
            action: "create the toolcue schema",
            ..
        })
    ));
    sync(&server.url()).unwrap();
    server.sql("GRANT USAGE ON SCHEMA toolcue TO host; GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA toolcue TO host");
    assert_eq!(sync(&as_host).unwrap().pulled, 1);
}

#[test]
fn a_server_that_never_answers_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let fleet = Fleet::new(&format!(
        "postgres://agent@{}/tools",
        silent.local_addr().unwrap()
    ))
    .unwrap();
    let error = fleet
        .timeout(Duration::from_millis(50))
        .sync(&CoOccurrenceTracker::new())
        .unwrap_err();
    assert!(matches!(error, SyncError::Connection { .. }), "{error}");
}

#[test]
fn a_silent_first_host_is_passed_over() {
    let (server, silent) = (Server::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let silent = silent.local_addr().unwrap();
    let url = server.url().replace('@', &format!("@{silent},")) + "?connect_timeout=3";
    assert_eq!(sync(&url).unwrap().pushed, 1);
}

#[test]
fn the_user_and_the_port_can_come_from_the_environment() {
    if std::env::var_os("TOOLCUE_TEST_CHILD").is_some() {
        sync("postgres://127.0.0.1").unwrap();
        return;
    }
    let server = Server::new();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child
        .args(["--nocapture", "can_come_from_the_environment"])
        .env("TOOLCUE_TEST_CHILD", "1");
    child.envs([
        ("PGUSER", "agent"),
        ("PGPASSWORD", PASSWORD),
        ("PGDATABASE", "postgres"),
    ]);
    run(child.env("PGPORT", server.port.to_string()));
    assert_eq!(crate::counts_in_sql(&server), "a>b:1");

    let error = sync(&server.url().replace(&format!(":{PASSWORD}"), "")).unwrap_err();
    assert!(error.to_string().contains("PGPASSWORD"), "{error}");
}
