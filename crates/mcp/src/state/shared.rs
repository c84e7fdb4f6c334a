//! What the process has once: the servers, their tools and the threads that rank and record.

use std::sync::{Arc, OnceLock};

use futures::future::join_all;
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolcue::{CoOccurrenceTracker, TokenCounter, Weight};

use super::record_queue::RecordQueue;
use crate::client::Audience;
use crate::config::{Options, Secrets, Server, Servers, Source};
use crate::error::Error;
use crate::registry::{Account, Change, LastStart, ListChanges, ToolRegistry, Worker};
use crate::upstream::{Supervisor, SupervisorContext, Upstream};

pub(crate) struct SharedState {
    /// Sorted by name.
    upstreams: RwLock<Vec<Arc<Upstream>>>,
    pub(crate) registry: Arc<ToolRegistry>,
    pub(crate) changes: ListChanges,
    pub(crate) secrets: Arc<Secrets>,
    /// Searches and indexes.
    pub(crate) searcher: Worker,
    /// Apart from the other, since a result waits for it.
    pub(crate) predictor: Worker,
    pub(crate) records: RecordQueue,
    pub(crate) config_id: String,
    pub(crate) config_files: Vec<String>,
    /// Locked while the configuration is read again.
    source: tokio::sync::Mutex<Source>,
    /// Set once the servers have been started.
    context: OnceLock<SupervisorContext>,
    supervisors: TaskTracker,
    closing: CancellationToken,
}

impl SharedState {
    pub(crate) fn new(
        servers: Servers,
        options: Options,
        accounts: Vec<Account>,
        history: CoOccurrenceTracker,
        weight: Weight,
    ) -> Result<Self, Error> {
        let secrets = Arc::new(servers.secrets);
        let registry = ToolRegistry::new(
            history,
            weight,
            options,
            accounts,
            &servers.config_id,
            Arc::clone(&secrets),
        )?;
        let registry = Arc::new(registry);
        servers
            .warnings
            .into_iter()
            .for_each(|warning| registry.warn_once(warning));
        let in_use = registry.set_servers(servers.entries);
        let shown = |path| {
            std::fs::canonicalize(path)
                .or_else(|_| std::path::absolute(path))
                .unwrap_or_default()
                .display()
                .to_string()
        };
        Ok(Self {
            upstreams: RwLock::new(
                in_use
                    .into_iter()
                    .map(|server| new_upstream(&registry, server))
                    .collect(),
            ),
            searcher: Worker::start("toolcue-search", Arc::clone(&registry)).map_err(Error::System)?,
            predictor: Worker::start("toolcue-predict", Arc::clone(&registry)).map_err(Error::System)?,
            records: RecordQueue::start(Arc::clone(&secrets)).map_err(Error::System)?,
            registry,
            changes: ListChanges::new(),
            secrets,
            config_id: servers.config_id,
            config_files: servers.source.paths.iter().map(shown).collect(),
            source: servers.source.into(),
            context: OnceLock::new(),
            supervisors: TaskTracker::new(),
            closing: CancellationToken::new(),
        })
    }

    /// Starts all servers that are not idle, unless they are started.
    pub(crate) fn start(&self, audience: Audience) {
        let context = SupervisorContext {
            indexer: self.searcher.clone(),
            audience,
            changes: self.changes.clone(),
            secrets: Arc::clone(&self.secrets),
            config_id: self.config_id.clone(),
            closing: self.closing.clone(),
        };
        if self.context.set(context).is_ok() {
            self.upstreams()
                .into_iter()
                .for_each(|upstream| self.supervise(upstream, None));
        }
    }

    /// The same, and gets ready for searches meanwhile. `own_tools` is the text of the gateway's definitions.
    pub(crate) fn start_serving(self: &Arc<Self>, audience: Audience, own_tools: String) {
        self.start(audience);
        let shared = Arc::clone(self);
        tokio::spawn(async move {
            // Loads the tokenizer while the servers start, and not during the first search.
            shared
                .searcher
                .run(move |registry| registry.tokens.count(&own_tools))
                .await;
            join_all(shared.upstreams().iter().map(|upstream| upstream.searchable())).await;
            shared.searcher.run(ToolRegistry::finish_start).await
        });
    }

