use serde_json::{Value, json};

use crate::{MAY_4, jsonl, read, times};

fn line(kind: &str, payload: Value) -> Value {
    json!({"timestamp": "2026-05-04T10:30:00Z", "type": kind, "payload": payload})
}

fn said(text: &str) -> Value {
    line(
        "response_item",
        json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}),
    )
}

fn call(id: &str, name: &str) -> Value {
    line(
        "response_item",
        json!({"type": "function_call", "call_id": id, "name": name}),
    )
}

fn output(id: &str, text: &str) -> Value {
    line(
        "response_item",
        json!({"type": "function_call_output", "call_id": id, "output": text}),
    )
}

fn mcp_end(id: &str, tool: &str, result: Value) -> Value {
    let invocation = json!({"server": "gas", "tool": tool});
    line(
        "event_msg",
        json!({"type": "mcp_tool_call_end", "call_id": id, "invocation": invocation, "result": result}),
    )
}

fn completed(item: Value) -> Value {
    line("event_msg", json!({"type": "item_completed", "item": item}))
}

#[test]
fn calls_before_the_next_output_are_one_step() {
    let found = read(jsonl(&[
        line("session_meta", json!({"id": "child"})),
        line("session_meta", json!({"id": "parent"})),
        said("Notes that the CLI put in."),
        said("fire it"),
        line("event_msg", json!({"type": "user_message", "message": "fire it"})),
        call("1", "exec_command"),
        line(
            "response_item",
            json!({"type": "function_call", "call_id": "2", "name": "open", "namespace": "mcp__gas__"}),
        ),
        mcp_end("2", "open", json!({"Ok": {"isError": true}})),
        output("1", "Process exited with code 0\nOutput:\nExit code: 1"),
        call("3", "exec_command"),
        output("3", "Wall time: 1 seconds\nProcess exited with code 2\nOutput:\n"),
        mcp_end("4", "close", json!({"Err": "stuck"})),
        mcp_end("5", "close", json!({"Ok": {}})),
    ]));
    let wanted = "fire it: exec_command+mcp__gas__open! exec_command! mcp__gas__close! mcp__gas__close";
    assert_eq!(
        (found.sketches(), found.names()),
        (vec![wanted.to_owned()], vec!["child"])
    );
    assert_eq!(times(&found.sessions[0]), [MAY_4; 5]);
}

#[test]
fn completed_items_give_requests_outcomes_and_unannounced_calls() {
    let log = jsonl(&[
        said("fire it"),
        completed(json!({"type": "UserMessage", "content": [{"type": "text", "text": "fire it"}]})),
        line("event_msg", json!({"type": "user_message", "message": "fire it"})),
        call("1", "shell"),
        completed(json!({"type": "CommandExecution", "id": "1", "status": "declined"})),
        output("1", ""),
        completed(json!({"type": "CommandExecution", "id": "2", "source": "user_shell", "exit_code": 0})),
        completed(
            json!({"type": "McpToolCall", "id": "3", "server": "gas", "tool": "open", "status": "failed"}),
        ),
        completed(json!({"type": "CommandExecution", "id": "4", "status": "completed", "exit_code": 0})),
        completed(json!({"type": "Reasoning", "id": "5"})),
    ]);
    assert_eq!(
        read(log).sketches(),
        ["fire it: shell! mcp__gas__open! exec_command"]
    );
}

#[test]
fn without_events_the_user_item_is_the_request() {
    let log = jsonl(&[
        said("fire it"),
        said("<environment_context>x</environment_context>"),
        call("1", "shell"),
    ]);
    assert_eq!(read(log).sketches(), ["fire it: shell"]);
}

#[test]
fn scripts_and_searches_are_no_tools_but_the_calls_of_a_script_are() {
    let log = jsonl(&[
        line(
            "response_item",
            json!({"type": "tool_search_call", "call_id": "0"}),
        ),
        line(
            "response_item",
            json!({"type": "custom_tool_call", "call_id": "1", "name": "exec"}),
        ),
        completed(json!({"type": "CommandExecution", "id": "exec-1"})),
        output("1", "Script running"),
        call("2", "wait"),
        line(
            "event_msg",
            json!({"type": "patch_apply_end", "call_id": "exec-2", "success": false}),
        ),
        mcp_end("exec-3", "open", json!({"Ok": {}})),
        output("2", "Script completed"),
    ]);
    assert_eq!(
        read(log).sketches(),
        [": exec_command apply_patch! mcp__gas__open"]
    );
    // Elsewhere, those are ordinary names.
    let chat = json!([{"role": "assistant", "tool_calls": [{"name": "exec"}, {"name": "wait"}]}]);
    assert_eq!(read(chat.to_string()).sketches(), [": exec+wait"]);
}

#[test]
fn an_end_event_gives_the_true_name() {
    let mut wrapped = call("2", "mcp__toolcue__call_tool");
    wrapped["payload"]["arguments"] = json!(r#"{"name": "kiln__heat"}"#);
    let log = jsonl(&[
        call("1", "mcp__gas__valve_open"),
        mcp_end("1", "valve.open", json!({"Ok": {}})),
        output("1", ""),
        wrapped,
        completed(json!({"type": "McpToolCall", "id": "2", "server": "toolcue", "tool": "call_tool"})),
    ]);
    assert_eq!(read(log).sketches(), [": mcp__gas__valve.open kiln__heat"]);
}

#[test]
fn the_editors_context_is_no_part_of_the_request() {
    let text =
        "# Context from my IDE setup:\n\n## Open tabs:\n- mail.ts\n\n## My request for Codex:\nfire it\n";
    let event = line("event_msg", json!({"type": "user_message", "message": text}));
    for start in [vec![said(text)], vec![said(text), event]] {
        assert_eq!(
            read(jsonl(&start) + &jsonl(&[call("1", "load")])).sketches(),
            ["fire it: load"]
        );
    }
}

#[test]
fn a_subagent_starts_after_the_copy_of_its_parent() {
    let meta = line(
        "session_meta",
        json!({"id": "child", "subagent_history_start_ordinal": 4}),
    );
    let mut lines = [
        meta,
        said("fire it"),
        call("1", "load"),
        output("1", ""),
        said("check"),
        call("2", "read"),
    ];
    for (ordinal, line) in lines.iter_mut().enumerate() {
        line["ordinal"] = json!(ordinal);
    }
    assert_eq!(read(jsonl(&lines)).sketches(), ["check: read"]);
}

#[test]
fn a_fork_starts_at_its_first_turn_that_is_no_older_than_itself() {
    let id = |time: &str| format!("019df3d2-{time}-7322-b537-34d4f10cb129");
    let started = |time| line("event_msg", json!({"type": "task_started", "turn_id": id(time)}));
    let log = |parent: Option<String>| {
        jsonl(&[
            line(
                "session_meta",
                json!({"id": id("5000"), "forked_from_id": parent}),
            ),
            line("session_meta", json!({"id": id("1000")})),
            started("2000"),
            said("fire it"),
            call("1", "load"),
            started("5000"),
            said("check"),
            call("2", "read"),
        ])
    };
    assert_eq!(read(log(Some(id("1000")))).sketches(), ["check: read"]);
    assert_eq!(read(log(None)).sessions[0].calls().count(), 2);
}
