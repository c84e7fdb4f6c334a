//! `eval`, `audit` and `report` on the history of a coding agent, most of whose calls are to its own tools.

use serde_json::json;

use crate::desk::Desk;

fn desk(sessions: &[&[&str]]) -> Desk {
    let line = |calls| json!({"turns": [{"query": "what changed?", "calls": calls}]}).to_string() + "\n";
    let desk = Desk::with(&[("log.jsonl", &sessions.iter().map(line).collect::<String>())]);
    desk.ok("learn --store s log.jsonl");
    desk
}

#[test]
fn without_a_catalog_built_in_tools_are_not_ranked() {
    let desk = desk(&[
        &["Bash", "Read", "mcp__git__status", "mcp__git__diff"],
        &["exec_command", "view_image", "git__log"],
        &["own_tool"],
    ]);
    for history in ["--store s", "log.jsonl"] {
        let ran = desk.ok(&format!("eval --json {history}"));
        assert!(
            ran.err
                .contains("left out: Bash, Read, exec_command, view_image."),
            "{ran:?}"
        );
        let report = &serde_json::from_str::<serde_json::Value>(&ran.out).unwrap()["reports"][0];
        assert_eq!((&report["tools"], &report["calls"]), (&json!(4), &json!(4)));
    }
    let page = desk.ok("report --store s").out;
    assert!(page.contains("<dt>Calls</dt><dd>4</dd>") && !page.contains("data-name=\"Bash\""));
}

#[test]
fn built_in_tools_alone_are_nothing_to_measure() {
    let desk = desk(&[&["Bash", "Read"]]);
    let ran = desk.run("eval --store s");
    assert!(
        ran.code == 1 && ran.out.is_empty() && ran.err.contains("only built-in tools"),
        "{ran:?}"
    );
    assert!(desk.ok("report --store s").out.contains("left out: Bash, Read."));
}

#[test]
fn the_audit_says_why_it_gives_no_advice() {
    let desk = desk(&[&["git__status"][..]; 20]);
    desk.write("other.json", r#"[{"name": "send_email"}]"#);
    let ran = desk.ok("audit --store s --tools other.json");
    assert!(
        ran.err.contains("none of the history's 20 calls") && !ran.out.contains("saves"),
        "{ran:?}"
    );
    let ran = desk.run("audit --store s");
    assert!(ran.code == 2 && ran.err.contains("--tools"), "{ran:?}");
}
