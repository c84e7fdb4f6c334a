//! About how many tokens a call's arguments or its result took.

use serde_json::Value;

/// Usual for English text and for JSON. A tokenizer would be many times slower than the rest of reading.
const BYTES_PER_TOKEN: usize = 4;
/// These hold images and files in base64, which a model is not charged for by length.
const BINARY_KEYS: [&str; 5] = ["data", "bytes", "image", "image_url", "file_data"];

pub(super) fn tokens(value: &Value) -> u32 {
    u32::try_from(text_bytes(value) / BYTES_PER_TOKEN).unwrap_or(u32::MAX)
}

pub(super) fn text_bytes(value: &Value) -> usize {
    match value {
        Value::Null => 0,
        Value::Bool(_) | Value::Number(_) => BYTES_PER_TOKEN,
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(text_bytes).sum(),
        Value::Object(fields) => {
            let is_binary = |key: &str, value: &Value| {
                BINARY_KEYS.contains(&key) && (value.is_string() || key == "image_url")
            };
            let text = fields.iter().filter(|(key, value)| !is_binary(key, value));
            text.map(|(key, value)| key.len() + text_bytes(value)).sum()
        }
    }
}
