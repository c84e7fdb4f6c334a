//! Syncs in the background.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use toolcue_cooccur::CoOccurrenceTracker;

use crate::error::{SyncError, system};
use crate::fleet::{Fleet, Synced};
use crate::link::Link;

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(365 * 86_400);
/// After failures the pause doubles up to this many times.
const MAX_DOUBLINGS: u32 = 4;

/// A sync that repeats on its own thread. Dropping it ends that without waiting; what was not pushed
/// stays in the store for the next sync.
#[derive(Debug)]
#[must_use = "the task ends when it is dropped"]
pub struct SyncTask {
    status: Arc<Mutex<Status>>,
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
    process: u32,
}

#[derive(Debug, Default)]
struct Status {
    total: Synced,
    error: Option<SyncError>,
}

impl SyncTask {
    pub(crate) fn start(fleet: Fleet, tracker: CoOccurrenceTracker, interval: Duration) -> Self {
        let (status, (stop, stopped)) = (Arc::new(Mutex::new(Status::default())), mpsc::channel());
        let shared = status.clone();
        let interval = interval.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let thread = std::thread::Builder::new()
            .name("toolcue-sync".into())
            .spawn(move || run(Link::new(fleet, tracker), interval, &shared, &stopped))
            .map_err(|error| status.lock().error = Some(system(error)))
            .ok();
        Self {
            status,
            stop,
            thread,
            process: std::process::id(),
        }
    }

    /// All that the task has moved so far.
    pub fn total(&self) -> Synced {
        self.status.lock().total
    }

    /// Why the latest sync failed, or `None` if it did not.
    pub fn last_error(&self) -> Option<SyncError> {
        self.status.lock().error.clone()
    }

    /// Syncs one last time, ends the task, and tells all that it moved.
    ///
    /// # Errors
    ///
    /// If that last sync fails.
    pub fn stop(mut self) -> Result<Synced, SyncError> {
        // A forked child has the handle but not the thread, and would wait for ever.
        if self.process != std::process::id() {
            std::mem::forget(self);
            return Ok(Synced::default());
        }
        if let Some(thread) = self.thread.take() {
            // The thread only ends early by a panic, which the join passes on.
            let _ = self.stop.send(());
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
        self.last_error().map_or_else(|| Ok(self.total()), Err)
    }
}

fn run(mut link: Link, interval: Duration, status: &Mutex<Status>, stopped: &mpsc::Receiver<()>) {
    let (mut total, mut failures, mut is_last) = (Synced::default(), 0, false);
    loop {
        let error = link.sync(&mut total).err();
        failures = if error.is_some() {
            MAX_DOUBLINGS.min(failures + 1)
        } else {
            0
        };
        *status.lock() = Status { total, error };
        if is_last {
            return;
        }
        // The pause is jittered, so that hosts that start together do not keep syncing at the same moment.
        let pause = (interval * (1 << failures)).mul_f64(0.8 + 0.4 * fastrand::f64());
        match stopped.recv_timeout(pause) {
            Ok(()) => is_last = true,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
