//! Hosts behind a real PgBouncer, where clients take turns on the server's connections.

use toolcue_cooccur::CoOccurrenceTracker;
use toolcue_postgres::Fleet;

use crate::server::Server;
use crate::{counts, counts_in_sql};

fn server_with_default(isolation: &str) -> Server {
    let server = Server::new();
    server.sql(&format!(
        "ALTER DATABASE postgres SET default_transaction_isolation = '{isolation}'"
    ));
    server
}

#[test]
fn a_sync_leaves_the_next_client_its_settings() {
    const SETTINGS: &str = "SELECT pg_backend_pid(), string_agg(name || '=' || setting, ' ') FROM pg_settings \
        WHERE source = 'session' AND name <> 'transaction_isolation'";
    let server = server_with_default("serializable");
    let pooler = server.pooler(1);
    let before = server.sql_at(&pooler.url, SETTINGS);

    let tracker = CoOccurrenceTracker::new();
    tracker.record("a", "b").unwrap();
    assert_eq!(Fleet::new(&pooler.url).unwrap().sync(&tracker).unwrap().pushed, 1);

    assert_eq!(
        server.sql_at(&pooler.url, "SHOW transaction_isolation"),
        "serializable"
    );
    assert_eq!(server.sql_at(&pooler.url, SETTINGS), before);
}

#[test]
fn hosts_that_push_at_once_converge_whatever_the_default_isolation_level() {
    const HOSTS: usize = 8;
    const ROUNDS: usize = 20;
    for isolation in ["repeatable read", "serializable"] {
        let server = server_with_default(isolation);
        let pooler = server.pooler(3);
        let fleet = Fleet::new(&pooler.url).unwrap();
        let hosts = [(); HOSTS].map(|()| CoOccurrenceTracker::new());
        std::thread::scope(|scope| {
            for host in &hosts {
                scope.spawn(|| {
                    for _ in 0..ROUNDS {
                        host.record("a", "b").unwrap();
                        fleet.sync(host).unwrap();
                    }
                });
            }
        });
        let expected = format!("a>b:{}", HOSTS * ROUNDS);
        for host in &hosts {
            fleet.sync(host).unwrap();
            assert_eq!(counts(host), expected);
        }
        assert_eq!(counts_in_sql(&server), expected);
        assert_eq!(
            server.sql_at(&pooler.url, "SHOW transaction_isolation"),
            isolation
        );
    }
}
