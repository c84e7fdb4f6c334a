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
    line(
        number,
        "assistant",
        json!({"id": reply, "role": "assistant", "content": [block]}),
    )
}

fn result(number: u32, call: u32, failed: bool) -> Value {
    user(
        number,
        json!([{"type": "tool_result", "tool_use_id": format!("t{call}"), "is_error": failed}]),
    )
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
    assert_eq!(
        (found.sketches(), found.names()),
        (vec!["fire it: load!+seal heat".to_owned()], vec!["s"])
    );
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
        user(
            4,
            "<command-message>x</command-message>\n<command-name>/x</command-name>",
        ),
        user(5, "<local-command-stdout></local-command-stdout>"),
        user(
            6,
            json!([{"type": "text", "text": "[Request interrupted by user for tool use]"}]),
        ),
        json!({"type": "a-kind-from-next-year"}),
        call(7, "m", "load"),
        user(8, "<system-reminder>x</system-reminder>\nagain"),
    ]);
    assert_eq!(read(log).sketches(), ["fire <b>it</b>: load | again:"]);
}

#[test]
fn repeated_lines_count_once_under_any_session_id() {
    for id in ["s", "resumed"] {
        let again = session()
            .into_iter()
            .chain([call(6, "m3", "cool")])
            .map(|line| with(line, "sessionId", id));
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
    let copy: Vec<_> = session()
        .into_iter()
        .map(|line| with(line, "sessionId", "resumed"))
        .collect();
    for log in [session(), copy] {
        reader
            .read(jsonl(&log).as_bytes(), "log", |item| found.add(item))
            .unwrap();
    }
    assert_eq!(found.names(), ["s", "s"]);
}

#[test]
fn subagents_are_sequences_with_names_of_their_own() {
    let side = |line| with(line, "isSidechain", true);
    let named = [user(11, "look"), call(12, "n", "grep")].map(|line| with(side(line), "agentId", "a1"));
    let unnamed = [user(21, "read"), call(22, "o", "cat")].map(side);
    let found = read(jsonl(
        &[&session()[..2], &named, &unnamed, &session()[2..]].concat(),
    ));
    assert_eq!(found.names(), ["s", "s/a1", "s/u21"]);
    assert_eq!(
        found.sketches(),
        ["fire it: load!+seal heat", "look: grep", "read: cat"]
    );
}

#[test]
fn a_live_file_keeps_its_name_as_it_grows() {
    let whole = jsonl(&session());
    let early = try_read(&whole[..whole.len() - 20]).unwrap();
    assert_eq!(
        (early.sketches(), early.names()),
        (vec!["fire it: load!+seal".to_owned()], vec!["s"])
    );
    assert_eq!(early.skipped, ["log:5: skipped: the JSON is cut short"]);
}

#[test]
fn half_an_emoji_costs_no_line() {
    let log = jsonl(&[user(1, "HALF WHOLE \\ud83d")])
        .replace("HALF", "\\ud83d")
        .replace("WHOLE", "\\ud83d\\udd25");
    assert_eq!(read(log).sketches(), ["\u{fffd} 🔥 \\ud83d:"]);
}

#[test]
fn a_slash_command_starts_a_turn_if_the_model_answers_it() {
    let command = |number, name, args| {
        user(
            number,
            format!("<command-name>/{name}</command-name>\n<command-args>{args}</command-args>"),
        )
    };
    let log = jsonl(&[
        command(1, "fire", "to cone 6"),
        with(user(2, "Load the kiln, then heat it."), "isMeta", true),
        call(3, "m1", "load"),
        command(4, "model", "opus"),
        user(5, "<local-command-stdout>Set.</local-command-stdout>"),
        call(6, "m2", "heat"),
        command(7, "clear", ""),
        user(8, "cool it"),
        call(9, "m3", "vent"),
        command(10, "tidy", ""),
        call(11, "m4", "sweep"),
    ]);
    assert_eq!(
        read(log).sketches(),
        ["/fire to cone 6: load heat | cool it: vent | /tidy: sweep"]
    );
}

#[test]
fn a_prompt_typed_during_a_call_starts_a_turn_once() {
    let queued = |number, attachment| with(line(number, "attachment", Value::Null), "attachment", attachment);
    let log = jsonl(&[
        user(1, "fire it"),
        call(2, "m1", "load"),
        queued(
            3,
            json!({"type": "queued_command", "commandMode": "task-notification", "prompt": "Done."}),
        ),
        queued(
            4,
            json!({"type": "queued_command", "origin": {"kind": "peer"}, "prompt": "Hello."}),
        ),
        call(5, "m2", "heat"),
        queued(
            6,
            json!({"type": "queued_command", "prompt": [{"type": "text", "text": "then glaze"}]}),
        ),
        call(7, "m3", "mix"),
        queued(8, json!({"type": "queued_command", "prompt": "cool it"})),
        user(9, "cool it"),
        call(10, "m4", "vent"),
    ]);
    assert_eq!(
        read(log).sketches(),
        ["fire it: load heat | then glaze: mix | cool it: vent"]
    );
}

#[test]
fn the_hosts_search_is_dropped_without_breaking_the_chain() {
    let log = jsonl(&[
        call(1, "m1", "load"),
        call(2, "m2", "ToolSearch"),
        call(3, "m2", "seal"),
        call(4, "m3", "ToolSearch"),
        call(5, "m4", "heat"),
    ]);
    assert_eq!(
        json!(crate::history(read(log).sessions).export()),
        json!({"load": {"seal": 1}, "seal": {"heat": 1}})
    );
}

#[test]
fn a_call_through_the_gateway_is_the_tool_that_it_ran() {
    let through = |number, tool, input| {
        let mut line = call(number, &number.to_string(), tool);
        line["message"]["content"][0]["input"] = input;
        line
    };
    let log = jsonl(&[
        through(1, "mcp__gw__search_tools", json!({"query": "gas"})),
        through(
            2,
            "mcp__gw__call_tool",
            json!({"name": "gas__open", "arguments": {}}),
        ),
        result(3, 2, true),
        through(
            4,
            "mcp__gw__call_read_only_tool",
            json!({"name": "gas__read", "conversation": "c"}),
        ),
        through(5, "mcp__gw__gas__close", json!({})),
        through(6, "mcp__shed__search_tools", json!({"query": "rake"})),
        through(7, "mcp__phone__call_tool", json!({"name": "Ann"})),
    ]);
    assert_eq!(
        read(log).sketches(),
        [": gas__open! gas__read gas__close mcp__shed__search_tools mcp__phone__call_tool"]
    );
}
