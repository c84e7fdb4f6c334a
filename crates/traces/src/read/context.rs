//! The text around calls, as much of it as a route reads.

use serde_json::Value;
use toolcue_cooccur::Link;
use toolcue_cooccur::internal::{CONTEXT_BYTES, SYSTEM_PROMPT_BYTES, head, tail};

use super::fields::{field, first, get};

/// Where the formats' messages and parts hold what is inside them.
const CONTENT_KEYS: [&str; 9] = [
    "text", "content", "parts", "output", "response", "result", "value", "json", "error",
];
/// Parts that are not for the user, or not words.
const UNSPOKEN: [&str; 8] = [
    "thinking",
    "reasoning",
    "image",
    "image_url",
    "input_image",
    "file",
    "audio",
    "media",
];

#[derive(Default)]
pub(super) struct Context {
    system_prompt: String,
    /// What the assistant has written since the last call or request.
    reply: String,
    /// What it wrote with the latest step.
    said: String,
}

impl Context {
    /// Some formats repeat the system prompt with every request.
    pub(super) fn instruct(&mut self, content: &Value) {
        let mut text = String::new();
        add_words(content, &mut text, SYSTEM_PROMPT_BYTES);
        if !self.system_prompt.contains(&text) {
            add_line(&text, &mut self.system_prompt, SYSTEM_PROMPT_BYTES);
        }
    }

    pub(super) fn say(&mut self, content: &Value) {
        add_words(content, &mut self.reply, usize::MAX);
    }

    pub(super) fn take_reply(&mut self) -> String {
        tail(&std::mem::take(&mut self.reply), CONTEXT_BYTES).to_owned()
    }

    /// The text for a call with this link. The calls of one step share theirs.
    pub(super) fn take_said(&mut self, link: Link) -> String {
        let reply = std::mem::take(&mut self.reply);
        if link != Link::Together || !reply.is_empty() {
            self.said = head(&reply, CONTEXT_BYTES).to_owned();
        }
        self.said.clone()
    }

    pub(super) fn into_system_prompt(self) -> String {
        self.system_prompt
    }
}

/// The start of a result. Structured data is given as JSON, since its keys say what it is about.
pub(super) fn result_start(result: &Value) -> String {
    let mut text = String::new();
    add_result(result, &mut text);
    text
}

fn add_result(value: &Value, text: &mut String) {
    if text.len() >= CONTEXT_BYTES || is_unspoken(value) {
        return;
    }
    let inside = first(value, &CONTENT_KEYS);
    let is_wrapper = ["type", "part_kind", "name", "toolUseId"]
        .iter()
        .any(|key| field(value, key).is_some())
        || value.as_object().is_some_and(|fields| fields.len() == 1);
    match value {
        Value::Null => {}
        Value::String(words) => add_line(words, text, CONTEXT_BYTES),
        Value::Array(items) => items.iter().for_each(|item| add_result(item, text)),
        _ if is_wrapper && !inside.is_null() => add_result(inside, text),
        _ => add_line(&value.to_string(), text, CONTEXT_BYTES),
    }
}

/// Adds the words of a text, a text part, or a list of those.
fn add_words(content: &Value, text: &mut String, max_bytes: usize) {
    match content {
        Value::String(words) => add_line(words, text, max_bytes),
        Value::Array(parts) => parts.iter().for_each(|part| add_words(part, text, max_bytes)),
        _ if is_unspoken(content) => {}
        _ if field(content, "type").or(field(content, "part_kind")) == Some("text") => {
            add_words(first(content, &["text", "content"]), text, max_bytes);
        }
        Value::Object(_) => add_words(first(content, &["text", "parts"]), text, max_bytes),
        _ => {}
    }
}

fn is_unspoken(part: &Value) -> bool {
    get(part, "thought") == true || field(part, "type").is_some_and(|kind| UNSPOKEN.contains(&kind))
}

fn add_line(line: &str, text: &mut String, max_bytes: usize) {
    if !text.is_empty() && !line.is_empty() && text.len() < max_bytes {
        text.push('\n');
    }
    text.push_str(head(line, max_bytes.saturating_sub(text.len())));
}
