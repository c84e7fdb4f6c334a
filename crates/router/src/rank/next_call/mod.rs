//! `auto`: which tool is called next? Learning to rank, fitted to the user's own history.
//!
//! For one step, `candidates` picks about a hundred tools, `features` measures each of them, and `predict` turns
//! those values into probabilities. `examples` is what the `model` is fitted to.

mod candidates;
pub(crate) mod examples;
pub(crate) mod features;
pub(crate) mod inputs;
pub(crate) mod model;
pub(crate) mod predict;
mod request_model;
mod synthetic;
mod synthetic_examples;
