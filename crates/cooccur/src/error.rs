//! What can go wrong with a store.

use std::fmt;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

/// Why a store could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The operating system refused. A full disk has the kind [`io::ErrorKind::StorageFull`].
    #[error("cannot {action} {}: {cause}{}", path.display(), cure(cause))]
    #[non_exhaustive]
    Io {
        /// What was tried, such as "write".
        action: &'static str,
        /// The file that it was tried on.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A later release wrote this store. Nothing was changed.
    #[error(
        "{} has format version {found} in its header, and this release reads up to {supported}: \
         upgrade toolcue, or use another store folder",
        path.display()
    )]
    #[non_exhaustive]
    NewerFormat {
        /// The log file.
        path: PathBuf,
        /// Its version.
        found: u32,
        /// The newest version that this release reads.
        supported: u32,
    },
    /// Another writer held the store for too long. Nothing was written.
    #[error(
        "another process has held {} for {waited:?}: try again, or look for a stopped writer",
        path.display()
    )]
    #[non_exhaustive]
    LockTimeout {
        /// The lock file.
        path: PathBuf,
        /// How long this writer waited.
        waited: Duration,
    },
    /// A setting or an argument has a value that cannot be used.
    #[error("{name} cannot be {value}: use {expected}")]
    #[non_exhaustive]
    Invalid {
        /// What was being set.
        name: &'static str,
        /// The value that was given.
        value: String,
        /// What would do.
        expected: &'static str,
    },
}

fn cure(cause: &io::Error) -> &'static str {
    use io::ErrorKind::*;
    match cause.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => "; free some space, and writing resumes",
        PermissionDenied | ReadOnlyFilesystem => "; check its permissions, or use another store folder",
        NotADirectory | IsADirectory | AlreadyExists => {
            "; a store is a folder that holds the file events.log"
        }
        _ => "",
    }
}

/// Bytes of the log that fail their checksum. They are kept, and the events around them count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Damage {
    /// Where they start in `events.log`.
    pub offset: u64,
    /// How many there are.
    pub length: u64,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} damaged bytes at offset {}", self.length, self.offset)
    }
}
