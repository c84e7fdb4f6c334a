//! One conversation in each format: two calls together, of which the second fails, and then a third.

use serde_json::{Value, json};

use crate::{jsonl, read};

fn assert_reads(log: impl AsRef<str>) -> Vec<String> {
    let found = read(log.as_ref());
    assert_eq!(
        (found.sketches(), &found.warnings),
        (vec!["fire it: load+seal! heat".to_owned()], &vec![]),
        "{}",
        log.as_ref()
    );
    found.names().into_iter().map(str::to_owned).collect()
}

/// As a list, one to a line, and in a saved request.
fn assert_reads_messages(key: &str, messages: &[Value]) {
    for log in [
        format!("{:#}", json!(messages)),
        jsonl(messages),
        json!({key: messages}).to_string(),
    ] {
        assert_reads(log);
    }
}

#[test]
fn gemini_contents_in_both_spellings() {
    for (calling, answering) in [
        ("functionCall", "functionResponse"),
        ("function_call", "function_response"),
    ] {
        let call = |name| json!({calling: {"name": name, "id": null}, "text": null});
        let answer = |name, response| json!({answering: {"name": name, "response": response}});
        let contents = [
            json!({"parts": [{"text": "fire it"}]}),
            json!({"role": "model", "parts": [call("load"), call("seal")]}),
            json!({"role": "user", "parts": [answer("load", json!({"output": 1})), answer("seal", json!({"error": "x"}))]}),
            json!({"role": "model", "parts": [call("heat")]}),
        ];
        assert_reads_messages("contents", &contents);
        let exchange = json!({"request": {"contents": contents[..3]}, "response": {"candidates": [{"content": contents[3]}]}});
        assert_reads(exchange.to_string());
    }
}

#[test]
fn bedrock_converse() {
    let call = |name| json!({"toolUse": {"toolUseId": format!("id-{name}"), "name": name}});
    let messages = [
        json!({"role": "user", "content": [{"text": "fire it"}]}),
        json!({"role": "assistant", "content": [{"text": "Yes."}, call("load"), call("seal")]}),
        json!({"role": "user", "content": [{"toolResult": {"toolUseId": "id-seal", "status": "error"}}]}),
        json!({"role": "assistant", "content": [call("heat")]}),
    ];
    assert_reads_messages("messages", &messages);
    let (input, output) = (
        json!({"messages": messages[..3]}),
        json!({"output": {"message": messages[3]}}),
    );
    assert_reads(
        json!({"input": {"inputBodyJson": input}, "output": {"outputBodyJson": output}}).to_string(),
    );
}

#[test]
fn vercel_model_messages_and_ui_messages() {
    let call = |name| json!({"type": "tool-call", "toolCallId": name, "toolName": name});
    let result = |id, kind| json!({"type": "tool-result", "toolCallId": id, "output": {"type": kind}});
    assert_reads_messages(
        "messages",
        &[
            json!({"role": "user", "content": "fire it"}),
            json!({"role": "assistant", "content": [call("load"), call("seal")]}),
            json!({"role": "tool", "content": [result("load", "json"), result("seal", "error-text")]}),
            json!({"role": "assistant", "content": [call("heat")]}),
        ],
    );
    assert_reads_messages(
        "messages",
        &[
            json!({"role": "user", "parts": [{"type": "text", "text": "fire it"}]}),
            json!({"role": "assistant", "parts": [
                {"type": "step-start"},
                {"type": "tool-load", "toolCallId": "1", "state": "output-available"},
                {"type": "dynamic-tool", "toolName": "seal", "toolCallId": "2", "state": "output-error"},
                {"type": "step-start"},
                {"type": "tool-invocation", "toolInvocation": {"toolName": "heat", "state": "result"}},
            ]}),
        ],
    );
}

