//! `toolcue init`: moves each client's servers to a file beside its own, and puts a gateway to them in their place.

mod forward;
mod found;
mod gateway_entry;
mod ignored;
mod json_text;
mod record;
mod staying;
mod text;
mod toml_text;
mod undo;

use std::path::{Path, PathBuf};

use serde_json::Value;

use self::ignored::Exclusion;
use self::record::{Record, failed_at};
use crate::config::hosts::{self, Host, servers_file};
use crate::config::{Unapproved, way_to_project};
use crate::error::Error;
use crate::files::{is_same_file, write_like, write_private};

/// The clients of this user, in the current folder.
#[derive(Debug)]
pub struct Setup {
    home: PathBuf,
    project: PathBuf,
    /// Empty for all.
    clients: Vec<String>,
}

/// What is to be done with one of a client's files. Nothing is written until it is applied.
pub struct Edit {
    /// The client's name.
    pub client: &'static str,
    /// The client's file.
    pub file: PathBuf,
    /// The change in words, a line each. None holds a value of the file's.
    pub summary: Vec<String>,
    /// Why the file is left alone, if it cannot be changed.
    pub failure: Option<String>,
    action: Option<Action>,
}

enum Action {
    Init {
        record: Record,
        client_text: String,
        servers_text: String,
        /// Each server's name and entry.
        moved: Vec<(String, Value)>,
        exclusion: Option<Exclusion>,
    },
    Undo {
        record: Record,
    },
}

impl Setup {
    /// The names that [`Setup::new`] takes.
    pub const CLIENTS: [&str; 7] = hosts::IDS;

    /// For these clients, or with none for all that gain from a gateway.
    pub fn new(clients: Vec<String>) -> Result<Self, Error> {
        let home =
            std::env::home_dir().ok_or_else(|| std::io::Error::other("there is no home folder; set HOME"));
        Ok(Self {
            home: home.map_err(Error::System)?,
            project: std::env::current_dir().map_err(Error::System)?,
            clients,
        })
    }

    /// Plans to put the servers behind gateways, which `program` runs.
    pub fn plan(&self, program: &Path) -> Result<Vec<Edit>, Error> {
        let records = self.records()?;
        Ok(self
            .clients()
            .flat_map(|client| forward::plan(self, &client, program, &records))
            .collect())
    }

    /// Plans to give the clients their servers back.
    pub fn plan_undo(&self) -> Result<Vec<Edit>, Error> {
        let (records, mut edits) = (self.records()?, Vec::new());
        for client in self.clients() {
            let own = records.iter().filter(|record| record.client == client.id);
            edits.extend(own.map(|record| {
                Edit::new(client.name, &record.file, |summary| {
                    undo::restored(record, summary).map(|_| {
                        Some(Action::Undo {
                            record: record.clone(),
                        })
                    })
                })
            }));
        }
        Ok(edits)
    }

    /// The configuration and the store of each gateway that has been set up, those of this project last.
    pub fn gateways(&self) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
        let records = self.records()?.into_iter();
        Ok(records
            .map(|record| (record.servers_file, record.store))
            .collect())
    }

    /// The entries that wait for approval, in the servers files of the project that the current folder is in.
    pub fn unapproved(&self) -> Result<Vec<Unapproved>, Error> {
        let mut waiting = Vec::new();
        for host in self.clients() {
            for file in host
                .project_files
                .iter()
                .map(|file| servers_file(Path::new(file)))
            {
                let file = way_to_project(&file).join(file);
                if file.is_file()
                    && !host
                        .user_files
                        .iter()
                        .any(|own| is_same_file(&servers_file(own), &file))
                {
                    waiting.extend(Unapproved::all_in(&file)?);
                }
            }
        }
        Ok(waiting)
    }

    /// A client's files that exist, each with its path in the project if it is the project's.
    fn files_of(&self, host: &Host) -> Vec<(PathBuf, Option<&'static str>)> {
        let own = host.user_files.iter().map(|file| (file.clone(), None));
        let mut files: Vec<(PathBuf, _)> = Vec::new();
        for (file, in_project) in own.chain(
            host.project_files
                .iter()
                .map(|&file| (self.project.join(file), Some(file))),
        ) {
            // In the home folder, a project's file is the user's.
            if file.is_file() && !files.iter().any(|(known, _)| is_same_file(known, &file)) {
                files.push((file, in_project));
            }
        }
        files
    }

    fn clients(&self) -> impl Iterator<Item = Host> {
        let all = hosts::all(&self.home).into_iter();
        all.filter(|client| self.clients.is_empty() || self.clients.iter().any(|id| id == client.id))
    }
}

impl Edit {
    fn new(
        client: &'static str,
        file: &Path,
        plan: impl FnOnce(&mut Vec<String>) -> Result<Option<Action>, String>,
    ) -> Self {
        let mut summary = Vec::new();
        let (action, failure) = match plan(&mut summary) {
            Ok(action) => (action, None),
            Err(reason) => {
                summary.clear();
                (None, Some(reason))
            }
        };
        Self {
            client,
            file: file.to_owned(),
            summary,
            failure,
            action,
        }
    }

    /// Whether applying it writes anything.
    pub fn is_change(&self) -> bool {
        self.action.is_some()
    }

    /// Makes the change. The order of the writes is such that no server is lost, whichever is the last.
    pub fn apply(&self) -> Result<(), Error> {
        let write = |file: &Path, bytes: &[u8]| write_like(file, bytes, &self.file).map_err(failed_at(file));
        match &self.action {
            None => Ok(()),
            Some(Action::Init {
                record,
                client_text,
                servers_text,
                moved,
                exclusion,
            }) => {
                back_up(&self.file, &record.backup()?)?;
                record.save()?;
                exclusion
                    .iter()
                    .try_for_each(Exclusion::add)
                    .map_err(failed_at(&record.servers_file))?;
                write(&record.servers_file, servers_text.as_bytes())?;
                if record.project.is_some() {
                    let is_moved = |entry: &&Unapproved| {
                        moved
                            .iter()
                            .any(|(name, fields)| (name, fields) == (&entry.name, &entry.entry))
                    };
                    Unapproved::all_in(&record.servers_file)?
                        .iter()
                        .filter(is_moved)
                        .try_for_each(Unapproved::approve)?;
                }
                write(&self.file, client_text.as_bytes())
            }
            Some(Action::Undo { record }) => {
                // Two clients may share a file, and the other's undo may just have changed it.
                let restored = undo::restored(record, &mut Vec::new());
                write(
                    &self.file,
                    &restored.map_err(|reason| Error::Config {
                        path: self.file.clone(),
                        reason,
                    })?,
                )?;
                if record.servers_file.exists() {
                    back_up(&record.servers_file, &record.own_file("servers")?)?;
                    std::fs::remove_file(&record.servers_file).map_err(failed_at(&record.servers_file))?;
                }
                Exclusion::of(&record.servers_file)
                    .iter()
                    .try_for_each(Exclusion::remove)
                    .map_err(failed_at(&record.servers_file))?;
                record.remove()
            }
        }
    }
}

fn back_up(file: &Path, backup: &Path) -> Result<(), Error> {
    write_private(backup, &std::fs::read(file).map_err(failed_at(file))?).map_err(failed_at(backup))
}
