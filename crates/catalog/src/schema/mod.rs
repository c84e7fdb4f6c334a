//! The JSON Schema of a tool's parameters: finding its words, and putting it into a form that providers accept.

pub(crate) mod flatten;
pub(crate) mod references;
pub(crate) mod rename;
pub(crate) mod repair;
mod words;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

pub(crate) use self::words::words;

type Object = Map<String, Value>;

/// What a keyword holds, if it holds further schemas.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    Schema,
    List,
    Map,
}

fn holds(keyword: &str) -> Option<Holds> {
    match keyword {
        "items"
        | "additionalProperties"
        | "not"
        | "if"
        | "then"
        | "else"
        | "contains"
        | "propertyNames"
        | "unevaluatedItems"
        | "unevaluatedProperties"
        | "contentSchema" => Some(Holds::Schema),
        "anyOf" | "oneOf" | "allOf" | "prefixItems" => Some(Holds::List),
        "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => Some(Holds::Map),
        _ => None,
    }
}

/// Visits a schema and then each schema inside it. Data, such as a `default`, is not entered.
pub(crate) fn walk(schema: &mut Value, visit: &mut impl FnMut(&mut Object)) {
    let Value::Object(fields) = schema else { return };
    visit(fields);
    for (keyword, value) in fields {
        match (holds(keyword), value) {
            (None, _) => {}
            (Some(_), Value::Array(list)) => list.iter_mut().for_each(|inner| walk(inner, visit)),
            (Some(Holds::Map), Value::Object(map)) => map.values_mut().for_each(|inner| walk(inner, visit)),
            (Some(_), inner) => walk(inner, visit),
        }
    }
}

/// Finds what a local `$ref` such as `#/$defs/Person` points to.
pub(crate) fn lookup<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = reference.strip_prefix('#')?;
    root.pointer(pointer)
        .or_else(|| root.pointer(&percent_decode_str(pointer).decode_utf8_lossy()))
}

/// Whether `type` is this one, or a list that has it.
pub(crate) fn has_type(schema: &Object, wanted: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|kind| kind == wanted),
        kind => kind.is_some_and(|kind| kind == wanted),
    }
}

/// Says in the description what the schema can no longer say in keywords.
fn append_description(schema: &mut Object, note: &str) {
    let text = match schema.get("description").and_then(Value::as_str) {
        Some(text) if !text.is_empty() => format!("{text}\n{note}"),
        _ => note.to_owned(),
    };
    schema.insert("description".to_owned(), text.into());
}

/// Respells Gemini's `"type": "STRING"` as JSON Schema's `"type": "string"`.
pub(crate) fn lowercase_types(node: &mut Value) {
    const UPPER_CASE: [&str; 7] = [
        "OBJECT", "STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "NULL",
    ];
    match node {
        Value::Array(items) => items.iter_mut().for_each(lowercase_types),
        Value::Object(fields) => {
            for (key, value) in fields {
                match (key.as_str(), value) {
                    ("type", Value::String(kind)) if UPPER_CASE.contains(&kind.as_str()) => {
                        kind.make_ascii_lowercase();
                    }
                    ("properties", Value::Object(all)) => all.values_mut().for_each(lowercase_types),
                    ("items" | "anyOf", inner) => lowercase_types(inner),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}