#[test]
fn pydantic_ai() {
    let message = |kind, parts| json!({"kind": kind, "parts": parts, "conversation_id": "c9"});
    let call = |name| json!({"part_kind": "tool-call", "tool_name": name, "tool_call_id": name, "id": "x"});
    let messages = [
        message(
            "request",
            json!([{"part_kind": "system-prompt", "content": "Be brief."}, {"part_kind": "user-prompt", "content": "fire it"}]),
        ),
        message(
            "response",
            json!([{"part_kind": "tool-call", "tool_name": "search_tools", "tool_kind": "tool-search"}]),
        ),
        message("response", json!([call("load"), call("seal")])),
        message(
            "request",
            json!([
                {"part_kind": "tool-return", "tool_call_id": "load", "outcome": "success"},
                {"part_kind": "retry-prompt", "tool_call_id": "seal", "content": "Try again."},
                {"part_kind": "user-prompt", "content": ["This is file 1:", {"kind": "binary"}]},
            ]),
        ),
        message("response", json!([call("heat")])),
    ];
    assert_reads_messages("messages", &messages);
    assert_eq!(assert_reads(json!(messages).to_string()), ["c9"]);
}

#[test]
fn langchain_dumpd() {
    let dumped = |class, kwargs| json!({"lc": 1, "type": "constructor", "id": ["langchain_core", "messages", class], "kwargs": kwargs});
    let call = |name| json!({"name": name, "id": name, "type": "tool_call"});
    assert_reads_messages(
        "messages",
        &[
            dumped("SystemMessage", json!({"content": "Be brief."})),
            dumped("HumanMessage", json!({"content": "fire it"})),
            dumped(
                "AIMessage",
                json!({"content": [call("load")], "tool_calls": [call("load"), call("seal")]}),
            ),
            dumped(
                "ToolMessage",
                json!({"content": "full", "tool_call_id": "seal", "status": "error"}),
            ),
            dumped(
                "AIMessageChunk",
                json!({"content": "", "tool_calls": [call("heat")]}),
            ),
        ],
    );
}

#[test]
fn atif() {
    let call = |name| json!({"tool_call_id": name, "function_name": name});
    let steps = json!([
        {"step_id": 1, "source": "agent", "message": "", "tool_calls": [call("old")], "is_copied_context": true},
        {"step_id": 2, "source": "user", "message": "fire it"},
        {"step_id": 3, "source": "agent", "message": "", "tool_calls": [call("load"), call("seal")],
         "observation": {"results": [{"source_call_id": "seal", "content": "Error: full"}]}},
        {"step_id": 4, "source": "agent", "message": "", "tool_calls": [call("ToolSearch")]},
        {"step_id": 5, "source": "agent", "message": "", "tool_calls": [call("heat")]},
    ]);
    let trajectory = json!({"schema_version": "ATIF-v1.6", "session_id": "a1", "agent": {"name": "claude-code"}, "steps": steps});
    assert_eq!(assert_reads(trajectory.to_string()), ["a1"]);
}

#[test]
fn qwen_code() {
    let line = |uuid: u32, kind, parts| json!({"uuid": uuid.to_string(), "parentUuid": null, "sessionId": "q", "type": kind, "message": {"parts": parts}});
    let call = |id, name| json!({"functionCall": {"id": id, "name": name}});
    let (mut failure, mut note) = (
        line(3, "tool_result", json!([])),
        line(4, "user", json!([{"text": "A task ended."}])),
    );
    failure["toolCallResult"] = json!({"callId": "1", "status": "error"});
    note["subtype"] = json!("notification");
    assert_reads(jsonl(&[
        line(1, "user", json!([{"text": "fire it"}])),
        line(2, "assistant", json!([call("0", "load"), call("1", "seal")])),
        failure,
        note,
        line(5, "assistant", json!([call("0", "heat")])),
    ]));
}

