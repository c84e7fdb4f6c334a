//! What a store keeps of the user's text.

mod labelled;
mod labels;
mod patterns;
pub(crate) mod pseudonym;
mod redact;
pub(crate) mod storage;
mod tables;
mod values;
