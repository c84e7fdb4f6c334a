//! Bounds the files that all of a process's stores hold open, so that any number of stores may be in use.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::disk::DiskFile;
use super::handles::Handles;

/// A store holds up to three descriptors, of the 1,024 that a process often has and the 256 that macOS gives it.
const MAX_OPEN_STORES: usize = 48;

/// In the order in which they opened their files.
static OPEN_STORES: Mutex<VecDeque<Weak<OpenFiles>>> = Mutex::new(VecDeque::new());

/// One store's files. They may be closed at any time, and are opened again when they are needed.
#[derive(Default)]
pub(super) struct OpenFiles {
    pub(super) writing: Mutex<Handles>,
    /// The log as it was last read. While it is open, its identity cannot pass to another file.
    pub(super) read: Mutex<Option<Arc<dyn DiskFile>>>,
    is_counted: AtomicBool,
}

impl OpenFiles {
    /// Call on each use. It never waits, since a forked child may find a lock held for good. What it cannot do now, the
    /// next use does.
    pub(super) fn count(self: &Arc<Self>) {
        if self.is_counted.load(SeqCst) {
            return;
        }
        let Some(mut stores) = OPEN_STORES.try_lock() else {
            return;
        };
        self.is_counted.store(true, SeqCst);
        stores.retain(|store| store.strong_count() > 0);
        stores.push_back(Arc::downgrade(self));
        let oldest = (stores.len() > MAX_OPEN_STORES).then(|| stores.pop_front());
        drop(stores);
        if let Some(oldest) = oldest.flatten().and_then(|store| store.upgrade()) {
            oldest.close();
        }
    }

    fn close(&self) {
        self.is_counted.store(false, SeqCst);
        if let Some(mut handles) = self.writing.try_lock() {
            *handles = Handles::default();
        }
        if let Some(mut read) = self.read.try_lock() {
            *read = None;
        }
    }
}
