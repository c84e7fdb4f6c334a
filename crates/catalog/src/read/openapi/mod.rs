//! OpenAPI 3 and Swagger 2: each operation becomes one tool in MCP's shape.

mod files;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use serde_json::{Map, Value, json};

use self::files::{Fault, Files};
use super::shapes::Collector;
use super::{MAX_TOOL_VALUES, too_large};
use crate::json::count_values;
use crate::{CatalogError, Tool};

const METHODS: [&str; 8] = [
    "get", "put", "post", "delete", "options", "head", "patch", "trace",
];
const PARAMETER_KEYWORDS: [&str; 6] = ["type", "format", "items", "enum", "default", "description"];
/// The most schemas that are copied into one tool. In a large API, each schema leads to nearly all the others.
const MAX_SHARED_SCHEMAS: usize = 64;
const MAX_EXPANDED_BYTES: usize = 512 << 20;
/// A longer chain of references is taken for a loop.
const MAX_HOPS: usize = 32;

pub(super) fn add_operations(document: &Value, collector: &mut Collector) -> Result<(), CatalogError> {
    let files = Files::new(document, collector.path);
    let mut reader = Reader {
        files: &files,
        problems: BTreeSet::new(),
        past_limit: None,
        copied_values: 0,
    };
    let (mut names, mut expanded) = (HashSet::new(), 0);
    let paths = reader.follow(&document["paths"]);
    reader.report("paths", collector)?;
    for (path, item) in paths
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(path, _)| !path.starts_with("x-"))
    {
        let item = reader.with_target(item);
        for method in METHODS.into_iter().filter(|&method| item.get(method).is_object()) {
            let operation = reader.with_target(item.get(method));
            let route = format!("{} {path}", method.to_uppercase());
            let id = text(operation.get("operationId"));
            let name = match id {
                Some(id) if names.insert(id) => id,
                Some(id) => {
                    reader.problems.insert(format!(
                        "the operationId {id:?} is taken, so this one is {route:?}"
                    ));
                    &route
                }
                None => &route,
            };
            let tool = Tool::from_definition(&reader.definition(name, method, item, operation))?;
            expanded += tool.bytes();
            if expanded > MAX_EXPANDED_BYTES {
                reader.past_limit = Some(format!(
                    "references expand past the limit of {} MiB",
                    MAX_EXPANDED_BYTES >> 20
                ));
            }
            if reader.past_limit.is_some() {
                break;
            }
            let keywords = match id {
                Some(id) if id == name => route_words(method, path, tool.description()),
                _ => id.unwrap_or_default().to_owned(),
            };
            let tags = operation
                .get("tags")
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            let tool = tool.with_cautions(
                method == "delete",
                operation.get("deprecated").as_bool() == Some(true),
            );
            collector.push(tool.with_tags(tags).with_keywords(keywords))?;
        }
        reader.report(path, collector)?;
    }
    Ok(())
}

/// The fixed parts of a path. The method is added only where nothing else says what is done, since
/// "get" and "post" would match many requests by chance.
fn route_words(method: &str, path: &str, description: &str) -> String {
    let parts = path
        .split('/')
        .filter(|part| !part.is_empty() && !part.starts_with('{'));
    description
        .is_empty()
        .then_some(method)
        .into_iter()
        .chain(parts)
        .collect::<Vec<_>>()
        .join(" ")
}

/// An object that may have both fields of its own and a `$ref` to more.
#[derive(Clone, Copy)]
struct Node<'a> {
    own: &'a Value,
    target: &'a Value,
}

impl<'a> Node<'a> {
    fn get(self, key: &str) -> &'a Value {
        self.own.get(key).unwrap_or(&self.target[key])
    }
}

struct Reader<'a> {
    files: &'a Files<'a>,
    /// The problems that were found since the last report.
    problems: BTreeSet<String>,
    past_limit: Option<String>,
    /// How many values have been copied into the current tool.
    copied_values: usize,
}

/// The schemas that one tool refers to.
#[derive(Default)]
struct Shared<'a> {
    /// Each one's key in `$defs`, by its address, since a reference can be spelt in many ways.
    keys: HashMap<*const Value, String>,
    pending: VecDeque<(String, &'a Value)>,
}

impl<'a> Reader<'a> {
    fn report(&mut self, place: &str, collector: &mut Collector) -> Result<(), CatalogError> {
        if let Some(reason) = self.past_limit.take() {
            return Err(too_large(collector.origin, reason));
        }
        for problem in std::mem::take(&mut self.problems) {
            collector.notice(format!("{place}: {problem}"));
        }
        Ok(())
    }

    fn definition(&mut self, name: &str, method: &str, item: Node<'a>, operation: Node<'a>) -> Value {
        let [summary, details] = ["summary", "description"]
            .map(|key| text(self.follow(operation.get(key))).or_else(|| text(self.follow(item.get(key)))));
        let description = match (summary, details) {
            (Some(summary), Some(details)) if !details.starts_with(summary) => {
                format!("{summary}\n{details}")
            }
            _ => details.or(summary).unwrap_or_default().to_owned(),
        };
        let mut definition = json!({"name": name, "description": description});
        definition["inputSchema"] = self.schema(item, operation);
        if matches!(method, "get" | "head") {
            definition["annotations"] = json!({"readOnlyHint": true});
        }
        definition
    }

