//! Plans to move a client's servers behind a gateway.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::gateway_entry::{command_line, covers, gateway_entry};
use super::ignored::Exclusion;
use super::record::{Record, digest};
use super::staying::why_it_stays;
use super::text::{add_entry, empty_like, move_entries};
use super::{Action, Edit, Setup};
use crate::config::hosts::{self, Host};
use crate::config::{SurveyedEntry, at, survey, syntax};
use crate::files::is_same_file;

pub(super) struct File {
    pub(super) path: PathBuf,
    /// The path from the project's folder, if it is a project's file.
    pub(super) in_project: Option<&'static str>,
    text: String,
    document: Value,
    pub(super) entries: Vec<SurveyedEntry>,
    pub(super) why_all_stay: Option<String>,
}

pub(super) fn plan(setup: &Setup, host: &Host, program: &Path, records: &[Record]) -> Vec<Edit> {
    let mut files: Vec<File> = Vec::new();
    for (path, in_project) in setup.files_of(host) {
        let mut file = match File::read(&path, in_project) {
            Ok(file) => file,
            // It may switch off what another file lists, so none of the client's is changed.
            Err(reason) => return vec![Edit::new(host.name, &path, |_| Err(reason))],
        };
        let beside = files
            .iter()
            .find(|other| other.in_project.is_some() == in_project.is_some());
        let beside = beside.map(|other| format!("the client merges this file with {}", other.path.display()));
        file.why_all_stay = beside.or_else(|| other_reader(setup, host, &path));
        files.extend(Some(file).filter(|file| !file.entries.is_empty()));
    }
    let edit = |file: &File| {
        let record = records.iter().find(|record| record.file == file.path);
        Edit::new(host.name, &file.path, |summary| {
            if let Some(drawback) = host.drawback.filter(|_| setup.clients.is_empty()) {
                summary.push(format!("It is left alone. {}", drawback.reason));
                summary.push(format!("--client {} sets it up anyway.", host.id));
                return Ok(None);
            }
            edit(setup, host, program, (file, record), summary)
        })
    };
    files.iter().map(edit).collect()
}

impl File {
    fn read(path: &Path, in_project: Option<&'static str>) -> Result<Self, String> {
        let text = syntax::read_text(path).map_err(|error| error.to_string())?;
        let document = syntax::parse(&text)?;
        let entries = survey(path, &document)?;
        Ok(Self {
            path: path.to_owned(),
            in_project,
            text,
            document,
            entries,
            why_all_stay: None,
        })
    }
}

/// A gateway's entry is written for one client, and another would run it with the wrong paths and rules.
fn other_reader(setup: &Setup, host: &Host, path: &Path) -> Option<String> {
    let reads_it = |other: &Host| {
        setup
            .files_of(other)
            .iter()
            .any(|(own, _)| is_same_file(own, path))
    };
    let other = hosts::all(&setup.home)
        .into_iter()
        .find(|other| other.id != host.id && reads_it(other))?;
    Some(format!("{} shares this file by a link", other.name))
}

fn edit(
    setup: &Setup,
    host: &Host,
    program: &Path,
    (file, earlier): (&File, Option<&Record>),
    summary: &mut Vec<String>,
) -> Result<Option<Action>, String> {
    let mut folders = vec![setup.project.clone()];
    // The user's gateway runs in every project.
    if file.in_project.is_none() {
        folders.extend(host.known_projects());
    }
    let (rules, mut moving) = (host.rules(&folders), Vec::new());
    for entry in &file.entries {
        match why_it_stays(host, file, entry, &rules) {
            Some(reason) => summary.push(format!("  {} stays: {reason}", entry.key)),
            None => {
                summary.push(format!("- {}", entry.key));
                moving.push(entry);
            }
        }
    }
    let Some((_, table)) = moving.first().and_then(|entry| entry.place.split_last()) else {
        return Ok(None);
    };
    let new_record = || Record::new(setup, host, (&file.path, file.in_project.is_some()), table);
    let mut record = earlier
        .filter(|record| record.saved_for.is_none())
        .cloned()
        .unwrap_or_else(new_record);
    let gateway = gateway_entry(host, program, (&record, file.in_project), &moving);
    let (mut client_text, mut servers_text) = (file.text.clone(), empty_like(&file.text));
    let present = at(&file.document, &record.place);
    match present {
        // The user may have added to the entry, so it is not written again.
        Some(present) if record.servers_file.exists() && covers(present, &gateway) => {
            servers_text = syntax::read_text(&record.servers_file).map_err(|error| error.to_string())?;
        }
        Some(_) if record.servers_file.exists() => {
            return Err("the gateway's entry lacks something that the new servers need; run toolcue init --undo first".into());
        }
        Some(_) => {
            return Err(format!(
                "it has an entry {} that init did not write",
                record.place.join(".")
            ));
        }
        None if record.servers_file.exists() => {
            return Err(format!(
                "{} is in the way; undo an earlier init, or move that file",
                record.servers_file.display()
            ));
        }
        None => {}
    }
    let exclusion = Exclusion::needed(&file.path, &record.servers_file)?;
    let places: Vec<_> = moving.iter().map(|entry| entry.place.clone()).collect();
    move_entries(&mut client_text, &mut servers_text, &places)?;
    if present.is_none() {
        summary.push(format!("+ {}: {}", record.name(), command_line(&gateway)));
        add_entry(&mut client_text, &record.place, gateway)?;
    }
    // After a second `init`, the backup lacks the servers that the first one moved, so it must not be restored.
    record.digest = present.is_none().then(|| digest(&client_text, &servers_text));
    summary.push(format!(
        "The servers move to {}, with any keys that they hold.",
        record.servers_file.display()
    ));
    summary.extend(
        exclusion
            .as_ref()
            .map(|_| "git is told to ignore that file, in info/exclude.".to_owned()),
    );
    summary.push(format!(
        "The backup is {}.",
        record.backup().map_err(|error| error.to_string())?.display()
    ));
    if let Some(drawback) = host.drawback {
        summary.extend([drawback.reason, drawback.loss].map(str::to_owned));
    }
    let moved = moving
        .iter()
        .map(|entry| (entry.key.clone(), entry.fields.clone()))
        .collect();
    Ok(Some(Action::Init {
        record,
        client_text,
        servers_text,
        moved,
        exclusion,
    }))
}
