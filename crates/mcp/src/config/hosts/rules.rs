//! What in a client's settings is about servers or their tools?
//!
//! Keys are told by their words and not from a list, so that a setting which a client adds later is found too.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Host;
use super::patterns::{globs_of_regex, names_in};
use crate::config::dialect::has_endpoint;
use crate::config::restrictions::{is_restricting, is_switched_off, words_of};
use crate::config::tool_rules::Effect;

const DENYING: &str = "block blocked denied deny disable disabled disallowed exclude excluded";
const ASKING: &str = "ask confirm confirmation";
/// These hold no rules, though they may have the words of one.
const IRRELEVANT: &str = "cache cached description directories domains roots sockets";
/// Settings that change how every call is approved or run, each with the values that change nothing.
const MODES: [(&str, &str); 8] = [
    ("defaultMode", "default acceptEdits plan"),
    ("permissionMode", "default acceptEdits plan"),
    ("approval_policy", "on-request on-failure"),
    ("approvals_reviewer", "user"),
    ("policyPaths", ""),
    ("adminPolicyPaths", ""),
    ("plugin", ""),
    ("policies", ""),
];

pub(crate) struct Rule {
    pub(crate) about: About,
    pub(in crate::config) effect: Effect,
    pub(crate) file: PathBuf,
    pub(crate) is_projects: bool,
    /// What the file has, in words. It holds no value of the file's.
    pub(crate) what: String,
}

pub(crate) enum About {
    /// An entry under this name, which hides another or is hidden by it.
    Entry(String),
    Server(String),
    /// The tools that a pattern with `*` matches.
    Tools(String),
    /// Every server of a project's.
    Project,
    Everything,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::config) enum Scope {
    Managed,
    User,
    Project,
}

/// What the keys above a value say that it is about.
#[derive(Clone, Copy, PartialEq)]
enum Topic {
    Other,
    Servers,
    Tools,
}

pub(super) struct Reader<'a> {
    pub(super) host: &'a Host,
    pub(super) file: &'a Path,
    pub(super) scope: Scope,
    pub(super) folders: &'a [PathBuf],
    pub(super) rules: &'a mut Vec<Rule>,
}

