use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::CatalogError;

/// An API whose shape of tool definition toolcue can write.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Provider {
    /// The Model Context Protocol: `mcp`.
    #[default]
    Mcp,
    /// OpenAI's Chat Completions API: `openai`.
    OpenAi,
    /// OpenAI's Responses API: `openai-responses`.
    OpenAiResponses,
    /// Anthropic's Messages API: `anthropic`.
    Anthropic,
    /// Gemini's function declarations: `gemini`.
    Gemini,
}

impl Provider {
    pub(crate) const ALL: [Self; 5] =
        [Self::Mcp, Self::OpenAi, Self::OpenAiResponses, Self::Anthropic, Self::Gemini];

    fn label(self) -> &'static str {
        match self {
            Self::Mcp => "mcp",
            Self::OpenAi => "openai",
            Self::OpenAiResponses => "openai-responses",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
        }
    }

    /// A name that had to change ends in a hash of the original, so that `a.b` and `a/b` stay apart
    /// whatever else the catalog holds.
    pub(crate) fn valid_name(self, name: &str) -> Cow<'_, str> {
        let (longest, marks) = match self {
            Self::Mcp => (128, "_-."),
            Self::Gemini => (64, "_-.:"),
            Self::OpenAi | Self::OpenAiResponses | Self::Anthropic => (64, "_-"),
        };
        let allowed = |c: char| c.is_ascii_alphanumeric() || marks.contains(c);
        let starts_well = |name: &str| {
            self != Self::Gemini || name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        };
        if !name.is_empty() && name.len() <= longest && name.chars().all(allowed) && starts_well(name) {
            return Cow::Borrowed(name);
        }
        let parts: Vec<_> = name.split(|c| !allowed(c)).filter(|part| !part.is_empty()).collect();
        let mut valid = parts.join("_");
        if !starts_well(&valid) {
            valid.insert(0, '_');
        }
        valid.truncate(longest - 9);
        Cow::Owned(format!("{valid}_{:08x}", xxh3_64(name.as_bytes()) as u32))
    }

    pub(crate) fn definition(self, name: &str, description: &str, schema: Value) -> Value {
        let schema_key = match self {
            Self::Mcp => "inputSchema",
            Self::OpenAi | Self::OpenAiResponses => "parameters",
            Self::Anthropic => "input_schema",
            Self::Gemini => "parametersJsonSchema",
        };
        match self {
            Self::OpenAi => json!({
                "type": "function",
                "function": {"name": name, "description": description, schema_key: schema},
            }),
            Self::OpenAiResponses => {
                json!({"type": "function", "name": name, "description": description, schema_key: schema})
            }
            _ => json!({"name": name, "description": description, schema_key: schema}),
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.label())
    }
}

impl FromStr for Provider {
    type Err = CatalogError;

    fn from_str(name: &str) -> Result<Self, CatalogError> {
        let known = Self::ALL.into_iter().find(|provider| provider.label().eq_ignore_ascii_case(name));
        known.ok_or_else(|| CatalogError::UnknownProvider { name: name.to_owned() })
    }
}
