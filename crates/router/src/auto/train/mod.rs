//! Fits the model: examples from history, the loss, the optimiser, and when to fit again.

pub(crate) mod adam;
pub(crate) mod examples;
pub(crate) mod job;
pub(crate) mod loss;
pub(crate) mod next_call;
#[cfg(feature = "pretrain")]
pub(crate) mod pretrain;
pub(crate) mod refit;
mod synthetic;
mod synthetic_examples;
pub(crate) mod window;
