//! Streams of events, in which a call starts in one record and ends in another.

use std::fs;

use serde_json::{Value, json};
use toolcue_traces::LogReader;

use crate::{Found, jsonl, read};

fn hook(event: &str, tool: &str, id: Option<&str>) -> Value {
    json!({"session_id": "s", "hook_event_name": event, "tool_name": tool, "tool_use_id": id, "prompt": "go"})
}

#[test]
fn hook_events_count_a_call_once_and_join_those_that_overlap() {
    let events = [
        ("UserPromptSubmit", ""),
        ("PreToolUse", "blocked"),
        ("PreToolUse", "a"),
        ("PermissionRequest", "a"),
        ("PreToolUse", "b"),
        ("PostToolUse", "b"),
        ("PostToolUse", "a"),
        ("PreToolUse", "ToolSearch"),
        ("PostToolUse", "ToolSearch"),
        ("PreToolUse", "c"),
        ("PostToolUseFailure", "c"),
    ];
    let all = events.map(|(event, tool)| hook(event, tool, Some(tool)));
    assert_eq!(read(jsonl(&all)).sketches(), ["go: blocked a+b c!"]);
    let only = |prefix| {
        let kept = events.iter().filter(|(event, _)| event.starts_with(prefix));
        read(jsonl(&Vec::from_iter(
            kept.map(|(event, tool)| hook(event, tool, None)),
        )))
        .sketches()
    };
    assert_eq!([only("Pre"), only("Post")], [[": blocked a b c"], [": b a c!"]]);
}

#[test]
fn geminis_hook_events_have_no_ids() {
    let mut events = [
        "BeforeAgent",
        "BeforeTool",
        "AfterTool",
        "BeforeTool",
        "AfterTool",
    ]
    .map(|event| hook(event, "a", None));
    events[4]["tool_response"] = json!({"error": {"message": "no"}});
    assert_eq!(read(jsonl(&events)).sketches(), ["go: a a!"]);
}

#[test]
fn a_resumed_codex_exec_uses_its_ids_again() {
    let run = |item: Value| {
        jsonl(&[
            json!({"type": "thread.started", "thread_id": "t"}),
            json!({"type": "turn.started"}),
            json!({"type": "item.started", "item": item}),
            json!({"type": "item.completed", "item": item}),
            json!({"type": "turn.completed"}),
        ])
    };
    let log = run(json!({"id": "item_0", "type": "mcp_tool_call", "server": "kiln", "tool": "fire"}))
        + &run(json!({"id": "item_0", "type": "command_execution", "error": null, "exit_code": 2}));
    let found = read(log);
    assert_eq!(found.sketches(), [": mcp__kiln__fire | : exec_command!"]);
    assert_eq!(found.names(), ["t"]);
}

#[test]
fn geminis_stream_is_one_session() {
    let found = read(jsonl(&[
        json!({"type": "init", "session_id": "s", "model": "m"}),
        json!({"type": "message", "timestamp": "2026-05-04T10:30:00Z", "role": "user", "content": "go"}),
        json!({"type": "tool_use", "tool_name": "a", "tool_id": "1"}),
        json!({"type": "tool_use", "tool_name": "b", "tool_id": "2"}),
        json!({"type": "tool_result", "tool_id": "1", "status": "error"}),
        json!({"type": "result", "status": "success"}),
    ]));
    assert_eq!(found.sketches(), ["go: a!+b"]);
    assert_eq!(found.names(), ["s"]);
}

#[test]
fn opencode_leaves_out_the_files_that_it_attached() {
    let message =
        |role: &str, parts: Value| json!({"info": {"sessionID": "s", "role": role}, "parts": parts});
    let tool = |name: &str, status: &str| json!({"type": "tool", "tool": name, "callID": name, "state": {"status": status}});
    let log = json!({"info": {"id": "s"}, "messages": [
        message("user", json!([{"type": "text", "text": "go"}, {"type": "text", "text": "secret", "synthetic": true}])),
        message("assistant", json!([tool("a", "completed"), tool("b", "error"), {"type": "step-start"}, tool("c", "completed")])),
        message("user", json!([{"type": "compaction"}])),
    ]});
    assert_eq!(read(log.to_string()).sketches(), ["go: a+b! c"]);
}

#[test]
fn goose_is_read_from_an_export() {
    let log = json!({"id": "s", "working_dir": "/", "message_count": 4, "conversation": [
        {"role": "user", "content": [{"type": "text", "text": "go"}]},
        {"role": "assistant", "content": [{"type": "toolRequest", "id": "1", "toolCall": {"status": "success", "value": {"name": "kiln__fire"}}}]},
        {"role": "user", "content": [{"type": "toolResponse", "id": "1", "toolResult": {"status": "success", "value": {"isError": true}}}]},
        {"role": "user", "content": [{"type": "text", "text": "a summary"}], "metadata": {"userVisible": false}},
    ]});
    let found = read(log.to_string());
    assert_eq!(found.sketches(), ["go: kiln__fire!"]);
    assert_eq!(found.names(), ["s"]);
}

