//! What was called, and what follows what?
//!
//! A [`CoOccurrenceTracker`] keeps an append-only log of tool calls, in memory or in a folder that
//! many processes can share. Counts, scores and exports are all replays of that log.
//!
//! History comes in three ways: a bare pair from [`CoOccurrenceTracker::record`], a live session
//! through a [`Recorder`], or finished [`Transcript`]s through [`CoOccurrenceTracker::learn`].
//!
//! ```
//! use toolcue_cooccur::{CoOccurrenceTracker, Transcript, Turn};
//!
//! let tracker = CoOccurrenceTracker::new(); // or ::open(".toolcue")?
//! tracker.record("search_emails", "archive_email")?;
//!
//! let mut session = tracker.session();
//! session.ask("summarise my unread mail");
//! session.record("search_emails".into())?;
//! session.record("summarize_text".into())?;
//!
//! let turn = Turn::new("what did Dana say?").with_calls(["search_emails", "summarize_text"]);
//! tracker.learn([Transcript::new([turn]).named("monday")])?;
//!
//! assert_eq!(tracker.score("search_emails", "summarize_text"), 2.0 / 3.0);
//! assert_eq!(tracker.top_k("search_emails", 1)[0].0, "summarize_text");
//! assert_eq!(tracker.export()["search_emails"]["archive_email"], 1);
//! # Ok::<(), toolcue_cooccur::StoreError>(())
//! ```

mod bookmark;
mod builder;
mod codec;
mod entries;
#[doc(hidden)]
mod episode;
mod error;
#[doc(hidden)]
mod exchange;
mod forget;
mod gathered;
#[doc(hidden)]
mod history;
mod ids;
mod import;
mod inspect;
#[doc(hidden)]
pub mod internal;
mod log;
mod numbering;
#[cfg(test)]
mod proofs;
mod recorder;
mod redact;
mod renames;
mod replay;
mod rewrite;
mod text;
mod time;
mod tracker;
mod transcript;

pub use builder::TrackerBuilder;
pub use error::{Damage, StoreError};
pub use forget::{Forget, Forgotten};
pub use ids::{EventId, SessionKey};
pub use import::{Importer, Learned};
pub use inspect::{Stats, Verification};
pub use recorder::Recorder;
pub use text::RequestStorage;
pub use tracker::CoOccurrenceTracker;
pub use transcript::{Call, Entry, Link, Outcome, Pair, Placement, Transcript, Turn};
