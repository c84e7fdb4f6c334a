//! The one way into the library: without the GIL, and never across a fork.
//!
//! A forked child inherits locks but not the threads that hold them, so a fork waits until no other
//! thread is inside. The gate is made of atomics alone, since a lock here would have the same problem.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::failure::Failure;

const POLL: Duration = Duration::from_micros(200);
const LONGEST_WAIT_AT_EXIT: Duration = Duration::from_secs(10);

static THREADS_INSIDE: AtomicUsize = AtomicUsize::new(0);
static FORKS_WAITING: AtomicUsize = AtomicUsize::new(0);
static BACKGROUND_CALLBACKS: AtomicUsize = AtomicUsize::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);
static POOL: Mutex<Option<Arc<ThreadPool>>> = Mutex::new(None);

thread_local! {
    /// Above zero, this thread passes freely: it is inside already, works for one that is, or is forking.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    /// Whether this thread is one of [`THREADS_INSIDE`].
    static COUNTED: Cell<bool> = const { Cell::new(false) };
}

struct Pass;

impl Pass {
    fn take() -> Self {
        if DEPTH.replace(DEPTH.get() + 1) == 0 {
            THREADS_INSIDE.fetch_add(1, SeqCst);
            while FORKS_WAITING.load(SeqCst) > 0 {
                THREADS_INSIDE.fetch_sub(1, SeqCst);
                wait_until(|| FORKS_WAITING.load(SeqCst) == 0);
                THREADS_INSIDE.fetch_add(1, SeqCst);
            }
            COUNTED.set(true);
        }
        Self
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 && COUNTED.replace(false) {
            THREADS_INSIDE.fetch_sub(1, SeqCst);
        }
    }
}

fn wait_until(done: impl Fn() -> bool) {
    while !done() {
        std::thread::sleep(POLL);
    }
}

/// Runs `work` in the library. A callback that has no way to return its exception unwinds with it to here.
pub(crate) fn inside<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, Failure> + Send,
) -> PyResult<T> {
    let outcome = py.detach(|| {
        let _pass = Pass::take();
        catch_unwind(AssertUnwindSafe(work))
    });
    match outcome {
        Ok(result) => result.map_err(|failure| failure.into_exception(py)),
        Err(payload) => Err(*payload
            .downcast::<PyErr>()
            .unwrap_or_else(|panic| resume_unwind(panic))),
    }
}

/// The same for work that uses rayon, whose global pool would have no threads after a fork.
pub(crate) fn inside_on_all_cores<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, Failure> + Send,
) -> PyResult<T> {
    inside(py, || pool()?.install(work))
}

fn pool() -> Result<Arc<ThreadPool>, Failure> {
    let mut pool = POOL.lock();
    if let Some(pool) = &*pool {
        return Ok(Arc::clone(pool));
    }
    let built = ThreadPoolBuilder::new().start_handler(|_| DEPTH.set(1)).build();
    let built =
        built.map_err(|error| Failure::new("ToolcueError", format!("cannot start threads: {error}")))?;
    Ok(Arc::clone(pool.insert(Arc::new(built))))
}

/// Calls Python from the library. `None` on a background thread once the interpreter is shutting down,
/// which would kill that thread in the middle of the call.
pub(crate) fn call_back<T>(call: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    if DEPTH.get() > 0 {
        return Python::try_attach(call);
    }
    let _pass = Pass::take();
    BACKGROUND_CALLBACKS.fetch_add(1, SeqCst);
    let result = if EXITING.load(SeqCst) {
        None
    } else {
        Python::try_attach(call)
    };
    BACKGROUND_CALLBACKS.fetch_sub(1, SeqCst);
    result
}

#[pyfunction]
pub(crate) fn before_fork(py: Python<'_>) {
    // The fits stop first, because one may have to pass the gate to reach a place where it can.
    py.detach(toolcue::internal::before_fork);
    FORKS_WAITING.fetch_add(1, SeqCst);
    // A callback that forks cannot wait: the others may be waiting for it.
    if DEPTH.replace(DEPTH.get() + 1) == 0 {
        py.detach(|| wait_until(|| THREADS_INSIDE.load(SeqCst) == 0));
    }
}

#[pyfunction]
pub(crate) fn after_fork_in_parent() {
    // The module may have been imported between the two halves of a fork.
    if DEPTH.get() > 0 {
        DEPTH.set(DEPTH.get() - 1);
        FORKS_WAITING.fetch_sub(1, SeqCst);
        toolcue::internal::after_fork_in_parent();
    }
}

#[pyfunction]
pub(crate) fn after_fork_in_child() {
    DEPTH.set(DEPTH.get().saturating_sub(1));
    THREADS_INSIDE.store(usize::from(COUNTED.get()), SeqCst);
    FORKS_WAITING.store(0, SeqCst);
    toolcue::internal::after_fork_in_child();
    // Dropping the pool would signal threads that this process does not have.
    std::mem::forget(POOL.try_lock().map(|mut pool| pool.take()));
}

#[pyfunction]
pub(crate) fn before_exit(py: Python<'_>) {
    EXITING.store(true, SeqCst);
    let start = Instant::now();
    py.detach(|| {
        wait_until(|| BACKGROUND_CALLBACKS.load(SeqCst) == 0 || start.elapsed() > LONGEST_WAIT_AT_EXIT);
    });
}
