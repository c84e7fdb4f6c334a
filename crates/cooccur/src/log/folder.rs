//! A store in a folder of the file system.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Seek, SeekFrom};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
#[cfg(windows)]
use std::os::windows::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::{Access, Disk, DiskFile, LOG, Stat};

pub(crate) struct Folder {
    root: PathBuf,
    log: PathBuf,
}

impl Folder {
    pub(crate) fn new(root: &Path) -> Self {
        // The store must stay where it is when the program changes its working directory.
        let root = std::path::absolute(root).unwrap_or_else(|_| root.to_owned());
        Self {
            log: root.join(LOG),
            root,
        }
    }
}

impl Disk for Folder {
    fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    fn stat_log(&self) -> io::Result<Stat> {
        fs::metadata(&self.log).map(stat)
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Arc<dyn DiskFile>> {
        let mut options = OpenOptions::new();
        let writes = access == Access::Append;
        // Windows refuses to truncate a file that was opened for appending.
        options
            .read(true)
            .write(writes)
            .append(writes && cfg!(unix))
            .create(writes);
        #[cfg(unix)]
        options.mode(0o600);
        let file = options.open(self.path(name))?;
        Ok(Arc::new(file))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path(from), self.path(to))
    }

    fn make_like_log(&self, name: &str) {
        if let Ok(log) = fs::metadata(&self.log) {
            #[cfg(unix)]
            let _ = std::os::unix::fs::chown(self.path(name), Some(log.uid()), Some(log.gid()));
            let _ = fs::set_permissions(self.path(name), log.permissions());
        }
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path(name))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.root)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn create_folder(&self) -> io::Result<()> {
        create_store_folder(&self.root)
    }

    fn sync_folder(&self) -> io::Result<()> {
        if cfg!(unix) {
            File::open(&self.root)?.sync_all()
        } else {
            Ok(())
        }
    }
}

/// Makes a store's folder, which only its owner can read and which git leaves out.
pub fn create_store_folder(root: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(root)?;
    // A folder that already has files may be a project's own, and git must go on seeing those.
    if fs::read_dir(root)?.next().is_none() {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        options.mode(0o600);
        let mut file = options
            .write(true)
            .create(true)
            .truncate(true)
            .open(root.join(".gitignore"))?;
        io::Write::write_all(&mut file, b"*\n")?;
    }
    Ok(())
}

fn stat(metadata: Metadata) -> Stat {
    #[cfg(unix)]
    let identity = metadata.ino();
    #[cfg(windows)]
    let identity = metadata.creation_time();
    Stat {
        len: metadata.len(),
        identity,
    }
}

impl DiskFile for File {
    fn stat(&self) -> io::Result<Stat> {
        let metadata = self.metadata()?;
        if metadata.is_dir() {
            Err(io::ErrorKind::IsADirectory.into())
        } else {
            Ok(stat(metadata))
        }
    }

    // Once a file's times have been asked for, Linux journals new ones on the next write, which
    // doubles its cost.
    fn end(&self) -> io::Result<u64> {
        Seek::seek(&mut &*self, SeekFrom::End(0))
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        #[cfg(unix)]
        return FileExt::read_at(self, buffer, offset);
        #[cfg(windows)]
        return self.seek_read(buffer, offset);
    }

    fn append(&self, bytes: &[u8]) -> io::Result<usize> {
        #[cfg(unix)]
        return io::Write::write(&mut &*self, bytes);
        // Only the holder of the lock writes, so the end cannot move in between.
        #[cfg(windows)]
        return self.seek_write(bytes, self.end()?);
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn try_lock(&self) -> io::Result<bool> {
        match File::try_lock(self) {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn unlock(&self) -> io::Result<()> {
        File::unlock(self)
    }
}
