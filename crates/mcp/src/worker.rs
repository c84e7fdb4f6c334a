//! A thread for work that would hold up the relaying.
//!
//! Not tokio's blocking pool, which would start a thread for each request in flight.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use tokio::sync::oneshot;

use crate::shelf::Shelf;

type Job = Box<dyn FnOnce(&Shelf) + Send>;

#[derive(Clone)]
pub(crate) struct Worker(mpsc::Sender<Job>);

impl Worker {
    /// The thread ends with the last clone.
    pub(crate) fn start(name: &str, shelf: Arc<Shelf>) -> io::Result<Self> {
        let (sender, jobs) = mpsc::channel::<Job>();
        std::thread::Builder::new().name(name.to_owned()).spawn(move || {
            jobs.into_iter().for_each(|job| _ = catch_unwind(AssertUnwindSafe(|| job(&shelf))));
        })?;
        Ok(Self(sender))
    }

    /// `None` if the work panicked. Work that nobody waits for any more is skipped.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shelf) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, result) = oneshot::channel();
        let job = move |shelf: &Shelf| {
            if !reply.is_closed() {
                _ = reply.send(work(shelf));
            }
        };
        self.0.send(Box::new(job)).ok()?;
        result.await.ok()
    }
}
