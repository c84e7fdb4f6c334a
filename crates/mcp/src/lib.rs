//! How does a client that cannot embed a library get a short tool list? An MCP gateway.
//!
//! A [`Gateway`] starts or connects to the [`Servers`] of a client's configuration, and presents them as
//! one small server: a search, a call tool, and the pinned tools. This crate is what `toolcue serve`,
//! `catalog`, `init`, `approve`, `status` and `login` run. It takes over the process's stdio, signals and children,
//! so those commands are its stable interface, and its items are not.
//!
//! ```no_run
//! use toolcue::{CoOccurrenceTracker, Limits, Weight};
//! use toolcue_mcp::{Gateway, Servers};
//!
//! let mut gateway = Gateway::new(Servers::from_paths(["servers.json"])?);
//! gateway.set_limits(&Limits::new().pin("git__git_status"))?;
//! gateway.serve(CoOccurrenceTracker::open(".toolcue")?, Weight::Auto)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A module imports only from those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `gateway` | Its settings, and what it can do |
//! | `setup` | Puts a gateway into the clients' configurations, and takes it out |
//! | `serve` | The transports to clients, and shutdown |
//! | `status` | The servers' health and the tokens spent, in the store |
//! | `handlers` | One answer for each kind of request |
//! | `state` | What the process shares, and what one client has |
//! | `upstream` | Starts and restarts the servers, and relays requests to them |
//! | `oauth` | Logs in to a server, and keeps its token fresh |
//! | `registry` | The servers' tools and resources as they are now, and each user's view of them |
//! | `client` | What the client can do, and how it is asked |
//! | `config` | The configuration file, the options and the secrets in them |
//! | `wire` | JSON-RPC lines, the HTTP client, and what differs between protocol versions |
//! | `backlog` | Counts what waits, for back-pressure |
//! | `files` | Private files, written whole |

mod backlog;
mod client;
mod config;
mod error;
mod files;
mod gateway;
mod handlers;
mod oauth;
mod registry;
mod serve;
mod setup;
mod state;
mod status;
mod upstream;
mod wire;

pub use config::{Confirm, Options, Servers, Timeouts, Unapproved, way_to_project};
pub use error::Error;
pub use gateway::Gateway;
pub use setup::{Edit, Setup};
pub use status::{GatewayStatus, ServerHealth, Status, Usage};
