//! The store as its users see it.

mod counting;
mod learning;
mod support;
