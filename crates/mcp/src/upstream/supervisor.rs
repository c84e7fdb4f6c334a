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

use super::connection::{Listing, UpstreamConnection};
use super::event::Failure;
use super::handler::Handler;
use super::http;
use super::refusal::Refusal;
use super::status::{Phase, Upstream};
use super::stdio::{Output, Process};
use super::traffic::Traffic;
use crate::client::Audience;
use crate::config::{Endpoint, Secrets};
use crate::registry::{Change, ListChanges, ToolList, Worker};
use crate::wire::http_client::describe;
use crate::wire::version::identity;

/// Restarts back off exponentially, from this pause to the next.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// A call waits for a restart that is due within this time.
const SHORT_PAUSE: Duration = Duration::from_secs(2);
/// A server that has run this long starts afresh with the first pause.
const STEADY_UPTIME: Duration = Duration::from_secs(30);
/// Keeps a server that announces changes without end from taking a whole core.
const RELIST_PAUSE: Duration = Duration::from_millis(100);
/// How often a tool list is read again if the server gives it no lifetime and announces no changes.
const POLL_PAUSE: Duration = Duration::from_secs(60);
/// A shorter `ttlMs` counts as this.
const MIN_LIST_LIFETIME: Duration = Duration::from_secs(1);
/// After a process has exited, its last answer may still be in the pipe.
const LAST_ANSWER_WAIT: Duration = Duration::from_millis(200);
const MAX_REASON_CHARS: usize = 700;

/// What all supervisors share.
#[derive(Clone)]
pub(crate) struct SupervisorContext {
    pub(crate) indexer: Worker,
    pub(crate) audience: Audience,
    pub(crate) changes: ListChanges,
    pub(crate) secrets: Arc<Secrets>,
    /// The value of [`PARENT_VARIABLE`](crate::config::PARENT_VARIABLE).
    pub(crate) config_id: String,
    pub(crate) closing: CancellationToken,
}

pub(crate) struct Supervisor {
    upstream: Arc<Upstream>,
    context: SupervisorContext,
    process: Option<Process>,
    up_since: Option<Instant>,
    /// Whether the server was started on demand, so that the client has listed prompts and resources without it.
    was_idle: bool,
}

struct Started {
    service: RunningService<RoleClient, Handler>,
    connection: Arc<UpstreamConnection>,
}

enum Ending {
    /// The handshake failed. It may succeed if only the old protocol's handshake is tried.
    Rejected(String),
    /// The connection was lost. For a process, its exit status is reported in place of this reason.
    Lost(String),
    Failed(String),
    Gateway,
}

impl Supervisor {
    pub(crate) fn new(upstream: Arc<Upstream>, context: SupervisorContext) -> Self {
        Self {
            was_idle: upstream.is_idle(),
            upstream,
            context,
            process: None,
            up_since: None,
        }
    }

    /// `predecessor` ran under the server's earlier entry. It ends first, since the two may want one file or port.
    pub(crate) async fn run(mut self, predecessor: Option<Arc<Upstream>>) {
        if let Some(predecessor) = predecessor {
            predecessor.retire();
            predecessor.stopped.cancelled().await;
        }
        let (closing, upstream) = (self.context.closing.clone(), Arc::clone(&self.upstream));
        let reason = tokio::select! {
            biased;
            () = closing.cancelled() => Some("the gateway is closing"),
            () = upstream.retired.cancelled() => Some("its entry in the configuration has changed"),
            () = self.keep_up() => None,
        };
        if let Some(reason) = reason {
            upstream.enter(Phase::Down(reason.to_owned()));
        }
        self.stop_process().await;
        upstream.stopped.cancel();
    }

    async fn keep_up(&mut self) {
        self.upstream.woken().await;
        let (mut pause, mut logged) = (FIRST_PAUSE, String::new());
        loop {
            let ending = self.attempt().await;
            let uptime = self.up_since.take().map(|since| since.elapsed());
            if uptime.is_some_and(|uptime| uptime >= STEADY_UPTIME) {
                pause = FIRST_PAUSE;
            }
            let phase = if uptime.is_some() && pause <= SHORT_PAUSE {
                Phase::Restarting
            } else {
                Phase::Down
            };
            let reason = match ending {
                Ending::Gateway => return self.upstream.enter(Phase::Skipped),
                Ending::Failed(reason) => reason,
                Ending::Rejected(reason) | Ending::Lost(reason) => {
                    if uptime.is_some() {
                        self.upstream.enter(phase(self.short_reason(&reason)));
                    }
                    self.stop_process().await.unwrap_or(reason)
                }
            };
            let reason = self.short_reason(&reason);
            if uptime.is_some() || reason != logged {
                self.context
                    .secrets
                    .log(format_args!("server {} is down: {reason}", self.upstream.name()));
            }
            self.upstream.enter(phase(reason.clone()));
            self.stop_process().await;
            if let Endpoint::Unusable(_) = self.upstream.server.endpoint {
                return;
            }
            sleep(pause.max(self.upstream.rate_limit.wait())).await;
            (pause, logged) = (MAX_PAUSE.min(2 * pause), reason);
        }
    }

