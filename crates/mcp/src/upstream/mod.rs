//! How are the servers started, kept up and asked?

mod connection;
mod event;
mod exact_client;
mod handler;
mod http;
mod refusal;
mod relay;
mod roots;
mod status;
mod stdio;
mod supervisor;
mod traffic;

pub(crate) use self::connection::UpstreamConnection;
pub(crate) use self::event::Failure;
pub(crate) use self::relay::{Relay, Request};
pub(crate) use self::status::{LIST_WAIT, Upstream};
pub(crate) use self::stdio::{adopt_orphans, kill_orphans};
pub(crate) use self::supervisor::{Supervisor, SupervisorContext};
