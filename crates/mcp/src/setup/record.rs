//! What `init` keeps of each file that it changed, so that the change can be undone.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::text::Place;
use crate::error::Error;
use crate::files::{user_folder, write_private};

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
}

impl Record {
    /// The records of the user's own files, and then those of this project's files.
    pub(super) fn all_for(project: &Path) -> Result<Vec<Self>, Error> {
        let mut records = Vec::new();
        for entry in std::fs::read_dir(folder()?).into_iter().flatten().flatten() {
            let path = entry.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                let read = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice::<Self>(&bytes)?));
                records.push(read.map_err(failed_at(&path))?);
            }
        }
        records.retain(|record| record.project.as_ref().is_none_or(|own| own == project));
        records.sort_by_key(|record| (record.project.is_some(), record.file.clone()));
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
        std::fs::remove_file(&path).map_err(failed_at(&path))
    }

    /// The client's file, byte for byte, before `init` last changed it.
    pub(super) fn backup(&self) -> Result<PathBuf, Error> {
        self.own_file("original")
    }

    pub(super) fn own_file(&self, extension: &str) -> Result<PathBuf, Error> {
        let hash = xxh3_64(self.file.as_os_str().as_encoded_bytes());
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
