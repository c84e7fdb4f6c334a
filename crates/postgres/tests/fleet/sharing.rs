//! What hosts learn from each other, and forget together.

use std::time::Duration;

use toolcue_cooccur::internal::{LiveFigures, ShownList, decode_log, record_list};
use toolcue_cooccur::{Call, CoOccurrenceTracker, Forget, Link, Outcome, Transcript, Turn};
use toolcue_postgres::{Fleet, SyncError};

use crate::server::Server;
use crate::{counts, counts_in_sql};

fn setup<const HOSTS: usize>() -> (Server, Fleet, [CoOccurrenceTracker; HOSTS]) {
    let server = Server::new();
    let fleet = Fleet::new(&server.url()).unwrap();
    (server, fleet, std::array::from_fn(|_| CoOccurrenceTracker::new()))
}

fn session(name: &str, calls: impl IntoIterator<Item = impl Into<Call>>) -> [Transcript; 1] {
    [Transcript::new([Turn::new(format!("request of {name}")).with_calls(calls)]).named(name)]
}

/// Syncs every host twice, and returns the counts that they and the database then agree on.
fn converge(server: &Server, fleet: &Fleet, hosts: &[CoOccurrenceTracker]) -> String {
    for host in hosts.iter().chain(hosts) {
        fleet.sync(host).unwrap();
    }
    let agreed = counts_in_sql(server);
    hosts.iter().for_each(|host| assert_eq!(counts(host), agreed));
    agreed
}

#[test]
fn events_move_once_and_only_within_their_scope() {
    let (_server, fleet, [first, second, outsider]) = setup();
    first.learn(session("s", ["a", "b"])).unwrap();
    second.record("x", "y").unwrap();
    let moved = [&first, &second, &first, &first, &second].map(|host| fleet.sync(host).unwrap());
    assert_eq!(
        moved.map(|synced| (synced.pushed, synced.pulled)),
        [(3, 0), (1, 3), (0, 1), (0, 0), (0, 0)]
    );
    assert_eq!([counts(&first), counts(&second)], ["a>b:1 x>y:1"; 2]);
    assert_eq!(fleet.scope("other").sync(&outsider).unwrap().pulled, 0);
}

#[test]
fn the_view_counts_steps_failures_gaps_and_renames_as_a_store_does() {
    let (server, fleet, hosts) = setup::<2>();
    let mut after_gap = Call::from("e");
    after_gap.link = Link::AfterGap;
    let failed = Call::new("c", Outcome::Failed);
    let calls = [
        "a".into(),
        Call::from("b").together(),
        failed,
        "d".into(),
        after_gap,
        "a".into(),
    ];
    hosts[0].learn(session("s", calls)).unwrap();
    hosts[0].record("a", "d").unwrap();
    hosts[0].rename("a", "y").unwrap();
    hosts[0].rename("y", "z").unwrap();
    hosts[1].record("d", "b").unwrap();
    assert_eq!(converge(&server, &fleet, &hosts), "b>d:1 d>b:1 e>z:1 z>d:2");
}

#[test]
fn hosts_that_learned_one_log_at_different_lengths_agree_on_it() {
    for order in [[0, 1], [1, 0]] {
        let (server, fleet, hosts) = setup::<3>();
        hosts[order[0]].learn(session("s", ["a", "b"])).unwrap();
        hosts[order[1]]
            .learn(session(
                "s",
                ["a".into(), Call::new("b", Outcome::Failed), "c".into()],
            ))
            .unwrap();
        sync_each(&fleet, &hosts);
        assert_eq!(converge(&server, &fleet, &hosts), "a>c:1");
    }
}

fn sync_each(fleet: &Fleet, hosts: &[CoOccurrenceTracker]) {
    for host in hosts {
        fleet.sync(host).unwrap();
    }
}

/// How many rows of the database hold this text.
fn rows_with(server: &Server, text: &str) -> String {
    server.sql(&format!(
        "SELECT count(*) FROM toolcue.events WHERE position('{text}' IN payload) > 0"
    ))
}