#[test]
fn gemini_cli_as_a_document_and_as_lines_that_repeat_a_message() {
    let call = |name, status| json!({"id": name, "name": name, "status": status});
    let reply = |id, calls| json!({"id": id, "type": "gemini", "content": "", "toolCalls": calls});
    let messages = [
        json!({"id": "0", "type": "user", "content": [{"text": "<session_context>x</session_context>"}]}),
        json!({"id": "1", "type": "user", "content": "fire it\n--- Content from referenced files ---\nx"}),
        reply("2", json!([call("load", "success")])),
        reply("2", json!([call("load", "success"), call("seal", "error")])),
        json!({"id": "3", "type": "user", "content": [{"functionResponse": {"name": "load"}}]}),
        json!({"id": "4", "type": "info", "content": "Switched."}),
        reply("5", json!([call("heat", "success")])),
    ];
    let mut header = json!({"sessionId": "g", "projectHash": "0"});
    let lines =
        jsonl(&[header.clone()]) + &jsonl(&messages) + &jsonl(&[json!({"$set": {"messages": messages}})]);
    assert_eq!(assert_reads(lines), ["g"]);
    header["messages"] = json!(messages);
    assert_eq!(assert_reads(format!("{header:#}")), ["g"]);
}

#[test]
fn pi_without_what_a_fork_copied() {
    let entry = |second, message| json!({"type": "message", "timestamp": format!("2026-05-04T10:30:0{second}Z"), "message": message});
    let call = |name| json!({"type": "toolCall", "id": name, "name": name});
    let names = assert_reads(jsonl(&[
        json!({"type": "session", "id": "p", "cwd": "/", "timestamp": "2026-05-04T10:30:01Z", "parentSession": "old.jsonl"}),
        entry(0, json!({"role": "assistant", "content": [call("old")]})),
        json!({"type": "model_change", "modelId": "m"}),
        entry(2, json!({"role": "user", "content": "fire it"})),
        entry(
            3,
            json!({"role": "assistant", "content": [call("load"), call("seal")]}),
        ),
        entry(
            4,
            json!({"role": "toolResult", "toolCallId": "seal", "isError": true, "content": []}),
        ),
        entry(5, json!({"role": "assistant", "content": [call("heat")]})),
    ]));
    assert_eq!(names, ["p"]);
}

#[test]
fn copilot_cli_with_a_subagent_and_mcp_names() {
    let event = |kind, data| json!({"type": kind, "data": data});
    let request = |name| json!({"toolCallId": name, "name": name});
    let found = read(jsonl(&[
        event("session.start", json!({"sessionId": "s"})),
        event(
            "user.message",
            json!({"content": "fire it", "transformedContent": "<time/> fire it"}),
        ),
        event(
            "assistant.message",
            json!({"content": "", "toolRequests": [request("task"), request("gas-open")]}),
        ),
        event(
            "tool.execution_start",
            json!({"toolCallId": "gas-open", "toolName": "gas-open", "mcpServerName": "gas", "mcpToolName": "open"}),
        ),
        event(
            "assistant.message",
            json!({"content": "", "parentToolCallId": "task", "toolRequests": [request("grep")]}),
        ),
        event(
            "tool.execution_complete",
            json!({"toolCallId": "gas-open", "success": false}),
        ),
        event(
            "user.message",
            json!({"content": "How to glaze", "source": "skill-glaze"}),
        ),
        event("hook.start", json!({})),
        event(
            "tool.execution_start",
            json!({"toolCallId": "3", "toolName": "heat"}),
        ),
    ]));
    assert_eq!(found.sketches(), ["fire it: task+mcp__gas__open! heat", ": grep"]);
    assert_eq!(found.names(), ["s", "s/task"]);
}

#[test]
fn cursor_with_its_context_and_its_mcp_wrapper() {
    let line = |role, block| json!({"role": role, "message": {"content": [block]}});
    let log = jsonl(&[
        line(
            "user",
            json!({"type": "text", "text": "<timestamp>Noon</timestamp>\n<user_query>\nfire it\n</user_query>"}),
        ),
        line(
            "assistant",
            json!({"type": "tool_use", "name": "Read", "input": {}}),
        ),
        line(
            "assistant",
            json!({"type": "tool_use", "name": "CallMcpTool", "input": {"server": "gas", "toolName": "open"}}),
        ),
        json!({"type": "turn_ended"}),
    ]);
    assert_eq!(read(log).sketches(), ["fire it: Read mcp__gas__open"]);
}
