//! Writes records so that the relay never waits for the store: at once if it is free, and otherwise on a thread
//! of its own.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;
use toolcue::StoreError;
use toolcue::internal::UnwrittenCall;

use crate::backlog::{Backlog, BacklogEntry};
use crate::config::Secrets;

/// Past this, new calls wait for the store. It holds some 60,000 calls.
const MAX_QUEUED_BYTES: usize = 16 << 20;
/// About what a record takes in the queue, apart from its texts.
const RECORD_OVERHEAD_BYTES: usize = 256;
/// A result waits this long for its record. A free store takes microseconds.
const WRITE_WAIT: Duration = Duration::from_millis(250);
/// How long a closing gateway waits for a store that another writer holds.
const CLOSING_WAIT: Duration = Duration::from_secs(60);

/// Records are written in the order in which they were pushed.
pub(crate) struct RecordQueue {
    jobs: mpsc::Sender<Job>,
    backlog: Backlog,
    health: Arc<Health>,
}

/// How the latest writes went.
struct Health {
    /// A result has given up waiting, and nothing was written since.
    is_stalled: AtomicBool,
    is_failing: AtomicBool,
    secrets: Arc<Secrets>,
}

impl Health {
    /// Logs the first of a run of failures.
    fn note(&self, written: Result<(), StoreError>) {
        let was_failing = self.is_failing.swap(written.is_err(), Ordering::Relaxed);
        if !was_failing && let Err(error) = written {
            self.secrets
                .log(format_args!("calls are not being recorded: {error}"));
        }
        self.is_stalled.store(false, Ordering::Relaxed);
    }
}

enum Job {
    Write(UnwrittenCall, BacklogEntry),
    /// Tells that all earlier jobs are done.
    Flush(oneshot::Sender<()>),
}

impl RecordQueue {
    /// The thread ends with the queue.
    pub(super) fn start(secrets: Arc<Secrets>) -> io::Result<Self> {
        let (jobs, receiver) = mpsc::channel();
        let health = Arc::new(Health {
            is_stalled: AtomicBool::new(false),
            is_failing: AtomicBool::new(false),
            secrets,
        });
        let queue = Self {
            jobs,
            backlog: Backlog::new(MAX_QUEUED_BYTES),
            health: Arc::clone(&health),
        };
        let thread = std::thread::Builder::new().name("toolcue-record".to_owned());
        thread.spawn(move || write_all(receiver, &health))?;
        Ok(queue)
    }

    /// Waits while the queue is full.
    pub(crate) async fn room(&self) {
        self.backlog.room().await;
    }

    pub(super) fn push(&self, mut call: UnwrittenCall) {
        // A result waits for its record, and waking the thread takes longer than the write. The thread holds a
        // recorder only while the backlog has its job.
        if self.backlog.is_empty()
            && let Some(written) = call.try_write()
        {
            return self.health.note(written);
        }
        let entry = self.backlog.add(RECORD_OVERHEAD_BYTES + call.bytes());
        _ = self.jobs.send(Job::Write(call, entry));
    }

    /// Waits until all that was pushed is in the store, so that the next search knows of it. While another
    /// writer holds the store, only the first caller waits, and briefly.
    pub(super) async fn written(&self) {
        if self.backlog.is_empty() || self.health.is_stalled.load(Ordering::Relaxed) {
            return;
        }
        if !self.flush(WRITE_WAIT).await {
            self.health.is_stalled.store(true, Ordering::Relaxed);
        }
    }

    pub(super) async fn close(&self) {
        if self.flush(WRITE_WAIT).await {
            return;
        }
        let secrets = &self.health.secrets;
        secrets.log("waiting for another writer to release the store, to record the last calls");
        if !self.flush(CLOSING_WAIT).await {
            secrets.log(format_args!(
                "the last calls are not recorded: the store was held for {CLOSING_WAIT:?}"
            ));
        }
    }

    /// Tells whether all that was pushed was done in time.
    async fn flush(&self, time_limit: Duration) -> bool {
        let (done, flushed) = oneshot::channel();
        _ = self.jobs.send(Job::Flush(done));
        timeout(time_limit, flushed).await.is_ok()
    }
}

fn write_all(jobs: mpsc::Receiver<Job>, health: &Health) {
    for job in jobs {
        match job {
            Job::Write(call, _entry) => health.note(call.write()),
            Job::Flush(done) => _ = done.send(()),
        }
    }
}
