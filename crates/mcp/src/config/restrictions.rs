//! What has the user switched off in a client's configuration?
//!
//! A key that seems to restrict and is not understood is an error, since passing over it would let a tool
//! run that the client kept back.

use serde_json::Value;

use super::dialect::{Dialect, has_endpoint};
use super::later_rules::LaterToolRules;
use super::tool_rules::{Effect, ToolRules};
use super::variables::Variables;

/// Where Claude Code and Gemini CLI list the servers that are off: in the file, or in its current project.
const DISABLED_SERVERS: [&str; 5] = [
    "/disabledMcpServers",
    "/disabledMcpjsonServers",
    "/deniedMcpServers",
    "/mcp/excluded",
    "/excludeMCPServers",
];
/// Where Gemini CLI lists the only servers that are on. To it, an empty list allows all.
const GEMINI_ALLOWED_SERVERS: [&str; 2] = ["/mcp/allowed", "/allowMCPServers"];
const CLAUDE_ALLOWED_SERVERS: &str = "/allowedMcpServers";
/// Where Gemini CLI lists tools that are off on every server, among its own.
const DISABLED_EVERYWHERE: [&str; 2] = ["/tools/exclude", "/excludeTools"];

/// The keys of a server's entry.
const ENABLED_TOOLS: [&str; 3] = ["enabled_tools", "enabledTools", "includeTools"];
const DISABLED_TOOLS: [&str; 3] = ["disabled_tools", "disabledTools", "excludeTools"];
const APPROVAL: &str = "default_tools_approval_mode";

const RESTRICTING_WORDS: [&str; 30] = [
    "allow",
    "allowed",
    "allowlist",
    "approval",
    "approvals",
    "ask",
    "blacklist",
    "block",
    "blocked",
    "blocklist",
    "confirm",
    "confirmation",
    "denied",
    "deny",
    "denylist",
    "disable",
    "disabled",
    "disallowed",
    "exclude",
    "excluded",
    "filter",
    "forbidden",
    "hidden",
    "include",
    "included",
    "only",
    "permissions",
    "readonly",
    "restrict",
    "whitelist",
];
/// With a restricting word, these make keys such as `denyList`, `readOnly` and `requireApproval`.
const FILLER_WORDS: [&str; 5] = ["list", "read", "require", "requires", "mode"];

/// What the files say about all its servers.
#[derive(Default)]
pub(super) struct FileRestrictions {
    /// A server must be on each of these lists.
    allowed_servers: Vec<Vec<String>>,
    disabled_servers: Vec<String>,
    disabled_tools: Vec<String>,
    rules: Vec<ToolRules>,
}

impl FileRestrictions {
    /// `section` is a whole file, or a project in it.
    pub(super) fn add(&mut self, section: &Value, dialect: Dialect) -> Result<(), String> {
        refuse_unknown_file_keys(section)?;
        let list = |pointer: &str| names(section.pointer(pointer), &pointer[1..].replace('/', "."));
        for pointer in DISABLED_SERVERS {
            self.disabled_servers.extend(list(pointer)?.unwrap_or_default());
        }
        for pointer in GEMINI_ALLOWED_SERVERS {
            if let Some(servers) = list(pointer)?
                && !servers.is_empty()
            {
                self.allowed_servers.push(servers);
            }
        }
        self.allowed_servers.extend(list(CLAUDE_ALLOWED_SERVERS)?);
        for pointer in DISABLED_EVERYWHERE {
            self.disabled_tools.extend(list(pointer)?.unwrap_or_default());
        }
        self.rules.extend(ToolRules::read(section, dialect)?);
        Ok(())
    }

    pub(super) fn allows_server(&self, key: &str) -> bool {
        let has = |names: &Vec<String>| names.iter().any(|name| is_same_server(name, key));
        self.allowed_servers.iter().all(has) && !has(&self.disabled_servers)
    }

    /// The disabled servers that the file does not have, which may be slips.
    pub(super) fn unmatched(&self, keys: &[&str]) -> Vec<&String> {
        let is_listed = |name: &String| keys.iter().any(|key| is_same_server(name, key));
        self.disabled_servers
            .iter()
            .filter(|name| !is_listed(name))
            .collect()
    }

    /// The tools of this server that the file disables, by their names on the server.
    fn disabled_on(&self, key: &str) -> Vec<String> {
        let own_name = |name: &String| without_server(name, key).unwrap_or(name).to_owned();
        self.disabled_tools.iter().map(own_name).collect()
    }
}

