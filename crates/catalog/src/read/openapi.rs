//! OpenAPI 3 and Swagger 2: each operation becomes one tool in MCP's shape.

use std::collections::{HashMap, VecDeque};

use serde_json::{Map, Value, json};

use crate::schema::lookup;
use crate::{CatalogError, Notice, Tool};

const METHODS: [&str; 8] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];
/// In a large API every schema reaches every other, and no model wants them all with each tool.
const MAX_SHARED_SCHEMAS: usize = 64;
const MAX_EXPANDED_BYTES: usize = 512 << 20;

pub(super) fn operations(
    document: &Value,
    origin: &str,
    tools: &mut Vec<Tool>,
    notices: &mut Vec<Notice>,
) -> Result<(), CatalogError> {
    let mut expanded = 0;
    for (path, item) in document["paths"].as_object().into_iter().flatten() {
        let mut problems = Vec::new();
        let item = follow(document, item, &mut problems);
        for method in METHODS.into_iter().filter(|&method| item[method].is_object()) {
            let definition = definition(document, path, item, method, &mut problems);
            expanded += definition.to_string().len();
            if expanded > MAX_EXPANDED_BYTES {
                let reason = format!("references expand past the limit of {} MiB", MAX_EXPANDED_BYTES >> 20);
                return Err(CatalogError::TooLarge { origin: origin.to_owned(), reason });
            }
            let tags = item[method]["tags"].as_array().into_iter().flatten().filter_map(Value::as_str);
            tools.push(Tool::from_definition(&definition)?.with_tags(tags));
        }
        problems.sort();
        problems.dedup();
        notices.extend(problems.into_iter().map(|problem| Notice::new(origin, format!("{path}: {problem}"))));
    }
    Ok(())
}

fn definition(document: &Value, path: &str, item: &Value, method: &str, problems: &mut Vec<String>) -> Value {
    let operation = &item[method];
    let name = text(&operation["operationId"])
        .map_or_else(|| format!("{} {path}", method.to_uppercase()), str::to_owned);
    let summary = text(&operation["summary"]).or(text(&item["summary"]));
    let details = text(&operation["description"]).or(text(&item["description"]));
    let description = match (summary, details) {
        (Some(summary), Some(details)) if !details.starts_with(summary) => format!("{summary}\n{details}"),
        _ => details.or(summary).unwrap_or_default().to_owned(),
    };

    let mut inputs = Inputs::default();
    let listed = [item, operation].into_iter().filter_map(|level| level["parameters"].as_array()).flatten();
    for parameter in listed.map(|parameter| follow(document, parameter, problems)) {
        if let Some(name) = parameter["name"].as_str() {
            inputs.add(name, parameter);
        }
    }
    let body = follow(document, &operation["requestBody"], problems);
    if body.is_object() {
        inputs.add("body", body);
    }
    let mut schema = json!({"type": "object", "properties": inputs.properties});
    let is_required = |name: &&String| inputs.places[*name].1;
    let required: Vec<_> = inputs.properties.keys().filter(is_required).collect();
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    attach_shared_schemas(document, &mut schema, problems);

    let mut definition = json!({"name": name, "description": description, "inputSchema": schema});
    if matches!(method, "get" | "head") {
        definition["annotations"] = json!({"readOnlyHint": true});
    }
    definition
}

#[derive(Default)]
struct Inputs<'a> {
    properties: Map<String, Value>,
    /// Where each property is sent, and whether it is required.
    places: HashMap<String, (&'a str, bool)>,
}

impl<'a> Inputs<'a> {
    /// A later parameter replaces an earlier one, as an operation's replaces its path's. One of the same
    /// name that is sent elsewhere is another parameter, and takes its place as a prefix.
    fn add(&mut self, name: &str, parameter: &'a Value) {
        let place = parameter["in"].as_str().unwrap_or("request");
        let is_taken = self.places.get(name).is_some_and(|&(other, _)| other != place);
        let name = if is_taken { format!("{place}_{name}") } else { name.to_owned() };
        let content = parameter["content"].as_object();
        let media = content.and_then(|all| all.get("application/json").or(all.values().next()));
        let mut schema = media.unwrap_or(parameter)["schema"].as_object().cloned().unwrap_or_default();
        // Swagger 2 puts a plain parameter's schema on the parameter itself.
        for key in ["type", "format", "items", "enum", "default", "description"] {
            if !parameter[key].is_null() {
                schema.insert(key.to_owned(), parameter[key].clone());
            }
        }
        self.properties.insert(name.clone(), Value::Object(schema));
        self.places.insert(name, (place, parameter["required"] == true));
    }
}

/// Copies the schemas that `schema` refers to into its own `$defs`, the nearest first.
fn attach_shared_schemas(document: &Value, schema: &mut Value, problems: &mut Vec<String>) {
    let mut shared = Shared { document, keys: HashMap::new(), pending: VecDeque::new(), problems };
    shared.redirect(schema);
    let mut definitions = Map::new();
    while let Some((key, target)) = shared.pending.pop_front() {
        let mut copy = target.clone();
        shared.redirect(&mut copy);
        definitions.insert(key, copy);
    }
    if !definitions.is_empty() {
        schema["$defs"] = Value::Object(definitions);
    }
}

struct Shared<'a, 'p> {
    document: &'a Value,
    keys: HashMap<String, String>,
    pending: VecDeque<(String, &'a Value)>,
    problems: &'p mut Vec<String>,
}

impl Shared<'_, '_> {
    fn redirect(&mut self, node: &mut Value) {
        match node {
            Value::Array(items) => items.iter_mut().for_each(|item| self.redirect(item)),
            Value::Object(fields) => {
                if let Some(Value::String(reference)) = fields.get("$ref") {
                    match self.key_for(reference) {
                        Some(key) => fields.insert("$ref".to_owned(), json!(format!("#/$defs/{key}"))),
                        None => fields.shift_remove("$ref"),
                    };
                }
                fields.values_mut().for_each(|value| self.redirect(value));
            }
            _ => {}
        }
    }

    fn key_for(&mut self, reference: &str) -> Option<String> {
        if let Some(key) = self.keys.get(reference) {
            return Some(key.clone());
        }
        let Some(target) = lookup(self.document, reference) else {
            self.problems.push(missing(reference));
            return None;
        };
        if self.keys.len() == MAX_SHARED_SCHEMAS {
            self.problems.push(format!("schemas past the nearest {MAX_SHARED_SCHEMAS} are left open"));
            return None;
        }
        let last = reference.rsplit('/').next().unwrap_or_default();
        let mut key = last.replace(|c: char| !c.is_alphanumeric(), "_");
        while self.keys.values().any(|taken| *taken == key) {
            key.push('_');
        }
        self.keys.insert(reference.to_owned(), key.clone());
        self.pending.push_back((key.clone(), target));
        Some(key)
    }
}

/// Follows a chain of references. One that dangles or loops leads to null.
fn follow<'a>(document: &'a Value, mut node: &'a Value, problems: &mut Vec<String>) -> &'a Value {
    const MAX_HOPS: usize = 32;
    let mut hops = 0;
    while let Some(reference) = node["$ref"].as_str() {
        hops += 1;
        let Some(target) = lookup(document, reference).filter(|_| hops <= MAX_HOPS) else {
            problems.push(missing(reference));
            return &Value::Null;
        };
        node = target;
    }
    node
}

fn missing(reference: &str) -> String {
    format!("{reference:?} leads to nothing in this file; the rest is read")
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}
