use serde_json::{Value, json};
use toolcue_traces::read_messages;

use crate::{MAY_4, jsonl, read, sketch, times, try_read};

fn sketched(messages: Value) -> String {
    sketch(&read_messages(&messages).unwrap())
}

fn calling(calls: &[(&str, &str)]) -> Value {
    let calls = calls
        .iter()
        .map(|(id, name)| json!({"id": id, "type": "function", "function": {"name": name}}));
    json!({"role": "assistant", "content": null, "tool_calls": calls.collect::<Value>()})
}

fn result(id: &str, content: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": content})
}

fn chat() -> Vec<Value> {
    vec![
        json!({"role": "system", "content": "Be brief."}),
        json!({"role": "user", "content": [{"type": "text", "text": "fire it"}]}),
        calling(&[("1", "load"), ("2", "seal")]),
        result("2", "sealed"),
        result("1", r#"{"error":null,"note":"0 errors"}"#),
        calling(&[("1", "heat")]),
        result("1", "Error: no gas"),
        json!({"role": "assistant", "tool_calls": [{"id": "3", "custom": {"name": "jot"}}]}),
    ]
}

#[test]
fn a_chat_step_is_one_array_and_an_id_means_its_latest_call() {
    assert_eq!(sketched(chat().into()), "fire it: load+seal heat! jot");
}

#[test]
fn the_old_function_call_is_answered_by_name() {
    let messages = json!([
        {"role": "assistant", "function_call": {"name": "heat"}},
        {"role": "function", "name": "heat", "content": "{\"error\": \"no gas\"}"},
    ]);
    assert_eq!(sketched(messages), ": heat!");
}

#[test]
fn a_conversation_is_found_however_it_is_wrapped() {
    let (chat, wanted) = (chat(), "fire it: load+seal heat! jot");
    let (last, earlier) = chat.split_last().unwrap();
    let exchange = json!({"request": {"messages": earlier}, "response": {"choices": [{"message": last}]}});
    for log in [
        jsonl(&chat),
        json!(chat).to_string(),
        format!("{:#}", json!(chat)),
        format!("[\n{}\n]", json!({"messages": chat})),
        json!({"custom_id": "1", "body": {"messages": chat}}).to_string(),
        exchange.to_string(),
    ] {
        assert_eq!(read(&log).sketches(), [wanted], "{log}");
    }
}

#[test]
fn identical_runs_have_origins_of_their_own() {
    let run = json!({"messages": chat()});
    let found = read(jsonl(&[run.clone(), json!([run, run])]));
    let origins: Vec<_> = found
        .sessions
        .iter()
        .map(|session| session.origin.as_deref().unwrap())
        .collect();
    assert_eq!(origins, ["log:1", "log:2#1", "log:2#2"]);
}

#[test]
fn responses_items_pair_by_call_id_and_hosted_calls_stand_alone() {
    let found = read(jsonl(&[json!({
        "conversation": {"id": "c9"},
        "created_at": 1_777_890_600,
        "input": "fire it",
        "output": [
            {"type": "mcp_list_tools", "server_label": "gas", "tools": [{"name": "open"}]},
            {"type": "function_call", "id": "x", "call_id": "1", "name": "load", "namespace": "kiln"},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "and"}]},
            {"type": "function_call", "id": "y", "call_id": "2", "name": "seal"},
            {"type": "function_call_output", "call_id": "1", "output": "Error: full"},
            {"type": "mcp_call", "server_label": "gas", "name": "open", "error": "stuck"},
            {"type": "mcp_call", "server_label": "gas", "name": "open", "error": null},
            {"type": "web_search_call", "status": "completed"},
        ],
    })]));
    assert_eq!(
        found.sketches(),
        ["fire it: kiln__load!+seal gas__open! gas__open web_search"]
    );
    assert_eq!((found.names(), times(&found.sessions[0])[0]), (vec!["c9"], MAY_4));
}

#[test]
fn anthropic_results_start_no_turn_and_server_calls_stand_alone() {
    let messages = json!([
        {"role": "user", "content": "fire it"},
        {"role": "assistant", "content": [
            {"type": "server_tool_use", "id": "s", "name": "web_fetch"},
            {"type": "web_fetch_tool_result", "tool_use_id": "s",
             "content": {"type": "web_fetch_tool_result_error"}},
            {"type": "mcp_tool_use", "id": "m", "server_name": "gas", "name": "open"},
            {"type": "mcp_tool_result", "tool_use_id": "m", "is_error": false},
            {"type": "tool_use", "id": "1", "name": "load"},
            {"type": "tool_use", "id": "2", "name": "seal"},
        ]},
        {"role": "user", "content": [
            {"type": "text", "text": "Hurry."},
            {"type": "tool_result", "tool_use_id": "1", "content": "Error: is only a word here"},
            {"type": "tool_result", "tool_use_id": "2", "is_error": true},
        ]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "3", "name": "seal"}]},
        {"role": "user", "content": [{"type": "image"}]},
    ]);
    assert_eq!(
        sketched(messages),
        "fire it: web_fetch! gas__open load+seal! seal | :"
    );
}

