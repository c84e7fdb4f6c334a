use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::convert::convert;
use crate::names::split_server;
use crate::schema::rename::rename_keys;
use crate::shape::{body_of, name_of, schema_of, shape_of};
use crate::text::{first_sentence, says_deprecated};
use crate::{CatalogError, Provider, schema};

/// One tool: its definition as it was read, and the words that it is found by. Cheap to clone.
#[derive(Clone, PartialEq, Eq)]
pub struct Tool(Arc<Parts>);

#[derive(Clone, PartialEq, Eq)]
struct Parts {
    name: String,
    description: String,
    parameter_text: String,
    /// What else says what the tool does: its title, or the words of its path.
    keywords: String,
    aliases: Vec<String>,
    tags: Vec<String>,
    read_only: bool,
    destructive: bool,
    deprecated: bool,
    /// The provider whose shape the definition already has, if any.
    shape: Option<Provider>,
    /// Whether that provider takes it as it is, so that nothing of it is respelt.
    verbatim: bool,
    /// Kept as text, which takes a tenth of the memory of a parsed tree.
    json: String,
}

impl Tool {
    /// A tool that takes no parameters.
    pub fn new(name: &str, description: &str) -> Self {
        Self::with_schema(name, description, json!({"type": "object"}))
    }

    /// A tool whose parameters are described by a JSON Schema.
    pub fn with_schema(name: &str, description: &str, schema: Value) -> Self {
        Self::read(name, &Provider::Mcp.definition(name, description, schema)).0
    }

    /// Reads one definition in the shape of any [`Provider`]. Fails if it has no name.
    pub fn from_definition(definition: &Value) -> Result<Self, CatalogError> {
        let name = name_of(definition).ok_or_else(|| CatalogError::NotACatalog {
            origin: "tool".to_owned(),
            reason: "the definition has no name".to_owned(),
        })?;
        Ok(Self::read(name, definition).0)
    }

    /// Also returns the references in the schema that lead nowhere.
    pub(crate) fn read(name: &str, definition: &Value) -> (Self, Vec<String>) {
        let body = body_of(definition);
        let (parameter_text, dangling) = schema_of(body).as_deref().map(schema::words).unwrap_or_default();
        let texts = [
            &body["description"],
            &body["title"],
            &body["annotations"]["title"],
        ];
        let mut texts = texts
            .into_iter()
            .filter_map(Value::as_str)
            .filter(|text| !text.is_empty());
        let description = texts.next().unwrap_or_default();
        // Most titles only respell the name, whose words would then count twice.
        let title =
            texts.find(|title| *title != description && !letters(title).eq(letters(split_server(name).1)));
        let parts = Parts {
            name: name.to_owned(),
            description: description.to_owned(),
            parameter_text,
            keywords: title.unwrap_or_default().to_owned(),
            aliases: Vec::new(),
            tags: Vec::new(),
            read_only: body["annotations"]["readOnlyHint"] == true,
            destructive: body["annotations"]["destructiveHint"] == true
                && body["annotations"]["readOnlyHint"] != true,
            deprecated: body["deprecated"] == true || says_deprecated(description),
            shape: shape_of(definition),
            verbatim: false,
            json: definition.to_string(),
        };
        (Self(Arc::new(parts)), dangling)
    }

    /// Renames the tool to `server__name`.
    #[must_use]
    pub fn on_server(mut self, server: &str) -> Self {
        Arc::make_mut(&mut self.0)
            .name
            .insert_str(0, &format!("{server}__"));
        self
    }

    /// Adds other names to find the tool by. A model is never shown them.
    #[must_use]
    pub fn with_aliases(mut self, aliases: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Arc::make_mut(&mut self.0)
            .aliases
            .extend(aliases.into_iter().map(Into::into));
        self
    }

    /// Adds tags, which are searched and can be named in filters. A model is never shown them.
    #[must_use]
    pub fn with_tags(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Arc::make_mut(&mut self.0)
            .tags
            .extend(tags.into_iter().map(Into::into));
        self
    }

    pub(crate) fn with_keywords(mut self, keywords: String) -> Self {
        Arc::make_mut(&mut self.0).keywords = keywords;
        self
    }

    /// What an OpenAPI operation says of itself, for which a tool's definition has no place.
    pub(crate) fn with_cautions(mut self, destructive: bool, deprecated: bool) -> Self {
        let parts = Arc::make_mut(&mut self.0);
        parts.destructive |= destructive;
        parts.deprecated |= deprecated;
        self
    }

    /// The name in the catalog, server included.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The `git` of `git__status` or `mcp__git__status`.
    pub fn server(&self) -> Option<&str> {
        split_server(self.name()).0
    }

