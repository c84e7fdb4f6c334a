//! Gives a client its servers back.

use super::json_text;
use super::record::{Record, digest};
use super::text::{move_entries, remove_entry};
use crate::config::{Unapproved, at, survey, syntax};

/// Gemini CLI starts only the servers on these lists, unless they are empty. `init` of 0.1 put the gateway on them.
const ALLOW_LISTS: [&[&str]; 2] = [&["mcp", "allowed"], &["allowMCPServers"]];

/// The client's file with its servers. That is the backup if nothing has changed since `init`. Otherwise the servers
/// move back, because the backup would lose the changes. Claude Code, for one, rewrites its file all the time.
pub(super) fn restored(record: &Record, summary: &mut Vec<String>) -> Result<Vec<u8>, String> {
    let backup = record.backup().map_err(|error| error.to_string())?;
    let with_backup = |reason: String| format!("{reason}; the file as it was is {}", backup.display());
    let read = |file| syntax::read_text(file).map_err(|error| with_backup(error.to_string()));
    let restore = |summary: &mut Vec<String>| {
        summary.push("It is restored from its backup.".to_owned());
        std::fs::read(&backup).map_err(|error| format!("{}: {error}", backup.display()))
    };
    if record.digest.is_some() && !record.file.exists() && !record.servers_file.exists() {
        return restore(summary);
    }
    let mut client_text = read(&record.file)?;
    // An init that was cut short, or undone by hand, may have left no servers file.
    let mut servers_text = if record.servers_file.exists() {
        read(&record.servers_file)?
    } else {
        String::new()
    };
    if record.digest == Some(digest(&client_text, &servers_text)) {
        return restore(summary);
    }
    let client = syntax::parse(&client_text).map_err(with_backup)?;
    let has_gateway = at(&client, &record.place).is_some();
    if has_gateway && !record.servers_file.exists() {
        return Err(with_backup(format!("{} is gone", record.servers_file.display())));
    }
    let in_servers_file = |reason| with_backup(format!("{}: {reason}", record.servers_file.display()));
    let servers = syntax::parse(&servers_text).map_err(in_servers_file)?;
    let mut entries = survey(&record.servers_file, &servers).map_err(in_servers_file)?;
    entries.retain(|entry| at(&client, &entry.place) != at(&servers, &entry.place));
    if !entries.is_empty() {
        let places: Vec<_> = entries.iter().map(|entry| entry.place.clone()).collect();
        move_entries(&mut servers_text, &mut client_text, &places).map_err(with_backup)?;
    }
    if has_gateway {
        let name = record.name();
        summary.push(format!("- {name}"));
        remove_entry(&mut client_text, &record.place).map_err(with_backup)?;
        for list in ALLOW_LISTS {
            // An empty list would allow every server.
            if at(&client, list)
                .and_then(|names| names.as_array())
                .is_some_and(|names| names.len() > 1)
            {
                client_text = json_text::unlisted(&client_text, list, name).unwrap_or(client_text);
            }
        }
    }
    let waiting = record
        .project
        .as_ref()
        .and_then(|_| Unapproved::all_in(&record.servers_file).ok());
    // The client may run whatever is in its own file, so nothing gets there that was slipped into the other.
    if let Some(entry) = waiting.iter().flatten().find(|entry| entry.is_tracked()) {
        return Err(format!(
            "the server {:?} is new or has changed; run toolcue approve, or remove it",
            entry.name
        ));
    }
    for entry in &entries {
        let is_waiting = waiting.iter().flatten().any(|waiting| waiting.name == entry.key);
        summary.push(format!(
            "+ {}{}",
            entry.key,
            if is_waiting {
                " (you have not approved this entry)"
            } else {
                ""
            }
        ));
    }
    summary.push(
        "It has changed since init, so the servers move back and the rest stays as it is now.".to_owned(),
    );
    Ok(client_text.into_bytes())
}
