//! Back-pressure: how much is waiting, and is there room for more?

use tokio::sync::watch;

/// A count of what waits somewhere, in any unit. A clone shares the count.
///
/// A producer waits for [`room`](Self::room) before it takes on work whose size it does not know yet. So
/// the count can pass the limit by the work that was under way.
#[derive(Clone)]
pub(crate) struct Backlog {
    size: watch::Sender<usize>,
    limit: usize,
}

/// A part of a backlog, until it is dropped.
#[must_use]
pub(crate) struct BacklogEntry {
    backlog: Backlog,
    size: usize,
}

impl Backlog {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            size: watch::Sender::new(0),
            limit,
        }
    }

    pub(crate) fn add(&self, size: usize) -> BacklogEntry {
        self.change(|total| total + size);
        BacklogEntry {
            backlog: self.clone(),
            size,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self.size.borrow() == 0
    }

    pub(crate) fn is_full(&self) -> bool {
        *self.size.borrow() >= self.limit
    }

    /// Waits until it is not full.
    pub(crate) async fn room(&self) {
        if self.is_full() {
            _ = self.size.subscribe().wait_for(|&size| size < self.limit).await;
        }
    }

    /// Waits until it is full.
    pub(crate) async fn filled(&self) {
        _ = self.size.subscribe().wait_for(|&size| size >= self.limit).await;
    }

    /// Wakes those who wait only when the limit is crossed.
    fn change(&self, change: impl FnOnce(usize) -> usize) {
        self.size.send_if_modified(|size| {
            let was_full = *size >= self.limit;
            *size = change(*size);
            was_full != (*size >= self.limit)
        });
    }
}

impl Drop for BacklogEntry {
    fn drop(&mut self) {
        self.backlog.change(|total| total - self.size);
    }
}
