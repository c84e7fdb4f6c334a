//! The learned blend: which of many signals should be trusted, for this history?
//!
//! [`Memory`] holds what recent sessions teach. For one step, a scene gathers candidates, each signal
//! measures them, and a small network turns those values into probabilities. The [`Refitter`] fits the
//! network to the history by replaying it.

mod candidates;
mod cases;
mod checkpoint;
mod corpus;
mod grid;
mod judgement;
mod lesson;
mod memory;
mod moment;
mod network;
mod refit;
mod replay;
mod scene;
mod searches;
mod sheet;
mod signals;
mod tallies;
mod train;

pub use corpus::{Corpus, signal_names};
pub(crate) use judgement::{Judgement, judge};
pub(crate) use lesson::Lesson;
pub(crate) use memory::Memory;
pub(crate) use moment::Moment;
pub(crate) use refit::{Job, Refitter};
pub(crate) use scene::Sources;
