//! Whose configuration is this, and where does it keep its servers?

use std::path::Path;

use serde_json::{Map, Value, json};

/// Where clients keep their servers: Claude, Cursor and Gemini CLI; VS Code's two files; Codex; Zed.
const TABLES: [&[&str]; 5] = [
    &["mcpServers"],
    &["servers"],
    &["mcp", "servers"],
    &["mcp_servers"],
    &["context_servers"],
];
const ENDPOINT_KEYS: [&str; 4] = ["command", "url", "serverUrl", "httpUrl"];
/// Only Gemini CLI has these in an entry.
const GEMINI_KEYS: [&str; 4] = ["httpUrl", "includeTools", "excludeTools", "trust"];

/// Clients differ in how they write variables, and in what they call a tool. Approvals keep these by their number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// Claude, Cursor, VS Code, Codex and a bare map.
    Common,
    Gemini,
    Opencode,
    Zed,
}

/// A server's entry, and the keys that lead to it.
pub(super) struct Listed<'a> {
    pub(super) key: &'a str,
    pub(super) place: Vec<String>,
    pub(super) fields: &'a Value,
}

impl Dialect {
    pub(super) fn of(file: &Path, document: &Value) -> Self {
        let entries = |table: &'_ Value| table.as_object().cloned().unwrap_or_default().into_values();
        let is_opencode = |entry: Value| {
            entry["command"].is_array() || entry["type"] == "local" || entry["type"] == "remote"
        };
        let is_gemini = |entry: Value| GEMINI_KEYS.iter().any(|key| entry.get(key).is_some());
        let mcp = &document["mcp"];
        if document.get("context_servers").is_some() {
            Self::Zed
        } else if file.file_stem().is_some_and(|stem| stem == "opencode")
            || entries(mcp).chain(entries(&mcp["servers"])).any(is_opencode)
        {
            Self::Opencode
        } else if file.parent().is_some_and(|folder| folder.ends_with(".gemini"))
            || mcp["allowed"].is_array()
            || mcp["excluded"].is_array()
            || entries(&document["mcpServers"]).any(is_gemini)
        {
            Self::Gemini
        } else {
            Self::Common
        }
    }
}

/// Claude Code's own file has a section for each project. It writes a folder with `/` on Windows too.
pub(crate) fn projects(document: &Value) -> impl Iterator<Item = (&String, &Value)> {
    document["projects"].as_object().into_iter().flatten()
}

/// The file's entries, and then those of the given projects. `None` if it has no place for servers.
pub(super) fn listed<'a>(
    document: &'a Value,
    projects: &[(&'a String, &'a Value)],
) -> Result<Option<Vec<Listed<'a>>>, String> {
    let mut tables: Vec<(Vec<&str>, &Value)> = Vec::new();
    for keys in TABLES {
        tables.extend(at(document, keys).map(|table| (keys.to_vec(), table)));
    }
    for (folder, project) in projects {
        let keys = vec!["projects", folder.as_str(), "mcpServers"];
        tables.extend(project.get("mcpServers").map(|table| (keys, table)));
    }
    if tables.is_empty() && is_bare_map(document) {
        tables.push((Vec::new(), document));
    }
    // opencode has its servers directly under `mcp`, where others have settings.
    let mut all = entries_of(&["mcp"], &document["mcp"]);
    all.retain(|entry| has_endpoint(entry.fields) || entry.fields["enabled"].is_boolean());
    if tables.is_empty() && all.is_empty() {
        return Ok(None);
    }
    for (keys, table) in tables {
        if !table.is_object() {
            return Err(format!(
                "{} must map each server's name to its settings",
                keys.join(".")
            ));
        }
        all.extend(entries_of(&keys, table));
    }
    Ok(Some(all))
}

pub(crate) fn at<'a>(document: &'a Value, keys: &[impl AsRef<str>]) -> Option<&'a Value> {
    keys.iter()
        .try_fold(document, |table, key| table.get(key.as_ref()))
}

fn entries_of<'a>(keys: &[&str], table: &'a Value) -> Vec<Listed<'a>> {
    let entries = table.as_object().into_iter().flatten();
    entries
        .filter(|(key, _)| *key != "$schema")
        .map(|(key, fields)| Listed {
            key,
            place: keys
                .iter()
                .copied()
                .chain([key.as_str()])
                .map(str::to_owned)
                .collect(),
            fields,
        })
        .collect()
}

fn is_bare_map(document: &Value) -> bool {
    let entries = entries_of(&[], document);
    entries.iter().all(|entry| entry.fields.is_object())
        && entries.iter().any(|entry| has_endpoint(entry.fields))
}

/// Claude Code's settings have commands too, such as its status line, and they are no servers.
pub(super) fn has_endpoint(fields: &Value) -> bool {
    ENDPOINT_KEYS.iter().any(|&key| !fields[key].is_null()) && fields["type"] != "command"
}

/// An entry as most clients spell it. opencode has a command with its arguments in one list, and Zed once
/// had it as a table.
pub(super) fn in_common_spelling(fields: &Value) -> Value {
    let Some(given) = fields.as_object() else {
        return fields.clone();
    };
    let mut common: Map<String, Value> = given.clone();
    match &fields["command"] {
        Value::Array(words) if !words.is_empty() && fields["args"].is_null() => {
            common.insert("command".to_owned(), words[0].clone());
            common.insert("args".to_owned(), json!(words[1..]));
        }
        Value::Object(table) => {
            common.extend(table.clone());
            common.insert("command".to_owned(), fields["command"]["path"].clone());
        }
        _ => {}
    }
    if let Some(environment) = common.shift_remove("environment") {
        common.entry("env").or_insert(environment);
    }
    common.into()
}
