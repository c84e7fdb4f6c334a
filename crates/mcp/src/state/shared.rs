//! What the process has once: the servers, their tools and the threads that rank and record.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolcue::{CoOccurrenceTracker, Weight};

use super::record_queue::RecordQueue;
use crate::client::Client;
use crate::config::{Options, Secrets, Servers, apply_rules};
use crate::error::Error;
use crate::registry::{LastStart, ListChanges, ResourceRoutes, ToolRegistry, Worker};
use crate::upstream::{Supervisor, SupervisorContext, Upstream};

pub(crate) struct SharedState {
    /// Sorted by name.
    pub(crate) upstreams: Vec<Arc<Upstream>>,
    pub(crate) registry: Arc<ToolRegistry>,
    pub(crate) resources: ResourceRoutes,
    pub(crate) changes: ListChanges,
    pub(crate) secrets: Arc<Secrets>,
    /// Searches and indexes.
    pub(crate) searcher: Worker,
    /// Apart from the other, since a result waits for it.
    pub(crate) predictor: Worker,
    pub(crate) records: RecordQueue,
    config_id: String,
    started: AtomicBool,
    supervisors: TaskTracker,
    closing: CancellationToken,
}

impl SharedState {
    pub(crate) fn new(
        mut servers: Servers,
        mut options: Options,
        history: CoOccurrenceTracker,
        weight: Weight,
    ) -> Result<Self, Error> {
        apply_rules(&mut servers, &mut options);
        let (secrets, timeouts) = (Arc::new(std::mem::take(&mut servers.secrets)), options.timeouts);
        let registry = ToolRegistry::new(history, weight, options, &servers, Arc::clone(&secrets))?;
        let registry = Arc::new(registry);
        let mut upstreams = Vec::new();
        for server in servers.entries {
            let last_start = registry.last_start(&server);
            let upstream = Upstream::new(server, timeouts, last_start);
            if !registry.options.lazy || last_start != (LastStart::Listed { is_fresh: true }) {
                upstream.wake();
            }
            upstreams.push(Arc::new(upstream));
        }
        Ok(Self {
            upstreams,
            searcher: Worker::start("toolcue-search", Arc::clone(&registry)).map_err(Error::System)?,
            predictor: Worker::start("toolcue-predict", Arc::clone(&registry)).map_err(Error::System)?,
            records: RecordQueue::start(Arc::clone(&secrets)).map_err(Error::System)?,
            registry,
            resources: ResourceRoutes::default(),
            changes: ListChanges::new(),
            secrets,
            config_id: servers.config_id,
            started: AtomicBool::new(false),
            supervisors: TaskTracker::new(),
            closing: CancellationToken::new(),
        })
    }

    /// Starts all servers that are not idle, on behalf of this client, unless they are started. Tells whether it did.
    pub(crate) fn start(&self, client: &Arc<Client>) -> bool {
        if self.started.swap(true, Ordering::Relaxed) {
            return false;
        }
        let context = SupervisorContext {
            indexer: self.searcher.clone(),
            client: Arc::clone(client),
            changes: self.changes.clone(),
            secrets: Arc::clone(&self.secrets),
            config_id: self.config_id.clone(),
            closing: self.closing.clone(),
        };
        for upstream in &self.upstreams {
            self.supervisors
                .spawn(Supervisor::new(Arc::clone(upstream), context.clone()).run());
        }
        true
    }

    /// Stops the servers, which fails the calls in flight, and then writes the last records.
    pub(crate) async fn stop(&self) {
        self.closing.cancel();
        self.supervisors.close();
        self.supervisors.wait().await;
        self.records.close().await;
    }

    /// Waits for every server that is still within its first deadline.
    pub(crate) async fn settled(&self) {
        futures::future::join_all(self.upstreams.iter().map(|upstream| upstream.settled())).await;
    }

    /// The same, but not for a server that is known from an earlier start.
    pub(crate) async fn searchable(&self) {
        futures::future::join_all(self.upstreams.iter().map(|upstream| upstream.searchable())).await;
    }

    pub(crate) fn upstream(&self, name: &str) -> Option<&Arc<Upstream>> {
        self.upstreams.iter().find(|upstream| upstream.name() == name)
    }

    /// The server of `server__name`, and the name that it knows.
    pub(crate) fn owner<'a>(&self, name: &'a str) -> Option<(&Arc<Upstream>, &'a str)> {
        let (server, own) = name.split_once("__")?;
        Some((self.upstream(server)?, own))
    }
}
