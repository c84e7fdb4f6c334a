//! Writes records on a thread of its own, so that the relay never waits for the store.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;
use toolcue::{Call, Recorder};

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

pub(super) enum Record {
    Request(String),
    Call(Call),
}

/// Records are written in the order in which they were pushed.
pub(crate) struct RecordQueue {
    jobs: mpsc::Sender<Job>,
    backlog: Backlog,
    /// A result has given up waiting, and nothing was written since.
    stalled: Arc<AtomicBool>,
    secrets: Arc<Secrets>,
}

enum Job {
    Write(Arc<Mutex<Recorder>>, Record, BacklogEntry),
    /// Tells that all earlier jobs are done.
    Flush(oneshot::Sender<()>),
}

impl RecordQueue {
    /// The thread ends with the queue.
    pub(super) fn start(secrets: Arc<Secrets>) -> io::Result<Self> {
        let (jobs, receiver) = mpsc::channel();
        let queue = Self {
            jobs,
            backlog: Backlog::new(MAX_QUEUED_BYTES),
            stalled: Arc::default(),
            secrets,
        };
        let (stalled, secrets) = (Arc::clone(&queue.stalled), Arc::clone(&queue.secrets));
        let thread = std::thread::Builder::new().name("toolcue-record".to_owned());
        thread.spawn(move || write_all(receiver, &stalled, &secrets))?;
        Ok(queue)
    }

    /// Waits while the queue is full.
    pub(crate) async fn room(&self) {
        self.backlog.room().await;
    }

    /// Only the queue's thread ever locks a recorder.
    pub(super) fn push(&self, recorder: &Arc<Mutex<Recorder>>, record: Record) {
        let text = match &record {
            Record::Request(request) => request,
            Record::Call(call) => &call.tool,
        };
        let entry = self.backlog.add(RECORD_OVERHEAD_BYTES + text.len());
        _ = self.jobs.send(Job::Write(Arc::clone(recorder), record, entry));
    }

    /// Waits until all that was pushed is in the store, so that the next search knows of it. While another
    /// writer holds the store, only the first caller waits, and briefly.
    pub(super) async fn written(&self) {
        if !self.stalled.load(Ordering::Relaxed) && !self.flush(WRITE_WAIT).await {
            self.stalled.store(true, Ordering::Relaxed);
        }
    }

    pub(super) async fn close(&self) {
        if self.flush(WRITE_WAIT).await {
            return;
        }
        self.secrets
            .log("waiting for another writer to release the store, to record the last calls");
        if !self.flush(CLOSING_WAIT).await {
            self.secrets.log(format_args!(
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

fn write_all(jobs: mpsc::Receiver<Job>, stalled: &AtomicBool, secrets: &Secrets) {
    let mut is_failing = false;
    for job in jobs {
        match job {
            Job::Write(recorder, Record::Request(request), _entry) => recorder.lock().ask(&request),
            Job::Write(recorder, Record::Call(call), _entry) => {
                let written = recorder.lock().record(call);
                if !is_failing && let Err(error) = &written {
                    secrets.log(format_args!("calls are not being recorded: {error}"));
                }
                is_failing = written.is_err();
                stalled.store(false, Ordering::Relaxed);
            }
            Job::Flush(done) => _ = done.send(()),
        }
    }
}
