//! Ranks the tools for one step, by a fixed blend of text and transitions or by `auto`, and takes the best.

pub(crate) mod blend;
pub(crate) mod next_call;
pub(crate) mod select;
mod weight;

pub use self::weight::Weight;
