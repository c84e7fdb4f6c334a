//! Gives a client its servers back.

use super::record::{Record, digest};
use super::text::{move_entries, remove_entry};
use super::{ALLOW_LISTS, Action, json_text};
use crate::config::{Survey, at, syntax};

/// Restores the backup if nothing has changed since `init`. Otherwise it moves the servers back, because the backup
/// would lose the changes. Claude Code, for one, rewrites its file all the time.
pub(super) fn plan(record: &Record, summary: &mut Vec<String>) -> Result<Option<Action>, String> {
    let backup = record.backup().map_err(|error| error.to_string())?;
    let with_backup = |reason: String| format!("{reason}; the file as it was is {}", backup.display());
    let read = |file| syntax::read_text(file).map_err(|error| with_backup(error.to_string()));
    let restore = |summary: &mut Vec<String>| {
        summary.push("It is restored from its backup.".to_owned());
        let client_bytes =
            std::fs::read(&backup).map_err(|error| format!("{}: {error}", backup.display()))?;
        Ok(Some(Action::Undo {
            record: record.clone(),
            client_bytes,
        }))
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
    let mut entries = Survey::default()
        .entries(&record.servers_file, &servers)
        .map_err(in_servers_file)?;
    entries.retain(|entry| at(&client, &entry.place) != at(&servers, &entry.place));
    if !entries.is_empty() {
        let places: Vec<_> = entries.iter().map(|entry| entry.place.clone()).collect();
        move_entries(&mut servers_text, &mut client_text, &places).map_err(with_backup)?;
    }
    if has_gateway {
        let name = record.place.last().map_or("", String::as_str);
        summary.push(format!("- {name}"));
        remove_entry(&mut client_text, &record.place).map_err(with_backup)?;
        for list in ALLOW_LISTS {
            // An empty list would allow every server.
            if at(&client, list)
                .and_then(|names| names.as_array())
                .is_some_and(|names| names.len() > 1)
            {
                client_text = json_text::set_listed(&client_text, list, name, false).unwrap_or(client_text);
            }
        }
    }
    summary.extend(entries.iter().map(|entry| format!("+ {}", entry.key)));
    summary.push(
        "It has changed since init, so the servers move back and the rest stays as it is now.".to_owned(),
    );
    Ok(Some(Action::Undo {
        record: record.clone(),
        client_bytes: client_text.into_bytes(),
    }))
}
