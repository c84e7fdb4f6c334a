//! Which servers does a client's configuration name?

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::entry::{self, Server};
use super::restrictions::FileRestrictions;
use super::secrets::Secrets;
use super::syntax;
use super::variables::Variables;
use crate::error::Error;

/// Tells a gateway that a gateway on the same file started it, through a script that hid the command.
pub(crate) const PARENT_VARIABLE: &str = "TOOLCUE_PARENT_GATEWAY";
/// Where Claude Code, Cursor, VS Code (`mcp.json` and `settings.json`) and Codex keep their servers.
const TABLES: [&str; 4] = ["/mcpServers", "/servers", "/mcp/servers", "/mcp_servers"];

/// The servers of one MCP configuration file.
pub struct Servers {
    pub(crate) entries: Vec<Server>,
    pub(crate) secrets: Secrets,
    /// The value of [`PARENT_VARIABLE`] for this file.
    pub(crate) config_id: String,
}

impl Servers {
    /// Reads the configuration of Claude Code, Cursor, VS Code or Codex, and starts nothing.
    ///
    /// An entry that cannot be used fails no other: it becomes a server that is down, with the reason.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let refused = |reason| Error::Config {
            path: path.to_owned(),
            reason,
        };
        let document = syntax::read(path)?;
        let whole = std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let config_id = format!(
            "{:x}",
            xxhash_rust::xxh3::xxh3_64(whole.as_os_str().as_encoded_bytes())
        );
        let mut variables = Variables::new(workspace_of(&whole));
        let mut entries = BTreeMap::new();
        if std::env::var(PARENT_VARIABLE).is_ok_and(|parent| parent == config_id) {
            return Ok(Self {
                entries: Vec::new(),
                secrets: variables.secrets,
                config_id,
            });
        }
        // Claude Code's own file also has a section for each project.
        let here = std::env::current_dir().unwrap_or_default();
        let project = project_section(&document, &here);
        let restrictions = FileRestrictions::read([&document, project]).map_err(refused)?;
        let listed = listed(&document, project).map_err(refused)?;
        for name in restrictions.unmatched(&listed) {
            variables.secrets.log(format_args!(
                "{}: the disabled server {name:?} matches no server",
                path.display()
            ));
        }
        for (key, fields) in listed {
            let place = format!("{}, server {key:?}", path.display());
            let Some(server) = entry::read(&key, &fields, &place, &restrictions, &mut variables) else {
                continue;
            };
            if let Some(Server { name, .. }) = entries.insert(server.name.clone(), server) {
                return Err(refused(format!(
                    "two servers' tools would be named {name}__*; rename {key:?}"
                )));
            }
        }
        if entries.is_empty() {
            variables.secrets.log(format_args!(
                "{} lists no server that is on, but for the gateway itself",
                path.display()
            ));
        }
        Ok(Self {
            entries: entries.into_values().collect(),
            secrets: variables.secrets,
            config_id,
        })
    }
}

impl std::fmt::Debug for Servers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list()
            .entries(self.entries.iter().map(|server| &server.name))
            .finish()
    }
}

/// Claude Code writes a folder with `/` on Windows too.
fn project_section<'a>(document: &'a Value, folder: &Path) -> &'a Value {
    let mut projects = document["projects"].as_object().into_iter().flatten();
    projects
        .find(|(path, _)| Path::new(path) == folder)
        .map_or(&Value::Null, |(_, section)| section)
}

/// A project's servers win over the general ones.
fn listed(document: &Value, project: &Value) -> Result<Map<String, Value>, String> {
    let mut tables = Vec::new();
    for pointer in TABLES {
        if let Some(table) = document.pointer(pointer) {
            tables.push((&pointer[1..], table));
        }
    }
    if let Some(table) = project.get("mcpServers") {
        tables.push(("mcpServers", table));
    }
    if tables.is_empty() {
        return Err("no servers are listed; put them under mcpServers, servers or [mcp_servers]".to_owned());
    }
    let mut all = Map::new();
    for (name, table) in tables {
        let table = table
            .as_object()
            .ok_or(format!("{name} must map each server's name to its settings"))?;
        all.extend(table.clone());
    }
    Ok(all)
}

/// The project that a file in `.vscode` or `.cursor` belongs to, and otherwise the current folder.
fn workspace_of(file: &Path) -> PathBuf {
    if let Some(folder) = file.parent()
        && (folder.ends_with(".vscode") || folder.ends_with(".cursor"))
        && let Some(project) = folder.parent()
        && Some(project) != std::env::home_dir().as_deref()
    {
        return project.to_owned();
    }
    std::env::current_dir().unwrap_or_default()
}
