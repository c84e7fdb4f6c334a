//! The store as its users see it.

mod counting;
mod damage;
mod files;
mod forgetting;
mod format;
mod killing;
mod learning;
mod privacy;
mod redaction;
mod support;
mod wide_steps;