    pub(crate) fn is_started(&self) -> bool {
        self.context.get().is_some()
    }

    pub(crate) fn serves_many(&self) -> bool {
        let audience = self.context.get().map(|context| &context.audience);
        matches!(audience, Some(Audience::Many))
    }

    fn supervise(&self, upstream: Arc<Upstream>, predecessor: Option<Arc<Upstream>>) {
        if let Some(context) = self.context.get() {
            self.supervisors
                .spawn(Supervisor::new(upstream, context.clone()).run(predecessor));
        }
    }

    /// If the configuration's files have changed, brings the servers into line with them.
    pub(crate) async fn follow_configuration(self: &Arc<Self>) {
        if self.is_started() && !self.source.try_lock().is_ok_and(|source| !source.has_changed()) {
            // A task of its own, since a request that is cancelled must not leave it half done.
            _ = tokio::spawn(Arc::clone(self).reload()).await;
        }
    }

    async fn reload(self: Arc<Self>) {
        let mut source = self.source.lock().await;
        if !source.has_changed() {
            return;
        }
        source.catch_up();
        let (paths, secrets) = (source.paths.clone(), Arc::clone(&self.secrets));
        let reading = self.searcher.run(move |registry| {
            let servers = Servers::from_paths(paths)?;
            secrets.add_all(&servers.secrets);
            servers
                .warnings
                .into_iter()
                .for_each(|warning| registry.warn_once(warning));
            Ok::<_, Error>((servers.source, registry.set_servers(servers.entries)))
        });
        match reading.await {
            Some(Ok((new_source, in_use))) => {
                *source = new_source;
                self.replace_upstreams(in_use);
            }
            Some(Err(error)) => self
                .secrets
                .log(format_args!("the servers stay as they were: {error}")),
            None => {}
        }
    }

    /// A server whose entry is the same runs on, with its calls.
    fn replace_upstreams(&self, in_use: Vec<(Arc<Server>, LastStart)>) {
        let (mut old, mut new, mut news) = (self.upstreams(), Vec::new(), Vec::new());
        for (server, last_start) in in_use {
            let predecessor = old
                .iter()
                .position(|known| known.name() == server.name)
                .map(|at| old.remove(at));
            match predecessor {
                Some(same) if Arc::ptr_eq(&same.server, &server) => new.push(same),
                predecessor => {
                    let change = if predecessor.is_some() {
                        "changed"
                    } else {
                        "was added"
                    };
                    news.push(format!("{} {change}", server.name));
                    let upstream = new_upstream(&self.registry, (server, last_start));
                    self.supervise(Arc::clone(&upstream), predecessor);
                    new.push(upstream);
                }
            }
        }
        for removed in old {
            removed.retire();
            news.push(format!("{} was removed", removed.name()));
        }
        *self.upstreams.write() = new;
        if !news.is_empty() {
            self.secrets.log(format_args!(
                "the configuration was read again: {}",
                news.join(", ")
            ));
            for change in [Change::Tools, Change::Prompts, Change::Resources] {
                self.changes.announce(change);
            }
        }
    }

    /// Stops the servers, which fails the calls in flight, and then writes the last records.
    pub(crate) async fn stop(&self) {
        self.closing.cancel();
        self.supervisors.close();
        self.supervisors.wait().await;
        self.records.close().await;
    }

    /// All servers, whoever may use them.
    pub(crate) fn upstreams(&self) -> Vec<Arc<Upstream>> {
        self.upstreams.read().clone()
    }

    pub(crate) fn upstream(&self, name: &str) -> Option<Arc<Upstream>> {
        self.upstreams
            .read()
            .iter()
            .find(|upstream| upstream.name() == name)
            .cloned()
    }
}

fn new_upstream(registry: &ToolRegistry, (server, last_start): (Arc<Server>, LastStart)) -> Arc<Upstream> {
    let upstream = Upstream::new(server, registry.options.timeouts, last_start);
    if !registry.options.lazy || last_start != (LastStart::Listed { is_fresh: true }) {
        upstream.wake();
    }
    Arc::new(upstream)
}