#[test]
fn a_role_that_is_not_known_is_named_once() {
    let messages = |role| {
        [
            json!({"role": "system", "content": "Be brief."}),
            json!({"role": role, "content": "fire it"}),
            json!({"type": "reasoning", "summary": []}),
            json!({"role": "planner", "tool_calls": [{"name": "heat"}]}),
        ]
    };
    let logs = |role| {
        let listed = json!({"messages": messages(role)});
        [
            crate::jsonl(&messages(role)),
            crate::jsonl(&[listed.clone(), listed]),
        ]
    };
    for log in logs("user") {
        assert_eq!(crate::read(log).warnings, [""; 0]);
    }
    for role in ["ｕｓｅｒ", "usr"] {
        for found in logs(role).map(crate::read) {
            assert_eq!((found.warnings.len(), &*found.sketches()[0]), (1, ": heat"));
            assert!(
                found.warnings[0].contains(&format!("unknown role \"{role}\"")),
                "{found:?}"
            );
        }
    }
}

#[test]
fn roles_may_be_spelt_freely() {
    let mut call = calling(&[("1", "load")]);
    call["role"] = "planner".into();
    assert_eq!(
        sketched(json!([{"role": " User", "content": "fire it"}, call])),
        "fire it: load"
    );
}

#[test]
fn numbers_that_only_python_writes_cost_no_line() {
    let log = r#"{"loss": [NaN, -Infinity], "messages": [{"role": "user", "content": "\" NaN"}]}"#;
    assert_eq!(read(log).sketches(), ["\" NaN:"]);
}

#[test]
fn langchain_dictionaries_are_read() {
    let messages = json!([
        {"type": "human", "data": {"content": "fire it"}},
        {"type": "ai", "content": "", "tool_calls": [{"name": "load", "id": "1", "args": {}}]},
        {"type": "tool", "content": "full", "tool_call_id": "1", "status": "error"},
    ]);
    assert_eq!(sketched(messages), "fire it: load!");
}

#[test]
fn what_is_no_message_list_is_refused() {
    assert_eq!(sketched(json!([])), "");
    assert!(
        read_messages(&json!([1, 2]))
            .unwrap_err()
            .to_string()
            .contains("expected a list")
    );
    let nameless = json!([{"role": "assistant", "tool_calls": [{"id": "1"}]}]);
    assert_eq!(
        try_read(nameless.to_string()).unwrap().skipped,
        ["log:1: skipped: message 1: a tool call has no name"]
    );
}

#[test]
fn a_call_has_the_size_of_its_arguments_and_result_where_the_log_has_the_result() {
    let (arguments, result) = ("a".repeat(400), "r".repeat(4_000));
    let image = json!({"type": "image", "source": {"data": "x".repeat(90_000)}});
    let chat = json!([
        {"role": "assistant", "tool_calls": [
            {"id": "1", "function": {"name": "read", "arguments": arguments}},
            {"id": "2", "function": {"name": "read", "arguments": arguments}},
        ]},
        {"role": "tool", "tool_call_id": "1", "content": result},
    ]);
    let anthropic = json!([
        {"role": "assistant", "content": [
            {"type": "tool_use", "id": "1", "name": "read", "input": {"path": arguments}},
            {"type": "tool_use", "id": "2", "name": "read", "input": {}},
        ]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": result}, image]},
        ]},
    ]);
    let responses = json!([
        {"type": "function_call", "call_id": "1", "name": "read", "arguments": arguments},
        {"type": "function_call", "call_id": "2", "name": "read", "arguments": arguments},
        {"type": "function_call_output", "call_id": "1", "output": result},
    ]);
    for log in [chat, anthropic, responses] {
        let sizes: Vec<_> = read(log.to_string()).sessions[0]
            .calls()
            .map(|call| call.tokens)
            .collect();
        assert!(matches!(sizes[..], [Some(1_100..1_130), None]), "{sizes:?}");
    }
}
