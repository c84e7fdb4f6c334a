//! Why does a server stay with its client?
//!
//! It moves only if the gateway keeps every key of its entry, and nothing else of the client's may be about it.

use serde_json::Value;

use super::forward::File;
use super::record::PROJECT_ENTRY;
use crate::config::hosts::{About, Asks, Forwarding, Host, Rule};
use crate::config::{Standing, SurveyedEntry, prefix_for};

const TYPES: [&str; 5] = ["stdio", "http", "streamable-http", "local", "remote"];

pub(super) fn why_it_stays(
    host: &Host,
    file: &File,
    entry: &SurveyedEntry,
    rules: &[Rule],
) -> Option<String> {
    let is_twin =
        |other: &SurveyedEntry| other.key != entry.key && prefix_for(&other.key) == prefix_for(&entry.key);
    let (key, text) = (&entry.key, entry.fields.to_string());
    let is_in_project = file.in_project.is_some();
    let concerns = |rule: &&Rule| {
        let applies = match rule.about {
            About::Entry(_) => rule.file != file.path || rule.is_projects != is_in_project,
            About::Project => is_in_project,
            _ => true,
        };
        applies && host.concerns(rule, key)
    };
    let is_outer_gateway = |rule: &&Rule| {
        is_in_project
            && rule.file != file.path
            && matches!(&rule.about, About::Entry(name) if name == PROJECT_ENTRY)
    };
    Some(match &entry.standing {
        Standing::Gateway => "it is a gateway".to_owned(),
        Standing::Off => "it is switched off".to_owned(),
        Standing::Unusable(reason) => reason.clone(),
        _ if let Some(reason) = &file.why_all_stay => reason.clone(),
        _ if entry.place[0] == "projects" => {
            "it belongs to one project, and the gateway runs in all".to_owned()
        }
        _ if let Some(key) = lost_key(host, &entry.fields) => format!("the gateway would not keep its {key}"),
        _ if host.variables == Forwarding::Codex && text.contains("${") => {
            "the gateway would replace its ${...}, which the client does not".to_owned()
        }
        _ if !is_in_project && text.contains("${workspace") => {
            "only the client knows its workspace".to_owned()
        }
        _ if file.entries.iter().any(is_twin) => "its tools would be named as another server's".to_owned(),
        _ if let Some(rule) = rules.iter().find(concerns) => {
            format!("{} has {}", rule.file.display(), rule.what)
        }
        _ if let Some(rule) = rules.iter().find(is_outer_gateway) => {
            format!("a gateway here would hide the one in {}", rule.file.display())
        }
        _ if host.asks == Asks::ByItself && entry.fields["trust"] != true => {
            let cure = if host.keys.contains("trust") {
                "; it moves if its entry has \"trust\": true"
            } else {
                ""
            };
            format!(
                "{} asks before each of its tools, and does not let a gateway ask{cure}",
                host.name
            )
        }
        Standing::MayNeedLogin => format!(
            "the client may have a login to it; it moves after toolcue login {key} --config {}",
            file.path.display()
        ),
        Standing::Usable => return None,
    })
}

fn lost_key<'a>(host: &Host, entry: &'a Value) -> Option<&'a String> {
    let is_kept = |key: &str, value: &Value| match key {
        _ if !host.keys.split(' ').any(|known| known == key) => false,
        "type" => TYPES.iter().any(|kind| value == kind),
        "oauth" => value == false,
        "timeout" => value.is_number(),
        "env_vars" => value
            .as_array()
            .is_some_and(|names| names.iter().all(Value::is_string)),
        _ => true,
    };
    entry
        .as_object()?
        .iter()
        .find(|(key, value)| !is_kept(key, value))
        .map(|(key, _)| key)
}
