//! The traces of LangSmith, MLflow and the OpenAI Agents SDK.

use serde_json::{Value, json};

use crate::{jsonl, read};

fn at(second: u32) -> String {
    format!("2026-05-04T10:30:{second:02}Z")
}

#[test]
fn langsmith_runs_are_grouped_by_thread_and_not_by_project() {
    let run = |id: &str, kind: &str, parent: Option<&str>, second, inputs: Value| {
        json!({"id": id, "name": id, "run_type": kind, "parent_run_id": parent, "trace_id": "root", "session_id": "project",
            "start_time": at(second), "end_time": at(second + 2), "inputs": inputs, "extra": {"metadata": {"thread_id": "s"}}})
    };
    let mut runs = [
        run("c", "tool", Some("root"), 9, json!({})),
        run("b", "tool", Some("node"), 3, json!({})),
        run("a", "tool", Some("node"), 2, json!({})),
        run("node", "chain", Some("root"), 1, json!({"input": "secret"})),
        run("root", "chain", None, 0, json!({"messages": [["user", "go"]]})),
    ];
    runs[0]["error"] = json!("jammed");
    let found = read(jsonl(&runs));
    assert_eq!(found.sketches(), ["go: a+b c!"]);
    assert_eq!(found.names(), ["s"]);
    assert_eq!(read(jsonl(&runs[..4])).sketches(), [": a+b c!"]);
}

#[test]
fn only_the_tool_runs_of_a_table_of_spans_are_calls() {
    let langsmith = "id,name,run_type,trace_id,parent_run_id,session_id,error,inputs\n\
        1,graph,chain,1,,p,,\"{\"\"input\"\":\"\"go\"\"}\"\n2,gpt,llm,1,1,p,,\n3,mix,tool,1,1,p,jam,\n4,pour,tool,4,,p,,\n";
    assert_eq!(read(langsmith).sketches(), ["go: mix!", ": pour"]);
    let langfuse = format!(
        "id,traceId,parentObservationId,type,name,startTime\n1,t,,GENERATION,gpt,{0}\n2,t,1,TOOL,mix,{0}\n",
        at(1)
    );
    assert_eq!(read(langfuse).sketches(), [": mix"]);
}

#[test]
fn the_traces_of_an_openai_agents_group_are_one_session() {
    let trace = |id: &str, second, error: Value| {
        let span = |own: &str, data: Value, error: &Value| json!({"object": "trace.span", "id": own, "trace_id": id, "started_at": at(second), "span_data": data, "error": error});
        jsonl(&[
            json!({"object": "trace", "id": id, "workflow_name": "w", "group_id": "s"}),
            span(
                "1",
                json!({"type": "generation", "input": [{"role": "user", "content": id}]}),
                &Value::Null,
            ),
            span("2", json!({"type": "function", "name": "mix"}), &error),
        ])
    };
    let found = read(trace("go", 1, Value::Null) + &trace("again", 2, json!({"message": "no"})));
    assert_eq!(found.sketches(), ["go: mix | again: mix!"]);
    assert_eq!(found.names(), ["s"]);
}

#[test]
fn mlflow_traces_are_read_in_both_schemas() {
    let root = json!({"mlflow.spanType": "\"UNKNOWN\"", "mlflow.spanInputs": "{\"question\": \"go\"}"});
    let (tool, metadata) = (
        json!({"mlflow.spanType": "\"TOOL\""}),
        json!({"mlflow.trace.session": "s"}),
    );
    let new = json!({"info": {"trace_metadata": metadata}, "data": {"spans": [
        {"trace_id": "t", "span_id": "1", "name": "run", "attributes": root},
        {"trace_id": "t", "span_id": "2", "parent_span_id": "1", "name": "mix", "attributes": tool, "status": {"code": "STATUS_CODE_ERROR"}},
    ]}});
    let old = json!({"info": {"request_metadata": metadata}, "data": {"spans": [
        {"context": {"trace_id": "t", "span_id": "1"}, "name": "run", "attributes": root},
        {"context": {"trace_id": "t", "span_id": "2"}, "parent_id": "1", "name": "mix", "attributes": tool, "status_code": "ERROR"},
    ]}});
    for found in [new, old].map(|trace| read(trace.to_string())) {
        assert_eq!(found.sketches(), ["go: mix!"]);
        assert_eq!(found.names(), ["s"]);
    }
}
