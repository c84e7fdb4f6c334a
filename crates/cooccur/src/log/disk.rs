//! All that a store asks of the place where it lives, so that memory or a failing disk can stand in.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::error::StoreError;

pub(crate) const LOG: &str = "events.log";
pub(crate) const LOCK: &str = "lock";

/// The facts about a file that show whether it has grown or been replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stat {
    pub(crate) len: u64,
    /// Not reused while the file is held open.
    pub(crate) identity: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// Creates the file if it is missing.
    Append,
}

/// A flat folder of files.
pub(crate) trait Disk: Send + Sync {
    /// The path to show in messages.
    fn path(&self, name: &str) -> PathBuf;
    fn stat_log(&self) -> io::Result<Stat>;
    fn open(&self, name: &str, access: Access) -> io::Result<Arc<dyn DiskFile>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Gives a file the log's owner and permissions, as far as this process may.
    fn make_like_log(&self, _name: &str) {}
    fn remove(&self, name: &str) -> io::Result<()>;
    fn list(&self) -> io::Result<Vec<String>>;
    fn create_folder(&self) -> io::Result<()>;
    /// Makes creations, removals and renames survive a loss of power.
    fn sync_folder(&self) -> io::Result<()>;
}

pub(crate) trait DiskFile: Send + Sync {
    fn stat(&self) -> io::Result<Stat>;
    /// The length alone, which may be much cheaper.
    fn end(&self) -> io::Result<u64> {
        Ok(self.stat()?.len)
    }
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    /// May take only some of the bytes.
    fn append(&self, bytes: &[u8]) -> io::Result<usize>;
    fn truncate(&self, len: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Whether the exclusive lock was free.
    fn try_lock(&self) -> io::Result<bool>;
    fn unlock(&self) -> io::Result<()>;
}

impl dyn DiskFile {
    /// Replaces `buffer` with `len` bytes from `offset`, or as many as the file has.
    pub(crate) fn read_into(&self, buffer: &mut Vec<u8>, offset: u64, len: usize) -> io::Result<()> {
        buffer.resize(len, 0);
        let mut filled = 0;
        while filled < len {
            match self.read_at(&mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        buffer.truncate(filled);
        Ok(())
    }

    /// Appends all of `bytes`. After an error, `bytes` is what did not reach the file.
    pub(crate) fn append_all(&self, bytes: &mut &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.append(bytes) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => *bytes = &bytes[count..],
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// Turns "not found" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Says which file an error from the system is about.
pub(crate) trait Failure: FnOnce(io::Error) -> StoreError {}

impl<F: FnOnce(io::Error) -> StoreError> Failure for F {}

pub(super) fn failure<'a>(disk: &'a dyn Disk, action: &'static str, name: &'a str) -> impl Failure + 'a {
    move |cause| StoreError::Io {
        action,
        path: disk.path(name),
        cause,
    }
}
