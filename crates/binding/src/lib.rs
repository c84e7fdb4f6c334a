//! What the Python and Node.js bindings share. Both pass data as text or JSON, and name errors alike.

mod failure;
pub mod history;
pub mod provider;
pub mod routing;
pub mod values;

pub use failure::Failure;
