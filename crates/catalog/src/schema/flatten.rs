//! Merges a schema's top-level combinators into one object, which is all that providers take there.
//!
//! The arguments of each alternative stay valid. A rule that one object cannot state goes into the
//! description, for the model to read.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Object, append_description, lookup};

const COMBINATORS: [&str; 7] = ["$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"];
/// The branches are bounded, because references let a small schema expand into any number of them.
const MAX_BRANCHES: usize = 256;

/// A rule that the merged object no longer states.
pub(crate) enum Rule {
    /// Each alternative's required names, with the value if it has only one.
    Alternatives {
        is_exclusive: bool,
        alternatives: Vec<Vec<(String, Option<Value>)>>,
    },
    Other(Value),
}

#[derive(Default)]
struct Merged {
    properties: Object,
    required: Vec<Value>,
}

pub(crate) fn is_needed(schema: &Value) -> bool {
    COMBINATORS.iter().any(|keyword| schema.get(keyword).is_some())
}

pub(crate) fn flatten(schema: &mut Value) -> Vec<Rule> {
    let mut merger = Merger {
        root: schema,
        entered: Vec::new(),
        branches: 0,
        rules: Vec::new(),
    };
    let Merged { properties, required } = merger.merge(schema, true);
    let mut rules = merger.rules;
    // A schema that is only a reference takes over the rest of what it refers to.
    let target = schema["$ref"]
        .as_str()
        .and_then(|reference| lookup(schema, reference)?.as_object())
        .cloned();
    let Value::Object(fields) = schema else {
        return rules;
    };
    if !fields.contains_key("properties") {
        for (keyword, value) in target.into_iter().flatten() {
            fields.entry(keyword).or_insert(value);
        }
    }
    for keyword in ["not", "enum", "const"] {
        rules.extend(
            fields
                .get(keyword)
                .map(|value| Rule::Other(json!({keyword: value}))),
        );
    }
    fields.retain(|keyword, _| !COMBINATORS.contains(&keyword.as_str()));
    fields.insert("properties".to_owned(), properties.into());
    if !required.is_empty() {
        fields.insert("required".to_owned(), required.into());
    }
    rules
}

struct Merger<'a> {
    root: &'a Value,
    /// The references that are being followed, so that a cycle ends.
    entered: Vec<&'a str>,
    branches: usize,
    rules: Vec<Rule>,
}

impl<'a> Merger<'a> {
    /// `always_applies` is false inside an alternative, whose own rules hold only if it is chosen.
    fn merge(&mut self, schema: &'a Value, always_applies: bool) -> Merged {
        let mut merged = Merged::default();
        self.branches += 1;
        if self.branches > MAX_BRANCHES {
            return merged;
        }
        merged.properties = schema["properties"].as_object().cloned().unwrap_or_default();
        merged.required = list(&schema["required"]).to_vec();
        if let Some(reference) = schema["$ref"]
            .as_str()
            .filter(|reference| !self.entered.contains(reference))
            && let Some(target) = lookup(self.root, reference)
        {
            self.entered.push(reference);
            merged.intersect(self.merge(target, always_applies));
            self.entered.pop();
        }
        for branch in list(&schema["allOf"]) {
            merged.intersect(self.merge(branch, always_applies));
        }
        for keyword in ["anyOf", "oneOf"] {
            // Arguments are an object, so an alternative such as null is never chosen.
            let is_object = |branch: &&Value| !branch["type"].is_string() || branch["type"] == "object";
            let branches = list(&schema[keyword]).iter().filter(is_object);
            let branches: Vec<Merged> = branches.map(|branch| self.merge(branch, false)).collect();
            if always_applies && branches.len() > 1 {
                let alternatives = branches.iter().map(Merged::summary).collect();
                self.rules.push(Rule::Alternatives {
                    is_exclusive: keyword == "oneOf",
                    alternatives,
                });
            }
            let union = Merged::union(branches, &merged.properties);
            merged.intersect(union);
        }
        merged
    }
}

impl Merged {
    /// Merges in a schema that must hold as well as this one.
    fn intersect(&mut self, other: Self) {
        for (name, schema) in other.properties {
            match self.properties.get_mut(&name) {
                Some(own) if *own != schema => *own = json!({"allOf": [own, schema]}),
                Some(_) => {}
                None => _ = self.properties.insert(name, schema),
            }
        }
        let known: HashSet<Value> = self.required.iter().cloned().collect();
        self.required
            .extend(other.required.into_iter().filter(|name| !known.contains(name)));
    }

    /// What holds whichever branch is chosen. `shared` are the properties that are declared beside them.
    fn union(branches: Vec<Self>, shared: &Object) -> Self {
        let mut union = Self::default();
        if let Some((first, others)) = branches.split_first() {
            union.required = first.required.clone();
            for other in others {
                let required: HashSet<&Value> = other.required.iter().collect();
                union.required.retain(|name| required.contains(name));
            }
        }
        // A shared property keeps its own schema, because a restriction in one branch need not hold in the others.
        let own = branches.into_iter().flat_map(|branch| branch.properties);
        for (name, schema) in own.filter(|(name, _)| !shared.contains_key(name)) {
            if let Value::Array(schemas) = union.properties.entry(name).or_insert(json!([]))
                && !schemas.contains(&schema)
            {
                schemas.push(schema);
            }
        }
        for schemas in union.properties.values_mut() {
            *schemas = if list(schemas).len() == 1 {
                schemas[0].take()
            } else {
                json!({"anyOf": schemas})
            };
        }
        union
    }

    fn summary(&self) -> Vec<(String, Option<Value>)> {
        let only_value = |name: &str| {
            let schema = self.properties.get(name)?;
            let listed = list(&schema["enum"]);
            schema
                .get("const")
                .or(listed.first().filter(|_| listed.len() == 1))
                .cloned()
        };
        let required = self.required.iter().filter_map(Value::as_str);
        let fixed = self
            .properties
            .keys()
            .map(String::as_str)
            .filter(|name| only_value(name).is_some());
        let mut seen = HashSet::new();
        fixed
            .chain(required)
            .filter(|name| seen.insert(*name))
            .map(|name| (name.to_owned(), only_value(name)))
            .collect()
    }
}

/// Writes the rules into the schema's description. `name_of` gives each argument's name for the provider.
pub(crate) fn describe(schema: &mut Value, rules: Vec<Rule>, name_of: impl Fn(&str) -> String) {
    let Value::Object(fields) = schema else { return };
    for rule in rules {
        let note = match rule {
            Rule::Other(schema) => format!("The arguments must also match {schema}."),
            Rule::Alternatives { alternatives, .. } if alternatives.iter().all(Vec::is_empty) => continue,
            Rule::Alternatives {
                is_exclusive,
                alternatives,
            } => {
                let argument = |(name, value): &(String, Option<Value>)| match value {
                    Some(value) => format!("{} = {value}", name_of(name)),
                    None => name_of(name),
                };
                let sets = alternatives
                    .iter()
                    .map(|set| set.iter().map(argument).collect::<Vec<_>>().join(", "));
                let sets: Vec<_> = sets.map(|set| format!("({set})")).collect();
                let how_many = if is_exclusive { "exactly" } else { "at least" };
                format!(
                    "Give {how_many} one of these sets of arguments: {}.",
                    sets.join(" or ")
                )
            }
        };
        append_description(fields, &note);
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