impl Reader<'_> {
    pub(super) fn read(&mut self, document: &Value) {
        if self.file.ends_with("mcp-server-enablement.json") {
            for (name, _) in fields(document).filter(|(_, state)| is_switched_off(state) != Ok(false)) {
                self.push(About::Server(name.clone()), Effect::Deny, "it switched off");
            }
        } else {
            self.table(document, Topic::Other, Effect::Allow);
        }
    }

    pub(super) fn add(&mut self, about: About, what: &str) {
        self.push(about, Effect::Allow, what);
    }

    fn push(&mut self, about: About, effect: Effect, what: &str) {
        let (file, is_projects) = (self.file.to_owned(), self.scope == Scope::Project);
        self.rules.push(Rule {
            about,
            effect,
            file,
            is_projects,
            what: what.to_owned(),
        });
    }

    fn table(&mut self, table: &Value, topic: Topic, effect: Effect) {
        for (key, value) in fields(table) {
            self.field(key, value, topic, effect);
        }
    }

    fn field(&mut self, key: &str, value: &Value, topic: Topic, effect: Effect) {
        let words = words_of(key);
        let has = |any: &str| any.split(' ').any(|word| words.iter().any(|own| own == word));
        let effect = match () {
            () if has(DENYING) => Effect::Deny,
            () if has(ASKING) => Effect::Ask,
            () => effect,
        };
        let what = &format!("the setting {key}");
        let is_other_than = |usual: &str| is_set(value) && !usual.split(' ').any(|usual| value == usual);
        match key {
            _ if MODES
                .iter()
                .any(|(mode, usual)| key == *mode && is_other_than(usual)) =>
            {
                self.add(About::Everything, what)
            }
            "sandbox" if topic == Topic::Tools && is_set(value) => self.add(About::Everything, what),
            "allowedMcpServers" if value.is_array() => self.add(About::Everything, what),
            "enabledMcpjsonServers" if is_set(value) => self.add(About::Project, what),
            "projects" => self.projects(value),
            "hooks" => self.hooks(value),
            "rule" | "safety_checker" => list(value).iter().for_each(|rule| self.policy(rule)),
            "permission" | "permissions" | "tools" if self.host.id == "opencode" && !has_endpoint(value) => {
                self.permissions(value)
            }
            "mcpServers" | "mcp_servers" => self.entries(value),
            "servers" if self.host.table == key || topic == Topic::Servers => self.entries(value),
            _ if topic == Topic::Servers && (has_endpoint(value) || self.is_switch(value)) => self.entry(key),
            // A table's key may be a name that the user chose, as for an agent.
            _ if has(IRRELEVANT) && (!value.is_object() || self.file.ends_with(".claude.json")) => {}
            _ if has("tools toolsets") => self.tools(value, effect, what),
            _ if has("mcp mcpjson") || topic == Topic::Servers => {
                let restricts = words.iter().any(|word| is_restricting(word)) || has("access timeout");
                self.servers(value, effect, restricts, what);
            }
            _ if has("permissions") && value.is_object() => self.table(value, Topic::Tools, effect),
            _ if topic == Topic::Tools && value.is_array() => self.tools(value, effect, what),
            _ if topic == Topic::Tools && key.contains('/') => {
                self.push(About::Tools(key.to_owned()), Effect::Ask, "a rule for its tools")
            }
            _ if list(value).iter().any(names_a_tool) => self.tools(value, effect, what),
            _ => list(value)
                .iter()
                .for_each(|inner| self.table(inner, topic, effect)),
        }
    }

    /// opencode merges a project's entry into the user's, so it may have nothing but `enabled`.
    fn is_switch(&self, entry: &Value) -> bool {
        self.host.table == "mcp" && entry.as_object().is_some_and(|keys| !keys.is_empty())
    }

    fn projects(&mut self, sections: &Value) {
        let (scope, folders) = (std::mem::replace(&mut self.scope, Scope::Project), self.folders);
        for (_, section) in
            fields(sections).filter(|(root, _)| folders.iter().any(|folder| folder.starts_with(root)))
        {
            self.table(section, Topic::Other, Effect::Allow);
        }
        self.scope = scope;
    }

    /// An agent lists servers by name, or defines its own.
    fn entries(&mut self, entries: &Value) {
        for item in list(entries) {
            for name in names_in(item.as_str().unwrap_or_default()) {
                self.add(About::Server(name), "an agent that lists it");
            }
            fields(item).for_each(|(name, _)| self.entry(name));
        }
        // An administrator's list may be the only servers that are allowed.
        if self.scope == Scope::Managed {
            self.add(About::Everything, "an administrator's list of servers");
        }
    }

    fn entry(&mut self, name: &str) {
        self.add(About::Entry(name.to_owned()), "a server of the same name");
    }

    fn servers(&mut self, value: &Value, effect: Effect, restricts: bool, what: &str) {
        match value {
            Value::Array(names) if effect == Effect::Deny => {
                for name in names {
                    let name = name
                        .as_str()
                        .or(name["serverName"].as_str())
                        .filter(|name| !name.contains('*'));
                    self.push(
                        name.map_or(About::Everything, |name| About::Server(name.to_owned())),
                        effect,
                        what,
                    );
                }
            }
            _ if restricts && is_set(value) && value != "all" => self.add(About::Everything, what),
            _ => self.table(value, Topic::Servers, effect),
        }
    }

    fn tools(&mut self, value: &Value, effect: Effect, what: &str) {
        for item in list(value) {
            let text = item.as_str().unwrap_or_default();
            // An item of a list is one rule, whose argument may be a command with any brackets in it.
            let text = text
                .split_once('(')
                .filter(|_| value.is_array())
                .map_or(text, |(name, _)| name);
            for name in names_in(text) {
                self.push(About::Tools(name), effect, what);
            }
            self.table(item, Topic::Tools, effect);
        }
    }

    /// A hook on calls that has no matcher sees every tool's name, and its script may go by that.
    fn hooks(&mut self, events: &Value) {
        let actions = fields(events)
            .flat_map(|(_, hooks)| list(hooks))
            .flat_map(|hook| list(&hook["hooks"]));
        for server in actions.filter_map(|action| action["server"].as_str()) {
            self.add(About::Server(server.to_owned()), "a hook that calls it");
        }
        let is_on_calls = |event: &str| {
            let words = words_of(event);
            ["tool", "mcp", "permission", "elicitation"]
                .iter()
                .any(|word| words.iter().any(|own| own == word))
        };
        for (event, hooks) in fields(events).filter(|(event, _)| is_on_calls(event)) {
            // The matcher of an elicitation is a server's name.
            let is_by_tool = !event.starts_with("Elicitation");
            for hook in list(hooks) {
                let matcher = hook["matcher"].as_str().filter(|_| is_by_tool);
                for glob in globs_of_regex(self.host, matcher.unwrap_or_default()) {
                    self.push(
                        About::Tools(glob),
                        Effect::Deny,
                        &format!("a {event} hook that may match its tools"),
                    );
                }
            }
        }
    }

    /// A rule of Gemini CLI's policy engine.
    fn policy(&mut self, rule: &Value) {
        let start = rule["mcpName"]
            .as_str()
            .map(|server| format!("mcp_{server}_"))
            .unwrap_or_default();
        let is_for_shell = rule.get("commandPrefix").or(rule.get("commandRegex")).is_some();
        let any = Value::from(if is_for_shell { "run_shell_command" } else { "*" });
        for tool in list(rule.get("toolName").unwrap_or(&any)) {
            let glob = format!("{start}{}", tool.as_str().unwrap_or("*"));
            self.push(
                About::Tools(glob),
                effect_of(&rule["decision"]),
                "a policy that may match its tools",
            );
        }
    }

    /// opencode has one effect for all tools, a table of patterns, or a list of rules.
    fn permissions(&mut self, value: &Value) {
        let rules: Vec<_> = match value {
            Value::Object(table) => table
                .iter()
                .map(|(glob, effect)| (glob.as_str(), effect))
                .collect(),
            Value::Array(rules) => rules
                .iter()
                .map(|rule| (rule["action"].as_str().unwrap_or("*"), &rule["effect"]))
                .collect(),
            effect => vec![("*", effect)],
        };
        for (glob, effect) in rules {
            self.push(
                About::Tools(glob.to_owned()),
                effect_of(effect),
                "a permission that may match its tools",
            );
        }
    }
}

fn effect_of(value: &Value) -> Effect {
    match value.as_str() {
        Some("allow") => Effect::Allow,
        Some("ask" | "ask_user") => Effect::Ask,
        _ if value == true => Effect::Allow,
        _ => Effect::Deny,
    }
}

fn names_a_tool(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with("mcp__"))
}

fn is_set(value: &Value) -> bool {
    !value.is_null() && value != false && !list(value).is_empty()
}

fn fields(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// A value that is no list counts as a list of one.
fn list(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}
