//! Reading the fields of a JSON record, any of which may be missing or of another type.

use std::borrow::Cow;

use serde_json::Value;
use toolcue_catalog::internal::{MAX_VALUES, has_at_most};

/// Up to this many keys, comparing each is quicker than hashing one.
const MAX_SCANNED_KEYS: usize = 24;

/// The field's value, or null.
pub(super) fn get<'a>(object: &'a Value, key: &str) -> &'a Value {
    let found = match object {
        Value::Object(fields) if fields.len() <= MAX_SCANNED_KEYS => {
            fields.iter().find(|(own, _)| *own == key).map(|(_, value)| value)
        }
        _ => object.get(key),
    };
    found.unwrap_or(&Value::Null)
}

/// The value under the first of these keys that has one, or null.
pub(super) fn first<'a>(object: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter()
        .map(|key| get(object, key))
        .find(|value| !value.is_null())
        .unwrap_or(&Value::Null)
}

/// The field's value, unless it is missing, empty or not text.
pub(super) fn field<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    get(object, key).as_str().filter(|text| !text.is_empty())
}

pub(super) fn first_field<'a>(object: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| field(object, key))
}

/// An id, which some programs write as a number.
pub(super) fn id(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// A count or a time, which some programs write as text or with a decimal point.
pub(super) fn whole_number(value: &Value) -> Option<u64> {
    value
        .as_u64()
        .or_else(|| value.as_str()?.parse().ok())
        .or_else(|| Some(value.as_f64()? as u64))
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether an error field holds anything.
pub(super) fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty() && text != "0",
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

/// A value that may have been written as JSON inside a string. Other text stays as it is.
pub(super) fn unquoted(value: &Value) -> Cow<'_, Value> {
    // The nested JSON gets a smaller limit, because the record around it is in memory too.
    let text = value.as_str().filter(|text| has_at_most(text, MAX_VALUES / 4));
    text.and_then(|text| serde_json::from_str(text).ok())
        .map_or(Cow::Borrowed(value), Cow::Owned)
}

/// A tool's name after its server or namespace.
pub(super) fn qualified(server: Option<&str>, tool: &str) -> String {
    match server {
        Some(server) => format!("{}__{tool}", server.strip_suffix("__").unwrap_or(server)),
        None => tool.to_owned(),
    }
}

/// The name that hosts give to a tool of an MCP server.
pub(super) fn mcp_name(server: Option<&str>, tool: &str) -> String {
    format!("mcp__{}", qualified(server, tool))
}
