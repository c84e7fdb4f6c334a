//! Turns the dialects of OpenAPI, Gemini, older drafts and hand-written tools into JSON Schema 2020-12.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Holds, Object, append_description, has_type, holds, walk};

/// Each JSON Schema type, and the names that programming languages give it.
const TYPE_NAMES: [(&str, &[&str]); 7] = [
    ("string", &["str", "text", "enum", "char"]),
    ("object", &["dict", "map", "hashmap", "dictionary"]),
    ("integer", &["int", "long", "int32", "int64"]),
    ("number", &["float", "double", "decimal"]),
    ("boolean", &["bool"]),
    ("array", &["list", "tuple", "set", "arraylist"]),
    ("null", &["none", "nonetype"]),
];
/// Strings with a `format`, which some catalogs give as types.
const STRING_FORMATS: [(&str, &str); 4] = [
    ("file", "binary"),
    ("binary", "binary"),
    ("datetime", "date-time"),
    ("uuid", "uuid"),
];
/// How Gemini's Python SDK spells keywords.
const SNAKE_CASE: [(&str, &str); 8] = [
    ("any_of", "anyOf"),
    ("additional_properties", "additionalProperties"),
    ("min_items", "minItems"),
    ("max_items", "maxItems"),
    ("min_length", "minLength"),
    ("max_length", "maxLength"),
    ("min_properties", "minProperties"),
    ("max_properties", "maxProperties"),
];

/// Translates keywords from other dialects into JSON Schema 2020-12, and drops those whose values make no sense.
pub(crate) fn repair(schema: &mut Value) {
    walk(schema, &mut |fields| {
        // Most schemas need no repair. This check saves time, because every definition is converted to count its
        // tokens.
        if fields
            .iter()
            .all(|(keyword, value)| is_valid(keyword, value) && !needs_reading(keyword, value))
        {
            return;
        }
        fields.retain(|keyword, value| !value.is_null() || matches!(keyword.as_str(), "default" | "const"));
        respell_keywords(fields);
        fields
            .iter_mut()
            .for_each(|(keyword, value)| coerce(keyword, value));
        repair_type(fields);
        repair_bounds(fields);
        repair_required(fields);
        repair_dependencies(fields);
        fields.retain(|keyword, value| is_valid(keyword, value));
        repair_nullable(fields);
    });
}

/// Whether the keyword is allowed, but means something in another dialect that 2020-12 would ignore.
fn needs_reading(keyword: &str, value: &Value) -> bool {
    match keyword {
        "nullable" | "dependencies" => true,
        "properties" => value
            .as_object()
            .into_iter()
            .flatten()
            .any(|(_, inner)| inner["required"] == true),
        _ => SNAKE_CASE.iter().any(|(snake, _)| *snake == keyword),
    }
}

/// Whether 2020-12 allows this value. It allows any for a keyword that it does not know.
fn is_valid(keyword: &str, value: &Value) -> bool {
    let is_type = |name: &Value| TYPE_NAMES.iter().any(|(kind, _)| name == kind);
    match holds(keyword) {
        Some(Holds::Schema) => return is_schema(value),
        Some(Holds::List) => {
            return value
                .as_array()
                .is_some_and(|all| !all.is_empty() && all.iter().all(is_schema));
        }
        Some(Holds::Map) => return value.as_object().is_some_and(|all| all.values().all(is_schema)),
        None => {}
    }
    match keyword {
        "type" => match value {
            Value::Array(names) => !names.is_empty() && names.iter().all(is_type) && is_name_set(value),
            name => is_type(name),
        },
        "description" | "title" | "format" | "pattern" | "$ref" | "$dynamicRef" | "$schema" | "$comment"
        | "contentEncoding" | "contentMediaType" => value.is_string(),
        "required" => is_name_set(value),
        "dependentRequired" => value.as_object().is_some_and(|all| all.values().all(is_name_set)),
        "enum" | "examples" => value.is_array(),
        "multipleOf" => value.as_f64().is_some_and(|step| step > 0.0),
        _ if is_bound(keyword) => value.is_number(),
        _ if is_count(keyword) => value
            .as_f64()
            .is_some_and(|count| count >= 0.0 && count.fract() == 0.0),
        _ if is_flag(keyword) => value.is_boolean(),
        "$id" => value
            .as_str()
            .is_some_and(|id| !id.trim_end_matches('#').contains('#')),
        "$anchor" | "$dynamicAnchor" => value.as_str().is_some_and(|name| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
            name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && name.chars().all(is_allowed)
        }),
        // Older drafts' keywords. Without `$recursiveRef`, any value is allowed where it stood.
        "additionalItems" | "$recursiveAnchor" | "$recursiveRef" => false,
        _ => true,
    }
}

fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}

fn is_name_set(value: &Value) -> bool {
    let mut seen = HashSet::new();
    value.as_array().is_some_and(|names| {
        names
            .iter()
            .all(|name| name.as_str().is_some_and(|name| seen.insert(name)))
    })
}

fn is_bound(keyword: &str) -> bool {
    matches!(
        keyword,
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf"
    )
}

fn is_count(keyword: &str) -> bool {
    let counted = keyword.strip_prefix("min").or(keyword.strip_prefix("max"));
    matches!(counted, Some("Items" | "Length" | "Properties" | "Contains"))
}

fn is_flag(keyword: &str) -> bool {
    matches!(keyword, "uniqueItems" | "deprecated" | "readOnly" | "writeOnly")
}

fn respell_keywords(fields: &mut Object) {
    let rename = |fields: &mut Object, old: &str, new: &str| {
        if let Some(value) = fields.shift_remove(old) {
            fields.entry(new).or_insert(value);
        }
    };
    for (snake, camel) in SNAKE_CASE {
        rename(fields, snake, camel);
    }
    // Before 2020-12, a list under `items` was a tuple.
    if fields.get("items").is_some_and(Value::is_array) {
        rename(fields, "items", "prefixItems");
        rename(fields, "additionalItems", "items");
    }
}

/// Gives a value the type that its keyword takes, where it can mean only one thing.
fn coerce(keyword: &str, value: &mut Value) {
    match (holds(keyword), &mut *value) {
        (Some(Holds::Map), Value::Object(all)) => all.values_mut().for_each(coerce_to_schema),
        (Some(Holds::List), Value::Array(all)) => all.iter_mut().for_each(coerce_to_schema),
        (Some(Holds::Schema), Value::String(_)) => coerce_to_schema(value),
        // Protocol buffers write 64-bit integers as text.
        (None, Value::String(text)) if is_bound(keyword) || is_count(keyword) || is_flag(keyword) => {
            if let Ok(number) = text.parse() {
                *value = Value::Number(number);
            } else if let Ok(flag) = text.parse() {
                *value = Value::Bool(flag);
            }
        }
        (None, Value::String(_)) if matches!(keyword, "examples" | "required") => *value = json!([value]),
        _ => {}
    }
}

/// A bare text in a schema's place is its type, or else describes it.
fn coerce_to_schema(value: &mut Value) {
    match value {
        Value::Object(_) | Value::Bool(_) => {}
        Value::String(text) if standard_type(text).is_some() => *value = json!({"type": text}),
        Value::String(text) => *value = json!({"description": text}),
        _ => *value = json!({}),
    }
}

/// The type that a name such as `STRING`, `int` or `List[str]` starts with.
fn standard_type(name: &str) -> Option<&'static str> {
    let word = name
        .trim()
        .split(['[', '(', '<', ',', '.'])
        .next()?
        .trim_end()
        .to_ascii_lowercase();
    TYPE_NAMES
        .iter()
        .find(|(kind, others)| *kind == word || others.contains(&&*word))
        .map(|(kind, _)| *kind)
}

