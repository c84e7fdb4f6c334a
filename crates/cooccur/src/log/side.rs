//! Small files beside the log. Each has a checksum, and no history is lost with one.

use std::time::Duration;

use super::Log;
use super::disk::{Access, if_present};
use super::view::Mark;
use super::writer::Lock;
use crate::error::StoreError;
use crate::model::codec::{self, BorrowDecode};

/// Ends the name of a file that is derived from the log, and that `forget` must remove.
pub(crate) const CACHE_SUFFIX: &str = ".cache";
/// Where a file is written before it takes its name. Only the holder of the lock uses it.
pub(crate) const SCRATCH: &str = "scratch.tmp";
pub(crate) const MAX_LEN: usize = 1 << 30;
/// The wait is short, because a route may be waiting and the cache can be written later.
const CACHE_LOCK_TIMEOUT: Duration = Duration::from_millis(100);

impl Log {
    /// `None` if the file is missing, unreadable or damaged.
    pub(crate) fn read_side(&self, name: &str) -> Option<Vec<u8>> {
        let file = self.disk.open(name, Access::Read).ok()?;
        let len = usize::try_from(file.stat().ok()?.len)
            .ok()
            .filter(|&len| len <= MAX_LEN)?;
        let mut bytes = Vec::new();
        file.read_into(&mut bytes, 0, len).ok()?;
        let (content, checksum) = bytes.split_last_chunk()?;
        let (intact, len) = (
            crc32fast::hash(content) == u32::from_le_bytes(*checksum),
            content.len(),
        );
        bytes.truncate(len);
        intact.then_some(bytes)
    }

    pub(crate) fn decode_side<T: for<'a> BorrowDecode<'a, ()>>(&self, name: &str) -> Option<T> {
        codec::decode::<T, MAX_LEN>(&self.read_side(name)?)
    }

    /// Saves what was derived from the log up to `mark`, unless `forget` has replaced that log since.
    pub(crate) fn write_cache(&self, name: &str, content: &[u8], mark: &Mark) -> Result<(), StoreError> {
        let is_current = || self.view()?.map_or(Ok(false), |view| view.holds(mark));
        // Taking the lock creates the folder, so look first.
        if !is_current()? {
            return Ok(());
        }
        let lock = self.lock_within(self.lock_timeout.min(CACHE_LOCK_TIMEOUT))?;
        if is_current()? {
            lock.write_side(name, content)
        } else {
            Ok(())
        }
    }
}

impl Lock<'_> {
    pub(crate) fn write_side(&self, name: &str, content: &[u8]) -> Result<(), StoreError> {
        let disk = &self.log.disk;
        self.remove(SCRATCH)?;
        let written = disk.open(SCRATCH, Access::Append).and_then(|file| {
            file.append_all(&mut &*content)?;
            file.append_all(&mut &crc32fast::hash(content).to_le_bytes()[..])?;
            disk.rename(SCRATCH, name)
        });
        if written.is_err() {
            // The scratch file is removed, because on a full disk the log needs the room.
            let _ = self.remove(SCRATCH);
        }
        written.map_err(self.log.failure("write", name))
    }

    pub(crate) fn remove(&self, name: &str) -> Result<(), StoreError> {
        if_present(self.log.disk.remove(name))
            .map(drop)
            .map_err(self.log.failure("remove", name))
    }
}
