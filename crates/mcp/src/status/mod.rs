//! How are the servers, and how many tokens of definitions has the gateway sent?
//!
//! Gateways write this to `status/` in the store, and `toolcue status` reads it from there.

mod files;
mod reporter;

use serde::{Deserialize, Serialize};

pub(crate) use self::reporter::{Reporter, health_of};

/// What the gateways of one store have reported.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Status {
    /// One for each configuration that has been served.
    pub gateways: Vec<GatewayStatus>,
    /// Of all of them, since the store began.
    pub usage: Usage,
}

/// The latest report on one configuration.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GatewayStatus {
    pub(crate) id: String,
    /// Its files.
    pub config: Vec<String>,
    /// If not, `servers` is how they were when it ended.
    pub running: bool,
    /// Sorted by name.
    pub servers: Vec<ServerHealth>,
}

/// How one server is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServerHealth {
    /// As in its tools' names.
    pub name: String,
    /// `up`, `down`, `starting`, or `idle` until it is needed.
    pub state: String,
    /// How many tools it is known to have.
    pub tools: usize,
    /// Why it is down.
    pub reason: Option<String>,
}

/// Tokens are those of tool definitions, by o200k. Each counts once in a conversation, so they are no bill.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Those that searched or called a tool.
    pub conversations: u64,
    /// Listings of a server are not counted.
    pub searches: u64,
    /// Those that went to a server.
    pub calls: u64,
    /// The gateway's tool list with its directory, and what searches and predictions carried.
    pub tokens_spent: u64,
    /// What listing every allowed tool would have taken in those conversations.
    pub tokens_without_gateway: u64,
}
