//! An assistant's message, its calls and their results, in Chat Completions and in Messages.

use serde_json::{Value, json};

use super::exact;
use crate::wire::read::items;
use crate::{Api, ToolCall};

/// Stands between the texts of two rounds, where a message has only one text.
pub(super) const PARAGRAPH: &str = "\n\n";

/// One round's reply.
pub(super) struct Said {
    pub(super) message: Value,
    pub(super) usage: Value,
    /// Whether it ran out of tokens.
    pub(super) is_cut: bool,
    /// How many of its first calls the client has been given already.
    pub(super) streamed_calls: usize,
}

/// How the client's reply ends.
pub(super) struct Ending {
    /// All of its calls.
    pub(super) calls: Vec<Value>,
    /// Text in place of calls that nobody answers.
    pub(super) notice: Option<&'static str>,
    /// What the model wrote in the hidden rounds.
    pub(super) hidden_tokens: u64,
    /// Whether it is anything but the model's only reply, as that was.
    pub(super) is_changed: bool,
}

impl Ending {
    /// The input stays that of the last round, since clients take it for the size of their context.
    pub(super) fn add_output(&self, usage: Option<&mut Value>) {
        for (key, count) in usage.and_then(Value::as_object_mut).into_iter().flatten() {
            if let ("output_tokens" | "completion_tokens" | "total_tokens", Some(own)) =
                (&**key, count.as_u64())
            {
                *count = own.saturating_add(self.hidden_tokens).into();
            }
        }
    }

    /// A reply without calls must not say that it waits for results.
    pub(super) fn correct_reason(&self, reason: Option<&mut Value>) {
        match reason.filter(|_| self.notice.is_some()) {
            Some(reason) if reason == "tool_use" => *reason = "end_turn".into(),
            Some(reason) if reason == "tool_calls" => *reason = "stop".into(),
            _ => {}
        }
    }
}

pub(super) fn is_cut(reason: &Value) -> bool {
    matches!(
        reason.as_str(),
        Some("length" | "max_tokens" | "model_context_window_exceeded")
    )
}

pub(super) fn is_call(block: &Value) -> bool {
    block["type"] == "tool_use"
}

pub(super) fn calls(message: &Value) -> impl Iterator<Item = &Value> {
    let blocks = items(&message["content"]).iter().filter(|block| is_call(block));
    blocks.chain(items(&message["tool_calls"]))
}

/// Keeps the calls that pass, as they are left.
pub(super) fn retain_calls(message: &mut Value, mut keeps: impl FnMut(&mut Value) -> bool) {
    if let Some(Value::Array(blocks)) = message.get_mut("content") {
        blocks.retain_mut(|block| !is_call(block) || keeps(block));
    }
    if let Some(Value::Array(calls)) = message.get_mut("tool_calls") {
        calls.retain_mut(|call| !call.is_object() || keeps(call));
    }
}

/// `None` for a call of anything but a function. Arguments that are no JSON are null.
pub(super) fn read_call(call: &Value) -> Option<ToolCall> {
    let (name, arguments) = match &call["function"] {
        function @ Value::Object(_) => {
            let arguments = match &function["arguments"] {
                Value::String(text) => parse_arguments(text),
                Value::Null => json!({}),
                other => other.clone(),
            };
            (&function["name"], arguments)
        }
        _ => (&call["name"], call["input"].clone()),
    };
    Some(ToolCall {
        id: call["id"].as_str().unwrap_or_default().to_owned(),
        name: name.as_str()?.to_owned(),
        arguments,
        answer: None,
        is_error: false,
    })
}

pub(super) fn parse_arguments(text: &str) -> Value {
    match text.trim() {
        "" => json!({}),
        text => exact::parse(text.as_bytes()).unwrap_or_default(),
    }
}

/// Its other fields stay, such as Gemini's `thought_signature`.
pub(super) fn rewrite_call(call: &mut Value, name: &str, arguments: Value) {
    if call["function"].is_object() {
        call["function"]["name"] = name.into();
        call["function"]["arguments"] = exact::text(&arguments).into();
    } else {
        (call["name"], call["input"]) = (name.into(), arguments);
    }
}

/// A message in Chat Completions, and in Messages a block of one.
pub(super) fn result(api: Api, call: &ToolCall) -> Value {
    match api {
        Api::Messages => {
            json!({"type": "tool_result", "tool_use_id": call.id, "content": call.answer, "is_error": call.is_error})
        }
        _ => json!({"role": "tool", "tool_call_id": call.id, "content": call.answer}),
    }
}

pub(super) fn add_text(message: &mut Value, text: &str) {
    match &mut message["content"] {
        Value::Array(blocks) => blocks.push(json!({"type": "text", "text": text})),
        Value::String(own) if !own.is_empty() => *own += &format!("{PARAGRAPH}{text}"),
        content => *content = text.into(),
    }
}

/// Takes out what a reply may have and a request may not.
pub(super) fn tidy(message: &mut Value) {
    message["role"] = "assistant".into();
    if let Value::Object(fields) = message {
        fields.retain(|key, value| key == "content" || !(value.is_null() || *value == json!([])));
    }
    if let Some(Value::Array(blocks)) = message.get_mut("content") {
        blocks.retain(|block| block["type"] != "text" || block["text"] != "");
    }
    retain_calls(message, |call| {
        call.as_object_mut().and_then(|call| call.shift_remove("index"));
        if let Some(read) = read_call(call).filter(|read| !read.arguments.is_object()) {
            rewrite_call(call, &read.name, json!({}));
        }
        true
    });
}

pub(super) fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

/// Tells whether anything is left of it.
pub(super) fn remove_thinking(message: &mut Value) -> bool {
    // Claude's thinking comes through Chat Completions in these.
    if let Value::Object(fields) = message {
        fields.retain(|key, _| key != "reasoning_details" && key != "thinking_blocks");
    }
    let Some(Value::Array(blocks)) = message.get_mut("content") else {
        return true;
    };
    let was_empty = blocks.is_empty();
    blocks.retain(|block| !is_thinking(block));
    was_empty || !blocks.is_empty()
}
