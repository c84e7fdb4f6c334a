use std::fmt;
use std::io;
use std::path::PathBuf;

use crate::text::printable;

/// Why a catalog could not be read. `origin` is the file, or a word for where the text came from.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields hold")]
pub enum CatalogError {
    /// The file could not be opened or read.
    #[error("{}: cannot read the catalog: {source}; check the path and its permissions", path.display())]
    #[non_exhaustive]
    Io { path: PathBuf, source: io::Error },

    /// The text is not valid JSON or YAML.
    #[error(
        "{origin}:{line}:{column}: {}; correct the file or save it again",
        printable(reason)
    )]
    #[non_exhaustive]
    Syntax {
        origin: String,
        line: usize,
        column: usize,
        reason: String,
    },

    /// The text is well formed, but holds no tool definitions.
    #[error(
        "{origin}: {reason}; expected an MCP tools/list result, an array of OpenAI, Anthropic or Gemini \
         tools, an OpenAPI document, or a folder of Agent Skills"
    )]
    #[non_exhaustive]
    NotACatalog { origin: String, reason: String },

    /// The file is a server's error reply, saved in place of its tool list.
    #[error(
        "{origin}: this is an error reply, not a tool list: \"{}\"; fetch the list again",
        printable(message)
    )]
    #[non_exhaustive]
    ErrorReply { origin: String, message: String },

    /// The input is past one of the documented limits.
    #[error("{origin}: {reason}; split or trim the catalog")]
    #[non_exhaustive]
    TooLarge { origin: String, reason: String },

    /// A provider's name is misspelt.
    #[error("unknown provider {name:?}; use mcp, openai, openai-responses, anthropic or gemini")]
    #[non_exhaustive]
    UnknownProvider { name: String },
}

/// Something that was skipped or renamed while the rest of a catalog was read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    origin: String,
    message: String,
}

impl Notice {
    pub(crate) fn new(origin: &str, message: impl Into<String>) -> Self {
        Self {
            origin: origin.to_owned(),
            message: message.into(),
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", printable(&self.origin), printable(&self.message))
    }
}
