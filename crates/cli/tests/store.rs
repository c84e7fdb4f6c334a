//! `store` and `sync`, through the binary.

#[allow(dead_code, reason = "the sync crate's tests use more of it")]
#[path = "../../postgres/tests/fleet/server.rs"]
mod server;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::{PASSWORD, Server};

const SESSIONS: &str = r#"
{"session":"old","turns":[{"query":"a private matter","calls":["a","b"],"at":["2001-02-03T04:05:06Z","2001-02-03T04:05:07Z"]}]}
{"session":"new","turns":[{"query":"go","calls":["c","d","e"],"failed":[2]}]}
"#;

/// A working directory with the store `one` in it.
struct Host(TempDir);

impl Host {
    fn new() -> Self {
        let host = Self(tempfile::tempdir().unwrap());
        fs::write(host.0.path().join("log.jsonl"), SESSIONS).unwrap();
        host.ok("learn --store one log.jsonl");
        host
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_toolcue"));
        command.args(arguments.split(' ')).current_dir(&self.0).env_remove("TOOLCUE_POSTGRES_URL");
        command
    }

    /// The exit code, stdout and stderr.
    fn run(&self, arguments: &str) -> (i32, String, String) {
        let output = self.command(arguments).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code().unwrap(), out, err)
    }

    fn ok(&self, arguments: &str) -> String {
        let (code, out, err) = self.run(arguments);
        assert_eq!(code, 0, "{err}");
        out
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(arguments)).unwrap()
    }

    fn counts(&self, store: &str) -> Value {
        self.json(&format!("export --store {store} --format counts"))
    }

    fn log(&self) -> Vec<u8> {
        fs::read(self.0.path().join("one/events.log")).unwrap()
    }
}

#[test]
fn stats_measure_a_store_and_a_missing_one_is_empty() {
    let host = Host::new();
    let stats = host.json("store stats --store one --json");
    assert_eq!(
        ["sessions", "calls", "failed", "tools"].map(|name| stats[name].as_u64().unwrap()),
        [2, 5, 1, 5]
    );
    assert_eq!(stats["bytes"], host.log().len());
    assert!(host.ok("store stats --store one").contains("2001-02-03T04:05:06Z"));
    let (code, _, err) = host.run("store stats --store none");
    assert!(code == 0 && err.contains("no store at none") && !host.0.path().join("none").exists(), "{err}");
}

#[test]
fn verify_fails_on_damage_and_learning_again_replaces_what_was_lost() {
    let host = Host::new();
    assert_eq!(host.ok("store verify --store one"), "7 records whole.\n");
    let (before, mut log) = (host.counts("one"), host.log());
    log[130] ^= 1;
    fs::write(host.0.path().join("one/events.log"), &log).unwrap();
    let (code, out, err) = host.run("store verify --store one");
    assert!(code == 1 && out.contains("damaged bytes at offset") && err.contains("events.log"), "{out}{err}");
    assert_eq!(host.log(), log);
    assert_ne!(host.counts("one"), before);
    host.ok("learn --store one log.jsonl");
    assert_eq!(host.counts("one"), before);
}

#[test]
fn forget_takes_one_target_and_a_dry_run_changes_nothing() {
    for target in ["--session old", "--tool b", "--older-than 90d"] {
        let host = Host::new();
        let log = host.log();
        assert!(host.ok(&format!("store forget --store one {target} --dry-run")).starts_with("Would forget"));
        assert_eq!(host.log(), log);
        assert_eq!(host.json(&format!("store forget --store one {target} --json"))["sessions"], 1);
        host.ok("learn --store one log.jsonl");
        assert_eq!(host.counts("one"), json!({"c": {"d": 1}}));
    }
    for targets in ["", " --tool a --session old", " --older-than soon"] {
        assert_eq!(Host::new().run(&format!("store forget --store one{targets}")).0, 2);
    }
}

#[test]
fn rename_moves_a_history_and_refuses_an_unknown_tool() {
    let host = Host::new();
    assert_eq!(host.ok("store rename --store one a c"), "Renamed \"a\" to \"c\" in 1 call.\n");
    assert_eq!(host.counts("one"), json!({"c": {"b": 1, "d": 1}}));
    let (code, _, err) = host.run("store rename --store one typo c");
    assert!(code == 1 && err.contains("\"typo\""), "{err}");
}

#[test]
fn sync_shares_history_and_a_fleet_wide_forget() {
    let (host, server) = (Host::new(), Server::new());
    let sync = |store: &str| host.ok(&format!("sync --store {store} {}", server.url()));
    assert_eq!(sync("one"), "Pushed 7 events, pulled 0 and erased 0.\n");
    let from_environment =
        host.command("sync --store two").env("TOOLCUE_POSTGRES_URL", server.url()).output();
    assert_eq!(from_environment.unwrap().stdout, b"Pushed 0 events, pulled 7 and erased 0.\n");
    assert_eq!(host.json(&format!("sync --store three --scope other --json {}", server.url()))["pulled"], 0);

    host.ok("store forget --store two --session old --fleet");
    sync("two");
    assert!(sync("one").ends_with("erased 3.\n"));
    assert_eq!(host.counts("one"), json!({"c": {"d": 1}}));
    assert!(!String::from_utf8_lossy(&host.log()).contains("private"));

    server.stop();
    let url = server.url();
    for (arguments, expected) in [(url.clone(), 1), (format!("extra {url}"), 2), (format!("{url}?oops=1"), 2)]
    {
        let (code, out, err) = host.run(&format!("sync --store one {arguments}"));
        assert!(code == expected && out.is_empty() && !err.contains(PASSWORD), "{err}");
    }
    assert!(host.run("sync --store one").2.contains("TOOLCUE_POSTGRES_URL"));
}
