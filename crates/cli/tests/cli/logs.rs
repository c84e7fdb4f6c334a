//! `learn`, `export`, `chains` and `report`.

use std::process::Command;

use serde_json::json;

use crate::desk::Desk;

const RUN: &str =
    "{\"turns\":[{\"query\":\"mail ann@example.com\",\"calls\":[\"mcp__git__status\",\"b\"]}]}\n";
const TABLE: &str = "session,tool,time\n1,a,2026-01-01\n1,b,2026-01-02\n2,a,2026-02-01\n2,c,2026-02-02\n";

#[test]
fn identical_runs_all_count_and_a_second_reading_counts_once() {
    let desk = Desk::with(&[
        ("logs/a.jsonl", &format!("{RUN}{RUN}oops\n")),
        ("logs/other.json", "{}"),
    ]);
    let first = desk.ok("learn --store s logs");
    let summary = "Read 2 sessions with 4 calls from 1 file; skipped 1 line and 1 file.\n";
    assert_eq!(
        first.out,
        format!("{summary}Learned 4 new calls; 0 already known.\n")
    );
    assert!(first.err.contains("a.jsonl:3: skipped: not valid JSON"));
    let again = desk.json("learn --store s --json ./logs/../logs/a.jsonl");
    assert_eq!((&again["calls"], &again["known"]), (&json!(0), &json!(4)));
    assert_eq!(desk.counts("s"), json!({"mcp__git__status": {"b": 2}}));
}

#[test]
fn strict_refuses_the_damaged_file_and_keeps_the_others() {
    let desk = Desk::with(&[("bad.jsonl", &format!("{RUN}oops\n")), ("good.csv", TABLE)]);
    let ran = desk.run("learn --store s --strict bad.jsonl good.csv");
    assert!(
        ran.code == 1 && ran.err.contains("error: bad.jsonl:2: "),
        "{ran:?}"
    );
    assert_eq!(desk.counts("s"), json!({"a": {"b": 1, "c": 1}}));
}

#[test]
fn a_dry_run_prints_unredacted_and_stores_nothing() {
    let desk = Desk::with(&[("a.jsonl", RUN)]);
    assert_eq!(desk.ok("learn --dry-run --store s a.jsonl").out, RUN);
    assert_eq!(desk.files(), 1);
    assert_eq!(desk.run_on("a.jsonl", "learn --dry-run -").out, RUN);
}

#[test]
fn requests_are_stored_as_asked() {
    let desk = Desk::with(&[("a.jsonl", RUN)]);
    for (how, has_word, has_address) in [
        ("redacted", true, false),
        ("full", true, true),
        ("off", false, false),
    ] {
        desk.ok(&format!("learn --store {how} --requests {how} a.jsonl"));
        let lines = desk.ok(&format!("export --store {how} --format sessions")).out;
        assert_eq!(
            (lines.contains("mail "), lines.contains("ann@")),
            (has_word, has_address),
            "{how}"
        );
    }
}