    fn short_reason(&self, reason: &str) -> String {
        self.context
            .secrets
            .scrub(reason)
            .chars()
            .take(MAX_REASON_CHARS)
            .collect()
    }

    async fn stop_process(&mut self) -> Option<String> {
        self.process.take()?.stop().await
    }

    /// Starts or connects to the server, and runs until it ends or fails.
    async fn attempt(&mut self) -> Ending {
        let (time_limit, announced) = (self.upstream.timeouts.start, self.upstream.announced_changes());
        let (Started { service, connection }, listing) = match timeout(time_limit, self.start()).await {
            Ok(Ok(started)) => started,
            Ok(Err(ending)) => return ending,
            Err(_) => {
                let upstream = Arc::clone(&self.upstream);
                self.context
                    .indexer
                    .run(move |registry| registry.note_timeout(&upstream.server))
                    .await;
                return Ending::Failed(format!(
                    "it did not list its tools within {time_limit:?}; if it is only slow, raise --start-timeout"
                ));
            }
        };
        let lifetime = index(&self.upstream, &self.context, &connection, listing, announced).await;
        let is_late = self.was_idle || self.upstream.down_reason().is_some() || self.upstream.missed_lists();
        self.upstream.enter(Phase::Up(Arc::clone(&connection)));
        self.up_since = Some(Instant::now());
        if is_late {
            self.context
                .secrets
                .log(format_args!("server {} is up", self.upstream.name()));
            for (capability, change) in [("prompts", Change::Prompts), ("resources", Change::Resources)] {
                if connection.offers(capability) {
                    self.context.changes.announce(change);
                }
            }
        }
        let handler = service.service().clone();
        tokio::select! {
            _ = service.waiting() => Ending::Lost("the connection closed".to_owned()),
            () = exited(&mut self.process) => Ending::Lost("it ended".to_owned()),
            ending = keep_indexed(&self.upstream, &self.context, &connection, lifetime) => ending,
            ending = listen(&connection, &handler) => ending,
        }
    }

    async fn start(&mut self) -> Result<(Started, Listing), Ending> {
        let either = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let started = match self.connect(either).await {
            // Some old servers exit on a method that they do not know.
            Err(Ending::Rejected(_)) => {
                self.stop_process().await;
                self.connect(ClientLifecycleMode::Initialize).await?
            }
            other => other?,
        };
        let listing = list_tools(&started.connection)
            .await
            .map_err(|failure| match failure {
                Failure::Lost(reason) if started.connection.peer.is_transport_closed() => {
                    Ending::Lost(reason)
                }
                Failure::NotTaken(refusal) => Ending::Failed(refusal.with_cure(&self.upstream.server)),
                other => Ending::Failed(format!("its tools cannot be listed: {other}")),
            })?;
        Ok((started, listing))
    }

    async fn connect(&mut self, mode: ClientLifecycleMode) -> Result<Started, Ending> {
        let traffic = Arc::new(Traffic::new(
            self.context.audience.unread(),
            Arc::clone(&self.upstream.rate_limit),
        ));
        let handler = Handler {
            upstream: Arc::clone(&self.upstream),
            audience: self.context.audience.clone(),
            changes: self.context.changes.clone(),
            traffic: Arc::clone(&traffic),
        };
        let service = match &self.upstream.server.endpoint {
            Endpoint::Unusable(reason) => return Err(Ending::Failed(reason.clone())),
            Endpoint::Remote(remote) => {
                let transport = http::transport(remote, &self.context.secrets).await;
                handler
                    .serve_with_lifecycle(transport.map_err(Ending::Failed)?, mode)
                    .await
            }
            Endpoint::Program(program) => {
                let output = Output::new(self.upstream.name(), Arc::clone(&self.context.secrets));
                let (process, pipes) =
                    Process::start(program, &self.context.config_id, output, Arc::clone(&traffic))
                        .map_err(Ending::Failed)?;
                self.process = Some(process);
                tokio::select! {
                    service = handler.serve_with_lifecycle(pipes, mode) => service,
                    () = exited(&mut self.process) => return Err(Ending::Rejected("it ended".to_owned())),
                }
            }
        };
        let service = service.map_err(|error| self.ending_of(&error))?;
        let info = service
            .peer_info()
            .ok_or(Ending::Failed("it did not introduce itself".to_owned()))?;
        if info
            .server_info
            .as_ref()
            .is_some_and(|server| server.name == identity().name)
        {
            return Err(Ending::Gateway);
        }
        let (modern, capabilities) = (!info.protocol_version.has_initialize(), json!(info.capabilities));
        let instructions = info.instructions.clone();
        let connection = Arc::new(UpstreamConnection {
            peer: service.peer().clone(),
            traffic,
            modern,
            is_remote: self.process.is_none(),
            capabilities,
            instructions,
        });
        Ok(Started { service, connection })
    }

