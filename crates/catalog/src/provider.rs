use std::borrow::Cow;

use serde_json::{Value, json};
use strum::{Display, EnumString, VariantArray};
use xxhash_rust::xxh3::xxh3_64;

use crate::CatalogError;

/// An API whose shape of tool definition toolcue can write.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Display, EnumString, VariantArray)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = CatalogError, parse_err_fn = unknown)]
#[non_exhaustive]
pub enum Provider {
    /// The Model Context Protocol: `mcp`.
    #[default]
    Mcp,
    /// OpenAI's Chat Completions API: `openai`.
    OpenAi,
    /// OpenAI's Responses API: `openai-responses`.
    #[strum(serialize = "openai-responses")]
    OpenAiResponses,
    /// Anthropic's Messages API: `anthropic`.
    Anthropic,
    /// Gemini's function declarations: `gemini`.
    Gemini,
}

impl Provider {
    /// A name that had to change ends in a hash of the original, so that `a.b` and `a/b` stay apart
    /// whatever else the catalog holds.
    pub(crate) fn valid_name(self, name: &str) -> Cow<'_, str> {
        let (max_length, marks) = match self {
            Self::Mcp => (128, "_-."),
            Self::Gemini => (64, "_-.:"),
            Self::OpenAi | Self::OpenAiResponses | Self::Anthropic => (64, "_-"),
        };
        let allowed = |c: char| c.is_ascii_alphanumeric() || marks.contains(c);
        let starts_well = |name: &str| {
            self != Self::Gemini || name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        };
        if !name.is_empty() && name.len() <= max_length && name.chars().all(allowed) && starts_well(name) {
            return Cow::Borrowed(name);
        }
        let parts: Vec<_> = name
            .split(|c| !allowed(c))
            .filter(|part| !part.is_empty())
            .collect();
        let mut valid = parts.join("_");
        if !starts_well(&valid) {
            valid.insert(0, '_');
        }
        valid.truncate(max_length - "_01234567".len());
        Cow::Owned(format!("{valid}_{:08x}", xxh3_64(name.as_bytes()) as u32))
    }

    pub(crate) fn restricts_parameter_names(self) -> bool {
        self == Self::Anthropic
    }

    pub(crate) fn schema_key(self) -> &'static str {
        match self {
            Self::Mcp => "inputSchema",
            Self::OpenAi | Self::OpenAiResponses => "parameters",
            Self::Anthropic => "input_schema",
            Self::Gemini => "parametersJsonSchema",
        }
    }

    pub(crate) fn definition(self, name: &str, description: &str, schema: Value) -> Value {
        let mut body = match self {
            Self::OpenAiResponses => json!({"type": "function", "name": name, "description": description}),
            _ => json!({"name": name, "description": description}),
        };
        // `json!` would copy the schema.
        body[self.schema_key()] = schema;
        if self != Self::OpenAi {
            return body;
        }
        let mut wrapper = json!({"type": "function"});
        wrapper["function"] = body;
        wrapper
    }
}

fn unknown(name: &str) -> CatalogError {
    CatalogError::UnknownProvider {
        name: name.to_owned(),
    }
}
