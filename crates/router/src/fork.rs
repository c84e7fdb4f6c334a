//! Keeps a fork from copying a background fit in the middle of its work.
//!
//! A child inherits every lock that the fit holds, and no thread to free it. So a binding announces each fork, and
//! the fork waits until every fit stands where it holds none. This uses atomics alone, since a lock here would have
//! the same problem.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

const POLL: Duration = Duration::from_micros(200);

static WORKING: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Whether this thread is one of [`WORKING`].
    static IS_WORKING: Cell<bool> = const { Cell::new(false) };
}

/// While it lives, a fork happens only when its thread is in [`give_way`].
pub(crate) struct Background(());

impl Background {
    pub(crate) fn enter() -> Self {
        IS_WORKING.set(true);
        WORKING.fetch_add(1, SeqCst);
        give_way();
        Self(())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        IS_WORKING.set(false);
        WORKING.fetch_sub(1, SeqCst);
    }
}

/// Lets the forks that are waiting happen. A fit calls it in each of its long loops, with no lock held.
pub(crate) fn give_way() {
    while FORKS.load(SeqCst) > 0 && IS_WORKING.get() {
        WORKING.fetch_sub(1, SeqCst);
        wait_until(|| FORKS.load(SeqCst) == 0);
        WORKING.fetch_add(1, SeqCst);
    }
}

/// Returns once every background fit has stopped. They go on after [`after_fork_in_parent`].
pub fn before_fork() {
    FORKS.fetch_add(1, SeqCst);
    // A user's signal or embedder may fork from within a fit. It runs with no lock held, and is not waited for.
    if IS_WORKING.get() {
        WORKING.fetch_sub(1, SeqCst);
    }
    wait_until(|| WORKING.load(SeqCst) == 0);
}

/// Lets the fits go on.
pub fn after_fork_in_parent() {
    FORKS.fetch_sub(1, SeqCst);
    if IS_WORKING.get() {
        WORKING.fetch_add(1, SeqCst);
        give_way();
    }
}

/// Stops counting the threads that stayed in the parent.
pub fn after_fork_in_child() {
    WORKING.store(usize::from(IS_WORKING.get()), SeqCst);
    FORKS.store(0, SeqCst);
}

fn wait_until(done: impl Fn() -> bool) {
    while !done() {
        std::thread::sleep(POLL);
    }
}
