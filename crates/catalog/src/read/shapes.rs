//! Finds the tool definitions in a document, whatever they are wrapped in.

use std::path::Path;

use serde_json::Value;

use super::{MAX_TOOL_VALUES, MAX_TOOLS, openapi, too_large};
use crate::shape::name_of;
use crate::{Catalog, CatalogError, Notice, Tool};

pub(super) const LISTS: [&str; 4] = [
    "tools",
    "functions",
    "functionDeclarations",
    "function_declarations",
];
pub(super) const ENVELOPES: [&str; 5] = ["result", "body", "params", "config", "toolConfig"];
/// Skipped entries past this many are only counted.
const MAX_SKIP_NOTICES: usize = 100;

/// The tools of one source, and what was wrong with them.
#[derive(Default)]
pub(super) struct Collector<'a> {
    pub(super) origin: &'a str,
    pub(super) path: Option<&'a Path>,
    tools: Vec<Tool>,
    notices: Vec<Notice>,
    entries: usize,
    skipped: usize,
    /// Tells a catalog that is empty from a file that is something else.
    understood: bool,
    documents: usize,
    /// What the latest document says, if it looks like an error.
    error_message: Option<String>,
    has_more_pages: bool,
}

impl<'a> Collector<'a> {
    pub(super) fn new(origin: &'a str, path: Option<&'a Path>) -> Self {
        Self {
            origin,
            path,
            ..Self::default()
        }
    }

    pub(super) fn add_document(&mut self, document: &Value) -> Result<(), CatalogError> {
        self.visit(document, None)?;
        let page = document
            .as_array()
            .and_then(|pages| pages.last())
            .unwrap_or(document);
        self.has_more_pages = page.get("result").unwrap_or(page)["nextCursor"].is_string();
        self.documents += 1;
        if !self.understood {
            self.error_message = bare_error_message(document).map(str::to_owned);
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Catalog, CatalogError> {
        if !self.understood {
            let origin = self.origin.to_owned();
            return Err(match self.error_message {
                Some(message) if self.documents == 1 => CatalogError::ErrorReply { origin, message },
                _ => CatalogError::NotACatalog {
                    origin,
                    reason: "no tool definitions found".to_owned(),
                },
            });
        }
        if self.skipped > MAX_SKIP_NOTICES {
            self.notice(format!(
                "skipped {} more entries",
                self.skipped - MAX_SKIP_NOTICES
            ));
        }
        if self.has_more_pages {
            self.notice("the last page has a nextCursor, so more tools may be missing");
        }
        Ok(Catalog::assemble(self.tools, self.notices, self.origin))
    }

    pub(super) fn notice(&mut self, message: impl Into<String>) {
        self.notices.push(Notice::new(self.origin, message));
    }

    pub(super) fn push(&mut self, tool: Tool) -> Result<(), CatalogError> {
        if self.tools.len() == MAX_TOOLS {
            return Err(too_large(
                self.origin,
                format!("more than the limit of {MAX_TOOLS} tools"),
            ));
        }
        if !tool.has_at_most(MAX_TOOL_VALUES) {
            let reason = format!(
                "{:?} holds more than the limit of {MAX_TOOL_VALUES} values",
                tool.name()
            );
            return Err(too_large(self.origin, reason));
        }
        self.tools.push(tool);
        Ok(())
    }

    fn visit(&mut self, node: &Value, server: Option<&str>) -> Result<(), CatalogError> {
        if let Some(items) = node.as_array() {
            self.understood |= items.is_empty();
            return items.iter().try_for_each(|item| self.visit(item, server));
        }
        if !node.is_object() {
            self.skip(node);
            return Ok(());
        }
        if node["paths"].is_object() && (node.get("openapi").is_some() || node.get("swagger").is_some()) {
            self.understood = true;
            return openapi::add_operations(node, self);
        }
        let lists: Vec<_> = LISTS
            .iter()
            .map(|&key| &node[key])
            .filter(|list| list.is_array())
            .collect();
        // A tool may have an unknown field called `tools`; a wrapper has no schema of its own.
        let has_schema = ["inputSchema", "input_schema", "parameters"]
            .iter()
            .any(|&key| node[key].is_object());
        if !lists.is_empty() && !has_schema {
            self.understood = true;
            let namespace = node["name"].as_str().filter(|_| node["type"] == "namespace");
            let server = namespace.or(node["server_label"].as_str()).or(server);
            return lists.into_iter().try_for_each(|list| self.visit(list, server));
        }
        if let Some(name) = name_of(node) {
            self.add(name, node, server)?;
        } else if let Some(message) = error_message(node) {
            return Err(CatalogError::ErrorReply {
                origin: self.origin.to_owned(),
                message,
            });
        } else if let Some(inner) = ENVELOPES
            .iter()
            .map(|&key| &node[key])
            .find(|inner| holds_tools(inner))
        {
            self.visit(inner, server)?;
        } else {
            self.skip(node);
        }
        Ok(())
    }

    fn add(&mut self, name: &str, definition: &Value, server: Option<&str>) -> Result<(), CatalogError> {
        self.entries += 1;
        self.understood = true;
        let (tool, dangling) = Tool::read(name, definition);
        if let Some(reference) = dangling.first() {
            self.notice(format!(
                "{name:?} refers to {reference:?}, which is missing; the rest of it is read"
            ));
        }
        self.push(match server {
            Some(server) => tool.on_server(server),
            None => tool,
        })
    }

    fn skip(&mut self, node: &Value) {
        self.entries += 1;
        self.skipped += 1;
        if self.skipped > MAX_SKIP_NOTICES {
            return;
        }
        let why = match node["type"].as_str() {
            Some(kind) => format!("a tool of type {kind:?} with no name"),
            None if node.is_object() => "it has no name".to_owned(),
            None => "it is not an object".to_owned(),
        };
        self.notice(format!("skipped entry {}: {why}", self.entries));
    }
}

fn holds_tools(node: &Value) -> bool {
    node.is_array() || LISTS.iter().any(|&key| node[key].is_array())
}

/// The message that web frameworks and MCP tools give in place of an `error` field. It is used only if the file has
/// no tools.
fn bare_error_message(node: &Value) -> Option<&str> {
    let result = node.get("result").unwrap_or(node);
    let failed_call = result["content"][0]["text"]
        .as_str()
        .filter(|_| result["isError"] == true);
    let candidates = [
        &node["message"],
        &node["detail"],
        &node["errors"][0]["message"],
        &node["errors"][0],
    ];
    failed_call.or_else(|| candidates.into_iter().find_map(Value::as_str))
}

fn error_message(node: &Value) -> Option<String> {
    match &node["error"] {
        Value::Null | Value::Bool(false) => None,
        Value::String(message) => Some(
            match node["error_description"].as_str().or(node["message"].as_str()) {
                Some(more) => format!("{message}: {more}"),
                None => message.clone(),
            },
        ),
        error => Some(
            error["message"]
                .as_str()
                .map_or_else(|| node.to_string(), str::to_owned),
        ),
    }
}
