//! Finds the tool definitions in a document, whatever they are wrapped in.

use serde_json::Value;

use super::openapi;
use crate::tool::name_of;
use crate::{CatalogError, Notice, Tool};

const LISTS: [&str; 4] = ["tools", "functions", "functionDeclarations", "function_declarations"];
const ENVELOPES: [&str; 5] = ["result", "body", "params", "config", "toolConfig"];

pub(super) fn collect(documents: &[Value], origin: &str) -> Result<(Vec<Tool>, Vec<Notice>), CatalogError> {
    let mut found = Found { origin, tools: Vec::new(), notices: Vec::new(), entries: 0, understood: false };
    for document in documents {
        found.visit(document, None)?;
    }
    let last_page =
        documents.last().map(|last| last.as_array().and_then(|pages| pages.last()).unwrap_or(last));
    if last_page.is_some_and(|page| page.get("result").unwrap_or(page)["nextCursor"].is_string()) {
        found
            .notices
            .push(Notice::new(origin, "the last page has a nextCursor, so more tools may be missing"));
    }
    if !found.understood {
        if let [document] = documents
            && let Some(message) = bare_error_message(document)
        {
            return Err(CatalogError::ErrorReply { origin: origin.to_owned(), message: message.to_owned() });
        }
        let reason = "no tool definitions found".to_owned();
        return Err(CatalogError::NotACatalog { origin: origin.to_owned(), reason });
    }
    Ok((found.tools, found.notices))
}

struct Found<'a> {
    origin: &'a str,
    tools: Vec<Tool>,
    notices: Vec<Notice>,
    entries: usize,
    /// Tells a catalog that is empty from a file that is something else.
    understood: bool,
}

impl Found<'_> {
    fn visit(&mut self, node: &Value, server: Option<&str>) -> Result<(), CatalogError> {
        if let Some(items) = node.as_array() {
            self.understood |= items.is_empty();
            return items.iter().try_for_each(|item| self.visit(item, server));
        }
        if node["paths"].is_object() && (node.get("openapi").is_some() || node.get("swagger").is_some()) {
            self.understood = true;
            return openapi::operations(node, self.origin, &mut self.tools, &mut self.notices);
        }
        let lists: Vec<_> = LISTS.iter().map(|&key| &node[key]).filter(|list| list.is_array()).collect();
        // A tool may have an unknown field called `tools`; a wrapper has no schema of its own.
        let has_schema =
            ["inputSchema", "input_schema", "parameters"].iter().any(|&key| node[key].is_object());
        if !lists.is_empty() && !has_schema {
            self.understood = true;
            let namespace = node["name"].as_str().filter(|_| node["type"] == "namespace");
            let server = namespace.or(node["server_label"].as_str()).or(server);
            return lists.into_iter().try_for_each(|list| self.visit(list, server));
        }
        if let Some(name) = name_of(node) {
            self.add(name, node, server);
        } else if let Some(message) = error_message(node) {
            return Err(CatalogError::ErrorReply { origin: self.origin.to_owned(), message });
        } else if let Some(inner) = ENVELOPES.iter().map(|&key| &node[key]).find(|inner| holds_tools(inner)) {
            self.visit(inner, server)?;
        } else {
            self.skip(node);
        }
        Ok(())
    }

    fn add(&mut self, name: &str, definition: &Value, server: Option<&str>) {
        self.entries += 1;
        self.understood = true;
        let (tool, dangling) = Tool::read(name, definition);
        if let Some(reference) = dangling.first() {
            let message =
                format!("{name:?} refers to {reference:?}, which is missing; the rest of it is read");
            self.notices.push(Notice::new(self.origin, message));
        }
        self.tools.push(match server {
            Some(server) => tool.on_server(server),
            None => tool,
        });
    }

    fn skip(&mut self, node: &Value) {
        self.entries += 1;
        let why = match node["type"].as_str() {
            Some(kind) => format!("a tool of type {kind:?} with no name"),
            None if node.is_object() => "it has no name".to_owned(),
            None => "it is not an object".to_owned(),
        };
        self.notices.push(Notice::new(self.origin, format!("skipped entry {}: {why}", self.entries)));
    }
}

fn holds_tools(node: &Value) -> bool {
    node.is_array() || LISTS.iter().any(|&key| node[key].is_array())
}

/// What web frameworks and MCP tools answer in place of an `error` field. Only for a file with no tools.
fn bare_error_message(node: &Value) -> Option<&str> {
    let result = node.get("result").unwrap_or(node);
    let failed_call = result["content"][0]["text"].as_str().filter(|_| result["isError"] == true);
    let candidates = [&node["message"], &node["detail"], &node["errors"][0]["message"], &node["errors"][0]];
    failed_call.or_else(|| candidates.into_iter().find_map(Value::as_str))
}

fn error_message(node: &Value) -> Option<String> {
    match &node["error"] {
        Value::Null | Value::Bool(false) => None,
        Value::String(message) => {
            Some(match node["error_description"].as_str().or(node["message"].as_str()) {
                Some(more) => format!("{message}: {more}"),
                None => message.clone(),
            })
        }
        error => Some(error["message"].as_str().map_or_else(|| node.to_string(), str::to_owned)),
    }
}
