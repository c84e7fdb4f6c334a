use serde_json::{Value, json};
use toolcue_traces::LogReader;

use crate::{Found, MAY_4, jsonl, read, times, try_read};

fn line(number: u32, kind: &str, message: Value) -> Value {
    json!({"type": kind, "sessionId": "s", "uuid": format!("u{number}"),
           "parentUuid": format!("u{}", number - 1),
           "isSidechain": false, "timestamp": "2026-05-04T10:30:00.000Z", "message": message})
}

fn user(number: u32, content: impl Into<Value>) -> Value {
    line(number, "user", json!({"role": "user", "content": content.into()}))
}

fn call(number: u32, reply: &str, tool: &str) -> Value {
    let block = json!({"type": "tool_use", "id": format!("t{number}"), "name": tool});
    line(number, "assistant", json!({"id": reply, "role": "assistant", "content": [block]}))
}

fn result(number: u32, call: u32, failed: bool) -> Value {
    user(number, json!([{"type": "tool_result", "tool_use_id": format!("t{call}"), "is_error": failed}]))
}

fn with(mut line: Value, key: &str, value: impl Into<Value>) -> Value {
    line[key] = value.into();
    line
}

fn session() -> Vec<Value> {
    vec![
        user(1, "fire it"),
        call(2, "m1", "load"),
        result(3, 2, true),
        call(4, "m1", "seal"),
        call(5, "m2", "heat"),
    ]
}

#[test]
fn a_step_is_the_calls_of_one_reply_even_with_results_between() {
    let found = read(jsonl(&session()));
    assert_eq!((found.sketches(), found.names()), (vec!["fire it: load!+seal heat".to_owned()], vec!["s"]));
    assert_eq!(times(&found.sessions[0]), [MAY_4; 3]);
}

#[test]
fn notes_from_the_program_are_not_requests() {
    let opened = json!({"type": "text", "text": "<ide_opened_file>a.rs</ide_opened_file>"});
    let log = jsonl(&[
        json!({"type": "file-history-snapshot", "snapshot": {}}),
        user(1, json!([opened, {"type": "text", "text": "fire <b>it</b>"}])),
        with(user(2, "Caveat"), "isMeta", true),
        with(user(3, "So far"), "isCompactSummary", true),
        user(4, "<command-message>x</command-message>\n<command-name>/x</command-name>"),
        user(5, "<local-command-stdout></local-command-stdout>"),
        user(6, json!([{"type": "text", "text": "[Request interrupted by user for tool use]"}])),
        json!({"type": "a-kind-from-next-year"}),
        call(7, "m", "load"),
        user(8, "<system-reminder>x</system-reminder>\nagain"),
    ]);
    assert_eq!(read(log).sketches(), ["fire <b>it</b>: load | again:"]);
}

#[test]
fn repeated_lines_count_once_under_any_session_id() {
    for id in ["s", "resumed"] {
        let again =
            session().into_iter().chain([call(6, "m3", "cool")]).map(|line| with(line, "sessionId", id));
        let found = read(jsonl(&session().into_iter().chain(again).collect::<Vec<_>>()));
        assert_eq!(
            (found.sketches(), found.names()),
            (vec!["fire it: load!+seal heat cool".to_owned()], vec!["s"])
        );
    }
}

#[test]
fn a_copy_in_another_file_keeps_the_first_name() {
    let (reader, mut found) = (LogReader::new(), Found::default());
    let copy: Vec<_> = session().into_iter().map(|line| with(line, "sessionId", "resumed")).collect();
    for log in [session(), copy] {
        reader.read(jsonl(&log).as_bytes(), "log", |item| found.add(item)).unwrap();
    }
    assert_eq!(found.names(), ["s", "s"]);
}

#[test]
fn subagents_are_sequences_with_names_of_their_own() {
    let side = |line| with(line, "isSidechain", true);
    let named = [user(11, "look"), call(12, "n", "grep")].map(|line| with(side(line), "agentId", "a1"));
    let unnamed = [user(21, "read"), call(22, "o", "cat")].map(side);
    let found = read(jsonl(&[&session()[..2], &named, &unnamed, &session()[2..]].concat()));
    assert_eq!(found.names(), ["s", "s/a1", "s/u21"]);
    assert_eq!(found.sketches(), ["fire it: load!+seal heat", "look: grep", "read: cat"]);
}

#[test]
fn a_live_file_keeps_its_name_as_it_grows() {
    let whole = jsonl(&session());
    let early = try_read(&whole[..whole.len() - 20]).unwrap();
    assert_eq!((early.sketches(), early.names()), (vec!["fire it: load!+seal".to_owned()], vec!["s"]));
    assert_eq!(early.skipped, ["log:5: skipped: the JSON is cut short"]);
}

#[test]
fn half_an_emoji_costs_no_line() {
    let log =
        jsonl(&[user(1, "HALF WHOLE \\ud83d")]).replace("HALF", "\\ud83d").replace("WHOLE", "\\ud83d\\udd25");
    assert_eq!(read(log).sketches(), ["\u{fffd} 🔥 \\ud83d:"]);
}