#[test]
fn a_catalog_drops_no_call_and_logged_names_help_its_tools() {
    let log = "session,tool\n1,mcp__git__add\n1,mcp__git__status\n2,Bash\n2,Bash\n";
    let desk = Desk::with(&[
        ("a.csv", log),
        ("tools.json", r#"[{"name":"git__add"},{"name":"status"}]"#),
    ]);
    let ran = desk.ok("learn --store s --tools tools.json a.csv");
    assert!(ran.err.contains("50.0% of the calls (2 of 4) match no tool") && ran.err.contains("Bash (2)"));
    assert_eq!(desk.counts("s")["Bash"]["Bash"], 1);
    let reply = desk.json("route --store s --tools tools.json --weight 1 --after git__add --json x");
    assert_eq!(reply["tools"][0]["name"], "status");
}

#[test]
fn exported_sessions_give_the_same_times_and_rankings() {
    let desk = Desk::with(&[
        ("a.csv", TABLE),
        ("tools.json", r#"[{"name":"a"},{"name":"b"},{"name":"c"}]"#),
    ]);
    desk.ok("learn --store s a.csv");
    desk.ok("export --store s --format sessions --output lines.jsonl");
    desk.ok("learn --store copy lines.jsonl");
    assert!(desk.read("lines.jsonl").contains("2026-02-02T00:00:00.000000Z"));
    for command in [
        "export --format sessions",
        "route --tools tools.json --after a --json b",
    ] {
        assert_eq!(
            desk.ok(&format!("{command} --store s")).out,
            desk.ok(&format!("{command} --store copy")).out
        );
    }
}

#[test]
fn exports_are_filtered_and_senseless_filters_are_bad_usage() {
    let desk = Desk::with(&[("a.csv", TABLE)]);
    desk.ok("learn --store s a.csv");
    assert_eq!(
        desk.json("export --store s --format counts --since 2026-02-01"),
        json!({"a": {"c": 1}})
    );
    assert_eq!(
        desk.json("export --store s --format counts --tool a --tool b"),
        json!({"a": {"b": 1}})
    );
    assert!(
        desk.ok("export --store s --format dot --min-count 2")
            .err
            .contains("filters")
    );
    for senseless in [
        "csv --min-count 2",
        "csv --since 1d --until 2d",
        "csv --since 7",
        "xml",
    ] {
        assert_eq!(
            desk.run(&format!("export --store s --format {senseless}")).code,
            2,
            "{senseless}"
        );
    }
}

#[test]
fn an_empty_store_gives_a_hint_and_is_not_created() {
    let desk = Desk::with(&[]);
    for command in ["export --format counts", "chains", "chains --json", "report"] {
        let ran = desk.ok(&format!("{command} --store s"));
        assert!(
            ran.err.contains("toolcue learn --store s") && !ran.out.is_empty(),
            "{ran:?}"
        );
    }
    assert_eq!(desk.files(), 0);
}

#[cfg(unix)]
#[test]
fn an_export_that_fails_midway_leaves_the_old_file_and_no_other() {
    let desk = Desk::with(&[("a.jsonl", &RUN.repeat(2_000)), ("out.csv", "old")]);
    desk.ok("learn --store s a.jsonl");
    let limited = "trap '' XFSZ; ulimit -f 8; exec \"$0\" export --store s --format csv --output out.csv";
    let ran = desk.execute(Command::new("sh").args(["-c", limited, env!("CARGO_BIN_EXE_toolcue")]));
    assert!(
        ran.code == 1 && ran.err.contains("out.csv was not written"),
        "{ran:?}"
    );
    assert_eq!((desk.read("out.csv"), desk.files()), ("old".to_owned(), 3));
}

#[test]
fn chains_are_shown_as_a_table_or_json_without_control_characters() {
    let line = json!({"turns": [{"calls": ["a", "\u{1b}[2J\u{9b}", "c"], "failed": [2]}]});
    let desk = Desk::with(&[("a.jsonl", &format!("{line}\n").repeat(3))]);
    desk.ok("learn --store s a.jsonl");
    let patterns = desk.json("chains --store s --json");
    assert_eq!(patterns["chains"][0]["tools"], line["turns"][0]["calls"]);
    assert_eq!(patterns["failures"][0]["stopped"], 3);
    assert!(
        desk.ok("chains --store s")
            .out
            .contains(r"0.0%  a → \u{1b}[2J\u{9b} → c")
    );
    assert!(
        !desk
            .ok("chains --store s --json")
            .out
            .contains(['\u{1b}', '\u{9b}'])
    );
}

#[test]
fn the_report_holds_requests_only_if_asked() {
    let desk = Desk::with(&[("a.jsonl", &RUN.replace("mail", "zebra").repeat(30))]);
    desk.ok("learn --store s a.jsonl");
    desk.ok("report --store s --output page.html");
    assert!(desk.read("page.html").contains("<polyline") && !desk.read("page.html").contains("zebra"));
    assert!(desk.ok("report --store s --requests").out.contains("zebra"));
}

#[test]
fn a_missing_store_is_named_and_overwrites_nothing() {
    let desk = Desk::with(&[("good", "yesterday's"), ("tools.json", r#"[{"name": "fire"}]"#)]);
    for command in [
        "next a",
        "chains",
        "export --format dot",
        "report",
        "digest",
        "audit --tools tools.json",
        "eval",
    ] {
        let ran = desk.run(&format!("{command} --store typo"));
        assert!(ran.err.contains("no store at typo"), "{command}: {ran:?}");
    }
    for command in ["report", "export --format dot"] {
        let ran = desk.run(&format!("{command} --store typo -o good"));
        assert!(ran.code == 1 && ran.err.contains("no store at typo"), "{ran:?}");
        assert_eq!(desk.read("good"), "yesterday's");
    }
    // New users start by routing with a store that does not exist yet.
    assert!(
        !desk
            .ok("route --tools tools.json --store typo fire")
            .err
            .contains("no store")
    );
}
