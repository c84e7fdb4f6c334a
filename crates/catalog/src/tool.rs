use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::names::split_server;
use crate::text::first_sentence;
use crate::{CatalogError, Provider, schema};

const WRAPPERS: [&str; 3] = ["function", "custom", "toolSpec"];
const SCHEMA_KEYS: [&str; 5] =
    ["inputSchema", "input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema"];

/// One tool: its definition as it was read, and the words that it is found by. Cheap to clone.
#[derive(Clone, PartialEq, Eq)]
pub struct Tool(Arc<Parts>);

#[derive(Clone, PartialEq, Eq)]
struct Parts {
    name: String,
    description: String,
    parameter_text: String,
    aliases: Vec<String>,
    tags: Vec<String>,
    read_only: bool,
    /// The provider whose shape the definition already has, if any.
    shape: Option<Provider>,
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
        let (parameter_text, dangling) = schema_of(body).map(schema::words).unwrap_or_default();
        let description = [&body["description"], &body["title"], &body["annotations"]["title"]]
            .into_iter()
            .find_map(|text| text.as_str().filter(|text| !text.is_empty()));
        let parts = Parts {
            name: name.to_owned(),
            description: description.unwrap_or_default().to_owned(),
            parameter_text,
            aliases: Vec::new(),
            tags: Vec::new(),
            read_only: body["annotations"]["readOnlyHint"] == true,
            shape: shape_of(definition),
            json: definition.to_string(),
        };
        (Self(Arc::new(parts)), dangling)
    }

    /// Renames the tool to `server__name`.
    #[must_use]
    pub fn on_server(mut self, server: &str) -> Self {
        Arc::make_mut(&mut self.0).name.insert_str(0, &format!("{server}__"));
        self
    }

    /// Adds other names to find the tool by. A model is never shown them.
    #[must_use]
    pub fn with_aliases(mut self, aliases: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Arc::make_mut(&mut self.0).aliases.extend(aliases.into_iter().map(Into::into));
        self
    }

    /// Adds tags, which are searched and can be named in filters. A model is never shown them.
    #[must_use]
    pub fn with_tags(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Arc::make_mut(&mut self.0).tags.extend(tags.into_iter().map(Into::into));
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

    pub(crate) fn parameter_text(&self) -> &str {
        &self.0.parameter_text
    }

    /// The definition as it was read, with unknown fields and the order of keys kept.
    pub fn definition(&self) -> Value {
        // Only a definition built in code can be nested too deeply to parse again.
        serde_json::from_str(&self.0.json).unwrap_or_else(|_| self.brief())
    }

    /// The JSON Schema of the parameters.
    pub fn schema(&self) -> Value {
        let mut schema = match schema_of(body_of(&self.definition())) {
            Some(schema) => schema.clone(),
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
        if provider == Provider::Mcp && self.0.shape == Some(Provider::Mcp) {
            return Cow::Borrowed(self.name());
        }
        provider.valid_name(self.name())
    }

    /// The definition to send to `provider`. One that is already in that shape keeps all its fields.
    pub fn definition_for(&self, provider: Provider) -> Value {
        let name = self.name_for(provider);
        if self.0.shape != Some(provider) {
            return provider.definition(&name, self.description(), self.schema());
        }
        let mut definition = self.definition();
        match wrapper_of(&definition) {
            Some(wrapper) => definition[wrapper]["name"] = json!(name),
            None => definition["name"] = json!(name),
        }
        definition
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

pub(crate) fn name_of(definition: &Value) -> Option<&str> {
    body_of(definition)["name"].as_str().filter(|name| !name.trim().is_empty())
}

fn wrapper_of(definition: &Value) -> Option<&'static str> {
    WRAPPERS.into_iter().find(|&wrapper| definition[wrapper]["name"].is_string())
}

fn body_of(definition: &Value) -> &Value {
    wrapper_of(definition).map_or(definition, |wrapper| &definition[wrapper])
}

fn schema_of(body: &Value) -> Option<&Value> {
    let schema = SCHEMA_KEYS.iter().map(|&key| &body[key]).find(|schema| schema.is_object())?;
    // Bedrock wraps the schema once more.
    Some(if schema["json"].is_object() { &schema["json"] } else { schema })
}

fn shape_of(definition: &Value) -> Option<Provider> {
    let has = |key: &str| definition[key].is_object();
    match (wrapper_of(definition), definition["type"].as_str()) {
        (Some("toolSpec"), _) => None,
        (Some(_), kind) => kind.map(|_| Provider::OpenAi),
        _ if has("inputSchema") => Some(Provider::Mcp),
        _ if has("input_schema") => Some(Provider::Anthropic),
        (_, Some("function" | "custom")) => Some(Provider::OpenAiResponses),
        // Anthropic's own tools have a dated type and no schema.
        (_, Some(kind)) if kind.ends_with(|c: char| c.is_ascii_digit()) => Some(Provider::Anthropic),
        _ if has("parametersJsonSchema") || definition["parameters"]["type"] == "OBJECT" => {
            Some(Provider::Gemini)
        }
        _ => None,
    }
}
