//! A disk in memory that fails on demand, and knows what a loss of power would leave of it.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::log::disk::{Access, Disk, DiskFile, LOG, Stat};
use crate::log::memory::Memory;
use crate::{CoOccurrenceTracker, TrackerBuilder};

/// Which changes to the disk fail. They are numbered from 0.
#[derive(Debug, Clone, Copy, Default)]
pub(super) enum Fault {
    #[default]
    None,
    Once(u64),
    /// From this one on, nothing that takes room succeeds.
    FullFrom(u64),
    /// From this one on, nothing succeeds.
    CrashAt(u64),
}

#[derive(Default)]
struct Control {
    fault: Mutex<Fault>,
    changes: AtomicU64,
    bytes_read: AtomicU64,
}

impl Control {
    fn change(&self, takes_room: bool) -> io::Result<()> {
        let number = self.changes.fetch_add(1, Ordering::SeqCst);
        match *self.fault.lock() {
            Fault::Once(at) if number == at => Err(io::Error::other("injected")),
            Fault::CrashAt(at) if number >= at => Err(io::Error::other("crashed")),
            Fault::FullFrom(at) if number >= at && takes_room => Err(io::ErrorKind::StorageFull.into()),
            _ => Ok(()),
        }
    }
}

struct File {
    control: Arc<Control>,
    written: Arc<dyn DiskFile>,
    synced: Mutex<Vec<u8>>,
}

type Files = BTreeMap<String, Arc<File>>;

#[derive(Default)]
pub(super) struct TestDisk {
    control: Arc<Control>,
    files: Mutex<Files>,
    synced_files: Mutex<Files>,
}

/// What survives when a machine stops.
#[derive(Debug, Clone, Copy)]
pub(super) enum Stop {
    /// All that was written.
    Killed,
    /// Only what was synced.
    PowerLost,
    /// Synced bytes, under names that were not synced.
    PowerLostAfterRenames,
}

impl TestDisk {
    pub(super) fn open_tracker(self: &Arc<Self>, settings: TrackerBuilder) -> CoOccurrenceTracker {
        CoOccurrenceTracker::open_on(self.clone(), settings.path("test").options).unwrap()
    }

    pub(super) fn set_fault(&self, fault: Fault) {
        *self.control.fault.lock() = fault;
    }

    pub(super) fn changes(&self) -> u64 {
        self.control.changes.load(Ordering::SeqCst)
    }

    /// Since the last time that this was asked.
    pub(super) fn take_bytes_read(&self) -> u64 {
        self.control.bytes_read.swap(0, Ordering::SeqCst)
    }

    pub(super) fn contents(&self) -> BTreeMap<String, Vec<u8>> {
        self.files
            .lock()
            .iter()
            .map(|(name, file)| (name.clone(), file.bytes()))
            .collect()
    }

    pub(super) fn put(&self, name: &str, bytes: &[u8]) {
        let file = self.open(name, Access::Append).unwrap();
        file.truncate(0)
            .and_then(|()| file.append_all(&mut &*bytes))
            .unwrap();
    }

    pub(super) fn after(&self, stop: Stop) -> Arc<Self> {
        let disk = Arc::new(Self::default());
        let files = if matches!(stop, Stop::PowerLost) {
            &self.synced_files
        } else {
            &self.files
        };
        for (name, file) in &*files.lock() {
            disk.put(
                name,
                &if matches!(stop, Stop::Killed) {
                    file.bytes()
                } else {
                    file.synced.lock().clone()
                },
            );
        }
        disk
    }
}

impl Disk for TestDisk {
    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }

    fn stat_log(&self) -> io::Result<Stat> {
        self.open(LOG, Access::Read)?.stat()
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Arc<dyn DiskFile>> {
        let mut files = self.files.lock();
        if access == Access::Append && !files.contains_key(name) {
            self.control.change(true)?;
            let written = Memory::default().open(name, access)?;
            files.insert(
                name.into(),
                Arc::new(File {
                    control: self.control.clone(),
                    written,
                    synced: Mutex::default(),
                }),
            );
        }
        Ok(files.get(name).ok_or(io::ErrorKind::NotFound)?.clone())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.control.change(true)?;
        let mut files = self.files.lock();
        let file = files.remove(from).ok_or(io::ErrorKind::NotFound)?;
        files.insert(to.into(), file);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.control.change(false)?;
        self.files
            .lock()
            .remove(name)
            .map(drop)
            .ok_or(io::ErrorKind::NotFound.into())
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.files.lock().keys().cloned().collect())
    }

    fn create_folder(&self) -> io::Result<()> {
        self.control.change(false)
    }

    fn sync_folder(&self) -> io::Result<()> {
        self.control.change(true)?;
        *self.synced_files.lock() = self.files.lock().clone();
        Ok(())
    }
}

impl File {
    fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.written
            .read_into(&mut bytes, 0, self.written.stat().unwrap().len as usize)
            .unwrap();
        bytes
    }
}

impl DiskFile for File {
    fn stat(&self) -> io::Result<Stat> {
        self.written.stat()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let count = self.written.read_at(buffer, offset)?;
        self.control.bytes_read.fetch_add(count as u64, Ordering::SeqCst);
        Ok(count)
    }

    /// Takes two thirds at a time, so that a fault can strike inside a frame or between two.
    fn append(&self, bytes: &[u8]) -> io::Result<usize> {
        self.control.change(true)?;
        self.written.append(
            &bytes[..if bytes.len() > 16 {
                bytes.len() * 2 / 3
            } else {
                bytes.len()
            }],
        )
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.control
            .change(false)
            .and_then(|()| self.written.truncate(len))
    }

    fn sync(&self) -> io::Result<()> {
        self.control.change(true)?;
        *self.synced.lock() = self.bytes();
        Ok(())
    }

    fn try_lock(&self) -> io::Result<bool> {
        self.written.try_lock()
    }

    fn unlock(&self) -> io::Result<()> {
        self.written.unlock()
    }
}
