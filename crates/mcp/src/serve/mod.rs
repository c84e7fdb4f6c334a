//! How does a client reach the gateway, and when does the gateway end?

pub(crate) mod http;
pub(crate) mod shutdown;
pub(crate) mod stdio;
pub(crate) mod upkeep;
