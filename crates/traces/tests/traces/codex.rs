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
    line("response_item", json!({"type": "function_call", "call_id": id, "name": name}))
}

fn output(id: &str, text: &str) -> Value {
    line("response_item", json!({"type": "function_call_output", "call_id": id, "output": text}))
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
    assert_eq!((found.sketches(), found.names()), (vec![wanted.to_owned()], vec!["child"]));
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
    assert_eq!(read(log).sketches(), ["fire it: shell! mcp__gas__open! exec_command"]);
}

#[test]
fn without_events_the_user_item_is_the_request() {
    let log =
        jsonl(&[said("fire it"), said("<environment_context>x</environment_context>"), call("1", "shell")]);
    assert_eq!(read(log).sketches(), ["fire it: shell"]);
}
