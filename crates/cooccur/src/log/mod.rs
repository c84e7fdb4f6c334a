//! The store's append-only log: how its bytes are framed, read and appended.
//!
//! It has nothing to do with diagnostics, nor with the agent logs that `toolcue-traces` reads.

pub(crate) mod by_request;
pub(crate) mod cursor;
pub(crate) mod cutoffs;
pub(crate) mod disk;
pub(crate) mod folder;
pub(crate) mod frame;
mod handles;
pub(crate) mod memory;
pub(crate) mod numbering;
mod open_files;
pub(crate) mod record;
pub(crate) mod renames;
pub(crate) mod rewrite;
pub(crate) mod scan;
pub(crate) mod session;
pub(crate) mod side;
pub(crate) mod view;
pub(crate) mod writer;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use self::disk::{Access, Disk, Failure, LOG, failure};
use self::open_files::OpenFiles;
use self::view::{Mark, View};
use crate::error::StoreError;

pub(crate) struct Log {
    pub(crate) disk: Arc<dyn Disk>,
    fsync: bool,
    lock_timeout: Duration,
    files: Arc<OpenFiles>,
    /// How far a reader has got, which spares the first write a scan from the start.
    read_up_to: Mutex<Option<Mark>>,
    writes: AtomicU64,
}

impl Log {
    pub(crate) fn new(disk: Arc<dyn Disk>, fsync: bool, lock_timeout: Duration) -> Self {
        let (files, read_up_to, writes) = Default::default();
        Self {
            disk,
            fsync,
            lock_timeout,
            files,
            read_up_to,
            writes,
        }
    }

    pub(crate) fn view(&self) -> Result<Option<View>, StoreError> {
        View::open(&self.disk, LOG, Access::Read)
    }

    pub(crate) fn note_read(&self, view: View, mark: Mark) {
        *self.read_up_to.lock() = Some(mark);
        *self.files.read.lock() = Some(view.file);
        self.files.count();
    }

    /// Whether the log that was last read has been closed, so that another file may have its identity by now.
    pub(crate) fn was_closed(&self) -> bool {
        self.read_up_to.lock().is_some() && self.files.read.lock().is_none()
    }

    pub(crate) fn note_missing(&self) {
        (*self.read_up_to.lock(), *self.files.read.lock()) = (None, None);
    }

    /// Grows whenever this handle may have changed the log.
    pub(crate) fn writes(&self) -> u64 {
        self.writes.load(Ordering::Acquire)
    }

    pub(crate) fn failure<'a>(&'a self, action: &'static str, name: &'a str) -> impl Failure + 'a {
        failure(&*self.disk, action, name)
    }
}
