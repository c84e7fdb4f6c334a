use serde_json::{Value, json};

use crate::{MAY_4, jsonl, read, times};

/// `path` is `trace/parent/span`. Times are nanoseconds apart, which a float would not tell apart.
fn span(path: &str, during: std::ops::Range<u64>, attributes: &[(&str, &str)]) -> Value {
    let [trace, parent, id] = path.split('/').collect::<Vec<_>>()[..] else {
        panic!("{path}")
    };
    let nanos = |offset| MAY_4 as u64 * 1_000 + offset;
    let attributes = attributes
        .iter()
        .map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}));
    json!({"traceId": trace, "parentSpanId": parent, "spanId": id,
           "attributes": attributes.collect::<Value>(),
           "startTimeUnixNano": nanos(during.start), "endTimeUnixNano": nanos(during.end).to_string()})
}

fn tool(path: &str, during: std::ops::Range<u64>, name: &str, more: &[(&str, &str)]) -> Value {
    span(
        path,
        during,
        &[
            &[
                ("gen_ai.operation.name", "execute_tool"),
                ("gen_ai.tool.name", name),
            ],
            more,
        ]
        .concat(),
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
            &[
                ("gen_ai.conversation.id", "c"),
                ("gen_ai.input.messages", &asking("fire it")),
            ],
        ),
        tool("t1/r/a", 1..5, "load", &[]),
        tool("t1/r/b", 2..3, "seal", &[]),
        tool("t1/r/b", 2..3, "seal", &[]),
        tool("t1/r/c", 5..9, "gas__open", &[]),
        tool(
            "t1/c/d",
            6..8,
            "open",
            &[("mcp.method.name", "tools/call"), ("error.type", "tool_error")],
        ),
        span(
            "t2/r/chat",
            30..31,
            &[
                ("gen_ai.conversation.id", "c"),
                ("gen_ai.input.messages", &asking("stop")),
            ],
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
    let found = read(batches(&[
        tool("t1//a", 1..2, "load", &[]),
        tool("t2//a", 1..2, "seal", &[]),
    ]));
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
    let spans = [
        span("t/b/a", 0..9, &[]),
        span("t/a/b", 0..9, &[]),
        tool("t/a/c", 1..2, "load", &[]),
    ];
    assert_eq!(read(batches(&spans)).sketches(), [": load"]);
}

#[test]
fn openinference_gives_sessions_requests_and_parallel_calls() {
    let kind = |kind| ("openinference.span.kind", kind);
    let state = json!({"messages": [["user", "earlier"], {"type": "human", "data": {"content": "fire it"}}]})
        .to_string();
    let spans = [
        span(
            "t1//r",
            0..20,
            &[kind("CHAIN"), ("input.value", &state), ("session.id", "s")],
        ),
        span(
            "t1/r/n1",
            1..6,
            &[kind("CHAIN"), ("input.value", "an inner node's input")],
        ),
        span("t1/r/n2", 1..6, &[kind("CHAIN")]),
        span(
            "t1/n1/a",
            2..5,
            &[kind("TOOL"), ("tool.name", "load"), ("input.value", "{}")],
        ),
        span("t1/n2/b", 3..5, &[kind("TOOL"), ("tool.name", "seal")]),
        span(
            "t2//llm",
            30..31,
            &[
                kind("LLM"),
                ("session.id", "s"),
                ("llm.input_messages.1.message.role", "user"),
                ("llm.input_messages.1.message.content", "stop"),
            ],
        ),
        span(
            "t2//c",
            32..33,
            &[
                kind("TOOL"),
                ("tool.name", "call_tool"),
                ("input.value", r#"{"name": "gas__close"}"#),
            ],
        ),
    ];
    let found = read(batches(&spans));
    assert_eq!(
        (found.sketches(), found.names()),
        (
            vec!["fire it: load+seal | stop: gas__close".to_owned()],
            vec!["s"]
        )
    );
}

#[test]
fn one_call_in_two_conventions_counts_once() {
    let spans = [
        span(
            "t//r",
            0..9,
            &[
                ("ai.operationId", "ai.generateText"),
                ("ai.prompt", r#"{"prompt": "fire it"}"#),
            ],
        ),
        span(
            "t/r/a",
            1..2,
            &[("ai.operationId", "ai.toolCall"), ("ai.toolCall.name", "load")],
        ),
        span(
            "t/r/b",
            3..6,
            &[
                ("ai.operationId", "ai.toolCall"),
                ("ai.toolCall.name", "open"),
                ("error.type", "x"),
            ],
        ),
        tool("t/b/c", 4..5, "open", &[("mcp.method.name", "tools/call")]),
    ];
    assert_eq!(read(batches(&spans)).sketches(), ["fire it: load open!"]);
}

#[test]
fn tempo_and_jaeger_hold_the_same_spans() {
    let spans = [
        tool("t//a", 1..2, "load", &[]),
        tool("t//b", 3..4, "seal", &[("error.type", "x")]),
    ];
    let jaeger = |id, start: u128, name, failed| {
        let tags = [
            ("gen_ai.operation.name", json!("execute_tool")),
            ("gen_ai.tool.name", json!(name)),
            ("error", json!(failed)),
        ];
        let tags = tags.map(|(key, value)| json!({"key": key, "value": value}));
        json!({"traceID": "t", "spanID": id, "startTime": (MAY_4 + start) as u64, "duration": 1, "tags": tags})
    };
    for log in [
        json!({"batches": [{"instrumentationLibrarySpans": [{"spans": spans}]}]}),
        json!({"trace": {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}}),
        json!({"data": [{"spans": [jaeger("b", 2, "seal", true), jaeger("a", 0, "load", false)]}]}),
    ] {
        let found = read(format!("{log:#}"));
        assert_eq!(
            (found.sketches(), times(&found.sessions[0])[0]),
            (vec![": load seal!".to_owned()], MAY_4)
        );
    }
}

#[test]
fn langfuse_traces_and_bare_observations() {
    let observed = |name, second, level| {
        json!({"id": name, "traceId": "t", "type": "TOOL", "name": name, "level": level, "input": "{}",
               "startTime": format!("2026-05-04T10:30:0{second}Z")})
    };
    let observations = [observed("seal", 2, "ERROR"), observed("load", 1, "DEFAULT")];
    let mut trace =
        json!({"id": "t", "sessionId": "s", "input": {"messages": [{"role": "user", "content": "fire it"}]}});
    let downloaded = json!({"trace": trace, "observations": observations});
    trace["observations"] = json!(observations);
    for log in [downloaded, trace] {
        let found = read(log.to_string());
        assert_eq!(
            (found.sketches(), found.names()),
            (vec!["fire it: load seal!".to_owned()], vec!["s"])
        );
    }
    for log in [jsonl(&observations), json!({"data": observations}).to_string()] {
        assert_eq!(read(log).sketches(), [": load seal!"]);
    }
}