#[test]
fn a_forget_reaches_the_sessions_of_that_name_that_its_host_has_not_seen() {
    let (server, fleet, [gone, unsent, waiting, forgetting]) = setup();
    let say = |host: &CoOccurrenceTracker, request: &str| {
        let mut recorder = host.session_named("dana");
        recorder.ask(request);
        recorder
    };
    for host in [&gone, &unsent] {
        say(host, "the diagnosis").record("a".into()).unwrap();
    }
    fleet.sync(&gone).unwrap();
    let mut recorder = say(&waiting, "the diagnosis");
    assert_eq!(
        (rows_with(&server, "diagnosis"), rows_with(&server, "dana")),
        ("1".into(), "0".into())
    );

    forgetting.forget(&Forget::session("dana")).unwrap();
    say(&unsent, "something new").record("a".into()).unwrap();
    for host in [&forgetting, &unsent, &waiting] {
        fleet.sync(host).unwrap();
        assert_eq!(rows_with(&server, "diagnosis"), "0");
    }
    recorder.record("a".into()).unwrap();
    let hosts = [waiting, gone, unsent, forgetting];
    converge(&server, &fleet, &hosts);
    assert_eq!(
        (
            rows_with(&server, "diagnosis"),
            rows_with(&server, "something new")
        ),
        ("0".into(), "1".into())
    );
    assert_eq!(
        hosts.map(|host| host.stats().unwrap().request_bytes),
        ["something new".len() as u64; 4]
    );
}

/// The sample store, as it would be had its session "forgotten" been forgotten on its own host only.
fn sample_with_local_tombstone() -> Vec<u8> {
    const TOMBSTONE: u8 = 5;
    const FLEET_FLAG: usize = 26;
    let sample = include_bytes!("../../../cooccur/tests/stores/v1/events.log");
    let (mut log, mut rest) = (sample[..24].to_vec(), &sample[24..]);
    while let Some(length) = rest.first_chunk() {
        let mut payload = rest[12..][..u32::from_le_bytes(*length) as usize].to_vec();
        if payload[0] == TOMBSTONE {
            payload[FLEET_FLAG] = 0;
        }
        let start = [*length, crc32fast::hash(&payload).to_le_bytes()].concat();
        log.extend([&start[..], &crc32fast::hash(&start).to_le_bytes(), &payload].concat());
        rest = &rest[12 + payload.len()..];
    }
    log
}

#[test]
fn a_session_that_the_first_release_forgot_on_one_host_alone_can_be_forgotten_everywhere() {
    let (server, fleet, [recording]) = setup();
    let private = Transcript::new([Turn::new("private").with_calls(["a", "b"])]).named("forgotten");
    recording.learn([private]).unwrap();
    fleet.sync(&recording).unwrap();
    let upgraded = decode_log(&sample_with_local_tombstone()).unwrap();
    fleet.sync(&upgraded).unwrap();
    assert_eq!(rows_with(&server, "private"), "1");

    upgraded.forget(&Forget::session("forgotten")).unwrap();
    fleet.sync(&upgraded).unwrap();
    assert_eq!(rows_with(&server, "private"), "0");
    assert_eq!(fleet.sync(&recording).unwrap().erased, 3);
}

#[test]
fn a_forget_reaches_the_database_and_every_host() {
    let (server, fleet, hosts) = setup::<4>();
    hosts[0].learn(session("private", ["a", "b"])).unwrap();
    hosts[0].learn(session("kept", ["c", "d"])).unwrap();
    converge(&server, &fleet, &hosts[..2]);
    // This one has the same events, and has not pushed them yet.
    hosts[2].learn(session("private", ["a", "b"])).unwrap();
    hosts[1].learn(session("unsent", ["e", "f"])).unwrap();

    hosts[1].forget(&Forget::session("private")).unwrap();
    let head = || {
        server
            .sql("SELECT head FROM toolcue.scopes")
            .parse::<u64>()
            .unwrap()
    };
    let before = head();
    assert_eq!(
        fleet.sync(&hosts[1]).unwrap().pushed,
        7,
        "three events, two tombstones and two cutoffs"
    );
    assert_eq!(head(), before + 7, "the rewritten log is not sent again");
    assert_eq!(fleet.sync(&hosts[0]).unwrap().erased, 3);

    assert_eq!(converge(&server, &fleet, &hosts), "c>d:1 e>f:1");
    assert_eq!(rows_with(&server, "private"), "0");
    assert_eq!(hosts[3].learn(session("private", ["a", "b"])).unwrap().calls, 0);
}