    fn schema(&mut self, item: Node<'a>, operation: Node<'a>) -> Value {
        let mut inputs = Inputs::default();
        self.copied_values = 0;
        for level in [item, operation] {
            for parameter in self
                .follow(level.get("parameters"))
                .as_array()
                .into_iter()
                .flatten()
            {
                let parameter = self.follow(parameter);
                if let Some(name) = parameter["name"].as_str()
                    && self.may_copy(parameter)
                {
                    inputs.add(name, parameter);
                }
            }
        }
        let body = self.follow(operation.get("requestBody"));
        if body.is_object() && self.may_copy(body) {
            inputs.add("body", body);
        }
        let required = inputs.properties.keys().filter(|name| inputs.places[*name].1);
        let required: Vec<Value> = required.map(|name| json!(name)).collect();
        let mut schema = json!({"type": "object"});
        schema["properties"] = Value::Object(inputs.properties);
        if !required.is_empty() {
            schema["required"] = Value::Array(required);
        }
        self.attach_shared_schemas(&mut schema);
        schema
    }

    fn may_copy(&mut self, node: &Value) -> bool {
        if self.past_limit.is_none() {
            self.copied_values += count_values(node);
        }
        if self.copied_values > MAX_TOOL_VALUES {
            self.past_limit = Some(format!(
                "an operation holds more than the limit of {MAX_TOOL_VALUES} values"
            ));
        }
        self.past_limit.is_none()
    }

    /// Copies the schemas that `schema` refers to into its own `$defs`, the nearest first.
    fn attach_shared_schemas(&mut self, schema: &mut Value) {
        let (mut shared, mut definitions) = (Shared::default(), Map::new());
        self.redirect(schema, &mut shared);
        while let Some((key, target)) = shared.pending.pop_front()
            && self.may_copy(target)
        {
            let mut copy = target.clone();
            self.redirect(&mut copy, &mut shared);
            definitions.insert(key, copy);
        }
        if !definitions.is_empty() {
            schema["$defs"] = Value::Object(definitions);
        }
    }

    fn redirect(&mut self, node: &mut Value, shared: &mut Shared<'a>) {
        match node {
            Value::Array(items) => items.iter_mut().for_each(|item| self.redirect(item, shared)),
            Value::Object(fields) => {
                if let Some(Value::String(reference)) = fields.get("$ref") {
                    match self.resolve(reference) {
                        // A description or a list of values can stand in another file too.
                        Some(target @ (Value::String(_) | Value::Array(_))) if self.may_copy(target) => {
                            *node = target.clone();
                            return;
                        }
                        target => match target.and_then(|target| self.key_for(reference, target, shared)) {
                            Some(key) => fields["$ref"] = json!(format!("#/$defs/{key}")),
                            None => _ = fields.shift_remove("$ref"),
                        },
                    }
                }
                fields.values_mut().for_each(|value| self.redirect(value, shared));
            }
            _ => {}
        }
    }

    fn key_for(&mut self, reference: &str, target: &'a Value, shared: &mut Shared<'a>) -> Option<String> {
        if let Some(key) = shared.keys.get(&std::ptr::from_ref(target)) {
            return Some(key.clone());
        }
        if shared.keys.len() == MAX_SHARED_SCHEMAS {
            self.problems.insert(format!(
                "schemas past the nearest {MAX_SHARED_SCHEMAS} are left open"
            ));
            return None;
        }
        let mut last = reference.rsplit('/').next().unwrap_or_default();
        if !reference.contains('#') {
            last = last.rsplit_once('.').map_or(last, |(stem, _extension)| stem);
        }
        let mut key = last.replace(|c: char| !c.is_alphanumeric(), "_");
        while shared.keys.values().any(|taken| *taken == key) {
            key.push('_');
        }
        shared.keys.insert(target, key.clone());
        shared.pending.push_back((key.clone(), target));
        Some(key)
    }

    fn with_target(&mut self, own: &'a Value) -> Node<'a> {
        Node {
            own,
            target: self.follow(own),
        }
    }

    /// Follows a chain of references. One that dangles or loops leads to null.
    fn follow(&mut self, mut node: &'a Value) -> &'a Value {
        for _ in 0..MAX_HOPS {
            let Some(reference) = node["$ref"].as_str() else {
                return node;
            };
            node = self.resolve(reference).unwrap_or(&Value::Null);
        }
        self.problems
            .insert(format!("{} leads back to itself; the rest is read", node["$ref"]));
        &Value::Null
    }

    fn resolve(&mut self, reference: &str) -> Option<&'a Value> {
        match self.files.resolve(reference) {
            Ok(target) => return Some(target),
            Err(Fault::Unresolved(why)) => {
                _ = self
                    .problems
                    .insert(format!("{reference:?} {why}; the rest is read"))
            }
            Err(Fault::PastLimit(reason)) => self.past_limit = Some(reason),
        }
        None
    }
}

#[derive(Default)]
struct Inputs<'a> {
    properties: Map<String, Value>,
    /// Where each property is sent, and whether it is required.
    places: HashMap<String, (&'a str, bool)>,
}

impl<'a> Inputs<'a> {
    /// A later parameter replaces an earlier one of the same name and location, as an operation's replaces its
    /// path's. One with the same name in another location is kept too, with that location as a prefix.
    fn add(&mut self, name: &str, parameter: &'a Value) {
        let place = parameter["in"].as_str().unwrap_or("request");
        let is_taken = self.places.get(name).is_some_and(|&(other, _)| other != place);
        let name = if is_taken {
            format!("{place}_{name}")
        } else {
            name.to_owned()
        };
        let content = parameter["content"].as_object();
        let media = content.and_then(|all| all.get("application/json").or(all.values().next()));
        let mut schema = media.unwrap_or(parameter)["schema"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        // Swagger 2 puts a plain parameter's schema on the parameter itself.
        for key in PARAMETER_KEYWORDS {
            if !parameter[key].is_null() {
                schema.insert(key.to_owned(), parameter[key].clone());
            }
        }
        self.properties.insert(name.clone(), Value::Object(schema));
        self.places.insert(name, (place, parameter["required"] == true));
    }
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}
