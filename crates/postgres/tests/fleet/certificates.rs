//! The certificates that PostgreSQL's manual has people make with openssl, tried beside psql.

use std::fs;
use std::process::Command;

use rcgen::{CertificateParams, KeyPair};
use tempfile::TempDir;

use crate::connecting::sync;
use crate::server::{Server, run};

/// Holds `root` and `own`, which are self-signed, and `v1`, which `root` has signed.
struct Certificates(TempDir);

impl Certificates {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for arguments in [
            "req -new -x509 -nodes -out root.crt -keyout root.key -subj /CN=root.test",
            "req -new -x509 -nodes -out own.crt -keyout own.key -subj /CN=db.test",
            "req -new -nodes -out v1.csr -keyout v1.key -subj /CN=db.test",
        ] {
            run(Command::new("openssl")
                .args(arguments.split(' '))
                .current_dir(&folder));
        }
        // From 3.2 on, `openssl x509` makes only v3, and `openssl req` has a flag for v1.
        let sign = |command: &str| {
            let arguments = format!("{command} -in v1.csr -CA root.crt -CAkey root.key -out v1.crt");
            let mut openssl = Command::new("openssl");
            openssl
                .args(arguments.split(' '))
                .current_dir(&folder)
                .output()
                .unwrap()
                .status
                .success()
        };
        assert!(sign("req -x509v1 -config /dev/null") || sign("x509 -req -CAcreateserial"));
        let text = run(Command::new("openssl")
            .args(["x509", "-text", "-in", "v1.crt"])
            .current_dir(&folder));
        assert!(text.contains("Version: 1 "), "{text}");
        Self(folder)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// The setting that trusts one of them.
    fn trust(&self, server: &Server, name: &str) -> String {
        format!("sslrootcert={}", server.write(name, &self.read(name)).display())
    }
}

fn restart_with(server: &Server, certificate: &str, key: &str, settings: &str) {
    server.write("data/server.crt", certificate);
    server.write("data/server.key", key);
    server.configure(&format!("ssl = on\n{settings}"));
    server.stop();
    server.start();
}

fn tls_only() -> Server {
    let server = Server::new();
    server.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n");
    server
}

fn url(server: &Server, host: &str, settings: &str) -> String {
    format!(
        "{}?hostaddr=127.0.0.1&{settings}",
        server.url().replace("127.0.0.1", host)
    )
}

fn both_connect(server: &Server, settings: &str) {
    let url = url(server, "db.test", settings);
    assert_eq!(server.sql_at(&url, "SELECT 1"), "1");
    sync(&url).unwrap_or_else(|error| panic!("{settings}: {error}"));
}

fn refusal(server: &Server, host: &str, settings: &str) -> String {
    sync(&url(server, host, settings)).unwrap_err().to_string()
}

#[test]
fn another_host_is_verified_unless_the_url_says_otherwise() {
    let (server, made) = (Server::new(), Certificates::new());
    let trusted = made.trust(&server, "own.crt");
    assert!(refusal(&server, "db.test", &trusted).contains("sslmode=disable"));
    sync(&url(&server, "db.test", "sslmode=disable")).unwrap();

    restart_with(&server, &made.read("own.crt"), &made.read("own.key"), "");
    assert!(refusal(&server, "db.test", "").contains("sslrootcert"));
    assert!(refusal(&server, "other.test", &trusted).contains("not valid for name"));
    sync(&url(&server, "db.test", &trusted)).unwrap();
    sync(&server.url()).unwrap();
}

#[test]
fn an_x509_v1_certificate_encrypts_and_can_be_trusted_as_itself() {
    let (server, made) = (tls_only(), Certificates::new());
    for version in ["TLSv1.2", "TLSv1.3"] {
        let settings = format!("ssl_max_protocol_version = '{version}'");
        restart_with(&server, &made.read("v1.crt"), &made.read("v1.key"), &settings);
        both_connect(&server, "sslmode=prefer");
        both_connect(&server, "sslmode=require");
    }
    let by_authority = refusal(
        &server,
        "db.test",
        &format!("sslmode=verify-ca&{}", made.trust(&server, "root.crt")),
    );
    assert!(
        by_authority.contains("X.509 v1: set sslrootcert to that certificate itself"),
        "{by_authority}"
    );
    sync(&url(
        &server,
        "db.test",
        &format!("sslmode=verify-full&{}", made.trust(&server, "v1.crt")),
    ))
    .unwrap();
}

#[test]
fn a_self_signed_certificate_is_trusted_as_its_own_root_and_no_further() {
    let (server, made) = (tls_only(), Certificates::new());
    restart_with(&server, &made.read("own.crt"), &made.read("own.key"), "");
    let (own, other) = (made.trust(&server, "own.crt"), made.trust(&server, "root.crt"));
    for mode in ["require", "verify-ca", "verify-full"] {
        both_connect(&server, &format!("sslmode={mode}&{own}"));
        let error = refusal(&server, "db.test", &format!("sslmode={mode}&{other}"));
        assert!(error.contains("set sslrootcert to"), "{error}");
    }
    let error = refusal(&server, "other.test", &format!("sslmode=verify-full&{own}"));
    assert!(
        error.contains("db.test") && error.contains("verify-ca"),
        "{error}"
    );

    let (mut params, key) = (
        CertificateParams::new(["db.test".to_owned()]).unwrap(),
        KeyPair::generate().unwrap(),
    );
    params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let expired = params.self_signed(&key).unwrap().pem();
    restart_with(&server, &expired, &key.serialize_pem(), "");
    let settings = format!(
        "sslmode=verify-ca&sslrootcert={}",
        server.write("expired.crt", &expired).display()
    );
    assert!(refusal(&server, "db.test", &settings).contains("Expired"));
}

#[test]
fn prefer_goes_on_without_tls_where_the_server_takes_none_that_fits() {
    let (server, made) = (Server::new(), Certificates::new());
    // rustls has no cipher without forward secrecy.
    let old_ciphers = "ssl_max_protocol_version = 'TLSv1.2'\nssl_ciphers = 'AES128-SHA'";
    restart_with(&server, &made.read("own.crt"), &made.read("own.key"), old_ciphers);
    both_connect(&server, "sslmode=prefer");
    assert!(refusal(&server, "db.test", "sslmode=require").contains("TLS"));

    server.write(
        "data/pg_hba.conf",
        "hostnossl all all 127.0.0.1/32 scram-sha-256\n",
    );
    restart_with(
        &server,
        &made.read("own.crt"),
        &made.read("own.key"),
        "ssl_ciphers = 'HIGH'",
    );
    both_connect(&server, "sslmode=prefer");
    assert!(refusal(&server, "db.test", "sslmode=require").contains("pg_hba.conf"));
}
