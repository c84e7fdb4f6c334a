//! Starts a server, keeps its tools indexed, and starts it again when it fails.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ProtocolVersion, SubscriptionFilter};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService,
};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::handler::Handler;
use super::http::{self, NO_OAUTH};
use super::link::{Failure, Link, Listing};
use super::process::{Output, Process};
use super::{LIBRARY_WAIT, Phase, Upstream};
use crate::client::{Change, Client};
use crate::config::Endpoint;
use crate::secrets::Secrets;
use crate::worker::Worker;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A call waits for a restart that is due within this time.
const SHORT_PAUSE: Duration = Duration::from_secs(2);
/// A server that has run this long starts afresh with the first pause.
const STEADY: Duration = Duration::from_secs(30);
/// Keeps a server that announces changes without end from taking a whole core.
const RELIST_PAUSE: Duration = Duration::from_millis(100);
/// For a list that the server gives no lifetime, and announces no changes to.
const POLL_PAUSE: Duration = Duration::from_secs(60);
const MOST_REASON_CHARS: usize = 700;

/// What all supervisors share.
#[derive(Clone)]
pub(crate) struct Surroundings {
    pub(crate) indexer: Worker,
    pub(crate) client: Arc<Client>,
    pub(crate) secrets: Arc<Secrets>,
    /// The value of [`PARENT_VARIABLE`](crate::config::PARENT_VARIABLE).
    pub(crate) mark: String,
    pub(crate) closing: CancellationToken,
}

pub(crate) struct Supervisor {
    upstream: Arc<Upstream>,
    around: Surroundings,
    process: Option<Process>,
    up_since: Option<Instant>,
}

struct Connection {
    service: RunningService<RoleClient, Handler>,
    link: Arc<Link>,
}

enum Ending {
    /// The handshake failed, which it may not with the old one alone.
    Rejected(String),
    /// A process's exit status says more than this does.
    Lost(String),
    Failed(String),
    Gateway,
}

impl Supervisor {
    pub(crate) fn new(upstream: Arc<Upstream>, around: Surroundings) -> Self {
        Self { upstream, around, process: None, up_since: None }
    }

    pub(crate) async fn run(mut self) {
        let closing = self.around.closing.clone();
        if closing.run_until_cancelled(self.keep_up()).await.is_none() {
            self.upstream.enter(Phase::Down("the gateway is closing".to_owned()));
        }
        self.stop_process().await;
    }

    async fn keep_up(&mut self) {
        let (mut pause, mut logged) = (FIRST_PAUSE, String::new());
        loop {
            let ending = self.attempt().await;
            let uptime = self.up_since.take().map(|since| since.elapsed());
            if uptime.is_some_and(|uptime| uptime >= STEADY) {
                pause = FIRST_PAUSE;
            }
            let phase =
                if uptime.is_some() && pause <= SHORT_PAUSE { Phase::Restarting } else { Phase::Down };
            let reason = match ending {
                Ending::Gateway => return self.upstream.enter(Phase::Skipped),
                Ending::Failed(reason) => reason,
                Ending::Rejected(reason) | Ending::Lost(reason) => {
                    if uptime.is_some() {
                        self.upstream.enter(phase(self.presentable(&reason)));
                    }
                    self.stop_process().await.unwrap_or(reason)
                }
            };
            let reason = self.presentable(&reason);
            if uptime.is_some() || reason != logged {
                self.around.secrets.log(format_args!("server {} is down: {reason}", self.upstream.name()));
            }
            self.upstream.enter(phase(reason.clone()));
            self.stop_process().await;
            if let Endpoint::Unusable(_) = self.upstream.server.endpoint {
                return;
            }
            sleep(pause).await;
            (pause, logged) = (LONGEST_PAUSE.min(2 * pause), reason);
        }
    }

    fn presentable(&self, reason: &str) -> String {
        self.around.secrets.scrub(reason).chars().take(MOST_REASON_CHARS).collect()
    }

    async fn stop_process(&mut self) -> Option<String> {
        self.process.take()?.stop().await
    }

    /// One life of the server.
    async fn attempt(&mut self) -> Ending {
        let (patience, announced) = (self.upstream.timeouts.start, self.upstream.status.borrow().announced);
        let began = Instant::now();
        let (connection, listing) = match timeout(patience, self.start()).await {
            Ok(Ok(started)) => started,
            Ok(Err(ending)) => return ending,
            Err(_) => {
                return Ending::Failed(format!(
                    "it did not list its tools within {patience:?}; if it is only slow, raise --start-timeout"
                ));
            }
        };
        let Connection { service, link } = connection;
        let lifetime = self.index(listing, announced).await;
        let is_late = self.upstream.trouble().is_some() || began.elapsed() >= LIBRARY_WAIT;
        self.upstream.enter(Phase::Up(Arc::clone(&link)));
        self.up_since = Some(Instant::now());
        if is_late {
            self.around.secrets.log(format_args!("server {} is up", self.upstream.name()));
            let lists = [("prompts", Change::Prompts), ("resources", Change::Resources)];
            let offered = lists.into_iter().filter(|(list, _)| link.offers(list));
            offered.for_each(|(_, change)| self.around.client.announce(change));
        }
        let (handler, follower) =
            (service.service().clone(), Self::new(self.upstream.clone(), self.around.clone()));
        tokio::select! {
            _ = service.waiting() => Ending::Lost("the connection closed".to_owned()),
            () = exited(&mut self.process) => Ending::Lost("it ended".to_owned()),
            ending = follower.follow(&link, lifetime) => ending,
            ending = listen(&link, &handler) => ending,
        }
    }

