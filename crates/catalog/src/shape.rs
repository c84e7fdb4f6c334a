//! Where each provider's definitions keep a tool's name and schema.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use crate::Provider;

const WRAPPERS: [&str; 3] = ["function", "custom", "toolSpec"];
const SCHEMA_KEYS: [&str; 5] = [
    "inputSchema",
    "input_schema",
    "parameters",
    "parametersJsonSchema",
    "parameters_json_schema",
];

pub(crate) fn name_of(definition: &Value) -> Option<&str> {
    body_of(definition)["name"]
        .as_str()
        .filter(|name| !name.trim().is_empty())
}

fn wrapper_of(definition: &Value) -> Option<&'static str> {
    WRAPPERS
        .into_iter()
        .find(|&wrapper| definition[wrapper]["name"].is_string())
}

pub(crate) fn body_of(definition: &Value) -> &Value {
    wrapper_of(definition).map_or(definition, |wrapper| &definition[wrapper])
}

pub(crate) fn body_mut(definition: &mut Value) -> &mut Value {
    match wrapper_of(definition) {
        Some(wrapper) => &mut definition[wrapper],
        None => definition,
    }
}

pub(crate) fn schema_key_of(body: &Value) -> Option<&'static str> {
    SCHEMA_KEYS.into_iter().find(|&key| body[key].is_object())
}

pub(crate) fn schema_of(body: &Value) -> Option<Cow<'_, Value>> {
    let Some(key) = schema_key_of(body) else {
        return body["arguments"]
            .as_array()
            .map(|arguments| Cow::Owned(schema_of_list(arguments)));
    };
    // Bedrock wraps the schema once more.
    Some(Cow::Borrowed(
        body[key]
            .get("json")
            .filter(|inner| inner.is_object())
            .unwrap_or(&body[key]),
    ))
}

/// Docker's MCP registry lists arguments as `{name, type, items, desc, optional}`.
fn schema_of_list(arguments: &[Value]) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for argument in arguments {
        let (Some(name), Some(fields)) = (argument["name"].as_str(), argument.as_object()) else {
            continue;
        };
        let mut schema = Map::new();
        for (key, value) in fields.iter().filter(|(_, value)| *value != "") {
            match key.as_str() {
                "name" | "optional" | "required" => {}
                "desc" => _ = schema.insert("description".to_owned(), value.clone()),
                _ => _ = schema.insert(key.clone(), value.clone()),
            }
        }
        let is_new = properties
            .insert(name.to_owned(), Value::Object(schema))
            .is_none();
        if is_new && argument["optional"] != true && argument["required"] != false {
            required.push(name);
        }
    }
    json!({"type": "object", "properties": properties, "required": required})
}

pub(crate) fn shape_of(definition: &Value) -> Option<Provider> {
    let has = |key: &str| definition[key].is_object();
    match (wrapper_of(definition), definition["type"].as_str()) {
        (Some("toolSpec"), _) => None,
        (Some(_), kind) => kind.map(|_| Provider::OpenAi),
        _ if has("inputSchema") => Some(Provider::Mcp),
        _ if has("input_schema") => Some(Provider::Anthropic),
        (_, Some("function" | "custom")) => Some(Provider::OpenAiResponses),
        // Anthropic's own tools have a dated type and no schema.
        (_, Some(kind)) if kind.ends_with(|c: char| c.is_ascii_digit()) => Some(Provider::Anthropic),
        _ if has("parametersJsonSchema") || definition["parameters"]["type"] == "OBJECT" => {
            Some(Provider::Gemini)
        }
        _ => None,
    }
}
