//! Shared with the other toolcue crates. Not part of the stable interface.

pub use crate::auto::{Corpus, signal_names};
use crate::session::session_number;
use crate::{Error, Limits, Recorder, Router, Shortlist, Tool, Transcript};

/// Leaves all further fits to [`Router::refit`], so that a replay does not depend on timing.
pub fn pause_refits(router: &Router) {
    router.0.refitter.pause();
}

/// Routes as a session would that records through `recorder`. With `shown`, the list is a stable one.
pub fn route_as_session(
    router: &Router,
    transcript: &Transcript,
    limits: &Limits,
    recorder: Option<&Recorder>,
    shown: Option<&[Tool]>,
) -> Result<Shortlist, Error> {
    let ranking = router.rank(transcript, limits, recorder.and_then(session_number))?;
    match shown {
        Some(shown) => ranking.stable_shortlist(&limits.clone().stable(true), &[], shown),
        None => ranking.shortlist(limits, &[]),
    }
}

/// The same filters, with no pins, no budget and this many tools.
pub fn filters_only(limits: &Limits, k: usize) -> Limits {
    let mut plain = Limits::tools(k);
    plain.rules = limits.rules.clone();
    (plain.rules.pins, plain.rules.shares) = Default::default();
    plain
}
