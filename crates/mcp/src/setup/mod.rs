//! `toolcue init`: moves each client's servers to a file beside its own, and puts a gateway to them in their place.

mod clients;
mod forward;
mod json_text;
mod record;
mod text;
mod toml_text;
mod undo;

use std::path::{Path, PathBuf};

use self::record::{Record, failed_at};
use crate::error::Error;
use crate::files::{write_like, write_private};

/// Gemini CLI starts only the servers on these lists, unless they are empty.
const ALLOW_LISTS: [&[&str]; 2] = [&["mcp", "allowed"], &["allowMCPServers"]];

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
    },
    Undo {
        record: Record,
        client_bytes: Vec<u8>,
    },
}

impl Setup {
    /// The names that [`Setup::new`] takes.
    pub const CLIENTS: [&str; 6] = clients::IDS;

    /// For these clients, or for all if there are none.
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
        let records = Record::all_for(&self.project)?;
        Ok(self
            .clients()
            .flat_map(|client| forward::plan(self, &client, program, &records))
            .collect())
    }

    /// Plans to give the clients their servers back.
    pub fn plan_undo(&self) -> Result<Vec<Edit>, Error> {
        let (records, mut edits) = (Record::all_for(&self.project)?, Vec::new());
        for client in self.clients() {
            let own = records.iter().filter(|record| record.client == client.id);
            edits.extend(
                own.map(|record| Edit::new(client.name, &record.file, |summary| undo::plan(record, summary))),
            );
        }
        Ok(edits)
    }

    /// The configuration and the store of each gateway that has been set up, those of this project last.
    pub fn gateways(&self) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
        let records = Record::all_for(&self.project)?.into_iter();
        Ok(records
            .map(|record| (record.servers_file, record.store))
            .collect())
    }

    fn clients(&self) -> impl Iterator<Item = clients::Client> {
        let all = clients::all(&self.home).into_iter();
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
            }) => {
                back_up(&self.file, &record.backup()?)?;
                record.save()?;
                write(&record.servers_file, servers_text.as_bytes())?;
                write(&self.file, client_text.as_bytes())
            }
            Some(Action::Undo { record, client_bytes }) => {
                write(&self.file, client_bytes)?;
                if record.servers_file.exists() {
                    back_up(&record.servers_file, &record.own_file("servers")?)?;
                    std::fs::remove_file(&record.servers_file).map_err(failed_at(&record.servers_file))?;
                }
                record.remove()
            }
        }
    }
}

fn back_up(file: &Path, backup: &Path) -> Result<(), Error> {
    write_private(backup, &std::fs::read(file).map_err(failed_at(file))?).map_err(failed_at(backup))
}