#[test]
fn a_folder_of_openhands_events_is_one_session() {
    let action = |tool: &str, reply: &str| json!({"kind": "ActionEvent", "source": "agent", "tool_name": tool, "tool_call_id": tool, "llm_response_id": reply});
    let events = [
        json!({"kind": "MessageEvent", "source": "user", "llm_message": {"content": [{"type": "text", "text": "go"}]}}),
        action("a", "1"),
        action("b", "1"),
        json!({"kind": "ObservationEvent", "source": "environment", "tool_name": "a", "tool_call_id": "a", "observation": {}}),
        json!({"kind": "AgentErrorEvent", "source": "agent", "tool_name": "b", "tool_call_id": "b"}),
        action("c", "2"),
    ];
    assert_eq!(read(json!(events).to_string()).sketches(), ["go: a+b! c"]);
    let (folder, mut found) = (tempfile::tempdir().unwrap(), Found::default());
    fs::create_dir_all(folder.path().join("s/events")).unwrap();
    for (number, event) in (8..).zip(events) {
        let file = folder.path().join(format!("s/events/event-{number}-x.json"));
        fs::write(file, event.to_string()).unwrap();
    }
    LogReader::new()
        .read_path(&folder, |item| found.add(item))
        .unwrap();
    assert_eq!(found.sketches(), ["go: a+b! c"]);
    assert_eq!(found.names(), ["s"]);
}

#[test]
fn an_older_openhands_trajectory_is_read() {
    let call = json!({"function_name": "execute_bash", "tool_call_id": "1"});
    let log = json!([
        {"source": "user", "action": "message", "args": {"content": "go"}},
        {"source": "user", "action": "recall", "args": {"query": "go"}},
        {"source": "agent", "action": "run", "args": {}, "tool_call_metadata": call},
        {"source": "agent", "observation": "run", "extras": {"metadata": {"exit_code": 1}}, "tool_call_metadata": call},
    ]);
    assert_eq!(read(log.to_string()).sketches(), ["go: execute_bash!"]);
}

#[test]
fn adk_takes_requests_only_from_the_user() {
    let event = |author: &str, role: &str, part: Value| json!({"invocationId": "1", "author": author, "content": {"role": role, "parts": [part]}});
    let log = json!({"id": "s", "appName": "kiln", "events": [
        event("user", "user", json!({"text": "go"})),
        event("potter", "model", json!({"functionCall": {"id": "1", "name": "fire"}})),
        event("potter", "model", json!({"functionCall": {"id": "2", "name": "adk_request_confirmation"}})),
        event("user", "user", json!({"functionResponse": {"id": "2", "name": "adk_request_confirmation"}})),
        event("potter", "user", json!({"functionResponse": {"id": "1", "name": "fire", "response": {"error": "no"}}})),
        event("potter", "user", json!({"text": "secret"})),
    ]});
    assert_eq!(read(log.to_string()).sketches(), ["go: fire!"]);
}

#[test]
fn an_autogen_team_counts_each_call_once() {
    let (calls, results) = (
        json!([{"id": "1", "name": "fire", "arguments": "{}"}]),
        json!([{"call_id": "1", "name": "fire", "content": "secret", "is_error": true}]),
    );
    let agent = json!({"type": "AssistantAgentState", "llm_context": {"messages": [
        {"type": "UserMessage", "source": "user", "content": "go"},
        {"type": "UserMessage", "source": "glazer", "content": "secret"},
        {"type": "AssistantMessage", "source": "potter", "content": calls},
        {"type": "FunctionExecutionResultMessage", "content": results},
    ]}});
    let thread = json!([
        {"type": "TextMessage", "source": "user", "content": "go"},
        {"type": "ToolCallRequestEvent", "source": "potter", "content": calls},
        {"type": "ToolCallExecutionEvent", "source": "potter", "content": results},
        {"type": "ToolCallSummaryMessage", "source": "potter", "content": "secret", "tool_calls": calls},
    ]);
    let team = json!({"type": "TeamState", "agent_states": {
        "potter": {"type": "ChatAgentContainerState", "agent_state": agent},
        "manager": {"type": "RoundRobinManagerState", "message_thread": thread},
    }});
    for log in [agent, json!({"messages": thread}), team] {
        assert_eq!(read(log.to_string()).sketches(), ["go: fire!"]);
    }
}

#[test]
fn an_autogen_call_without_a_name_is_reported() {
    let request = |call| json!({"type": "ToolCallRequestEvent", "source": "potter", "content": [call]});
    let log = jsonl(&[
        request(json!({"id": "1", "name": "fire", "arguments": "{}"})),
        request(json!({"id": "2", "arguments": "{}"})),
    ]);
    assert_eq!(crate::try_read(log).unwrap().skipped.len(), 1);
}
