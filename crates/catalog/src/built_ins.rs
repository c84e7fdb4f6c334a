//! Which logged tools are a coding agent's own? It always sends those, so they are not there to be routed.

use crate::Catalog;
use crate::names::{MCP_PREFIX, split_server};

/// Tools of Claude Code, Cursor, Codex, Gemini CLI and Copilot CLI whose names other agents seldom use.
/// Hosts add tools with every release, so these only show that a session is a host's.
const TELLTALE_NAMES: [&str; 20] = [
    "Agent",
    "Bash",
    "Edit",
    "Glob",
    "Grep",
    "Read",
    "Shell",
    "Skill",
    "Task",
    "TodoWrite",
    "WebFetch",
    "WebSearch",
    "Write",
    "apply_patch",
    "exec_command",
    "report_intent",
    "run_shell_command",
    "shell_command",
    "update_plan",
    "write_stdin",
];

pub(crate) fn is_telltale(name: &str) -> bool {
    TELLTALE_NAMES.contains(&name)
}

/// Tells the built-in tools in a request with tools of these names. It has none unless it is a host's.
pub fn built_in_tools<'a>(names: impl Iterator<Item = &'a str>) -> fn(&str) -> bool {
    /// Any agent may have a `read` and a `write`.
    const MIN_TELLTALES: usize = 4;
    // opencode spells its own in lower case.
    fn is_like_telltale(name: &str) -> bool {
        TELLTALE_NAMES
            .iter()
            .any(|known| known.eq_ignore_ascii_case(name))
    }
    if names.filter(|name| is_like_telltale(name)).count() < MIN_TELLTALES {
        return |_| false;
    }
    // Every host joins a server's name to its tool's with at least one `_`.
    |name| is_like_telltale(name) || !name.contains('_')
}

/// The built-in tools among the calls of one session: if it is a host's, all that have no server and are
/// not in the catalog.
pub fn built_in_calls<'a>(
    calls: impl Iterator<Item = &'a str> + Clone,
    catalog: &Catalog,
) -> impl Iterator<Item = &'a str> {
    let is_unknown = |name: &str| catalog.resolve(name).is_none();
    let is_hosts = calls
        .clone()
        .any(|name| name.starts_with(MCP_PREFIX) || is_telltale(name) && is_unknown(name));
    // Gemini CLI writes `mcp_server_tool`.
    let has_server = |name: &str| split_server(name).0.is_some() || name.starts_with("mcp_");
    calls.filter(move |name| is_hosts && !has_server(name) && is_unknown(name))
}
