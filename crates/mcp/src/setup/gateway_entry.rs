//! The entry that a client gets in place of its servers.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::record::{Record, STORE};
use crate::config::hosts::{Asks, Forwarding, Host, servers_file};
use crate::config::{Options, SurveyedEntry, UsedVariable};
use crate::wire::content::items;

/// Codex passes these on only if told to, and the gateway finds the user's approvals and rules by them.
const FOLDER_VARIABLES: [&str; 2] = ["CODEX_HOME", "XDG_CONFIG_HOME"];

/// A project's file may be shared by a team, so it gets no path of this machine's where that can be helped.
pub(super) fn gateway_entry(
    host: &Host,
    program: &Path,
    (record, in_project): (&Record, Option<&str>),
    moving: &[&SurveyedEntry],
) -> Value {
    let (mut command, mut config, mut store) = (program, record.servers_file.clone(), record.store.clone());
    if let Some(path) = in_project {
        config = servers_file(Path::new(&format!("{}{path}", host.project_prefix)));
        store = format!("{}{STORE}", host.project_prefix).into();
        if is_on_path(program) {
            command = Path::new("toolcue");
        }
    }
    let [command, config, store] = [command, &config, &store].map(Path::to_string_lossy);
    let mut words = vec![&*command, "serve", "--config", &config, "--store", &store];
    match host.asks {
        Asks::Always => words.extend(["--confirm", "all"]),
        Asks::ForWrites => words.extend(["--confirm", "writes"]),
        Asks::Never | Asks::ByItself => {}
    }
    words.extend(host.patience);
    let mut entry = match host.id {
        "opencode" => json!({"type": "local", "command": words}),
        _ => json!({"command": command, "args": words[1..]}),
    };
    if host.asks == Asks::ByItself {
        entry["trust"] = json!(true);
    }
    add_timeout(host, &mut entry, moving);
    add_variables(
        host,
        &mut entry,
        moving.iter().flat_map(|entry| &entry.variables).collect(),
    );
    entry
}

/// The client times a call by the gateway's entry, and a call may first have to wait for its server to start.
fn add_timeout(host: &Host, entry: &mut Value, moving: &[&SurveyedEntry]) {
    if moving
        .iter()
        .all(|entry| entry.start_timeout.or(entry.call_timeout).is_none())
    {
        return;
    }
    let usual = Options::default().timeouts;
    let whole = |entry: &&SurveyedEntry| {
        entry.start_timeout.unwrap_or(usual.start) + entry.call_timeout.unwrap_or(usual.call)
    };
    let longest: Duration = moving.iter().map(whole).max().unwrap_or_default();
    if host.variables == Forwarding::Codex {
        entry["tool_timeout_sec"] = json!(longest.as_secs());
    } else {
        // A timer of JavaScript's fires at once if its time does not fit in 31 bits.
        entry["timeout"] = json!(longest.as_millis().min(i32::MAX as u128) as u64);
    }
}

fn add_variables(host: &Host, entry: &mut Value, variables: BTreeSet<&UsedVariable>) {
    for UsedVariable { name, input } in &variables {
        entry["env"][name] = json!(match (host.variables, input) {
            (Forwarding::Inherited | Forwarding::Codex, _) => continue,
            (_, Some(input)) => format!("${{input:{input}}}"),
            (Forwarding::Editor, None) => format!("${{env:{name}}}"),
            (Forwarding::Gemini, None) => format!("${name}"),
        });
    }
    let folders = FOLDER_VARIABLES
        .into_iter()
        .filter(|name| std::env::var_os(name).is_some());
    let names: BTreeSet<_> = variables
        .iter()
        .map(|variable| variable.name.as_str())
        .chain(folders)
        .collect();
    if host.variables == Forwarding::Codex && !names.is_empty() {
        entry["env_vars"] = json!(names);
    }
}

fn is_on_path(program: &Path) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|folder| program.parent() == Some(&folder))
}

pub(super) fn command_line(entry: &Value) -> String {
    let words = [&entry["command"]]
        .into_iter()
        .chain(items(entry, "command"))
        .chain(items(entry, "args"));
    words.filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}

/// Whether a gateway's entry has every option and variable of another, and as much time.
pub(super) fn covers(present: &Value, wanted: &Value) -> bool {
    let has_all = |key| {
        items(wanted, key)
            .iter()
            .all(|item| items(present, key).contains(item))
    };
    let has_time = |key: &str| present[key].as_f64() >= wanted[key].as_f64();
    let mut variables = wanted["env"].as_object().into_iter().flatten();
    ["args", "env_vars"].into_iter().all(has_all)
        && ["timeout", "tool_timeout_sec"].into_iter().all(has_time)
        && (wanted["trust"].is_null() || present["trust"] == true)
        && variables.all(|(name, _)| !present["env"][name].is_null())
}
