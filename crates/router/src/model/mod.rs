//! What both learned models are made of: named features, a small network, and fitting it to the history.

pub(crate) mod adam;
pub(crate) mod dialogue;
pub(crate) mod facts;
pub(crate) mod job;
pub(crate) mod layout;
pub(crate) mod loss;
pub(crate) mod matrix;
pub(crate) mod mlp;
pub(crate) mod phrases;
pub(crate) mod refit;
pub(crate) mod replay;
pub(crate) mod scale;
pub(crate) mod signal;
pub(crate) mod weights_file;
pub(crate) mod window;
