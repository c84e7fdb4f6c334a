//! The parts of a tool call's params and result, as plain JSON.

use serde_json::{Value, json};

/// rmcp takes only an object as arguments, so anything else travels under this key, to be parsed or
/// refused once the tool's schema is at hand.
pub(crate) const UNPARSED_ARGUMENTS: &str = "toolcue/unparsed";

pub(crate) const SEARCH: &str = "search_tools";
pub(crate) const CALL: &str = "call_tool";
pub(crate) const CALL_READ_ONLY: &str = "call_read_only_tool";
pub(crate) const OWN_TOOLS: [&str; 3] = [SEARCH, CALL, CALL_READ_ONLY];

pub(crate) fn text_result(text: String) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

/// A tool result that reports an error. The model sees it, whereas a client may hide a protocol error.
pub(crate) fn error_result(text: String) -> Value {
    let mut result = text_result(text);
    result["isError"] = json!(true);
    result
}

pub(crate) fn append_text(result: &mut Value, text: String) {
    let block = json!({"type": "text", "text": text});
    match &mut result["content"] {
        Value::Array(blocks) => blocks.push(block),
        other => *other = json!([block]),
    }
}

/// The items of a list in an object. There are none if the field is missing or is no list.
pub(crate) fn items<'a>(object: &'a Value, field: &str) -> &'a [Value] {
    object[field].as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn items_mut<'a>(object: &'a mut Value, field: &str) -> &'a mut [Value] {
    match object.get_mut(field) {
        Some(Value::Array(items)) => items,
        _ => &mut [],
    }
}