    fn ending_of(&self, error: &ClientInitializeError) -> Ending {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => self.ending_of(fallback),
            ClientInitializeError::TransportError { error, .. } => match Refusal::of(&*error.error) {
                Some(refusal) => {
                    self.upstream.rate_limit.note(&refusal);
                    Ending::Failed(refusal.with_cure(&self.upstream.server))
                }
                None => Ending::Rejected(describe(&*error.error)),
            },
            other => Ending::Rejected(format!("its handshake failed: {other}")),
        }
    }
}

/// Returns how long the list holds.
async fn index(
    upstream: &Arc<Upstream>,
    context: &SupervisorContext,
    connection: &UpstreamConnection,
    listing: Listing,
    announced: u64,
) -> Option<Duration> {
    let owner = Arc::clone(upstream);
    let list = ToolList {
        tools: listing.items,
        instructions: connection.instructions.clone(),
    };
    let pins_changed = context
        .indexer
        .run(move |registry| registry.set_tools(&owner.server, list));
    if pins_changed.await == Some(true) {
        context.changes.announce(Change::Tools);
    }
    upstream.set_indexed(announced);
    listing.lifetime
}

/// Reads the tool list again whenever there is cause, until the server fails to answer.
async fn keep_indexed(
    upstream: &Arc<Upstream>,
    context: &SupervisorContext,
    connection: &UpstreamConnection,
    mut lifetime: Option<Duration>,
) -> Ending {
    let time_limit = upstream.timeouts.start;
    loop {
        let announces = connection.capabilities["tools"]["listChanged"] == true;
        let expiry = match lifetime {
            Some(lifetime) if !lifetime.is_zero() => lifetime.max(MIN_LIST_LIFETIME),
            Some(_) if !announces => POLL_PAUSE,
            _ => Duration::MAX,
        };
        _ = timeout(expiry, connection.traffic.relist.notified()).await;
        let announced = upstream.announced_changes();
        let listing = tokio::select! {
            listing = list_tools(connection) => listing,
            () = connection.traffic.hung(time_limit) => {
                return Ending::Failed(Failure::Silent(time_limit).to_string());
            }
        };
        match listing {
            Ok(listing) => lifetime = index(upstream, context, connection, listing, announced).await,
            Err(Failure::Lost(reason)) => return Ending::Lost(reason),
            Err(failure) => {
                let name = upstream.name();
                context
                    .secrets
                    .log(format_args!("server {name} keeps its old tool list: {failure}"));
                upstream.set_indexed(announced);
            }
        }
        sleep(RELIST_PAUSE).await;
    }
}

async fn list_tools(connection: &UpstreamConnection) -> Result<Listing, Failure> {
    match connection.list("tools/list", "tools").await {
        // Asked even without the capability, which some servers forget to declare.
        Err(failure @ Failure::Refused(_)) if failure.is_unknown_method() || !connection.offers("tools") => {
            Ok(Listing::default())
        }
        other => other,
    }
}

async fn exited(process: &mut Option<Process>) {
    let Some(process) = process else {
        return pending().await;
    };
    process.exited().await;
    sleep(LAST_ANSWER_WAIT).await;
}

/// A new server announces changes only to those who subscribe. Never returns.
async fn listen(connection: &UpstreamConnection, handler: &Handler) -> Ending {
    let wanted = |list: &str| (connection.capabilities[list]["listChanged"] == true).then_some(true);
    let mut filter = SubscriptionFilter::new();
    filter.tools_list_changed = wanted("tools");
    filter.prompts_list_changed = wanted("prompts");
    filter.resources_list_changed = wanted("resources");
    if !connection.modern || filter == SubscriptionFilter::new() {
        return pending().await;
    }
    let mut pause = FIRST_PAUSE;
    loop {
        if let Ok(mut subscription) = connection.peer.listen(filter.clone()).await {
            while let Ok(Some(notification)) = subscription.next().await {
                handler.notice(notification);
            }
        }
        sleep(pause).await;
        pause = MAX_PAUSE.min(2 * pause);
        // A change may have been missed meanwhile.
        connection.traffic.relist.notify_one();
    }
}
