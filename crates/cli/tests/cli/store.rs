//! `store` and `sync`.

use std::fs;

use serde_json::json;

use crate::desk::{Desk, Ran};
use crate::server::{PASSWORD, Server};

const SESSIONS: &str = r#"
{"session":"old","turns":[{"query":"a private matter","calls":["a","b"],"at":["2001-02-03T04:05:06Z","2001-02-03T04:05:07Z"]}]}
{"session":"new","turns":[{"query":"go","calls":["c","d","e"],"failed":[2]}]}
"#;

/// With the store `one` on it.
fn host() -> Desk {
    let host = Desk::with(&[("log.jsonl", SESSIONS)]);
    host.ok("learn --store one log.jsonl");
    host
}

fn log_of(host: &Desk) -> Vec<u8> {
    fs::read(host.path("one/events.log")).unwrap()
}

#[test]
fn commands_that_list_every_pair_refuse_very_wide_steps_until_they_are_forgotten() {
    let host = host();
    let calls: Vec<String> = (0..6000).map(|number| format!("tool{number}")).collect();
    let steps: Vec<u32> = (0..6000).map(|number| number / 1000).collect();
    let wide = json!({"session": "wide", "turns": [{"query": "go", "calls": calls, "steps": steps}]});
    host.write("wide.jsonl", &wide.to_string());
    host.ok("learn --store one wide.jsonl");
    assert!(host.ok("next --store one tool0").out.contains("tool1000"));
    for command in [
        "export --store one --format counts",
        "export --store one --format dfg",
    ] {
        let Ran { code, err, .. } = host.run(command);
        assert!(
            code != 0 && err.contains("store forget --session"),
            "{command}: {err}"
        );
    }
    host.ok("store forget --store one --session wide");
    assert_eq!(host.counts("one"), json!({"a": {"b": 1}, "c": {"d": 1}}));
}

#[test]
fn stats_measure_a_store_and_a_missing_one_is_empty() {
    let host = host();
    let stats = host.json("store stats --store one --json");
    assert_eq!(
        ["sessions", "calls", "failed", "tools"].map(|name| stats[name].as_u64().unwrap()),
        [2, 5, 1, 5]
    );
    assert_eq!(stats["bytes"], log_of(&host).len());
    assert!(
        host.ok("store stats --store one")
            .out
            .contains("2001-02-03T04:05:06Z")
    );
    let Ran { code, err, .. } = host.run("store stats --store none");
    assert!(
        code == 0 && err.contains("no store at none") && !host.path("none").exists(),
        "{err}"
    );
}

#[test]
fn verify_fails_on_damage_and_learning_again_replaces_what_was_lost() {
    let host = host();
    assert_eq!(host.ok("store verify --store one").out, "7 records whole.\n");
    let (before, mut log) = (host.counts("one"), log_of(&host));
    log[130] ^= 1;
    fs::write(host.path("one/events.log"), &log).unwrap();
    let Ran { code, out, err } = host.run("store verify --store one");
    assert!(
        code == 1 && out.contains("damaged bytes at offset") && err.contains("events.log"),
        "{out}{err}"
    );
    assert_eq!(log_of(&host), log);
    assert_ne!(host.counts("one"), before);
    host.ok("learn --store one log.jsonl");
    assert_eq!(host.counts("one"), before);
}

#[test]
fn forget_takes_one_target_and_a_dry_run_changes_nothing() {
    for target in ["--session old", "--tool b", "--older-than 90d"] {
        let host = host();
        let log = log_of(&host);
        assert!(
            host.ok(&format!("store forget --store one {target} --dry-run"))
                .out
                .starts_with("Would forget")
        );
        assert_eq!(log_of(&host), log);
        assert_eq!(
            host.json(&format!("store forget --store one {target} --json"))["sessions"],
            1
        );
        host.ok("learn --store one log.jsonl");
        assert_eq!(host.counts("one"), json!({"c": {"d": 1}}));
    }
    for targets in ["", " --tool a --session old", " --older-than soon"] {
        assert_eq!(host().run(&format!("store forget --store one{targets}")).code, 2);
    }
}

