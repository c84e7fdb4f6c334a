//! `auto`: which tool is called next? Learning to rank, fitted to the user's own history.
//!
//! For one step, `candidates` picks about a hundred tools, `features` measures each of them, and the
//! `model` turns those values into probabilities (`predict`). `stats` holds the counts that features read,
//! and `train` fits the model by replaying the history.

mod candidates;
pub(crate) mod context;
pub(crate) mod dialogue;
pub(crate) mod features;
pub(crate) mod model;
pub(crate) mod parts;
pub(crate) mod predict;
pub(crate) mod stats;
pub(crate) mod train;

#[cfg(test)]
mod tests;
