//! A project's servers file, and which of its entries the user has approved.
//!
//! A client guards its own file, but an agent or a `git pull` may change this one. So an entry runs only if it equals
//! the copy that was approved, which is kept in the user's own folder.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::xxh3_128;

use super::dialect::{Dialect, listed, projects};
use super::source::Source;
use super::syntax;
use super::variables::editors_project;
use crate::error::Error;
use crate::files::{user_folder, write_private};

/// The way up to the project that has this servers file, since a client may start the gateway in a subfolder. It is
/// empty for any other file.
pub fn way_to_project(file: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    let steps = here.ancestors().position(|folder| folder.join(file).is_file());
    std::iter::repeat_n("..", steps.filter(|_| is_servers_file(file)).unwrap_or(0)).collect()
}

fn is_servers_file(file: &Path) -> bool {
    file.file_stem()
        .is_some_and(|stem| stem.to_string_lossy().ends_with(".toolcue"))
}

pub(super) struct Approvals {
    /// One copy is found by the folder's path and one by its identity, so that a project may be renamed.
    copies: Vec<PathBuf>,
    entries: Map<String, Value>,
}

impl Approvals {
    /// `None` unless this is a project's servers file. `init` names one by a relative path, or by an editor's workspace.
    pub(super) fn needed_for(file: &Path, source: &mut Source) -> Option<Self> {
        let approvals = is_servers_file(file).then(|| Self::of(file))?;
        let is_projects =
            file.is_relative() || file.ends_with(".mcp.toolcue.json") || editors_project(file).is_some();
        approvals.copies.iter().for_each(|copy| source.watch(copy));
        (is_projects || !approvals.entries.is_empty()).then_some(approvals)
    }

    fn of(file: &Path) -> Self {
        let whole = std::path::absolute(file).unwrap_or_default();
        let folder = whole
            .parent()
            .and_then(|folder| folder.canonicalize().ok())
            .unwrap_or_default();
        let copy = |place: String| {
            let hash = xxh3_128(format!("{place}\n{}", file.file_name()?.display()).as_bytes());
            Some(
                user_folder()
                    .ok()?
                    .join("approvals")
                    .join(format!("{hash:032x}.json")),
            )
        };
        let places = [Some(folder.display().to_string()), identity(&folder)];
        let copies: Vec<_> = places.into_iter().flatten().filter_map(copy).collect();
        let read = |copy: &PathBuf| serde_json::from_slice(&std::fs::read(copy).ok()?).ok();
        Self {
            entries: copies.iter().rev().find_map(read).unwrap_or_default(),
            copies,
        }
    }

    /// The dialect counts too, since it decides what an entry's variables stand for.
    pub(super) fn has(&self, key: &str, dialect: Dialect, fields: &Value) -> bool {
        self.entries.get(key) == Some(&json!([dialect as u8, fields]))
    }
}

#[cfg(unix)]
fn identity(folder: &Path) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    let metadata = folder.metadata().ok()?;
    // A deleted folder's number is given out again, so the time of its making is needed too.
    Some(format!("{} {:?}", metadata.ino(), metadata.created().ok()?))
}

#[cfg(not(unix))]
fn identity(_: &Path) -> Option<String> {
    None
}

/// An entry of a project's servers file that is new or has changed, and so does not run.
pub struct Unapproved {
    /// The servers file.
    pub file: PathBuf,
    /// The server's name.
    pub name: String,
    /// The entry, as it was when the file was read. This is what gets approved.
    pub entry: Value,
    dialect: Dialect,
}

impl Unapproved {
    /// Those of one file.
    pub fn all_in(file: &Path) -> Result<Vec<Self>, Error> {
        let (document, approvals) = (syntax::read(file)?, Approvals::of(file));
        let dialect = Dialect::of(&std::path::absolute(file).unwrap_or_default(), &document);
        let entries = listed(&document, &projects(&document).collect::<Vec<_>>());
        let entries = entries.map_err(|reason| Error::Config {
            path: file.to_owned(),
            reason,
        })?;
        let waiting = entries
            .into_iter()
            .flatten()
            .filter(|entry| !approvals.has(entry.key, dialect, entry.fields));
        Ok(waiting
            .map(|entry| Self {
                file: file.to_owned(),
                name: entry.key.to_owned(),
                entry: entry.fields.clone(),
                dialect,
            })
            .collect())
    }

    /// Whether the user has approved anything in this file.
    pub(crate) fn is_tracked(&self) -> bool {
        !Approvals::of(&self.file).entries.is_empty()
    }

    /// Lets it run. A running gateway takes that up by itself.
    pub fn approve(&self) -> Result<(), Error> {
        let Approvals { copies, mut entries } = Approvals::of(&self.file);
        entries.insert(self.name.clone(), json!([self.dialect as u8, self.entry]));
        if copies.is_empty() {
            return Err(Error::System(io::Error::other(
                "there is no home folder; set HOME",
            )));
        }
        let text = Value::from(entries).to_string();
        copies.into_iter().try_for_each(|path| {
            write_private(&path, text.as_bytes()).map_err(|source| Error::File { path, source })
        })
    }
}