#[test]
fn rename_moves_a_history_and_refuses_an_unknown_tool() {
    let host = host();
    assert_eq!(
        host.ok("store rename --store one a c").out,
        "Renamed \"a\" to \"c\" in 1 call.\n"
    );
    assert_eq!(host.counts("one"), json!({"c": {"b": 1, "d": 1}}));
    let Ran { code, err, .. } = host.run("store rename --store one typo c");
    assert!(code == 1 && err.contains("\"typo\""), "{err}");
}

#[test]
fn sync_shares_history_and_a_forget() {
    let (host, server) = (host(), Server::new());
    let sync = |store: &str| host.ok(&format!("sync --store {store} {}", server.url())).out;
    assert_eq!(sync("one"), "Pushed 7 events, pulled 0 and erased 0.\n");
    let from_environment = host
        .command("sync --store two")
        .env("TOOLCUE_POSTGRES_URL", server.url())
        .output();
    assert_eq!(
        from_environment.unwrap().stdout,
        b"Pushed 0 events, pulled 7 and erased 0.\n"
    );
    assert_eq!(
        host.json(&format!(
            "sync --store three --scope other --json {}",
            server.url()
        ))["pulled"],
        0
    );

    assert!(
        host.ok("store forget --store two --session old")
            .err
            .contains("toolcue sync")
    );
    sync("two");
    assert!(sync("one").ends_with("erased 3.\n"));
    assert_eq!(host.counts("one"), json!({"c": {"d": 1}}));
    assert!(!String::from_utf8_lossy(&log_of(&host)).contains("private"));

    server.stop();
    let url = server.url();
    for (arguments, expected) in [
        (url.clone(), 1),
        (format!("extra {url}"), 2),
        (format!("{url}?oops=1"), 2),
    ] {
        let Ran { code, out, err } = host.run(&format!("sync --store one {arguments}"));
        assert!(
            code == expected && out.is_empty() && !err.contains(PASSWORD),
            "{err}"
        );
    }
    assert!(host.run("sync --store one").err.contains("TOOLCUE_POSTGRES_URL"));
}

#[test]
fn live_figures_count_a_found_tool_as_one_miss_however_often_it_is_called() {
    let sessions = r#"
{"turns":[{"query":"one","calls":["a","b","c","b","b"],"steps":[0,1,1,2,3],"ranks":[1,0,0,0,0]}]}
{"turns":[{"query":"two","calls":["a","b","c"],"ranks":[2,1,3]}]}
{"turns":[{"query":"no list was shown","calls":["a"]}]}
"#;
    let desk = Desk::with(&[("log.jsonl", sessions)]);
    assert_eq!(desk.json("store live --store s --json")["hit_rate"], json!(null));
    desk.ok("learn --store s log.jsonl");
    let figures = desk.json("store live --store s --json");
    let keys = [
        "tasks",
        "searches_per_task",
        "tasks_without_search",
        "calls",
        "hit_rate",
        "tokens_shown",
    ];
    assert_eq!(
        json!(keys.map(|key| &figures[key])),
        json!([2, 0.5, 0.5, 8, 0.75, null])
    );
    assert!(desk.ok("store live --store s").out.contains("75%"));
}

#[test]
fn a_batch_refuses_a_key_that_it_would_ignore() {
    let desk = Desk::with(&[("tools.json", r#"[{"name": "wipe"}]"#), ("log.jsonl", SESSIONS)]);
    let batch = |lines: &str| {
        desk.write("in", lines);
        desk.run_on("in", "route --tools tools.json --batch")
    };
    for (line, key) in [
        (r#"{"turns":[{"query":"wipe"}],"deny":["wipe"]}"#, "\"deny\""),
        (r#"{"turns":[{"query":"wipe","call":["a"]}]}"#, "\"call\""),
    ] {
        let ran = batch(line);
        assert!(
            ran.code == 1 && ran.out.starts_with(r#"{"error":"#) && ran.err.contains(key),
            "{ran:?}"
        );
    }
    desk.ok("learn --store s log.jsonl");
    let around = r#"{"turns":[{"query":"x","before":"","calls":["a"],"said":[""],"results":[""]}],"shown":[],"found":[]}"#;
    let ran = batch(&(desk.ok("export --store s --format sessions").out + around));
    assert_eq!((ran.code, ran.out.lines().count()), (0, 3), "{ran:?}");
}
