//! Which history does a key have?
//!
//! The first key has the store itself, so that one user's `learn`, `report` and `sync` work on what the proxy knows.
//! Each other key has a store in its folder `keys`.

use std::fs::{self, DirBuilder};
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use toolcue::ScopeStore;
use toolcue::internal::expire_notes;

use crate::log;

const KEYS: &str = "keys";
/// Holds the id of the key that has the store itself.
const OWNER: &str = "owner";

pub(crate) struct Stores {
    root: PathBuf,
    is_shared: bool,
    /// Held while the owner's file is read or changed.
    owner: Mutex<()>,
}

impl Stores {
    pub(crate) fn new(root: PathBuf, is_shared: bool) -> Self {
        Self {
            root,
            is_shared,
            owner: Mutex::new(()),
        }
    }

    /// Also tells whether the key has only now become the owner.
    pub(crate) fn of_key(&self, id: &str) -> (ScopeStore, bool) {
        if self.is_shared {
            return (ScopeStore::Shared, false);
        }
        let (keys, _turn) = (self.root.join(KEYS), self.owner.lock());
        match fs::read_to_string(keys.join(OWNER)) {
            Ok(owner) if owner == id => return (ScopeStore::Shared, false),
            Err(error) if error.kind() == io::ErrorKind::NotFound && claim(&keys, id).is_ok() => {
                return (ScopeStore::Shared, true);
            }
            _ => {}
        }
        let own = keys.join(id);
        if !own.exists() && private_folder(&own).is_ok() {
            log(format_args!(
                "a further key has its own history, in {}",
                own.display()
            ));
        }
        (ScopeStore::Folder(own), false)
    }

    /// For a new owner that the upstream has refused. A mistyped key must not keep the store from the right one.
    pub(crate) fn release(&self) {
        let _turn = self.owner.lock();
        _ = fs::remove_file(self.root.join(KEYS).join(OWNER));
    }

    pub(crate) fn expire_notes(&self) {
        expire_notes(&self.root);
        stores_of_keys(&self.root)
            .iter()
            .for_each(|store| expire_notes(store));
    }
}

/// The folders of the histories that a proxy keeps in this store for further keys.
pub fn stores_of_keys(store: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(store.join(KEYS)).into_iter().flatten().flatten();
    entries
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
        .collect()
}

/// Fails if another process has claimed the store first.
fn claim(keys: &Path, id: &str) -> io::Result<()> {
    private_folder(keys)?;
    let mut file = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    let mut file = file.write(true).create_new(true).open(keys.join(OWNER))?;
    io::Write::write_all(&mut file, id.as_bytes()).inspect_err(|_| _ = fs::remove_file(keys.join(OWNER)))
}

fn private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}
