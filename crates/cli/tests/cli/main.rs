//! The command, as its users run it. `serve` and `catalog` are tested in tests/gateway.

mod desk;
mod hosts;
mod logs;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(all(unix, feature = "embeddings"))]
mod models;
mod routing;
#[allow(dead_code, reason = "the sync crate's tests use more of it")]
#[path = "../../../postgres/tests/fleet/server.rs"]
mod server;
mod store;
