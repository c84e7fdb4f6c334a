//! Which of the gateway's variables is a server not to inherit?
//!
//! Codex and Gemini CLI give a secret only to the server that names it, and VS Code does so with an input. The gateway
//! is given those of all its servers, and passes each on in the same way.

use std::collections::BTreeSet;

use serde_json::Value;

use super::variables::{INPUT_PREFIX, is_name_character};
use crate::wire::content::items;

/// Every server needs these, whichever entry names them.
const COMMON: &str = "APPDATA HOME LANG LC_ALL LOCALAPPDATA LOGNAME PATH PWD SHELL SYSTEMROOT TEMP TERM TMP TMPDIR TZ \
    USER USERNAME USERPROFILE XDG_CONFIG_HOME";

/// The variables that an entry names, whether or not it is on.
pub(super) fn named_in(entry: &Value) -> BTreeSet<String> {
    let text = entry.to_string();
    let references = text.split('$').skip(1).filter_map(|rest| {
        let rest = rest.trim_start_matches('{');
        rest.strip_prefix("env:")
            .unwrap_or(rest)
            .split(|c| !is_name_character(c))
            .next()
    });
    let in_headers = entry["env_http_headers"]
        .as_object()
        .into_iter()
        .flat_map(|headers| headers.values());
    let by_name = items(entry, "env_vars")
        .iter()
        .chain(in_headers)
        .chain([&entry["bearer_token_env_var"]]);
    let by_name = by_name.filter_map(|name| name.as_str().or(name["name"].as_str()));
    references
        .chain(by_name)
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}

/// `private` is what the entries of such clients name. An input reaches its server only through the entry.
pub(super) fn withheld_from(entry: &Value, private: &BTreeSet<String>) -> Vec<String> {
    let own = named_in(entry);
    let others = private
        .difference(&own)
        .filter(|name| !COMMON.split(' ').any(|common| common == *name));
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names
        .filter(|name| name.starts_with(INPUT_PREFIX))
        .chain(others.cloned())
        .collect()
}
