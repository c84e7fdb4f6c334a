//! Calls that only find or run other tools, and are no tools themselves.

use serde_json::Value;
use toolcue_catalog::internal::split_server;

use super::fields::{field, get, mcp_name, unquoted};

pub(super) const CLAUDE_CODE: &[&str] = &["ToolSearch"];
pub(super) const CODEX: &[&str] = &["exec", "wait", "tool_search"];
pub(super) const QWEN_CODE: &[&str] = &["tool_search"];
pub(super) const ADK: &[&str] = &[
    "adk_request_confirmation",
    "adk_request_credential",
    "adk_request_input",
];

/// Cursor and Cline call every MCP tool through one of these, whose arguments name the server and the tool.
const MCP_CALLS: [[&str; 3]; 2] = [
    ["CallMcpTool", "server", "toolName"],
    ["use_mcp_tool", "server_name", "tool_name"],
];
const GATEWAY_CALLS: [&str; 2] = ["call_tool", "call_read_only_tool"];
const GATEWAY_SEARCH: &str = "search_tools";
const GATEWAY_ARGUMENTS: [&str; 3] = ["name", "arguments", "conversation"];

/// The tool that a call to a wrapper really ran.
pub(super) struct Unwrapped {
    pub(super) tool: String,
    /// If it went through toolcue's gateway, what the host puts before the names of the gateway's tools.
    pub(super) gateway: Option<String>,
}

/// The tool that ran, if `name` is a wrapper whose arguments say so.
pub(super) fn unwrap(name: &str, arguments: &Value) -> Option<Unwrapped> {
    // Cline's own name for an MCP tool has a random id in place of the server's name.
    if let Some((_, tool)) = name
        .split_once("0mcp0")
        .filter(|(server, tool)| server.len() == 6 && !tool.is_empty())
    {
        let tool = tool.to_owned();
        return unwrap(&tool, arguments).or(Some(Unwrapped { tool, gateway: None }));
    }
    if let Some([_, server, tool]) = MCP_CALLS.iter().find(|[wrapper, ..]| *wrapper == name) {
        let arguments = unquoted(arguments);
        let tool = mcp_name(field(&arguments, server), field(&arguments, tool)?);
        return unwrap(&tool, get(&arguments, "arguments")).or(Some(Unwrapped { tool, gateway: None }));
    }
    let prefix = gateway_call_prefix(name)?;
    let arguments = unquoted(arguments);
    let tool = field(&arguments, "name")?;
    // Users name the gateway as they like, so it is known by its arguments.
    let fits = split_server(tool).0.is_some()
        && arguments
            .as_object()?
            .keys()
            .all(|key| GATEWAY_ARGUMENTS.contains(&key.as_str()));
    (fits || names_toolcue(prefix)).then(|| Unwrapped {
        tool: tool.to_owned(),
        gateway: Some(prefix.to_owned()),
    })
}

pub(super) fn gateway_call_prefix(name: &str) -> Option<&str> {
    let prefix = GATEWAY_CALLS.iter().find_map(|call| name.strip_suffix(call))?;
    (!prefix.ends_with(char::is_alphanumeric)).then_some(prefix)
}

fn names_toolcue(prefix: &str) -> bool {
    prefix
        .as_bytes()
        .windows("toolcue".len())
        .any(|word| word.eq_ignore_ascii_case(b"toolcue"))
}

/// Whether this is the search of a gateway. `gateways` are the prefixes that calls have shown to be one's.
pub(super) fn is_gateway_search(name: &str, gateways: &[String]) -> bool {
    name.strip_suffix(GATEWAY_SEARCH)
        .is_some_and(|prefix| is_gateway(prefix, gateways))
}

/// The `git__status` of `mcp__toolcue__git__status`, which the gateway lists as a tool of its own.
pub(super) fn pinned_by_gateway<'a>(name: &'a str, gateways: &[String]) -> Option<&'a str> {
    let (_, own) = split_server(name);
    (split_server(own).0.is_some() && is_gateway(&name[..name.len() - own.len()], gateways)).then_some(own)
}

fn is_gateway(prefix: &str, gateways: &[String]) -> bool {
    names_toolcue(prefix) || gateways.iter().any(|known| known == prefix)
}