fn repair_type(fields: &mut Object) {
    let Some(written) = fields
        .get("type")
        .filter(|written| !is_valid("type", written))
        .cloned()
    else {
        return;
    };
    let names = written
        .as_array()
        .map_or(std::slice::from_ref(&written), Vec::as_slice);
    let (mut types, mut is_known) = (Vec::new(), true);
    for name in names.iter().map(|name| name.as_str().unwrap_or("null")) {
        let format = STRING_FORMATS
            .iter()
            .find(|(kind, _)| name.eq_ignore_ascii_case(kind));
        if let Some((_, format)) = format {
            fields.entry("format").or_insert(json!(format));
        }
        let kind = standard_type(name).or(format.map(|_| "string"));
        let says_more = kind.is_none() || name.contains(['[', '(', '<', ',']);
        if says_more && !["any", "type_unspecified", ""].contains(&&*name.to_ascii_lowercase()) {
            append_description(fields, &format!("Type: {name}"));
        }
        is_known &= kind.is_some();
        types.extend(kind.filter(|kind| !types.contains(kind)));
    }
    // What stays invalid is dropped, and any type is then allowed.
    if is_known && (written.is_string() || written.is_array()) {
        fields["type"] = if let [only] = types[..] {
            json!(only)
        } else {
            json!(types)
        };
    }
}

/// Draft 4 and OpenAPI 3.0 make a bound exclusive by a flag beside it.
fn repair_bounds(fields: &mut Object) {
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if fields.get(exclusive) == Some(&Value::Bool(true))
            && let Some(bound) = fields.shift_remove(inclusive)
        {
            fields[exclusive] = bound;
        }
    }
}

/// Draft 3 marks a property as required on the property itself.
fn repair_required(fields: &mut Object) {
    let listed = fields
        .get("required")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let properties = fields
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    let marked = properties
        .filter(|(_, schema)| schema["required"] == true)
        .map(|(name, _)| name.as_str());
    let mut seen = HashSet::new();
    let names: Vec<Value> = listed
        .chain(marked)
        .filter(|name| seen.insert(*name))
        .map(Value::from)
        .collect();
    if !names.is_empty() {
        fields.insert("required".to_owned(), names.into());
    }
}

fn repair_dependencies(fields: &mut Object) {
    let Some(Value::Object(dependencies)) = fields.shift_remove("dependencies") else {
        return;
    };
    for (name, dependency) in dependencies {
        let keyword = if dependency.is_array() {
            "dependentRequired"
        } else {
            "dependentSchemas"
        };
        if let Value::Object(all) = fields.entry(keyword).or_insert(json!({})) {
            all.insert(name, dependency);
        }
    }
}

/// OpenAPI 3.0 and Gemini allow null by a flag.
fn repair_nullable(fields: &mut Object) {
    if fields.shift_remove("nullable") != Some(Value::Bool(true)) || has_type(fields, "null") {
        return;
    }
    let rules = ["$ref", "allOf", "anyOf", "oneOf", "not", "const"];
    if rules.iter().any(|rule| fields.contains_key(*rule)) {
        let is_beside = |keyword: &str| {
            matches!(
                keyword,
                "description" | "title" | "default" | "$defs" | "definitions"
            )
        };
        let (beside, inner): (Object, Object) = std::mem::take(fields)
            .into_iter()
            .partition(|(keyword, _)| is_beside(keyword));
        *fields = beside;
        fields.insert("anyOf".to_owned(), json!([inner, {"type": "null"}]));
        return;
    }
    match fields.get_mut("type") {
        Some(Value::Array(types)) => types.push(json!("null")),
        Some(kind) => *kind = json!([kind, "null"]),
        None => {}
    }
    if let Some(Value::Array(values)) = fields.get_mut("enum")
        && !values.contains(&Value::Null)
    {
        values.push(Value::Null);
    }
}