    /// The description, or else the title, or else nothing.
    pub fn description(&self) -> &str {
        &self.0.description
    }

    /// The search-only names.
    pub fn aliases(&self) -> &[String] {
        &self.0.aliases
    }

    /// The search-only tags.
    pub fn tags(&self) -> &[String] {
        &self.0.tags
    }

    /// Whether the definition carries MCP's `readOnlyHint`.
    pub fn is_read_only(&self) -> bool {
        self.0.read_only
    }

    pub(crate) fn shape(&self) -> Option<Provider> {
        self.0.shape
    }

    pub(crate) fn is_verbatim_for(&self, provider: Provider) -> bool {
        self.0.verbatim && self.0.shape == Some(provider)
    }

    /// The length of the definition as JSON.
    pub(crate) fn bytes(&self) -> usize {
        self.0.json.len()
    }

    pub(crate) fn has_at_most(&self, values: usize) -> bool {
        crate::json::has_at_most(&self.0.json, values)
    }

    /// The definition as it was read, with unknown fields and the order of keys kept.
    pub fn definition(&self) -> Value {
        // Only a definition built in code can be nested too deeply to parse again.
        serde_json::from_str(&self.0.json).unwrap_or_else(|_| self.brief())
    }

    /// The JSON Schema of the parameters.
    pub fn schema(&self) -> Value {
        let mut schema = match schema_of(body_of(&self.definition())) {
            Some(schema) => schema.into_owned(),
            None => json!({"type": "object", "properties": {}}),
        };
        schema::lowercase_types(&mut schema);
        if schema["type"].is_null() {
            schema["type"] = json!("object");
        }
        schema
    }

    /// The name that `provider` accepts. [`Catalog::resolve`](crate::Catalog::resolve) maps it back.
    pub fn name_for(&self, provider: Provider) -> Cow<'_, str> {
        // MCP only recommends a form of name, and a server must be called by the names that it lists.
        if provider == Provider::Mcp && self.0.shape == Some(Provider::Mcp) || self.is_verbatim_for(provider)
        {
            return Cow::Borrowed(self.name());
        }
        provider.valid_name(self.name())
    }

    /// The definition to send to `provider`, in a form that it accepts. One that is already in that shape
    /// keeps its other fields, except `defer_loading`.
    ///
    /// The schema becomes JSON Schema 2020-12, without the definitions that nothing refers to. Parameter
    /// names can change, so pass a call's arguments through [`Self::restore_arguments`].
    pub fn definition_for(&self, provider: Provider) -> Value {
        convert(self, provider).0
    }

    /// The arguments of a call to [`Self::definition_for`]'s definition, under the tool's own names.
    ///
    /// ```
    /// use serde_json::json;
    /// use toolcue_catalog::{Provider, Tool};
    ///
    /// let tool = Tool::with_schema("list", "", json!({"properties": {"$top": {"type": "integer"}}}));
    /// assert!(tool.definition_for(Provider::Anthropic)["input_schema"]["properties"]["top"].is_object());
    /// assert_eq!(tool.restore_arguments(Provider::Anthropic, json!({"top": 3})), json!({"$top": 3}));
    /// ```
    pub fn restore_arguments(&self, provider: Provider, mut arguments: Value) -> Value {
        rename_keys(&mut arguments, &self.original_names(provider));
        arguments
    }

    pub(crate) fn original_names(&self, provider: Provider) -> HashMap<String, String> {
        if !provider.restricts_parameter_names() {
            return HashMap::new();
        }
        convert(self, provider)
            .1
            .into_iter()
            .map(|(original, new)| (new, original))
            .collect()
    }

    /// Only the name and the description's first sentence.
    pub fn brief(&self) -> Value {
        json!({"name": self.name(), "description": first_sentence(self.description())})
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.name()).finish()
    }
}

/// The same tool, for a definition that its provider is known to accept. Its name and schema are sent as they are.
pub fn verbatim(mut tool: Tool) -> Tool {
    Arc::make_mut(&mut tool.0).verbatim = true;
    tool
}

/// The searchable words of a tool's parameters.
pub fn parameter_text(tool: &Tool) -> &str {
    &tool.0.parameter_text
}

/// What is searched beside a tool's description: its title, or the words of its path.
pub fn keywords(tool: &Tool) -> &str {
    &tool.0.keywords
}

/// Whether its definition says that it may destroy something.
pub fn is_destructive(tool: &Tool) -> bool {
    tool.0.destructive
}

/// Whether its definition says that it should no longer be used.
pub fn is_deprecated(tool: &Tool) -> bool {
    tool.0.deprecated
}

fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
}
