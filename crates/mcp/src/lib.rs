//! How does a client that cannot embed a library get a short tool list? An MCP gateway.
//!
//! A [`Gateway`] starts or connects to the [`Servers`] of a client's configuration, and presents them as
//! one small stdio server: a search, a call tool, and the pinned tools. This crate is what
//! `toolcue serve` and `toolcue catalog` run. It takes over the process's stdio, signals and children,
//! so those commands are its stable interface, and its items are not.
//!
//! ```no_run
//! use toolcue::{CoOccurrenceTracker, Weight};
//! use toolcue_mcp::{Gateway, Servers};
//!
//! let gateway = Gateway::new(Servers::from_path("servers.json")?).pin("git__git_status");
//! gateway.serve(CoOccurrenceTracker::open(".toolcue")?, Weight::Auto)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod client;
mod config;
mod conversations;
mod error;
mod gateway;
mod hub;
mod library;
mod lifetime;
mod lines;
mod pins;
mod relay;
mod secrets;
mod service;
mod shelf;
mod stdio;
mod tokens;
mod tools;
mod upstream;
mod worker;

pub use config::Servers;
pub use error::Error;
pub use gateway::Gateway;

/// How the gateway introduces itself, to either side.
fn identity() -> rmcp::model::Implementation {
    rmcp::model::Implementation::new("toolcue", env!("CARGO_PKG_VERSION"))
}
