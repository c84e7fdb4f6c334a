//! Hosts converge through server crashes and killed clients, and recording never waits for either.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use toolcue_cooccur::CoOccurrenceTracker;
use toolcue_cooccur::internal::history;
use toolcue_postgres::{Fleet, SyncError};

use crate::server::Server;
use crate::{counts, counts_in_sql};

const STORE: &str = "TOOLCUE_TEST_STORE";
const CONVERGENCE_TEST: &str = "outages::four_hosts_converge_through_crashes_and_kills";

/// Another run of the convergence test, which finds `STORE` set and syncs without pause.
struct Client(Child);

impl Client {
    fn start(store: &Path, server: &Server) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--exact", CONVERGENCE_TEST, "--nocapture"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command
            .env(STORE, store)
            .env(Fleet::URL_VARIABLE, server.url())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("syncing")));
        Self(child)
    }

    fn run(store: &Path) -> ! {
        let (tracker, fleet) = (
            CoOccurrenceTracker::open(store).unwrap(),
            Fleet::from_env().unwrap(),
        );
        let _task = fleet.spawn(tracker.clone(), Duration::ZERO);
        println!("syncing");
        // Input ends when the test does, however that happens.
        std::thread::spawn(|| std::process::exit(std::io::stdin().lines().count() as i32));
        loop {
            // Beside the task, so that two syncs of one store overlap too.
            if fleet.sync(&tracker).is_err() {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// Ends the recording threads even if the test fails.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

fn record_session(host: &CoOccurrenceTracker, last: &str) {
    let mut session = host.session();
    session.ask("look it up");
    ["search", "read", last]
        .into_iter()
        .for_each(|tool| session.record(tool.into()).unwrap());
}

#[test]
fn four_hosts_converge_through_crashes_and_kills() {
    if let Some(store) = std::env::var_os(STORE) {
        Client::run(store.as_ref());
    }
    let (server, scratch, mut random) = (
        Server::new(),
        tempfile::tempdir().unwrap(),
        fastrand::Rng::with_seed(9),
    );
    let stores = [0, 1, 2, 3].map(|host| scratch.path().join(host.to_string()));
    let hosts = stores
        .each_ref()
        .map(|store| CoOccurrenceTracker::open(store).unwrap());
    let (recorded, done) = ([const { AtomicU64::new(0) }; 4], AtomicBool::new(false));

    std::thread::scope(|scope| {
        let _stop = StopOnDrop(&done);
        for (number, (host, recorded)) in hosts.iter().zip(&recorded).enumerate() {
            let done = &done;
            scope.spawn(move || {
                while !done.load(Ordering::SeqCst) {
                    record_session(host, &format!("host{number}"));
                    recorded.fetch_add(1, Ordering::SeqCst);
                    std::thread::sleep(Duration::from_millis(5));
                }
            });
        }
        let mut clients = stores.each_ref().map(|store| Client::start(store, &server));
        for round in 1..=60 {
            std::thread::sleep(Duration::from_millis(random.u64(..60)));
            let host = random.usize(..4);
            clients[host] = Client::start(&stores[host], &server);
            if round % 20 == 10 {
                server.stop();
                hosts
                    .iter()
                    .for_each(|host| host.record("while", "down").unwrap());
                server.start();
            }
        }
    });
    assert_ne!(
        server.sql("SELECT head FROM toolcue.scopes"),
        "0",
        "the killed clients did sync"
    );

    let fleet = Fleet::new(&server.url()).unwrap();
    for host in hosts.iter().chain(&hosts) {
        fleet.sync(host).unwrap();
    }
    let [a, b, c, d] = recorded.map(AtomicU64::into_inner);
    let all = a + b + c + d;
    let expected = format!(
        "read>host0:{a} read>host1:{b} read>host2:{c} read>host3:{d} search>read:{all} while>down:12"
    );
    assert_eq!(counts_in_sql(&server), expected);
    for host in &hosts {
        assert_eq!(counts(host), expected);
        assert_eq!(
            (host.stats().unwrap().calls, host.verify().unwrap().damage),
            (3 * all, Vec::new())
        );
        assert!(
            window(host) == window(&hosts[0]),
            "every host ranks from the same episodes"
        );
    }
}

fn window(host: &CoOccurrenceTracker) -> Vec<(u64, usize)> {
    history(host)
        .episodes()
        .map(|episode| (episode.session, episode.turns[0].calls.len()))
        .collect()
}

#[test]
fn recording_goes_on_while_a_sync_hangs() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let fleet = Fleet::new(&format!(
        "postgres://agent@{}/tools?connect_timeout=600",
        silent.local_addr().unwrap()
    ))
    .unwrap();
    // With no patience for the lock, any wait for the sync would be an error.
    let host = CoOccurrenceTracker::builder()
        .lock_timeout(Duration::ZERO)
        .build()
        .unwrap();
    let task = fleet
        .timeout(Duration::from_secs(600))
        .spawn(host.clone(), Duration::ZERO);
    let held = silent.accept().unwrap();
    record_session(&host, "send");
    assert_eq!(counts(&host), "read>send:1 search>read:1");
    assert!(task.last_error().is_none(), "the sync is still waiting");
    drop((held, silent));
    assert!(matches!(task.stop(), Err(SyncError::Connection { .. })));
}

#[test]
fn recording_goes_on_while_a_push_waits_for_the_database() {
    let server = Server::new();
    let fleet = Fleet::new(&server.url()).unwrap();
    let host = CoOccurrenceTracker::builder()
        .lock_timeout(Duration::ZERO)
        .build()
        .unwrap();
    fleet.sync(&host).unwrap();
    server.sql(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); RETURN NEW; END';
         CREATE TRIGGER stall AFTER INSERT ON toolcue.events EXECUTE FUNCTION stall()",
    );
    host.record("a", "b").unwrap();
    let task = fleet.spawn(host.clone(), Duration::from_secs(600));
    while server
        .sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
        .is_empty()
    {
        assert!(task.last_error().is_none());
    }
    host.record("c", "d").unwrap();
    server.stop();
    server.start();
    server.sql("DROP TRIGGER stall ON toolcue.events");
    assert_eq!(task.stop().unwrap().pushed, 2);
    assert_eq!(counts_in_sql(&server), "a>b:1 c>d:1");
}
