//! What is not plainly a call or a request is never taken for one.

use std::io::Read;

use serde_json::json;
use toolcue_traces::LogReader;

use crate::{Found, jsonl, read, refusal};

#[test]
fn a_result_in_a_user_message_is_no_request() {
    for result in [
        "<tool_response>secret</tool_response>",
        "Observation: secret",
        "[mix] Result: secret",
    ] {
        let log = json!([
            {"role": "user", "content": "go"},
            {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "mix"}}]},
            {"role": "user", "content": result},
            {"role": "assistant", "tool_calls": [{"id": "2", "function": {"name": "pour"}}]},
        ]);
        assert_eq!(read(log.to_string()).sketches(), ["go: mix pour"]);
    }
}

#[test]
fn text_where_a_result_belongs_is_left_out_with_a_warning() {
    let log = json!([
        {"role": "user", "content": "go"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "mix"}]},
        {"role": "user", "content": "secret"},
    ]);
    let found = read(log.to_string());
    assert_eq!(found.sketches(), ["go: mix"]);
    assert!(found.warnings[0].contains("may be results"));
}

#[test]
fn the_start_and_the_end_of_a_call_count_once() {
    for table in [
        "session,tool,event\n1,mix,tool_start\n1,,llm_end\n1,mix,tool_end\n1,mix,toolStart\n1,mix,tool_error\n",
        "session,tool,status\n1,mix,started\n1,mix,ok\n1,mix,started\n1,mix,failed\n",
        "session,name,type\n1,gpt,llm\n1,mix,tool\n1,mix,tool_result\n1,mix,tool\n1,mix,tool_error\n",
        "case,activity,lifecycle:transition,error\n1,mix,start\n1,mix,complete\n1,mix,complete,jam\n",
    ] {
        assert_eq!(read(table).sketches(), [": mix mix!"], "{table}");
    }
    let events =
        ["tool_execution_start", "tool_execution_end"].map(|kind| json!({"type": kind, "toolName": "mix"}));
    assert_eq!(read(jsonl(&events)).sketches(), [": mix"]);
}

#[test]
fn a_column_that_only_sorts_the_tools_changes_nothing() {
    assert_eq!(
        read("session,tool,type\n1,mix,mcp\n1,mix,write\n").sketches(),
        [": mix mix"]
    );
}

#[test]
fn a_file_in_an_unknown_format_is_refused_with_the_cause() {
    let asked = json!({"role": "user", "content": "go"});
    for (log, cause) in [
        ("session,name\n1,Dana\n".to_owned(), "call that column tool"),
        (
            "session,tool,event\n1,mix,tool_call\n1,mix,tool_vetted\n".to_owned(),
            "\"tool_vetted\"",
        ),
        (
            jsonl(&[asked, json!({"type": "tool_ran", "what": "mix"})]),
            "\"tool_ran\"",
        ),
        (
            jsonl(&[json!({"type": "click", "sessionId": "1"})]),
            "holds no sessions",
        ),
    ] {
        assert!(refusal(&log).contains(cause), "{}", refusal(&log));
    }
}

#[test]
fn a_hosts_report_of_progress_is_no_call() {
    let call = json!({"type": "tool_use", "id": "1", "name": "Bash"});
    let log = jsonl(&[
        json!({"type": "assistant", "session_id": "s", "message": {"content": [call]}}),
        json!({"type": "tool_progress", "session_id": "s", "tool_name": "Bash", "tool_use_id": "1"}),
    ]);
    assert_eq!(read(log).sketches(), [": Bash"]);
}

#[test]
fn a_file_that_would_fill_the_memory_is_refused() {
    assert!(refusal(format!("session,tool\n1,mix{}\n", ",".repeat(9_000_000))).contains("cells"));
    // Two requests that take turns are kept once in the table, and once for each turn in its session.
    let rows = ["a", "b"]
        .map(|letter| format!("1,mix,{}\n", letter.repeat(4 << 20)))
        .concat();
    let mut table: Box<dyn Read> = Box::new(&b"session,tool,request\n"[..]);
    for _ in 0..45 {
        table = Box::new(table.chain(rows.as_bytes()));
    }
    let error = LogReader::new().read(table, "log", |item| Found::default().add(item));
    assert!(error.unwrap_err().to_string().contains("1024 MiB of memory"));
}
