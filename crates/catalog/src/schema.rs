//! The searchable words of a JSON Schema.

use std::collections::HashSet;

use serde_json::Value;

/// Finds what a local `$ref` such as `#/$defs/Person` points to.
pub(crate) fn lookup<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = reference.strip_prefix('#')?;
    let unescaped = || pointer.replace("%7B", "{").replace("%7D", "}").replace("%20", " ");
    root.pointer(pointer).or_else(|| root.pointer(&unescaped()))
}

/// Collects parameter names, descriptions and enum values at any depth, and the references that lead
/// nowhere. Each part of the schema is read once, however often it is referred to.
pub(crate) fn words(root: &Value) -> (String, Vec<String>) {
    let (mut text, mut dangling) = (String::new(), Vec::new());
    let mut add = |words: &str| {
        text.push_str(words);
        text.push('\n');
    };
    let mut seen = HashSet::new();
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        if !seen.insert(std::ptr::from_ref(node)) {
            continue;
        }
        if let Some(items) = node.as_array() {
            pending.extend(items);
        }
        for (key, value) in node.as_object().into_iter().flatten() {
            match (key.as_str(), value) {
                ("description" | "const", Value::String(words)) => add(words),
                ("enum", Value::Array(values)) => values.iter().filter_map(Value::as_str).for_each(&mut add),
                ("properties", Value::Object(properties)) => {
                    properties.keys().for_each(|name| add(name));
                    pending.extend(properties.values());
                }
                ("patternProperties", Value::Object(properties)) => pending.extend(properties.values()),
                ("$ref", Value::String(reference)) => match lookup(root, reference) {
                    Some(target) => pending.push(target),
                    None => dangling.push(reference.clone()),
                },
                ("items" | "prefixItems" | "additionalProperties", _)
                | ("anyOf" | "oneOf" | "allOf" | "then" | "else", _) => pending.push(value),
                _ => {}
            }
        }
    }
    (text, dangling)
}

/// Respells Gemini's `"type": "STRING"` as JSON Schema's `"type": "string"`.
pub(crate) fn lowercase_types(node: &mut Value) {
    const SHOUTED: [&str; 7] = ["OBJECT", "STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "NULL"];
    match node {
        Value::Array(items) => items.iter_mut().for_each(lowercase_types),
        Value::Object(fields) => {
            for (key, value) in fields {
                match (key.as_str(), value) {
                    ("type", Value::String(kind)) if SHOUTED.contains(&kind.as_str()) => {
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
