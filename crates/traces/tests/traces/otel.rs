use serde_json::{Value, json};

use crate::{MAY_4, jsonl, read, times};

/// `path` is `trace/parent/span`. Times are nanoseconds apart, which a float would not tell apart.
fn span(path: &str, during: std::ops::Range<u64>, attributes: &[(&str, &str)]) -> Value {
    let [trace, parent, id] = path.split('/').collect::<Vec<_>>()[..] else { panic!("{path}") };
    let nanos = |offset| MAY_4 as u64 * 1_000 + offset;
    let attributes =
        attributes.iter().map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}));
    json!({"traceId": trace, "parentSpanId": parent, "spanId": id,
           "attributes": attributes.collect::<Value>(),
           "startTimeUnixNano": nanos(during.start), "endTimeUnixNano": nanos(during.end).to_string()})
}

fn tool(path: &str, during: std::ops::Range<u64>, name: &str, more: &[(&str, &str)]) -> Value {
    span(
        path,
        during,
        &[&[("gen_ai.operation.name", "execute_tool"), ("gen_ai.tool.name", name)], more].concat(),
    )
}

fn asking(text: &str) -> String {
    let said = |text| json!({"role": "user", "parts": [{"type": "text", "content": text}]});
    json!([said("earlier"), said(text), {"role": "user", "parts": [{"type": "tool_call_response"}]}])
        .to_string()
}

fn batches(spans: &[Value]) -> String {
    jsonl(
        &spans
            .iter()
            .map(|span| json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}))
            .collect::<Vec<_>>(),
    )
}

#[test]
fn spans_in_any_order_give_the_same_session() {
    let mut refused = tool("t2/r/e", 31..32, "cool", &[]);
    refused["status"] = json!({"code": 2});
    let mut spans = vec![
        span(
            "t1//r",
            0..20,
            &[("gen_ai.conversation.id", "c"), ("gen_ai.input.messages", &asking("fire it"))],
        ),
        tool("t1/r/a", 1..5, "load", &[]),
        tool("t1/r/b", 2..3, "seal", &[]),
        tool("t1/r/b", 2..3, "seal", &[]),
        tool("t1/r/c", 5..9, "gas__open", &[]),
        tool("t1/c/d", 6..8, "open", &[("mcp.method.name", "tools/call"), ("error.type", "tool_error")]),
        span(
            "t2/r/chat",
            30..31,
            &[("gen_ai.conversation.id", "c"), ("gen_ai.input.messages", &asking("stop"))],
        ),
        refused,
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..20 {
        random.shuffle(&mut spans);
        let found = read(batches(&spans));
        assert_eq!(found.sketches(), ["fire it: load+seal gas__open! | stop: cool!"]);
        assert_eq!((found.names(), times(&found.sessions[0])[0]), (vec!["c"], MAY_4));
    }
}

#[test]
fn a_trace_without_a_conversation_is_a_session() {
    let found = read(batches(&[tool("t1//a", 1..2, "load", &[]), tool("t2//a", 1..2, "seal", &[])]));
    assert_eq!(found.names(), ["t1", "t2"]);
}

#[test]
fn an_agent_under_a_tool_makes_calls_of_its_own() {
    let agent = span("t/a/b", 2..8, &[("gen_ai.operation.name", "invoke_agent")]);
    let inner = tool("t/b/c", 3..4, "grep", &[("mcp.method.name", "tools/call")]);
    assert_eq!(
        read(batches(&[tool("t//a", 1..9, "delegate", &[]), agent, inner])).sketches(),
        [": delegate grep"]
    );
}

#[test]
fn an_error_status_is_read_in_each_spelling() {
    for code in [json!(2), json!(2.0), json!("2"), json!("STATUS_CODE_ERROR")] {
        let mut span = tool("t//a", 1..2, "load", &[]);
        span["status"] = json!({"code": code});
        assert_eq!(read(batches(&[span])).sketches(), [": load!"]);
    }
}

#[test]
fn a_cycle_of_parents_ends() {
    let spans = [span("t/b/a", 0..9, &[]), span("t/a/b", 0..9, &[]), tool("t/a/c", 1..2, "load", &[])];
    assert_eq!(read(batches(&spans)).sketches(), [": load"]);
}
