//! What differs between the modern protocol (2026-07-28 and later) and the old ones, which have `initialize`?

use rmcp::model::Implementation;
use rmcp::service::{RequestContext, RoleServer};
use serde_json::{Value, json};

use super::content::{append_text, items, items_mut};

const CACHEABLE_METHODS: [&str; 5] = [
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
];
const MODERN_RESULT_FIELDS: [&str; 3] = ["resultType", "ttlMs", "cacheScope"];

/// How the gateway introduces itself, to either side.
pub(crate) fn identity() -> Implementation {
    Implementation::new("toolcue", env!("CARGO_PKG_VERSION"))
}

pub(crate) fn is_modern(context: &RequestContext<RoleServer>) -> bool {
    context
        .protocol_version()
        .is_some_and(|version| !version.has_initialize())
}

/// Whether this result asks the client to repeat its request with some input.
pub(crate) fn needs_input(result: &Value) -> bool {
    result["resultType"] == "input_required"
}

/// Adds what the modern protocol requires of a result.
pub(crate) fn make_modern(result: &mut Value, method: &str) {
    let Some(fields) = result.as_object_mut() else {
        return;
    };
    let is_complete = *fields.entry("resultType").or_insert(json!("complete")) == "complete";
    if is_complete && CACHEABLE_METHODS.contains(&method) {
        fields.entry("ttlMs").or_insert(json!(0));
        fields.entry("cacheScope").or_insert(json!("private"));
    }
}

/// Takes out what the old protocols forbid in a result. There, structured content must be an object.
pub(crate) fn make_old(result: &mut Value) {
    let Some(fields) = result.as_object_mut() else {
        return;
    };
    fields.retain(|key, _| !MODERN_RESULT_FIELDS.contains(&key.as_str()));
    if fields
        .get("structuredContent")
        .is_some_and(|structured| !structured.is_object())
    {
        let structured = fields.shift_remove("structuredContent").unwrap_or_default();
        let is_in_text = items(result, "content")
            .iter()
            .any(|block| is_text_of(block, &structured));
        if !structured.is_null() && !is_in_text {
            append_text(result, structured.to_string());
        }
    }
    for tool in items_mut(result, "tools")
        .iter_mut()
        .filter_map(Value::as_object_mut)
    {
        tool.retain(|key, schema| key != "outputSchema" || schema["type"] == "object");
    }
}

fn is_text_of(block: &Value, value: &Value) -> bool {
    let Some(text) = block["text"].as_str() else {
        return false;
    };
    serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
}
