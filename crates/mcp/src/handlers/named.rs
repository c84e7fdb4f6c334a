//! A tool that a search asks for by name is given even if the budget has no room for it. Otherwise a
//! tool that is larger than the budget could never be called.

use serde_json::Value;
use toolcue::{Provider, Tool};
use toolcue_catalog::internal::{split_server, without_mcp};

/// A larger definition loses its parameters' prose. Hosts cut a result off at about 25,000 tokens.
const MAX_WHOLE_BYTES: usize = 32 << 10;
/// The keywords of JSON Schema that do not say what is valid.
const PROSE_KEYWORDS: [&str; 4] = ["description", "title", "examples", "$comment"];
/// Their values are data, and not schemas.
const DATA_KEYWORDS: [&str; 3] = ["default", "const", "enum"];
/// Their keys are names, and not keywords.
const NAME_MAPS: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];

/// Whether a query is this tool's name, with or without its server, or a `select:` that has it.
pub(super) fn is_named(tool: &str, queries: &[String]) -> bool {
    let spellings = [tool, split_server(tool).1];
    queries.iter().any(|query| {
        let mut names = query.strip_prefix("select:").unwrap_or(query).split(',');
        names.any(|name| {
            spellings
                .iter()
                .any(|spelling| without_mcp(name.trim()).eq_ignore_ascii_case(spelling))
        })
    })
}

/// The whole definition or, if it is very large, what a call needs of it.
pub(super) fn usable_definition(tool: &Tool) -> Value {
    let mut definition = tool.definition_for(Provider::Mcp);
    if definition.to_string().len() > MAX_WHOLE_BYTES
        && let Some(fields) = definition.as_object_mut()
    {
        fields.shift_remove("outputSchema");
        if let Some(schema) = fields.get_mut("inputSchema") {
            remove_prose(schema);
        }
    }
    definition
}

fn remove_prose(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(remove_prose),
        Value::Object(keywords) => {
            keywords.retain(|keyword, _| !PROSE_KEYWORDS.contains(&keyword.as_str()));
            for (keyword, value) in keywords {
                match value {
                    _ if DATA_KEYWORDS.contains(&keyword.as_str()) => {}
                    Value::Object(by_name) if NAME_MAPS.contains(&keyword.as_str()) => {
                        by_name.values_mut().for_each(remove_prose);
                    }
                    _ => remove_prose(value),
                }
            }
        }
        _ => {}
    }
}
