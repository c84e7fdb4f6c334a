//! Appends, one writer at a time across threads and processes.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::Log;
use super::disk::{Access, DiskFile, LOCK, LOG, Stat, if_present};
use super::frame::{HEADER_LEN, Header};
use super::handles::Handles;
use super::view::View;
use crate::error::StoreError;
use crate::model::ids::{Id, fresh_id, key_of};

/// A lock is usually held for microseconds, so the wait starts short and doubles.
const FIRST_LOCK_PAUSE: Duration = Duration::from_micros(20);
const MAX_LOCK_PAUSE: Duration = Duration::from_millis(1);

/// The right to change the store's files, until it is dropped.
pub(crate) struct Lock<'a> {
    pub(crate) log: &'a Log,
    pub(super) handles: MutexGuard<'a, Handles>,
}

impl Log {
    pub(crate) fn lock(&self) -> Result<Lock<'_>, StoreError> {
        self.lock_within(self.lock_timeout)
    }

    pub(crate) fn lock_within(&self, timeout: Duration) -> Result<Lock<'_>, StoreError> {
        let timed_out = || StoreError::LockTimeout {
            path: self.disk.path(LOCK),
            waited: timeout,
        };
        let mut began = None;
        self.files.count();
        let mut handles = match self.files.writing.try_lock() {
            Some(handles) => handles,
            None => {
                began = Some(Instant::now());
                self.files.writing.try_lock_for(timeout).ok_or_else(timed_out)?
            }
        };
        // A forked child shares its parent's open files, and with them its parent's lock.
        let process = std::process::id();
        if handles.process != process {
            *handles = Handles {
                process,
                ..Handles::default()
            };
        }
        let file = match &handles.lock {
            Some(file) => file,
            None => handles.lock.insert(self.open_lock_file()?),
        };
        let mut pause = FIRST_LOCK_PAUSE;
        while !file.try_lock().map_err(self.failure("lock", LOCK))? {
            if began.get_or_insert_with(Instant::now).elapsed() >= timeout {
                return Err(timed_out());
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(MAX_LOCK_PAUSE);
        }
        Ok(Lock { log: self, handles })
    }

    fn open_lock_file(&self) -> Result<Arc<dyn DiskFile>, StoreError> {
        self.disk.create_folder().map_err(self.failure("create", ""))?;
        self.disk
            .open(LOCK, Access::Append)
            .map_err(self.failure("open", LOCK))
    }

    /// Takes the lock and finds the end of the log, creating it if need be.
    pub(crate) fn writer(&self) -> Result<Writer<'_>, StoreError> {
        self.writer_within(self.lock_timeout)
    }

    /// A writer whose append waits neither for another writer nor for the disk.
    pub(crate) fn immediate_writer(&self) -> Option<Writer<'_>> {
        if self.fsync {
            return None;
        }
        self.writer_within(Duration::ZERO).ok()
    }

    fn writer_within(&self, timeout: Duration) -> Result<Writer<'_>, StoreError> {
        loop {
            let mut lock = self.lock_within(timeout)?;
            if lock.handles.is_undisturbed() {
                return Ok(Writer { lock });
            }
            lock.handles.path_checked = Some(Instant::now());
            let stat = if_present(self.disk.stat_log()).map_err(self.failure("read", LOG))?;
            // On Windows a file inherits the identity of one that it replaces, so the length must agree too.
            let is_open_file = |stat: &Stat| {
                lock.handles
                    .log
                    .as_ref()
                    .is_some_and(|view| view.file.end().is_ok_and(|end| end == stat.len))
            };
            let stat = stat.filter(is_open_file);
            let view = match (lock.handles.log.take(), stat) {
                (Some(view), Some(stat)) if view.stat == stat => view,
                (Some(mut view), Some(stat))
                    if view.stat.identity == stat.identity && view.stat.len < stat.len =>
                {
                    let checked = std::mem::replace(&mut view.stat, stat).len;
                    drop_torn_tail(view, checked)?
                }
                // The whole folder may have been replaced, and the lock file with it.
                (Some(_), _) => {
                    lock.release();
                    continue;
                }
                (None, _) => {
                    let view = self.open_for_writing()?;
                    if self.fsync {
                        self.disk.sync_folder().map_err(self.failure("sync", ""))?;
                    }
                    view
                }
            };
            lock.handles.log = Some(view);
            return Ok(Writer { lock });
        }
    }

    fn open_for_writing(&self) -> Result<View, StoreError> {
        if let Some(view) = View::open(&self.disk, LOG, Access::Append)? {
            let read_up_to = *self.read_up_to.lock();
            let checked = match read_up_to {
                Some(mark) if view.holds(&mark)? => mark.offset,
                _ => HEADER_LEN,
            };
            return drop_torn_tail(view, checked);
        }
        self.disk.create_folder().map_err(self.failure("create", ""))?;
        let file = self
            .disk
            .open(LOG, Access::Append)
            .map_err(self.failure("create", LOG))?;
        let header = Header::encode(key_of(fresh_id()));
        file.truncate(0)
            .and_then(|()| file.append_all(&mut &header[..]))
            .map_err(self.failure("write", LOG))?;
        View::open(&self.disk, LOG, Access::Append)?
            .ok_or_else(|| self.failure("open", LOG)(std::io::ErrorKind::NotFound.into()))
    }
}

