//! Is this server up, and how is it reached?

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::connection::UpstreamConnection;
use super::refusal::RateLimit;
use crate::config::{MAX_TIMEOUT, Server, Timeouts};
use crate::registry::LastStart;

/// Clients ask for the lists as they start, and leave a gateway out of their first request until they have them.
/// So a list waits only this long for a server, and one that takes longer announces a change.
pub(crate) const LIST_WAIT: Duration = Duration::from_secs(1);
/// How long a request waits for a changed tool list to be read.
const RELIST_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Upstream {
    pub(crate) server: Arc<Server>,
    pub(crate) timeouts: Timeouts,
    last_start: LastStart,
    /// Cancelled once the server is needed.
    idle: CancellationToken,
    /// Cancelled when its entry changes or goes, and when its process has ended after that.
    pub(super) retired: CancellationToken,
    pub(super) stopped: CancellationToken,
    pub(super) rate_limit: Arc<RateLimit>,
    status: watch::Sender<Status>,
    /// Its last answer to each method that lists prompts or resources.
    pub(crate) lists: Mutex<HashMap<&'static str, Vec<Value>>>,
    /// When the lists stop waiting for its start.
    lists_deadline: OnceLock<Instant>,
}

#[derive(Default)]
struct Status {
    phase: Phase,
    /// How many changes of its tool list the server has announced, and how many of those are indexed.
    announced: u64,
    indexed: u64,
}

#[derive(Default)]
pub(super) enum Phase {
    /// The first attempt is under way.
    #[default]
    Starting,
    Up(Arc<UpstreamConnection>),
    /// The server was up a moment ago, so a call should wait for it.
    Restarting(String),
    Down(String),
    /// It turned out to be a toolcue gateway.
    Skipped,
}

impl Upstream {
    pub(crate) fn new(server: Arc<Server>, defaults: Timeouts, last_start: LastStart) -> Self {
        let timeouts = Timeouts {
            start: server.start_timeout.unwrap_or(defaults.start).min(MAX_TIMEOUT),
            call: server.call_timeout.unwrap_or(defaults.call).min(MAX_TIMEOUT),
        };
        Self {
            server,
            timeouts,
            last_start,
            idle: CancellationToken::new(),
            retired: CancellationToken::new(),
            stopped: CancellationToken::new(),
            rate_limit: Arc::default(),
            status: watch::Sender::default(),
            lists: Mutex::default(),
            lists_deadline: OnceLock::new(),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.server.name
    }

    /// Starts the server, if nothing has needed it so far.
    pub(crate) fn wake(&self) {
        self.idle.cancel();
    }

    /// Stops the server for good.
    pub(crate) fn retire(&self) {
        self.retired.cancel();
    }

    pub(crate) fn is_idle(&self) -> bool {
        !self.idle.is_cancelled()
    }

    pub(super) async fn woken(&self) {
        self.idle.cancelled().await;
    }

    /// Wakes it, and waits until its first start has succeeded or failed, and its tools are indexed.
    pub(crate) async fn settled(&self) {
        self.wake();
        let mut status = self.status.subscribe();
        _ = status
            .wait_for(|status| !matches!(status.phase, Phase::Starting))
            .await;
        let wanted = status.borrow().announced;
        if status.borrow().indexed < wanted {
            _ = timeout(RELIST_WAIT, status.wait_for(|status| status.indexed >= wanted)).await;
        }
    }

    /// Waits until its tools are indexed, unless they are known from an earlier start.
    pub(crate) async fn listed(&self) {
        if !(self.is_starting() && matches!(self.last_start, LastStart::Listed { .. })) {
            self.settled().await;
        }
    }

    /// Like [`Self::listed`], but a server that hung last time does not hold up a search of all servers again.
    pub(crate) async fn searchable(&self) {
        if !(self.is_starting() && self.last_start == LastStart::TimedOut) {
            self.listed().await;
        }
    }

    /// Waits for the server on behalf of a list. All lists share one deadline, so that their waits do not add up.
    pub(crate) async fn if_quick(&self, waiting: impl Future<Output = ()>) {
        let deadline = *self.lists_deadline.get_or_init(|| Instant::now() + LIST_WAIT);
        _ = timeout_at(deadline, waiting).await;
    }

    /// Whether a list may have gone out without it.
    pub(super) fn missed_lists(&self) -> bool {
        self.lists_deadline
            .get()
            .is_some_and(|deadline| *deadline <= Instant::now())
    }

    pub(crate) fn is_starting(&self) -> bool {
        matches!(self.status.borrow().phase, Phase::Starting)
    }

    /// The connection once any start under way is over, or why there is none.
    pub(crate) async fn ready(&self) -> Result<Arc<UpstreamConnection>, String> {
        self.settled().await;
        let is_decided = |status: &Status| match &status.phase {
            Phase::Up(connection) => !connection.peer.is_transport_closed(),
            Phase::Restarting(_) => false,
            _ => true,
        };
        _ = self.status.subscribe().wait_for(is_decided).await;
        match self.connection() {
            Some(connection) => Ok(connection),
            None => Err(self
                .down_reason()
                .unwrap_or_else(|| "it is a gateway itself".to_owned())),
        }
    }

    pub(crate) fn connection(&self) -> Option<Arc<UpstreamConnection>> {
        match &self.status.borrow().phase {
            Phase::Up(connection) => Some(Arc::clone(connection)),
            _ => None,
        }
    }

    /// Why it is down, if it is.
    pub(crate) fn down_reason(&self) -> Option<String> {
        match &self.status.borrow().phase {
            Phase::Restarting(reason) | Phase::Down(reason) => Some(reason.clone()),
            Phase::Starting if self.last_start == LastStart::TimedOut => {
                Some("it is starting, and did not answer in time when it was last started".to_owned())
            }
            _ => None,
        }
    }

    /// How many changes of its tool list the server has announced.
    pub(super) fn announced_changes(&self) -> u64 {
        self.status.borrow().announced
    }

    pub(super) fn announce_change(&self) {
        self.status.send_modify(|status| status.announced += 1);
    }

    /// Notes that the index includes this many of the announced changes.
    pub(super) fn set_indexed(&self, changes: u64) {
        self.status.send_modify(|status| status.indexed = changes);
    }

    pub(super) fn enter(&self, phase: Phase) {
        self.status.send_modify(|status| {
            if !matches!(phase, Phase::Up(_)) {
                status.indexed = status.announced;
            }
            status.phase = phase;
        });
    }
}
