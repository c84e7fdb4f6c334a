//! Which files was a configuration read from, and has any of them changed since?

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A file's time and length, or `None` if there is no such file.
type Stamp = Option<(SystemTime, u64)>;

#[derive(Clone, Default)]
pub(crate) struct Source {
    /// The configuration's own files.
    pub(crate) paths: Vec<PathBuf>,
    /// Those, and the env files and logins that they lead to.
    stamps: BTreeMap<PathBuf, Stamp>,
}

impl Source {
    /// To be called before the file is read, so that a change in between is noticed.
    pub(super) fn watch(&mut self, file: &Path) {
        self.stamps.entry(file.to_owned()).or_insert_with(|| stamp(file));
    }

    /// A pipe cannot be read again, and an editor may take a file away for a moment while it saves.
    pub(crate) fn has_changed(&self) -> bool {
        self.stamps.iter().any(|(file, known)| stamp(file) != *known)
            && self.paths.iter().all(|path| path.is_file())
    }

    /// Records the files' present state, so that only later changes are noticed.
    pub(crate) fn catch_up(&mut self) {
        for (file, known) in &mut self.stamps {
            *known = stamp(file);
        }
    }
}

fn stamp(file: &Path) -> Stamp {
    let metadata = std::fs::metadata(file).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