/// Gemini CLI writes `server__tool` or `mcp_server_tool`.
fn without_server<'a>(name: &'a str, key: &str) -> Option<&'a str> {
    name.strip_prefix(&format!("{key}__"))
        .or_else(|| name.strip_prefix(&format!("mcp_{key}_")))
}

/// Which of one server's tools may run, by their names on that server.
#[derive(Default, PartialEq)]
pub(crate) struct ToolRestrictions {
    /// A tool must be on each of these lists.
    enabled: Vec<Vec<String>>,
    /// What the server's own entry turns off. Each should be a tool that it has.
    pub(crate) disabled: Vec<String>,
    /// What the file turns off on all servers. `*` is every tool.
    disabled_by_file: Vec<String>,
    /// The files' rules, and the name that they know the server by.
    rules: Vec<ToolRules>,
    pub(super) later: LaterToolRules,
    key: String,
    approval: Approval,
    approval_by_tool: Vec<(String, Approval)>,
}

/// Codex's approval modes.
#[derive(Default, Clone, Copy, PartialEq)]
enum Approval {
    #[default]
    Never,
    ForWrites,
    Always,
}

impl ToolRestrictions {
    pub(super) fn read(key: &str, entry: &Value, file: &FileRestrictions) -> Result<Self, String> {
        refuse_unknown_entry_keys(entry)?;
        let mut tools = Self {
            disabled_by_file: file.disabled_on(key),
            rules: file.rules.clone(),
            key: key.to_owned(),
            ..Self::default()
        };
        for key in ENABLED_TOOLS {
            tools.enabled.extend(names(entry.get(key), key)?);
        }
        for key in DISABLED_TOOLS {
            tools
                .disabled
                .extend(names(entry.get(key), key)?.unwrap_or_default());
        }
        tools.approval = approval(&entry[APPROVAL], APPROVAL)?.unwrap_or_default();
        // Codex has a table for each tool under `tools`, and Copilot a list of those that are on.
        if let Value::Object(tables) = &entry["tools"] {
            for (name, table) in tables {
                tools.read_table(name, table)?;
            }
        } else if let Some(names) = names(entry.get("tools"), "tools")?
            && !names.iter().any(|name| name == "*")
        {
            tools.enabled.push(names);
        }
        Ok(tools)
    }

    /// The entry's own names may use variables, as all its values may.
    pub(super) fn expand(&mut self, variables: &mut Variables<'_>) -> Result<(), String> {
        for name in self.enabled.iter_mut().flatten().chain(&mut self.disabled) {
            *name = variables.expand(name)?;
        }
        Ok(())
    }

    fn read_table(&mut self, name: &str, table: &Value) -> Result<(), String> {
        let place = format!("tools.{name}");
        if !table.is_object() {
            return Err(format!("{place} must be a table of that tool's settings"));
        }
        if is_switched_off(table).map_err(|reason| format!("{place}.{reason}"))? {
            self.disabled.push(name.to_owned());
        }
        if let Some(approval) = approval(&table["approval_mode"], &format!("{place}.approval_mode"))? {
            self.approval_by_tool.push((name.to_owned(), approval));
        }
        Ok(())
    }

    pub(crate) fn allows(&self, tool: &str) -> bool {
        // Gemini CLI also takes `tool(...)` in a list of those that are on.
        let enables = |name: &String| {
            name.strip_prefix(tool)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('('))
        };
        self.enabled.iter().all(|names| names.iter().any(enables))
            && !self.disabled.iter().any(|name| name == tool)
            && !self
                .disabled_by_file
                .iter()
                .any(|name| name == tool || name == "*")
            && self.effect(tool) != Effect::Deny
    }

    pub(crate) fn is_off_by_later_rule(&self, tool: &str) -> bool {
        self.later.effect(tool) == Effect::Deny
    }

    fn effect(&self, tool: &str) -> Effect {
        self.rules
            .iter()
            .map(|rules| rules.effect(&self.key, tool))
            .fold(self.later.effect(tool), Effect::max)
    }

    pub(crate) fn needs_consent(&self, tool: &str, is_read_only: bool) -> bool {
        if self.effect(tool) == Effect::Ask {
            return true;
        }
        let own = self.approval_by_tool.iter().find(|(name, _)| name == tool);
        match own.map_or(self.approval, |(_, approval)| *approval) {
            Approval::Never => false,
            Approval::ForWrites => !is_read_only,
            Approval::Always => true,
        }
    }
}

/// Compares the names of servers as Gemini CLI does.
fn is_same_server(name: &str, key: &str) -> bool {
    name.trim().eq_ignore_ascii_case(key.trim())
}

