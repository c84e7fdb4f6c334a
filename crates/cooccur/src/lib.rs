//! What was called, and what follows what?

#[doc(hidden)]
mod episode;
mod ids;
mod transcript;

pub use ids::{EventId, SessionKey};
pub use transcript::{Call, Entry, Link, Outcome, Pair, Placement, Transcript, Turn};

/// Shared with the other toolcue crates. Not part of the stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::episode::{EPISODE_STEPS, Episode, NameId, PastCall, PastTurn};
}
