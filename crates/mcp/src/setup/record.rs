//! What `init` keeps of each file that it changed, so that the change can be undone.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Setup;
use super::text::Place;
use crate::config::hosts::{Host, servers_file};
use crate::error::Error;
use crate::files::{user_folder, write_private};

/// The gateway has different names in a user's file and a project's, because a project's entry hides a user's of
/// the same name.
const USER_ENTRY: &str = "toolcue";
pub(super) const PROJECT_ENTRY: &str = "toolcue-project";
pub(super) const STORE: &str = ".toolcue";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) client: String,
    pub(super) file: PathBuf,
    /// `None` for a user's own file.
    pub(super) project: Option<PathBuf>,
    /// Where its servers went.
    pub(super) servers_file: PathBuf,
    pub(super) store: PathBuf,
    /// The place of the gateway's entry in the client's file.
    pub(super) place: Place,
    /// A hash of both files as `init` left them. While it still matches, restoring the backup loses nothing.
    pub(super) digest: Option<u64>,
    /// Where the client's file was when this was saved, if its project has moved since.
    #[serde(skip)]
    pub(super) saved_for: Option<PathBuf>,
}

impl Record {
    /// `table` is the place of the file's servers.
    pub(super) fn new(
        setup: &Setup,
        host: &Host,
        (file, is_projects): (&Path, bool),
        table: &[String],
    ) -> Self {
        let (name, folder) = if is_projects {
            (PROJECT_ENTRY, &setup.project)
        } else {
            (USER_ENTRY, &setup.home)
        };
        Self {
            client: host.id.to_owned(),
            file: file.to_owned(),
            project: is_projects.then(|| setup.project.clone()),
            servers_file: servers_file(file),
            store: folder.join(STORE),
            place: [table, &[name.to_owned()]].concat(),
            digest: None,
            saved_for: None,
        }
    }

    /// The name of the gateway's entry.
    pub(super) fn name(&self) -> &str {
        self.place.last().map_or("", String::as_str)
    }

    pub(super) fn all() -> Result<Vec<Self>, Error> {
        let mut records = Vec::new();
        for entry in std::fs::read_dir(folder()?).into_iter().flatten().flatten() {
            let path = entry.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                let read = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice::<Self>(&bytes)?));
                records.push(read.map_err(failed_at(&path))?);
            }
        }
        Ok(records)
    }

    pub(super) fn save(&self) -> Result<(), Error> {
        let path = self.own_file("json")?;
        let bytes = serde_json::to_vec_pretty(self).map_err(io::Error::from);
        bytes
            .and_then(|bytes| write_private(&path, &bytes))
            .map_err(failed_at(&path))
    }

    /// Removes the record, and keeps its backups.
    pub(super) fn remove(&self) -> Result<(), Error> {
        let path = self.own_file("json")?;
        if path.exists() {
            std::fs::remove_file(&path).map_err(failed_at(&path))
        } else {
            Ok(())
        }
    }

    /// The client's file, byte for byte, before `init` last changed it.
    pub(super) fn backup(&self) -> Result<PathBuf, Error> {
        self.own_file("original")
    }

    pub(super) fn own_file(&self, extension: &str) -> Result<PathBuf, Error> {
        let hash = xxh3_64(
            self.saved_for
                .as_ref()
                .unwrap_or(&self.file)
                .as_os_str()
                .as_encoded_bytes(),
        );
        Ok(folder()?.join(format!("{}-{hash:016x}.{extension}", self.client)))
    }
}

pub(super) fn digest(client_text: &str, servers_text: &str) -> u64 {
    xxh3_64(format!("{client_text}\0{servers_text}").as_bytes())
}

pub(super) fn failed_at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::File {
        path: path.to_owned(),
        source,
    }
}

fn folder() -> Result<PathBuf, Error> {
    Ok(user_folder().map_err(Error::System)?.join("backups"))
}
