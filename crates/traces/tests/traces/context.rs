//! The text around calls, in each format of messages.

use serde_json::{Value, json};
use toolcue_traces::read_messages;

/// The system prompt, what was said with the call, its result, and the reply before the next request.
fn context(messages: &Value) -> [String; 4] {
    let session = read_messages(messages).unwrap();
    let call = &session.turns[0].calls[0];
    [
        &session.system_prompt,
        &call.said,
        &call.result,
        &session.turns[1].before,
    ]
    .map(String::clone)
}

#[test]
fn every_format_gives_the_same_text() {
    let (ask, yes) = (
        json!({"role": "user", "content": "Rain?"}),
        json!({"role": "user", "content": "Yes"}),
    );
    let (system, offer) = (
        json!({"role": "system", "content": "Be brief."}),
        json!({"role": "assistant", "content": "Shall I?"}),
    );
    let looking = json!({"type": "text", "text": "Looking."});
    let formats = [
        json!([system, ask,
            {"role": "assistant", "content": "Looking.", "tool_calls": [{"id": "1", "function": {"name": "f"}}]},
            {"role": "tool", "tool_call_id": "1", "content": "Wet"}, offer, yes]),
        json!({"instructions": "Be brief.", "input": [ask,
            {"role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
            {"type": "function_call", "call_id": "1", "name": "f"},
            {"type": "function_call_output", "call_id": "1", "output": "Wet"}, offer, yes]}),
        json!({"system": [{"type": "text", "text": "Be brief."}], "messages": [ask,
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "Hm."}, looking, {"type": "tool_use", "id": "1", "name": "f"}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": [
                {"type": "image", "source": {"data": "AAAA"}}, {"type": "text", "text": "Wet"}]}]}, offer, yes]}),
        json!({"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": [ask,
            {"role": "model", "parts": [
                {"text": "Hm.", "thought": true}, {"text": "Looking."}, {"functionCall": {"name": "f"}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"output": "Wet"}}}]},
            {"role": "model", "parts": [{"text": "Shall I?"}]}, yes]}),
        json!([system, ask,
            {"role": "assistant", "content": [
                {"type": "reasoning", "text": "Hm."}, looking, {"type": "tool-call", "toolCallId": "1", "toolName": "f"}]},
            {"role": "tool", "content": [
                {"type": "tool-result", "toolCallId": "1", "output": {"type": "text", "value": "Wet"}}]}, offer, yes]),
        json!([system, ask, {"role": "assistant", "parts": [
            looking, {"type": "tool-f", "toolCallId": "1", "state": "output-available", "output": "Wet"},
            {"type": "step-start"}, {"type": "text", "text": "Shall I?"}]}, yes]),
        json!([{"type": "system", "content": "Be brief."}, {"type": "human", "content": "Rain?"},
            {"type": "ai", "content": [looking], "tool_calls": [{"id": "1", "name": "f"}]},
            {"type": "tool", "tool_call_id": "1", "content": "Wet"},
            {"type": "ai", "content": "Shall I?"}, {"type": "human", "content": "Yes"}]),
        json!([
            {"kind": "request", "instructions": "Be brief.", "parts": [{"part_kind": "user-prompt", "content": "Rain?"}]},
            {"kind": "response", "parts": [{"part_kind": "text", "content": "Looking."},
                {"part_kind": "tool-call", "tool_call_id": "1", "tool_name": "f"}]},
            {"kind": "request", "instructions": "Be brief.", "parts": [
                {"part_kind": "tool-return", "tool_call_id": "1", "content": "Wet"}]},
            {"kind": "response", "parts": [{"part_kind": "text", "content": "Shall I?"}]},
            {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Yes"}]}]),
    ];
    for messages in formats {
        assert_eq!(
            context(&messages),
            ["Be brief.", "Looking.", "Wet", "Shall I?"],
            "{messages}"
        );
    }
}

#[test]
fn only_what_a_route_reads_is_kept() {
    let long = format!("start {} end", "é".repeat(5_000));
    let messages = json!([{"role": "system", "content": long}, {"role": "user", "content": "Rain?"},
        {"role": "assistant", "content": long, "tool_calls": [{"id": "1", "name": "f"}]},
        {"role": "tool", "tool_call_id": "1", "content": {"rows": [long], "count": 1}},
        {"role": "assistant", "content": long}, {"role": "user", "content": "Yes"}]);
    let [system, said, result, before] = context(&messages);
    assert_eq!(
        [system.len(), said.len(), result.len(), before.len()],
        [4_000, 1_000, 1_000, 1_000]
    );
    assert!(said.starts_with("start") && result.starts_with(r#"{"rows":["start"#) && before.ends_with("end"));
}
