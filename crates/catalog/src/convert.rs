//! Writes a tool's definition in the form that a provider accepts.

use serde_json::{Value, json};

use crate::schema::rename::Renames;
use crate::schema::{self, flatten, has_type, references, rename, repair};
use crate::shape::{body_mut, body_of, schema_key_of, schema_of};
use crate::{Provider, Tool};

/// Keywords for validators, code generators and documentation tools, which only cost a model tokens.
const UNUSED_KEYWORDS: [&str; 9] = [
    "$schema",
    "$id",
    "$anchor",
    "$comment",
    "xml",
    "externalDocs",
    "discriminator",
    "propertyOrdering",
    "property_ordering",
];

/// The definition, and the arguments whose names had to change.
pub(crate) fn convert(tool: &Tool, provider: Provider) -> (Value, Renames) {
    let (name, mut original) = (tool.name_for(provider), tool.definition());
    let is_own_shape = tool.shape() == Some(provider);
    if tool.is_verbatim_for(provider) || is_own_shape && has_no_json_schema(&original, provider) {
        return (listed(original, &name), Renames::new());
    }
    let strict = body_of(&original)["strict"].as_bool();
    let own_key =
        schema_key_of(body_of(&original)).filter(|&key| is_own_shape && key == provider.schema_key());
    let mut schema = match own_key {
        Some(key) => body_mut(&mut original)[key].take(),
        None => {
            schema_of(body_of(&original)).map_or_else(|| implied_schema(&original), |own| own.into_owned())
        }
    };
    let renames = adapt(&mut schema, provider, is_own_shape);

    let mut definition = if is_own_shape {
        body_mut(&mut original)[provider.schema_key()] = schema;
        listed(original, &name)
    } else {
        provider.definition(&name, tool.description(), schema)
    };
    // Strict mode takes only some schemas, and which ones differs between OpenAI and Anthropic.
    let strict =
        strict.filter(|_| matches!(tool.shape(), Some(Provider::OpenAi | Provider::OpenAiResponses)));
    match (provider, strict) {
        // If `strict` is left out, the Responses API turns it on, and the model then fills in every optional
        // argument.
        (Provider::OpenAiResponses, _) => definition["strict"] = json!(strict.unwrap_or(false)),
        (Provider::OpenAi, Some(true)) => body_mut(&mut definition)["strict"] = json!(true),
        _ => {}
    }
    if let Some(Value::Array(examples)) = definition.get_mut("input_examples") {
        examples
            .iter_mut()
            .for_each(|example| rename::rename_keys(example, &renames));
    }
    (definition, renames)
}

/// Whether the provider takes this tool of its own as it is: a built-in one, one that takes free text, or
/// one with Gemini's own kind of schema.
fn has_no_json_schema(definition: &Value, provider: Provider) -> bool {
    match provider {
        Provider::OpenAi | Provider::OpenAiResponses => definition["type"] == "custom",
        _ => !definition[provider.schema_key()].is_object(),
    }
}

/// The parameters of a tool that has no schema. OpenAI's custom tools take one text, called `input`.
fn implied_schema(definition: &Value) -> Value {
    if definition["type"] == "custom" {
        json!({"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]})
    } else {
        json!({"type": "object", "properties": {}})
    }
}

/// A definition that was read in the provider's shape, as a list of tools should hold it.
fn listed(mut definition: Value, name: &str) -> Value {
    // The model cannot see a deferred tool.
    if let Value::Object(fields) = &mut definition {
        fields.shift_remove("defer_loading");
    }
    if let Value::Object(body) = body_mut(&mut definition) {
        body.insert("name".to_owned(), json!(name));
        body.retain(|key, value| key != "description" || value.is_string());
    }
    definition
}

fn adapt(schema: &mut Value, provider: Provider, is_own_shape: bool) -> Renames {
    // An MCP tool reaches its host as the server wrote it, as far as that is valid.
    let is_relayed = provider == Provider::Mcp && is_own_shape;
    references::drop_dangling(schema);
    references::drop_unused_definitions(schema);
    let declared = (is_relayed && schema.get("$schema").is_some()).then(|| schema.clone());
    repair::repair(schema);
    if declared.is_some_and(|declared| declared != *schema)
        && let Value::Object(fields) = schema
    {
        // The converted schema is not in the dialect that `$schema` names.
        fields.shift_remove("$schema");
    }
    schema["type"] = json!("object");

    let renames = if provider == Provider::Mcp {
        Renames::new()
    } else {
        simplify_top_level(schema, provider)
    };
    if !is_relayed {
        let is_for_openai = matches!(provider, Provider::OpenAi | Provider::OpenAiResponses);
        schema::walk(schema, &mut |fields| {
            fields.retain(|keyword, _| {
                !UNUSED_KEYWORDS.contains(&keyword.as_str()) && !keyword.starts_with("x-")
            });
            // OpenAI refuses a schema without these keywords, and adding them does not change its meaning.
            if is_for_openai && has_type(fields, "object") {
                fields.entry("properties").or_insert_with(|| json!({}));
            }
            if is_for_openai && has_type(fields, "array") {
                fields.entry("items").or_insert_with(|| json!({}));
            }
        });
    }
    // The steps above can remove what a reference pointed into, or the last reference to a definition.
    references::drop_dangling(schema);
    references::drop_unused_definitions(schema);
    renames
}

fn simplify_top_level(schema: &mut Value, provider: Provider) -> Renames {
    let needs_renaming = |schema: &Value| provider.restricts_parameter_names() && rename::is_needed(schema);
    if !flatten::is_needed(schema) && !needs_renaming(schema) {
        return Renames::new();
    }
    references::move_targets_to_definitions(schema);
    let rules = flatten::flatten(schema);
    schema["type"] = json!("object");
    let renames = if needs_renaming(schema) {
        rename::rename(schema)
    } else {
        Renames::new()
    };
    flatten::describe(schema, rules, |name| {
        renames.get(name).map_or(name, String::as_str).to_owned()
    });
    renames
}