/// `disabled = true` or `enabled = false`, also in quotes.
pub(super) fn is_switched_off(fields: &Value) -> Result<bool, String> {
    let flag = |key: &str| match &fields[key] {
        Value::Null => Ok(None),
        Value::Bool(flag) => Ok(Some(*flag)),
        other => match other.as_str().map(str::parse) {
            Some(Ok(flag)) => Ok(Some(flag)),
            _ => Err(format!("{key} must be true or false")),
        },
    };
    Ok(flag("disabled")? == Some(true) || flag("enabled")? == Some(false))
}

fn approval(mode: &Value, place: &str) -> Result<Option<Approval>, String> {
    match mode.as_str() {
        _ if mode.is_null() => Ok(None),
        Some("auto" | "approve") => Ok(Some(Approval::Never)),
        Some("writes") => Ok(Some(Approval::ForWrites)),
        Some("prompt") => Ok(Some(Approval::Always)),
        _ => Err(format!("{place} must be auto, approve, writes or prompt")),
    }
}

/// A list of names. Claude Code's settings write one as `{"serverName": NAME}`.
fn names(list: Option<&Value>, place: &str) -> Result<Option<Vec<String>>, String> {
    let Some(list) = list.filter(|list| !list.is_null()) else {
        return Ok(None);
    };
    let name = |item: &Value| item.as_str().or(item["serverName"].as_str()).map(str::to_owned);
    match list.as_array().and_then(|items| items.iter().map(name).collect()) {
        Some(names) => Ok(Some(names)),
        None => Err(format!("{place} must be a list of names")),
    }
}

fn refuse_unknown_file_keys(section: &Value) -> Result<(), String> {
    let is_known = |pointer: String| {
        let mut known = DISABLED_SERVERS
            .iter()
            .chain(&GEMINI_ALLOWED_SERVERS)
            .chain([&CLAUDE_ALLOWED_SERVERS]);
        known.any(|known| *known == pointer)
    };
    // Most of a client's file is about other things, and an editor's dotted keys are its extensions'.
    for (key, words) in restricting_keys(section) {
        // A table with a command is a server of that name, in a bare map.
        if has_endpoint(&section[key]) {
            continue;
        }
        let is_about_servers = words.iter().any(|word| word == "servers") && !key.contains('.');
        if is_about_servers && !is_known(format!("/{key}")) {
            return Err(not_understood(key));
        }
    }
    for (key, _) in restricting_keys(&section["mcp"]) {
        // A table under this key is a server with that name, not a restriction.
        if !section["mcp"][key].is_object() && !is_known(format!("/mcp/{key}")) {
            return Err(not_understood(&format!("mcp.{key}")));
        }
    }
    Ok(())
}

fn refuse_unknown_entry_keys(entry: &Value) -> Result<(), String> {
    for (key, words) in restricting_keys(entry) {
        let is_known = ENABLED_TOOLS.contains(&key)
            || DISABLED_TOOLS.contains(&key)
            || [APPROVAL, "disabled"].contains(&key);
        let is_about_tools = words.iter().any(|word| word == "tool" || word == "tools")
            || words
                .iter()
                .all(|word| is_restricting(word) || FILLER_WORDS.contains(&word.as_str()));
        if is_about_tools && !is_known {
            return Err(not_understood(key));
        }
    }
    Ok(())
}

/// The keys that are set and have a restricting word, each with its words.
fn restricting_keys(object: &Value) -> Vec<(&str, Vec<String>)> {
    let mut keys = Vec::new();
    for (key, value) in object.as_object().into_iter().flatten() {
        let words = words_of(key);
        if !value.is_null() && words.iter().any(|word| is_restricting(word)) {
            keys.push((key.as_str(), words));
        }
    }
    keys
}

pub(super) fn is_restricting(word: &str) -> bool {
    RESTRICTING_WORDS.contains(&word)
}

/// The words of `snake_case` or `camelCase`, in lower case.
pub(super) fn words_of(key: &str) -> Vec<String> {
    let characters: Vec<char> = key.chars().collect();
    let mut spaced = String::new();
    for (at, &character) in characters.iter().enumerate() {
        let is_lower = |neighbour: Option<&char>| neighbour.is_some_and(|neighbour| neighbour.is_lowercase());
        if character.is_uppercase() && (is_lower(characters[..at].last()) || is_lower(characters.get(at + 1)))
        {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphanumeric() {
            character.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn not_understood(key: &str) -> String {
    format!(
        "{key} seems to restrict what may run, and is not understood; remove it, and use --allow, --deny or --ask"
    )
}
