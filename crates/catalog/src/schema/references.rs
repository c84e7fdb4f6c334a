//! Keeps `$ref`s and the definitions that they point to in step.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{Object, lookup, walk};
use crate::json::count_values;

const SECTIONS: [&str; 2] = ["$defs", "definitions"];
/// Copies of schemas that lie inside one another could otherwise multiply a tool's size.
const MAX_COPIED_VALUES: usize = 100_000;

/// The section and the name of the definition that a reference points to or into.
fn definition_of(reference: &str) -> Option<(usize, String)> {
    let mut path = reference
        .strip_prefix("#/")?
        .split('/')
        .map(|part| percent_decode_str(part).decode_utf8_lossy());
    let section = path
        .next()
        .and_then(|first| SECTIONS.iter().position(|section| *section == first))?;
    Some((section, path.next()?.replace("~1", "/").replace("~0", "~")))
}

fn reference_in(fields: &Object) -> Option<&str> {
    fields.get("$ref")?.as_str()
}

fn references(schema: &mut Value) -> Vec<String> {
    let mut found = Vec::new();
    walk(schema, &mut |fields| {
        found.extend(reference_in(fields).map(str::to_owned))
    });
    found
}

/// Rewrites each reference as a pointer that leads somewhere, or drops it, which allows any value there.
pub(crate) fn drop_dangling(schema: &mut Value) {
    let all = references(schema);
    let dangling: HashSet<String> = all
        .into_iter()
        .filter(|reference| lookup(schema, reference).is_none())
        .collect();
    if dangling.is_empty() {
        return;
    }
    let mut named = HashMap::new();
    for section in SECTIONS {
        for (name, definition) in schema[section].as_object().into_iter().flatten() {
            let pointer = format!("#/{section}/{}", name.replace('~', "~0").replace('/', "~1"));
            named.extend(
                definition["$anchor"]
                    .as_str()
                    .map(|anchor| (format!("#{anchor}"), pointer.clone())),
            );
            named.extend(
                definition["$id"]
                    .as_str()
                    .map(|id| (id.to_owned(), pointer.clone())),
            );
            // Pydantic and FastAPI can leave OpenAPI's path in a schema that carries its own definitions.
            named.insert(format!("#/components/schemas/{name}"), pointer);
        }
    }
    walk(schema, &mut |fields| {
        if let Some(reference) = reference_in(fields).filter(|reference| dangling.contains(*reference)) {
            match named.get(reference) {
                Some(pointer) => fields["$ref"] = json!(pointer),
                None => _ = fields.shift_remove("$ref"),
            }
        }
    });
}

/// Copies whatever is referred to outside the definitions into them, so that the top level can be changed.
pub(crate) fn move_targets_to_definitions(schema: &mut Value) {
    let (mut moved, mut copies, mut copied_values) = (HashMap::new(), Object::new(), 0);
    let mut names = (1..).map(|number| format!("shared{number}"));
    for reference in references(schema) {
        if definition_of(&reference).is_some() || moved.contains_key(&reference) {
            continue;
        }
        let mut pointer = None;
        if let Some(target) = lookup(schema, &reference).filter(|_| copied_values <= MAX_COPIED_VALUES)
            && let Some(name) = names.find(|name| schema["$defs"].get(name).is_none())
        {
            let mut copy = target.clone();
            if let (Value::Object(fields), "#") = (&mut copy, reference.as_str()) {
                fields.retain(|keyword, _| !SECTIONS.contains(&keyword.as_str()));
            }
            copied_values += count_values(&copy);
            pointer = Some(format!("#/$defs/{name}"));
            copies.insert(name, copy);
        }
        moved.insert(reference, pointer);
    }
    for (name, copy) in copies {
        schema["$defs"][name] = copy;
    }
    walk(
        schema,
        &mut |fields| match reference_in(fields).and_then(|reference| moved.get(reference)) {
            Some(Some(pointer)) => fields["$ref"] = json!(pointer),
            Some(None) => _ = fields.shift_remove("$ref"),
            None => {}
        },
    );
}

/// Drops the definitions that no parameter leads to. Some servers send all of their API's with every tool.
pub(crate) fn drop_unused_definitions(schema: &mut Value) {
    let mut sections = SECTIONS.map(|section| schema.get_mut(section).map(Value::take));
    if sections.iter().all(Option::is_none) {
        return;
    }
    let (mut pending, mut used) = (references(schema), HashSet::new());
    while let Some(reference) = pending.pop() {
        if let Some((section, name)) = definition_of(&reference)
            && let Some(definition) = sections[section].as_mut().and_then(|all| all.get_mut(&name))
            && used.insert((section, name))
        {
            pending.extend(references(definition));
        }
    }
    let Value::Object(fields) = schema else { return };
    for (section, definitions) in sections.into_iter().enumerate() {
        let Some(Value::Object(mut definitions)) = definitions else {
            continue;
        };
        definitions.retain(|name, _| used.contains(&(section, name.clone())));
        if definitions.is_empty() {
            fields.shift_remove(SECTIONS[section]);
        } else {
            fields[SECTIONS[section]] = definitions.into();
        }
    }
}
