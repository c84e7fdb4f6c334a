//! Is this server up, and how is it reached?

mod family;
mod handler;
mod http;
mod link;
mod pipes;
mod process;
mod supervisor;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

pub(crate) use self::family::{adopt_orphans, kill_orphans};
pub(crate) use self::http::NO_OAUTH;
pub(crate) use self::link::{Event, Failure, Flight, Link};
pub(crate) use self::supervisor::{Supervisor, Surroundings};
use crate::config::Server;
use crate::gateway::Timeouts;

/// Clients ask for prompts and resources as they start, so those lists wait only this long for a server.
/// One that takes longer announces a change.
pub(crate) const LIBRARY_WAIT: Duration = Duration::from_secs(5);
/// How long a request waits for a changed tool list to be read.
const RELIST_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Upstream {
    pub(crate) server: Server,
    pub(crate) timeouts: Timeouts,
    status: watch::Sender<Status>,
}

#[derive(Default)]
struct Status {
    phase: Phase,
    /// How many changes of its tool list the server has announced, and how many of those are indexed.
    announced: u64,
    indexed: u64,
}

#[derive(Default)]
enum Phase {
    /// The first attempt is under way.
    #[default]
    Starting,
    Up(Arc<Link>),
    /// It was up a moment ago, so a call does well to wait for it.
    Restarting(String),
    Down(String),
    /// It turned out to be a toolcue gateway.
    Skipped,
}

impl Upstream {
    pub(crate) fn new(server: Server, defaults: Timeouts) -> Self {
        let timeouts = Timeouts {
            start: server.start_timeout.unwrap_or(defaults.start),
            call: server.call_timeout.unwrap_or(defaults.call),
        };
        Self { server, timeouts, status: watch::Sender::default() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.server.name
    }

    /// Waits until its first start has succeeded or failed, and its tools are indexed.
    pub(crate) async fn settled(&self) {
        let mut status = self.status.subscribe();
        _ = status.wait_for(|status| !matches!(status.phase, Phase::Starting)).await;
        let wanted = status.borrow().announced;
        if status.borrow().indexed < wanted {
            _ = timeout(RELIST_WAIT, status.wait_for(|status| status.indexed >= wanted)).await;
        }
    }

    /// The connection once any start under way is over, or why there is none.
    pub(crate) async fn ready(&self) -> Result<Arc<Link>, String> {
        self.settled().await;
        let is_decided = |status: &Status| match &status.phase {
            Phase::Up(link) => !link.peer.is_transport_closed(),
            Phase::Restarting(_) => false,
            _ => true,
        };
        _ = self.status.subscribe().wait_for(is_decided).await;
        self.link().ok_or_else(|| self.trouble().unwrap_or_else(|| "it is a gateway itself".to_owned()))
    }

    pub(crate) fn link(&self) -> Option<Arc<Link>> {
        match &self.status.borrow().phase {
            Phase::Up(link) => Some(Arc::clone(link)),
            _ => None,
        }
    }

    /// Why it is down, if it is.
    pub(crate) fn trouble(&self) -> Option<String> {
        match &self.status.borrow().phase {
            Phase::Restarting(reason) | Phase::Down(reason) => Some(reason.clone()),
            _ => None,
        }
    }

    fn enter(&self, phase: Phase) {
        self.status.send_modify(|status| {
            if !matches!(phase, Phase::Up(_)) {
                status.indexed = status.announced;
            }
            status.phase = phase;
        });
    }
}
