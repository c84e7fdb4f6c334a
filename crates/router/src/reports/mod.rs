//! Views of a whole catalog, for people and for system prompts.

pub(crate) mod audit;
pub(crate) mod digest;