#[test]
fn the_lists_of_a_session_are_shared_and_forgotten_with_it() {
    let (server, fleet, hosts) = setup::<2>();
    let mut recorder = hosts[0].session_named("private");
    recorder.ask("request");
    for tool in ["a", "b"] {
        let list = ShownList {
            tokens: 300,
            ..ShownList::default()
        };
        record_list(&recorder, list).unwrap();
        recorder.record(tool.into()).unwrap();
    }
    let tokens_shown = || {
        hosts
            .each_ref()
            .map(|host| LiveFigures::of(host, std::time::UNIX_EPOCH).unwrap().tokens)
    };
    let rows = || server.sql("SELECT count(payload) FROM toolcue.events WHERE kind = 'list'");
    assert_eq!(converge(&server, &fleet, &hosts), "a>b:1");
    assert_eq!((tokens_shown(), rows()), ([600; 2], "2".to_owned()));

    hosts[1].forget(&Forget::session("private")).unwrap();
    assert_eq!(converge(&server, &fleet, &hosts), "");
    assert_eq!((tokens_shown(), rows()), ([0; 2], "0".to_owned()));
}

#[test]
fn a_slow_commit_is_not_overtaken_and_skipped() {
    let (server, fleet, [slow, fast, reader]) = setup();
    fleet.sync(&reader).unwrap();
    server.sql(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(2); RETURN NEW; END';
         CREATE TRIGGER stall AFTER INSERT ON toolcue.events FOR EACH ROW WHEN (NEW.tool = 'slow')
         EXECUTE FUNCTION stall()",
    );
    slow.record("slow", "x").unwrap();
    fast.record("fast", "x").unwrap();
    std::thread::scope(|scope| {
        let pushing = scope.spawn(|| fleet.sync(&slow).unwrap());
        while !pushing.is_finished()
            && server
                .sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
                .is_empty()
        {}
        fleet.sync(&fast).unwrap();
        fleet.sync(&reader).unwrap();
    });
    fleet.sync(&reader).unwrap();
    assert_eq!(counts(&reader), "fast>x:1 slow>x:1");
}

#[test]
fn hosts_refill_a_database_that_has_lost_events() {
    let (server, fleet, hosts) = setup::<3>();
    hosts[0].record("a", "b").unwrap();
    hosts[0].record("c", "d").unwrap();
    converge(&server, &fleet, &hosts[..2]);
    // As after a restore from a backup, and then a push that takes the lost position.
    server.sql("DELETE FROM toolcue.events WHERE position = 2; UPDATE toolcue.scopes SET head = 1");
    hosts[2].record("e", "f").unwrap();
    fleet.sync(&hosts[2]).unwrap();
    assert_eq!(converge(&server, &fleet, &hosts), "a>b:1 c>d:1 e>f:1");
    server.sql("DROP SCHEMA toolcue CASCADE");
    assert_eq!(converge(&server, &fleet, &hosts), "a>b:1 c>d:1 e>f:1");
}

#[test]
fn a_row_that_holds_no_record_is_reported_and_passed_over() {
    let (server, fleet, [first, second]) = setup();
    first.record("a", "b").unwrap();
    first.record("c", "d").unwrap();
    fleet.sync(&first).unwrap();
    server.sql("UPDATE toolcue.events SET payload = '\\x0301' WHERE position = 1");
    assert_eq!(
        (fleet.sync(&second).unwrap().unreadable, counts(&second).as_str()),
        (1, "c>d:1")
    );
}

#[test]
fn many_hosts_starting_at_once_create_one_schema() {
    let (server, fleet, hosts) = setup::<16>();
    server.sql("ALTER DATABASE postgres SET default_transaction_isolation = 'serializable'");
    let start = std::sync::Barrier::new(hosts.len());
    std::thread::scope(|scope| {
        for host in &hosts {
            scope.spawn(|| {
                host.record("a", "b").unwrap();
                start.wait();
                fleet.sync(host).unwrap();
            });
        }
    });
    assert_eq!(counts_in_sql(&server), "a>b:16");
    assert_eq!(server.sql("SELECT version FROM toolcue.schema_version"), "1");
}

#[test]
fn a_newer_schema_is_refused_and_left_alone() {
    let (server, fleet, [host]) = setup();
    fleet.sync(&host).unwrap();
    server.sql("UPDATE toolcue.schema_version SET version = 2");
    host.record("a", "b").unwrap();
    assert!(matches!(
        fleet.sync(&host),
        Err(SyncError::NewerSchema { found: 2, .. })
    ));
    assert_eq!(counts_in_sql(&server), "");
}

#[test]
fn stopping_a_task_pushes_what_is_left() {
    let (server, fleet, [host]) = setup();
    let task = fleet.spawn(host.clone(), Duration::MAX);
    host.learn((0..5000).flat_map(|number| session(&number.to_string(), ["a", "b"])))
        .unwrap();
    assert_eq!(task.stop().unwrap().pushed, 15_000);
    assert_eq!(
        converge(&server, &fleet, &[host, CoOccurrenceTracker::new()]),
        "a>b:5000"
    );
}
