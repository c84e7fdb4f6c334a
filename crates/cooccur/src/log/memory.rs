//! A store in memory: the same files, in vectors.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};

use super::disk::{Access, Disk, DiskFile, LOG, Stat};

#[derive(Default)]
pub(crate) struct Memory {
    files: Mutex<BTreeMap<String, Arc<MemoryFile>>>,
}

#[derive(Default)]
struct MemoryFile {
    bytes: RwLock<Vec<u8>>,
    locked: AtomicBool,
}

impl Memory {
    pub(crate) fn with_log(bytes: &[u8]) -> Self {
        let log = MemoryFile {
            bytes: RwLock::new(bytes.to_vec()),
            ..MemoryFile::default()
        };
        Self {
            files: Mutex::new([(LOG.to_owned(), Arc::new(log))].into()),
        }
    }
}

impl Disk for Memory {
    fn path(&self, name: &str) -> PathBuf {
        Path::new("(memory)").join(name)
    }

    fn stat_log(&self) -> io::Result<Stat> {
        self.open(LOG, Access::Read)?.stat()
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Arc<dyn DiskFile>> {
        let mut files = self.files.lock();
        Ok(match access {
            Access::Read => files.get(name).ok_or(io::ErrorKind::NotFound)?.clone(),
            Access::Append => files.entry(name.to_owned()).or_default().clone(),
        })
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut files = self.files.lock();
        let file = files.remove(from).ok_or(io::ErrorKind::NotFound)?;
        files.insert(to.to_owned(), file);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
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
        Ok(())
    }

    fn sync_folder(&self) -> io::Result<()> {
        Ok(())
    }
}

impl DiskFile for MemoryFile {
    fn stat(&self) -> io::Result<Stat> {
        Ok(Stat {
            len: self.bytes.read().len() as u64,
            identity: std::ptr::from_ref(self).addr() as u64,
        })
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        io::Read::read(
            &mut self.bytes.read().get(offset as usize..).unwrap_or_default(),
            buffer,
        )
    }

    fn append(&self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write().extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.bytes.write().truncate(len as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn try_lock(&self) -> io::Result<bool> {
        Ok(!self.locked.swap(true, Ordering::Acquire))
    }

    fn unlock(&self) -> io::Result<()> {
        self.locked.store(false, Ordering::Release);
        Ok(())
    }
}