fn drop_torn_tail(mut view: View, checked: u64) -> Result<View, StoreError> {
    let mut scanner = view.scan(checked..view.stat.len);
    while scanner.next_batch()?.is_some() {}
    if scanner.is_torn() {
        let end = scanner.position();
        view.file.truncate(end).map_err(view.failure("write"))?;
        view.stat.len = end;
    }
    Ok(view)
}

impl Lock<'_> {
    fn release(&mut self) {
        if let Some(file) = self.handles.lock.take() {
            // Closing the file frees the lock even if this fails.
            let _ = file.unlock();
        }
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        self.log.writes.fetch_add(1, Ordering::Release);
        if self
            .handles
            .lock
            .as_ref()
            .is_some_and(|file| file.unlock().is_err())
        {
            self.release();
        }
    }
}

/// The lock, and a log that ends between two frames.
pub(crate) struct Writer<'a> {
    pub(crate) lock: Lock<'a>,
}

/// An append that failed, perhaps part of the way through.
pub(crate) struct FailedAppend {
    pub(crate) error: StoreError,
    /// Whole frames among these bytes stay, since a reader may have counted them already.
    pub(crate) written: usize,
}

impl From<FailedAppend> for StoreError {
    fn from(failed: FailedAppend) -> Self {
        failed.error
    }
}

impl From<StoreError> for FailedAppend {
    fn from(error: StoreError) -> Self {
        Self { error, written: 0 }
    }
}

impl Writer<'_> {
    pub(crate) fn view(&self) -> &View {
        self.lock
            .handles
            .log
            .as_ref()
            .expect("a writer is only made with the log open")
    }

    pub(crate) fn fresh_id(&mut self) -> Id {
        self.lock.handles.ids.take()
    }

    /// Leaves a torn byte in a log that is about to be replaced, so that every writer looks again.
    pub(crate) fn retire(&self) -> Result<(), StoreError> {
        self.view()
            .file
            .append_all(&mut &[0][..])
            .map_err(self.view().failure("write"))
    }

    /// Appends whole frames and frees the lock.
    pub(crate) fn append(mut self, frames: &[u8]) -> Result<(), FailedAppend> {
        let (log, view) = (self.lock.log, self.view());
        let mut rest = frames;
        let mut result = view.file.append_all(&mut rest).map_err(view.failure("write"));
        if result.is_ok() && log.fsync {
            result = view.file.sync().map_err(view.failure("sync"));
        }
        // After a failure the old length stays, so the next writer checks what did arrive.
        if let (Ok(()), Some(view)) = (&result, &mut self.lock.handles.log) {
            view.stat.len += frames.len() as u64;
        }
        result.map_err(|error| FailedAppend {
            error,
            written: frames.len() - rest.len(),
        })
    }
}
