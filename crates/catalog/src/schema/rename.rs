//! Respells the parameter names that Anthropic refuses, such as `filter[state]` and `$top`.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

const MAX_NAME_BYTES: usize = 64;
/// Room for a number that tells two respelt names apart.
const SUFFIX_BYTES: usize = 8;

/// From each name that had to change to its new spelling.
pub(crate) type Renames = HashMap<String, String>;

fn is_allowed(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.".contains(character)
}

fn is_accepted(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_allowed)
}

fn names(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| name.as_str())
}

pub(crate) fn is_needed(schema: &Value) -> bool {
    !names(schema).all(is_accepted)
}

/// Renames the top-level parameters, which are the only ones whose names are checked.
pub(crate) fn rename(schema: &mut Value) -> Renames {
    let mut taken: HashSet<String> = names(schema)
        .filter(|name| is_accepted(name))
        .map(str::to_owned)
        .collect();
    let (mut renames, mut clashes) = (Renames::new(), 1);
    for name in names(schema).filter(|name| !is_accepted(name)) {
        let words: Vec<_> = name
            .split(|c| !is_allowed(c))
            .filter(|word| !word.is_empty())
            .collect();
        let mut stem = if words.is_empty() {
            "argument".to_owned()
        } else {
            words.join("_")
        };
        stem.truncate(MAX_NAME_BYTES - SUFFIX_BYTES);
        let mut new = stem.clone();
        while !taken.insert(new.clone()) {
            clashes += 1;
            new = format!("{stem}_{clashes}");
        }
        renames.insert(name.to_owned(), new);
    }
    // Respelling erases a name in a non-Latin script, so the description keeps it. It may be the only hint of what
    // the parameter means.
    for name in renames.keys().filter(|name| !name.is_ascii()) {
        if let Value::Object(parameter) = &mut schema["properties"][name] {
            super::append_description(parameter, &format!("Name: {name}"));
        }
    }
    rename_in(schema, &renames);
    renames
}

/// Applies the new names to the keywords that speak of the arguments object itself.
fn rename_in(schema: &mut Value, renames: &Renames) {
    let rename_list = |list: &mut Value| {
        for name in list.as_array_mut().into_iter().flatten() {
            if let Some(new) = name.as_str().and_then(|name| renames.get(name)) {
                *name = new.as_str().into();
            }
        }
    };
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        if matches!(
            keyword.as_str(),
            "properties" | "dependentRequired" | "dependentSchemas"
        ) {
            rename_keys(value, renames);
        }
        match (keyword.as_str(), value) {
            ("required", names) => rename_list(names),
            ("dependentRequired", Value::Object(all)) => all.values_mut().for_each(rename_list),
            ("dependentSchemas", Value::Object(all)) => {
                all.values_mut().for_each(|inner| rename_in(inner, renames))
            }
            ("allOf" | "anyOf" | "oneOf", Value::Array(all)) => {
                all.iter_mut().for_each(|inner| rename_in(inner, renames))
            }
            ("if" | "then" | "else" | "not", inner) => rename_in(inner, renames),
            _ => {}
        }
    }
}

pub(crate) fn rename_keys(object: &mut Value, renames: &Renames) {
    if let Value::Object(fields) = object {
        let renamed = |(name, value)| (renames.get(&name).cloned().unwrap_or(name), value);
        *fields = std::mem::take(fields).into_iter().map(renamed).collect();
    }
}
