//! Keeps a model fitted to the history, in the background.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::time::Instant;

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use super::job::{Fingerprint, Job};
use super::mlp::Mlp;
use super::weights_file::{self, Shipped};
use super::window::is_milestone;
use crate::fork::Background;
use crate::stats::EpisodeKey;

/// The pause after a fit, in multiples of its time. However fast history grows, fits take 5% of a core.
const PAUSE: u32 = 19;
/// A change to an old episode can move the window too, so a fit is due once one episode in this many has changed.
const CHANGES_PER_CHECK: usize = 4;

/// A model that starts from shipped weights, and is fitted to a history.
pub(crate) trait Learner: Send + Sync + 'static {
    /// What its saved weights are called in the store.
    const NAME: &str;

    fn shipped_weights() -> &'static Shipped;

    /// The model with the shipped weights, without embeddings.
    fn shipped(custom_signals: usize) -> Self;

    /// The weights, and what went wrong on the way, if anything did.
    fn fit(job: &Job) -> (Mlp, Option<String>);

    /// From weights that were fitted for this job, now or earlier.
    fn new(weights: Mlp, job: &Job) -> Self;
}

pub(crate) struct Refitter<M> {
    current: ArcSwap<Fitted<M>>,
    due: AtomicBool,
    changes: AtomicUsize,
    /// The process in which a fit is running, or 0. A forked child has no such thread.
    running_in: AtomicU32,
    jobs_begun: AtomicU64,
    warning: Mutex<Option<String>>,
}

struct Fitted<M> {
    model: Arc<M>,
    fingerprint: Fingerprint,
    job_number: u64,
}

impl<M: Learner> Refitter<M> {
    pub(crate) fn new(custom_signals: usize) -> Self {
        let model = Arc::new(M::shipped(custom_signals));
        Self {
            current: ArcSwap::from_pointee(Fitted {
                model,
                fingerprint: Fingerprint::default(),
                job_number: 0,
            }),
            due: false.into(),
            changes: 0.into(),
            running_in: 0.into(),
            jobs_begun: 0.into(),
            warning: Mutex::default(),
        }
    }

    pub(crate) fn model(&self) -> Arc<M> {
        Arc::clone(&self.current.load().model)
    }

    /// What went wrong in the latest fit.
    pub(crate) fn warning(&self) -> Option<String> {
        self.warning.lock().clone()
    }

    /// Leaves all further fits to [`Refitter::fit_now`].
    pub(crate) fn pause(&self) {
        self.running_in.store(std::process::id(), SeqCst);
    }

    pub(crate) fn mark_due(&self) {
        self.due.store(true, Relaxed);
    }

    /// `episodes` is how many the history now has.
    pub(crate) fn note_change(&self, episode: EpisodeKey, episodes: usize) {
        if is_milestone(episode, episodes)
            || self.changes.fetch_add(1, Relaxed) > episodes / CHANGES_PER_CHECK
        {
            self.mark_due();
        }
    }

    pub(crate) fn start_if_due(self: &Arc<Self>, job: impl FnOnce() -> Job) {
        if !self.due.load(Relaxed) || self.running_in.swap(std::process::id(), SeqCst) == std::process::id() {
            return;
        }
        let (number, job, refitter) = (self.begin(), job(), Arc::clone(self));
        let thread = std::thread::Builder::new()
            .name("toolcue-refit".to_owned())
            .spawn(move || {
                let (working, started) = (Background::enter(), Instant::now());
                // A user's signal that panics costs this fit, and not all later ones.
                if catch_unwind(AssertUnwindSafe(|| refitter.run(&job, number))).is_err() {
                    *refitter.warning.lock() =
                        Some("a signal panicked in a fit, so the weights stay as they were".to_owned());
                }
                drop((job, working));
                std::thread::sleep(PAUSE * started.elapsed());
                refitter.running_in.store(0, SeqCst);
            });
        if thread.is_err() {
            self.running_in.store(0, SeqCst);
        }
    }

    pub(crate) fn fit_now(&self, job: impl FnOnce() -> Job) {
        let number = self.begin();
        self.run(&job(), number);
    }

    fn begin(&self) -> u64 {
        self.due.store(false, SeqCst);
        self.changes.store(0, Relaxed);
        self.jobs_begun.fetch_add(1, SeqCst) + 1
    }

    fn run(&self, job: &Job, job_number: u64) {
        let fingerprint = job.fingerprint(M::shipped_weights().text(job.has_embeddings()));
        if fingerprint == self.current.load().fingerprint {
            return;
        }
        let model = job.with_saved_vectors(|| {
            let (weights, warning) = load_or_fit::<M>(job, fingerprint);
            *self.warning.lock() = warning;
            M::new(weights, job)
        });
        let new = Arc::new(Fitted {
            model: Arc::new(model),
            fingerprint,
            job_number,
        });
        // A slow fit must not replace a later one.
        self.current
            .rcu(|old| Arc::clone(if old.job_number < job_number { &new } else { old }));
    }
}

/// The weights that the store has for this job. Where it has none, they are fitted and saved.
fn load_or_fit<M: Learner>(job: &Job, fingerprint: Fingerprint) -> (Mlp, Option<String>) {
    // Saved weights cannot be trusted with a user's signal or an embedder without a key: either may have changed.
    let has_unknown_model = job
        .snapshot
        .embeddings()
        .is_some_and(|model| model.cache_key().is_none());
    // A gateway starts with no tools, and weights for none must not take the place of those for its catalog.
    let has_nothing_to_fit = job.episodes.is_empty() || job.snapshot.catalog().is_empty();
    if !job.signals.is_empty() || has_unknown_model || has_nothing_to_fit {
        return M::fit(job);
    }
    let layout = M::shipped_weights().layouts.get(job.has_embeddings());
    let saved = job
        .read_saved(M::NAME, fingerprint)
        .and_then(|bytes| String::from_utf8(bytes).ok());
    if let Some(weights) = saved.and_then(|text| weights_file::parse(&text, &layout).ok()) {
        return (weights, None);
    }
    let (weights, warning) = M::fit(job);
    if warning.is_none() {
        job.save(
            M::NAME,
            fingerprint,
            weights_file::to_text(&weights, &layout).as_bytes(),
        );
    }
    (weights, warning)
}
