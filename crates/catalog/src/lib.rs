//! What is a tool? Reading, converting and measuring tool catalogs.
//!
//! A [`Catalog`] is a set of [`Tool`]s with distinct names. It reads MCP, OpenAI, Anthropic, Gemini and
//! OpenAPI definitions, and gives each back unchanged or in the shape of any [`Provider`].
//!
//! ```
//! use toolcue_catalog::{Catalog, Provider};
//!
//! let catalog: Catalog = r#"[{"name": "git__status", "description": "Show changed files"}]"#.parse()?;
//! let tool = catalog.resolve("mcp__git__status").unwrap();
//! assert_eq!(tool.definition_for(Provider::OpenAi)["function"]["name"], "git__status");
//! # Ok::<(), toolcue_catalog::CatalogError>(())
//! ```

mod built_ins;
mod catalog;
mod convert;
mod encoding;
mod error;
mod glob;
mod json;
mod names;
mod pattern;
mod provider;
mod read;
mod schema;
mod shape;
mod text;
mod tokens;
mod tool;

pub use catalog::Catalog;
pub use error::{CatalogError, Notice};
pub use provider::Provider;
pub use read::Source;
pub use tokens::{O200k, TokenCounter};
pub use tool::Tool;

/// Shared with the other toolcue crates. Not part of the stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::built_ins::{built_in_calls, built_in_tools};
    pub use crate::encoding::{CodePageDecoder, decoded, without_bom, without_lone_surrogates};
    pub use crate::glob::Matching;
    pub use crate::json::{Document, JsonError, MAX_VALUES, documents, has_at_most};
    pub use crate::names::{nearest, split_server, without_mcp};
    pub use crate::pattern::{Pattern, PatternError};
    pub use crate::text::{first_sentence, printable, shell_word};
    pub use crate::tokens::count_with;
    pub use crate::tool::{is_deprecated, is_destructive, keywords, parameter_text, verbatim};

    /// For each parameter that `provider` knows by another name, that name and the tool's own.
    pub fn original_names(
        tool: &crate::Tool,
        provider: crate::Provider,
    ) -> std::collections::BTreeMap<String, String> {
        tool.original_names(provider).into_iter().collect()
    }

    /// Where the tool of exactly this name stands in [`Catalog::tools`](crate::Catalog::tools).
    pub fn position(catalog: &crate::Catalog, name: &str) -> Option<usize> {
        catalog.position(name).ok()
    }

    /// Where the tool that a logged name stands for is in [`Catalog::tools`](crate::Catalog::tools).
    pub fn resolve(catalog: &crate::Catalog, name: &str) -> Option<usize> {
        catalog.resolve_position(name)
    }

    /// Reads a catalog from bytes in any supported encoding.
    pub fn from_bytes(bytes: &[u8]) -> Result<crate::Catalog, crate::CatalogError> {
        crate::read::from_reader(bytes, "catalog", None)
    }
}
