//! Replaces the log with a copy that lacks some records.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::error::StoreError;
use crate::log::by_request::HeldCaches;
use crate::log::cursor::{CURSOR_SUFFIX, SyncCursor};
use crate::log::disk::{Access, DiskFile, LOG};
use crate::log::frame::Header;
use crate::log::record::{Record, Tombstone};
use crate::log::side::{CACHE_SUFFIX, SCRATCH};
use crate::log::writer::Writer;
use crate::model::ids::{fresh_id, key_of};
use crate::model::time::Micros;

/// Holds the lock throughout. Dropping it unfinished leaves the log as it was.
pub(crate) struct Rewrite<'a> {
    writer: Writer<'a>,
    copy: Arc<dyn DiskFile>,
    /// Not yet written to `copy`.
    pending: Vec<u8>,
    written: u64,
    cursors: Vec<(String, SyncCursor)>,
    caches: HeldCaches,
    /// Maps each offset that a sync cursor holds to its offset in the copy.
    moved: BTreeMap<u64, u64>,
}

impl<'a> Rewrite<'a> {
    pub(crate) fn start(writer: Writer<'a>) -> Result<Self, StoreError> {
        let log = writer.lock.log;
        let (mut cursors, mut caches) = (Vec::new(), HeldCaches::default());
        // Caches go first. No one can write another before the old log is gone, so no crash leaves
        // a snapshot that holds what the log no longer does.
        for name in log.disk.list().map_err(log.failure("read", ""))? {
            if name.ends_with(CACHE_SUFFIX) || name == SCRATCH {
                caches.hold(&writer.lock, &name);
                writer.lock.remove(&name)?;
            } else if name.ends_with(CURSOR_SUFFIX)
                && let Some(cursor) = SyncCursor::read(log, &name, writer.view())?
            {
                cursors.push((name, cursor));
            }
        }
        log.disk.sync_folder().map_err(log.failure("sync", ""))?;
        let copy = log
            .disk
            .open(SCRATCH, Access::Append)
            .map_err(log.failure("create", SCRATCH))?;
        // Otherwise a forget run by root would lock the store's owner out.
        log.disk.make_like_log(SCRATCH);
        let pending = Header::encode(key_of(fresh_id()));
        Ok(Self {
            writer,
            copy,
            pending,
            written: 0,
            cursors,
            caches,
            moved: BTreeMap::new(),
        })
    }

    /// Copies every sound record that is not taken, and returns how many damaged bytes were left out.
    ///
    /// With a time, what is taken gets tombstones.
    pub(crate) fn copy_except(
        &mut self,
        mut takes: impl FnMut(&Record<'_>) -> bool,
        tombstones: Option<Micros>,
    ) -> Result<u64, StoreError> {
        let view = self.writer.view().clone();
        let mut wanted: Vec<u64> = self
            .cursors
            .iter()
            .flat_map(|(_, cursor)| cursor.offsets())
            .collect();
        wanted.sort_unstable();
        let mut wanted = wanted.into_iter().peekable();
        let (mut taken, mut damaged_bytes) = (Vec::new(), 0);
        let mut scanner = view.scan(view.all());
        while let Some(batch) = scanner.next_batch()? {
            for frame in batch.frames() {
                while let Some(offset) = wanted.next_if(|&offset| offset <= frame.offset) {
                    self.moved.insert(offset, self.len());
                }
                match frame.record() {
                    Ok(record) if takes(&record) => taken.push(record.id()),
                    Ok(record) => {
                        if let Record::Turn(turn) = record {
                            self.caches.keep(turn.request);
                        }
                        self.pending.extend_from_slice(frame.bytes);
                    }
                    Err(damage) => damaged_bytes += damage.length,
                }
            }
            self.flush()?;
        }
        let end = self.len();
        self.moved.extend(wanted.map(|offset| (offset, end)));
        // The tombstones are written after every cursor's position, so that the next sync sends them.
        if let Some(at) = tombstones {
            Tombstone::encode_all(&taken, at, &mut self.pending);
        }
        Ok(damaged_bytes + scanner.damage.iter().map(|damage| damage.length).sum::<u64>())
    }

    /// Adds these frames, and puts the copy in the log's place.
    pub(crate) fn finish(mut self, frames: &[u8]) -> Result<(), StoreError> {
        let log = self.writer.lock.log;
        self.pending.extend_from_slice(frames);
        self.flush()?;
        // Always synced: without it, a loss of power could leave the name on an empty file.
        self.copy.sync().map_err(log.failure("sync", SCRATCH))?;
        self.writer.retire()?;
        log.disk
            .rename(SCRATCH, LOG)
            .map_err(log.failure("replace", LOG))?;
        log.disk.sync_folder().map_err(log.failure("sync", ""))?;
        if let Some(view) = log.view()? {
            for (name, cursor) in &self.cursors {
                // Without its cursor a sync starts from the beginning, which only takes longer.
                let moved = cursor.moved(&view, |offset| self.moved.get(&offset).copied().unwrap_or(offset));
                let _ = moved.and_then(|cursor| cursor.write(&self.writer.lock, name));
            }
        }
        std::mem::take(&mut self.caches).put_back(&self.writer.lock);
        Ok(())
    }

    fn len(&self) -> u64 {
        self.written + self.pending.len() as u64
    }

    fn flush(&mut self) -> Result<(), StoreError> {
        self.copy
            .append_all(&mut &self.pending[..])
            .map_err(self.writer.lock.log.failure("write", SCRATCH))?;
        self.written = self.len();
        self.pending.clear();
        Ok(())
    }
}

impl Drop for Rewrite<'_> {
    fn drop(&mut self) {
        // An unfinished copy may be filling the disk. If it stays, the next one removes it.
        let _ = self.writer.lock.remove(SCRATCH);
    }
}
