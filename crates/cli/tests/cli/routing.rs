//! `route`, `next`, `eval`, `digest` and `audit`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::desk::Desk;

const TOOLS: &str = r#"[
    {"name": "mail__search", "description": "Find messages in the inbox"},
    {"name": "mail__send", "description": "Send a message to someone"},
    {"name": "summarize", "description": "Shorten a long text"},
    {"name": "wipe", "description": "Erase the disk \u001b[2J for good"}
]"#;
const ROUTE: &str = "route --tools tools.json --store s";

fn session(next: &str) -> String {
    json!({"turns": [{"query": "check my inbox", "calls": ["mail__search", next]}]}).to_string() + "\n"
}

/// `summarize` followed `mail__search` in 24 of 30 sessions.
fn desk() -> Desk {
    let log = (session("summarize").repeat(4) + &session("mail__send")).repeat(6);
    let desk = Desk::with(&[
        ("tools.json", TOOLS),
        ("train.jsonl", &log),
        ("test.jsonl", &session("summarize")),
    ]);
    desk.ok("learn --store s train.jsonl");
    desk
}

fn names(reply: &Value) -> Vec<&str> {
    reply["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap())
        .collect()
}

#[test]
fn a_reply_follows_the_formula_and_explains_itself() {
    let desk = desk();
    let reply = desk.json(&format!("{ROUTE} --weight 0.5 --after mail__search --json inbox"));
    assert_eq!(names(&reply), ["mail__search", "summarize", "mail__send"]);
    for (at, score) in [0.5, 0.4, 0.1].into_iter().enumerate() {
        assert!(
            (reply["tools"][at]["score"].as_f64().unwrap() - score).abs() < 1e-6,
            "{reply}"
        );
    }
    let table = desk
        .ok(&format!(
            "{ROUTE} --after mail__search -k 1 --explain check+my+inbox"
        ))
        .out;
    assert!(
        table.contains("summarize") && table.contains("followed mail__search in 24 of 30"),
        "{table}"
    );
    assert_eq!(
        desk.json("next --store s -k 1 --json mail__search")["tools"],
        json!([{"name": "summarize", "score": 0.8}])
    );
}

#[test]
fn explain_says_why_a_tool_is_not_listed() {
    let (desk, asked) = (
        desk(),
        "-k 1 --deny summarize --explain=summarize --explain=mail__search inbox",
    );
    let reply = desk.json(&format!("{ROUTE} --json {asked}"));
    assert_eq!(reply["why_not"], json!({"summarize": "deny has \"summarize\""}));
    let table = desk.ok(&format!("{ROUTE} {asked}")).out;
    assert!(
        table.ends_with("summarize is not listed: deny has \"summarize\".\n"),
        "{table}"
    );
}

#[test]
fn a_batch_is_answered_in_order_and_goes_on_after_a_bad_line() {
    let desk = desk();
    let line = |query: &str| json!({"turns": [{"query": query}]}).to_string();
    desk.write(
        "in",
        &[
            line("shorten"),
            String::new(),
            line("erase"),
            "{".to_owned(),
            "x".repeat((64 << 20) + 100),
            line("shorten"),
        ]
        .join("\n"),
    );
    let ran = desk.run_on("in", &format!("{ROUTE} --weight 0 --batch"));
    let replies: Vec<Value> = ran
        .out
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let [first, second, broken, long, last] = &replies[..] else {
        panic!("{ran:?}")
    };
    assert_eq!(
        [first, second, last].map(names),
        [["summarize"], ["wipe"], ["summarize"]]
    );
    assert!(broken["error"].as_str().unwrap().contains("line 4"));
    assert!(long["error"].as_str().unwrap().contains("line 5: longer"));
    assert!(ran.code == 1 && ran.err.contains("line 4"), "{ran:?}");
}

#[test]
fn a_batch_answers_before_its_input_ends_and_stops_quietly_on_a_closed_pipe() {
    let (desk, pipe) = (desk(), Stdio::piped);
    let mut batch = desk.command(&format!("{ROUTE} --batch"));
    let mut child = batch.stdin(pipe()).stdout(pipe()).stderr(pipe()).spawn().unwrap();
    let (mut input, mut reply) = (child.stdin.take().unwrap(), String::new());
    input.write_all(session("summarize").as_bytes()).unwrap();
    BufReader::new(child.stdout.take().unwrap())
        .read_line(&mut reply)
        .unwrap();
    assert!(reply.starts_with("{\"match\":"));
    input.write_all(session("summarize").as_bytes()).unwrap();
    drop(input);
    let done = child.wait_with_output().unwrap();
    assert_eq!((done.status.code(), done.stderr), (Some(0), Vec::new()));
}

#[test]
fn empty_and_unknown_things_are_not_errors_and_routing_makes_no_store() {
    let desk = Desk::with(&[("tools.json", TOOLS), ("none.json", "[]")]);
    for arguments in [
        &format!("{ROUTE} --json "),
        "route --tools none.json --json inbox",
    ] {
        assert_eq!(desk.json(arguments), json!({"match": "none", "tools": []}));
    }
    assert_eq!(
        names(&desk.json(&format!("{ROUTE} --after gone -k 99999 --json shorten"))),
        ["summarize"]
    );
    assert!(!desk.ok(&format!("{ROUTE} erase")).out.contains('\u{1b}'));
    assert_eq!(desk.files(), 2);
}

#[test]
fn bad_input_names_its_cause() {
    let desk = desk();
    desk.write("cut.json", "[\n{\"name\":");
    desk.write("bad.toml", "[profiles.a]\nbudgte = 5");
    for (arguments, code, cause) in [
        ("--weight 1.5", 2, "0 to 1"),
        ("--weight NaN", 2, "0 to 1"),
        ("--budget 9 --complexity 3", 2, "--budget auto"),
        ("--tools gone.json", 1, "gone.json"),
        ("--tools cut.json", 1, "cut.json:2:8"),
        ("--pin sumarize", 1, "\"summarize\""),
        ("--pin summarize --budget 3", 1, "budget"),
        ("--settings bad.toml", 1, "budgte"),
    ] {
        let ran = desk.run(&format!("{ROUTE} {arguments} inbox"));
        assert!(
            ran.code == code && ran.out.is_empty() && ran.err.contains(cause),
            "{arguments}: {ran:?}"
        );
    }
}

#[test]
fn a_filter_that_matches_nothing_or_leaves_nothing_gets_a_warning() {
    let desk = desk();
    assert!(
        desk.ok(&format!("{ROUTE} --deny wippe inbox"))
            .err
            .contains(r#""wippe" matches no tool; did you mean "wipe""#)
    );
    assert!(
        desk.ok(&format!("{ROUTE} --read-only inbox"))
            .err
            .contains("allow none of the 4 tools")
    );
    assert_eq!(desk.ok(&format!("{ROUTE} --deny wipe inbox")).err, "");
}

#[test]
fn every_command_with_filters_warns_once_of_a_deny_rule_that_matches_nothing() {
    let desk = desk();
    for command in [
        "audit --tools tools.json --store s",
        "digest --tools tools.json --store s",
        "digest --store s",
        "eval --store s",
        "eval .",
    ] {
        let warnings = |rule| {
            desk.ok(&format!("{command} --deny {rule}"))
                .err
                .matches("matches no tool")
                .count()
        };
        assert_eq!(
            (warnings("server:mial"), warnings("mail__send")),
            (1, 0),
            "{command}"
        );
    }
}

#[test]
fn flags_add_to_a_profile() {
    let desk = desk();
    desk.write(
        "toolcue.toml",
        "[profiles.safe]\npins = ['summarize']\ndeny = ['wipe']\nbudget = 500",
    );
    let reply = desk.json(&format!(
        "{ROUTE} --profile safe --deny *send --weight 0 --json erase+messages"
    ));
    assert_eq!(
        (names(&reply), &reply["budget"]),
        (vec!["summarize", "mail__search"], &json!(500))
    );
}

#[test]
fn eval_gates_on_a_dataset_and_replays_a_store() {
    let desk = desk();
    desk.ok("eval . --need 100 100");
    let ran = desk.run("eval . --weight 0 --need 50 51");
    assert!(ran.code == 1 && ran.err.contains("50.0 and 50.0"), "{ran:?}");
    let report = &desk.json("eval --tools tools.json --store s --json")["reports"][0];
    let rankers = report["rankers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["ranker"].as_str().unwrap());
    assert_eq!(
        (&report["calls"], rankers.collect()),
        (&json!(60), vec!["0", "0.5", "auto", "recent"])
    );
}

#[test]
fn eval_says_in_words_whether_routing_pays_and_what_repeats_add() {
    let desk = desk();
    let small = desk.ok("eval --tools tools.json --store s").out;
    assert!(
        small.starts_with("With a working set, these 30 tasks would have cost 100% of"),
        "{small}"
    );
    assert!(
        small.contains("29 of the tasks repeat") && small.contains("Routing would save little"),
        "{small}"
    );
    assert!(!small.contains("hit@5") && desk.ok("eval . --ranking").out.contains("first uses @5"));

    desk.write("large.json", &large_tools());
    desk.write("toolcue.toml", "[prices]\ncached = 0.25");
    let large = desk.ok("eval --tools large.json --store s").out;
    assert!(
        large.contains("An adapter does this with no options.") && large.contains("costs 0.25"),
        "{large}"
    );
}

/// The usual tools, among 400 others.
fn large_tools() -> String {
    let mut tools: Vec<Value> = serde_json::from_str(TOOLS).unwrap();
    let description = "Turn the widget over and over. ".repeat(30);
    tools.extend(
        (0..400)
            .map(|at| json!({"name": format!("part{}__widget{at}", at / 10), "description": description})),
    );
    json!(tools).to_string()
}

#[test]
fn a_working_set_goes_on_from_the_lists_on_a_batch_line() {
    let desk = desk();
    desk.write("large.json", &large_tools());
    let ask = |lists: Value| {
        let mut line =
            json!({"turns": [{"query": "check my inbox", "calls": ["mail__search", "mail__search"]}]});
        line.as_object_mut()
            .unwrap()
            .extend(lists.as_object().unwrap().clone());
        let flags = "--working-set inline --provider openai-responses --definitions --deny wipe --batch";
        desk.write("line.jsonl", &line.to_string());
        desk.run_on("line.jsonl", &format!("route --tools large.json {flags}"))
    };
    let reply = |lists| serde_json::from_str::<Value>(&ask(lists).out).unwrap();
    let kept = reply(json!({"shown": ["summarize", "mail__search"]}));
    assert_eq!(
        (names(&kept), &kept["working_set"]["added"]),
        (vec!["summarize", "mail__search"], &json!([]))
    );
    let grown = reply(json!({"shown": ["mail__search"], "found": ["wipe", "part7__widget77", "unknown"]}));
    assert!(
        names(&grown).starts_with(&["mail__search", "part7__widget77"]) && !names(&grown).contains(&"wipe")
    );
    assert_eq!(
        grown["working_set"]["reveal"]["tools"][0]["name"],
        "part7__widget77"
    );
    assert!(
        ask(json!({"shown": "summarize"}))
            .err
            .contains("must be lists of tool names")
    );
}

#[test]
fn the_digest_rolls_up_servers_and_the_audit_prints_profiles_that_route() {
    let desk = desk();
    let digest = desk.ok("digest --store s").out;
    assert!(
        digest.starts_with("## Available Tools\n")
            && digest.contains("mail")
            && !digest.contains("summarize")
    );
    desk.write(
        "toolcue.toml",
        &desk.ok("audit --tools tools.json --store s --profiles").out,
    );
    assert_eq!(
        names(&desk.json(&format!("{ROUTE} --profile core -k 0 --json x"))),
        ["mail__search", "summarize"]
    );
    assert_eq!(desk.run("audit --tools tools.json --profiles").code, 1);
}

#[test]
fn respelt_parameters_come_with_their_own_names() {
    let desk = Desk::with(&[(
        "t.json",
        r#"[{"name": "list", "inputSchema": {"properties": {"$top": {}}}}]"#,
    )]);
    let tool = |provider| {
        desk.json(&format!(
            "route --tools t.json --provider {provider} --definitions --json list"
        ))["tools"][0]
            .clone()
    };
    assert_eq!(
        tool("anthropic")["original_names"],
        serde_json::json!({"top": "$top"})
    );
    assert_eq!(tool("openai").get("original_names"), None);
}
