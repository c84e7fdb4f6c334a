//! Rules that a client's file has for single tools, under that client's own names for them.

use serde_json::Value;
use wildmatch::WildMatch;

use super::dialect::Dialect;

/// From the least strict to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effect {
    Allow,
    Ask,
    Deny,
}

/// What a client puts before a tool's own name.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    /// `mcp__server__`
    Claude,
    /// `server_`
    Opencode,
    /// `mcp:server:`
    Zed,
}

/// The last rule that matches a tool decides.
#[derive(Clone, PartialEq)]
pub(super) struct ToolRules {
    naming: Naming,
    rules: Vec<(String, Effect)>,
}

impl ToolRules {
    pub(super) fn read(document: &Value, dialect: Dialect) -> Result<Vec<Self>, String> {
        let mut sets = vec![(Naming::Claude, claude_permissions(document))];
        match dialect {
            Dialect::Opencode => sets.push((Naming::Opencode, opencode_permissions(document)?)),
            Dialect::Zed => sets.extend([
                (Naming::Zed, zed_profile(&document["agent"])),
                (Naming::Zed, zed_permissions(&document["agent"])?),
            ]),
            Dialect::Common | Dialect::Gemini => {}
        }
        sets.retain(|(_, rules)| !rules.is_empty());
        Ok(sets
            .into_iter()
            .map(|(naming, rules)| Self { naming, rules })
            .collect())
    }

    /// `server` is its name in the configuration.
    pub(super) fn effect(&self, server: &str, tool: &str) -> Effect {
        let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let name = match self.naming {
            Naming::Claude => format!("mcp__{}__{}", plain(server), plain(tool)),
            Naming::Opencode => format!("{}_{}", plain(server), plain(tool)),
            Naming::Zed => format!("mcp:{server}:{tool}"),
        };
        let last_match = self
            .rules
            .iter()
            .rfind(|(glob, _)| WildMatch::new(glob).matches(&name));
        last_match.map_or(Effect::Allow, |(_, effect)| *effect)
    }
}

/// `permissions.ask` and `permissions.deny`, where `mcp__server` is all of a server.
fn claude_permissions(document: &Value) -> Vec<(String, Effect)> {
    let mut rules = Vec::new();
    for (list, effect) in [("ask", Effect::Ask), ("deny", Effect::Deny)] {
        for rule in document["permissions"][list].as_array().into_iter().flatten() {
            let rule = rule.as_str().unwrap_or_default();
            // A rule for some arguments is taken for all.
            let rule = rule.split_once('(').map_or(rule, |(name, _)| name);
            match rule.strip_prefix("mcp__") {
                Some(name) if name.contains("__") || name.ends_with('*') => {
                    rules.push((rule.to_owned(), effect))
                }
                Some(_) => rules.push((format!("{rule}__*"), effect)),
                None => {}
            }
        }
    }
    rules
}

fn opencode_permissions(document: &Value) -> Result<Vec<(String, Effect)>, String> {
    let mut rules = Vec::new();
    for key in ["tools", "permission", "permissions"] {
        match &document[key] {
            Value::Null => {}
            Value::Object(table) => {
                for (glob, value) in table {
                    // A table has rules by argument, and only its catch-all is about a server's tool.
                    let value = if value.is_object() { &value["*"] } else { value };
                    if !value.is_null() {
                        rules.push((glob.clone(), effect(value, &format!("{key}.{glob}"))?));
                    }
                }
            }
            Value::Array(list) => {
                for rule in list {
                    let glob = rule["action"]
                        .as_str()
                        .ok_or(format!("each of {key} must have an action"))?;
                    if rule["resource"].as_str().is_none_or(|resource| resource == "*") {
                        rules.push((glob.to_owned(), effect(&rule["effect"], key)?));
                    }
                }
            }
            value => rules.push(("*".to_owned(), effect(value, key)?)),
        }
    }
    Ok(rules)
}

/// The tools that Zed's default profile turns on and off.
fn zed_profile(agent: &Value) -> Vec<(String, Effect)> {
    let profile = &agent["profiles"][agent["default_profile"].as_str().unwrap_or("write")];
    let mut rules = Vec::new();
    if profile["enable_all_context_servers"] == false {
        rules.push(("*".to_owned(), Effect::Deny));
    }
    for (server, preset) in profile["context_servers"].as_object().into_iter().flatten() {
        for (tool, is_on) in preset["tools"].as_object().into_iter().flatten() {
            let effect = if is_on == true {
                Effect::Allow
            } else {
                Effect::Deny
            };
            rules.push((format!("mcp:{server}:{tool}"), effect));
        }
    }
    rules
}

fn zed_permissions(agent: &Value) -> Result<Vec<(String, Effect)>, String> {
    let mut rules = Vec::new();
    for (name, rule) in agent["tool_permissions"]["tools"]
        .as_object()
        .into_iter()
        .flatten()
    {
        if name.starts_with("mcp:") && !rule["default"].is_null() {
            let place = format!("agent.tool_permissions.tools.{name}.default");
            rules.push((name.clone(), effect(&rule["default"], &place)?));
        }
    }
    Ok(rules)
}

fn effect(value: &Value, place: &str) -> Result<Effect, String> {
    match (value.as_bool(), value.as_str()) {
        (Some(true), _) | (_, Some("allow")) => Ok(Effect::Allow),
        (_, Some("ask" | "confirm")) => Ok(Effect::Ask),
        (Some(false), _) | (_, Some("deny")) => Ok(Effect::Deny),
        _ => Err(format!("{place} must be allow, ask, deny, true or false")),
    }
}