    async fn start(&mut self) -> Result<(Connection, Listing), Ending> {
        let either = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let connection = match self.connect(either).await {
            // Some old servers exit on a method that they do not know.
            Err(Ending::Rejected(_)) => {
                self.stop_process().await;
                self.connect(ClientLifecycleMode::Initialize).await?
            }
            other => other?,
        };
        let listing = list_tools(&connection.link).await.map_err(|failure| match failure {
            Failure::Lost(reason) if connection.link.peer.is_transport_closed() => Ending::Lost(reason),
            other => Ending::Failed(format!("its tools cannot be listed: {other}")),
        })?;
        Ok((connection, listing))
    }

    async fn connect(&mut self, mode: ClientLifecycleMode) -> Result<Connection, Ending> {
        let (upstream, traffic) = (Arc::clone(&self.upstream), Arc::default());
        let handler = Handler { upstream, client: self.around.client.clone(), traffic: Arc::clone(&traffic) };
        let service = match &self.upstream.server.endpoint {
            Endpoint::Unusable(reason) => return Err(Ending::Failed(reason.clone())),
            Endpoint::Remote(remote) => {
                handler.serve_with_lifecycle(http::transport(remote).map_err(Ending::Failed)?, mode).await
            }
            Endpoint::Program(program) => {
                let output = Output::new(self.upstream.name(), Arc::clone(&self.around.secrets));
                let (process, pipes) =
                    Process::start(program, &self.around.mark, output).map_err(Ending::Failed)?;
                self.process = Some(process);
                tokio::select! {
                    service = handler.serve_with_lifecycle(pipes, mode) => service,
                    () = exited(&mut self.process) => return Err(Ending::Rejected("it ended".to_owned())),
                }
            }
        };
        let service = service.map_err(|error| match describe(&error) {
            reason if reason == NO_OAUTH => Ending::Failed(reason),
            reason => Ending::Rejected(reason),
        })?;
        let info = service.peer_info().ok_or(Ending::Failed("it did not introduce itself".to_owned()))?;
        if info.server_info.as_ref().is_some_and(|server| server.name == crate::identity().name) {
            return Err(Ending::Gateway);
        }
        let (modern, capabilities) = (!info.protocol_version.has_initialize(), json!(info.capabilities));
        let link = Arc::new(Link { peer: service.peer().clone(), traffic, modern, capabilities });
        Ok(Connection { service, link })
    }

    /// Returns how long the list holds.
    async fn index(&self, listing: Listing, announced: u64) -> Option<Duration> {
        let upstream = Arc::clone(&self.upstream);
        let pins_changed = self.around.indexer.run(move |shelf| shelf.stock(&upstream.server, listing.items));
        if pins_changed.await == Some(true) {
            self.around.client.announce(Change::Tools);
        }
        self.upstream.status.send_modify(|status| status.indexed = announced);
        listing.lifetime
    }

    /// Reads the tool list again whenever there is cause, until the server fails to answer.
    async fn follow(&self, link: &Link, mut lifetime: Option<Duration>) -> Ending {
        let patience = self.upstream.timeouts.start;
        loop {
            let announces = link.capabilities["tools"]["listChanged"] == true;
            let expiry = match lifetime {
                Some(lifetime) if !lifetime.is_zero() => lifetime.max(Duration::from_secs(1)),
                Some(_) if !announces => POLL_PAUSE,
                _ => Duration::MAX,
            };
            _ = timeout(expiry, link.traffic.relist.notified()).await;
            let announced = self.upstream.status.borrow().announced;
            match timeout(patience, list_tools(link)).await {
                Ok(Ok(listing)) => lifetime = self.index(listing, announced).await,
                Ok(Err(Failure::Lost(reason))) => return Ending::Lost(reason),
                Ok(Err(failure)) => {
                    let name = self.upstream.name();
                    self.around.secrets.log(format_args!("server {name} keeps its old tool list: {failure}"));
                    self.upstream.status.send_modify(|status| status.indexed = announced);
                }
                // A server that does one thing at a time may be busy with a call that still has time.
                Err(_) if !link.traffic.flights.lock().is_empty() => link.traffic.relist.notify_one(),
                Err(_) => return Ending::Failed(Failure::Silent(patience).to_string()),
            }
            sleep(RELIST_PAUSE).await;
        }
    }
}

async fn list_tools(link: &Link) -> Result<Listing, Failure> {
    match link.list("tools/list", "tools").await {
        // Asked even without the capability, which some servers forget to declare.
        Err(failure @ Failure::Refused(_)) if failure.is_unknown_method() || !link.offers("tools") => {
            Ok(Listing::default())
        }
        other => other,
    }
}

async fn exited(process: &mut Option<Process>) {
    let Some(process) = process else { return pending().await };
    process.exited().await;
    // Its last answer may still be in the pipe.
    sleep(Duration::from_millis(200)).await;
}

/// A new server announces changes only to those who subscribe. Never returns.
async fn listen(link: &Link, handler: &Handler) -> Ending {
    let wanted = |list: &str| (link.capabilities[list]["listChanged"] == true).then_some(true);
    let mut filter = SubscriptionFilter::new();
    filter.tools_list_changed = wanted("tools");
    filter.prompts_list_changed = wanted("prompts");
    filter.resources_list_changed = wanted("resources");
    if !link.modern || filter == SubscriptionFilter::new() {
        return pending().await;
    }
    let mut pause = FIRST_PAUSE;
    loop {
        if let Ok(mut subscription) = link.peer.listen(filter.clone()).await {
            while let Ok(Some(notification)) = subscription.next().await {
                handler.notice(notification);
            }
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(2 * pause);
        // A change may have been missed meanwhile.
        link.traffic.relist.notify_one();
    }
}

fn describe(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => describe(fallback),
        ClientInitializeError::TransportError { error, .. } => http::describe(&*error.error),
        other => format!("its handshake failed: {other}"),
    }
}
