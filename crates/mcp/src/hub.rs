//! The parts of a running gateway.

use std::sync::{Arc, Once};

use tokio_util::task::TaskTracker;
use toolcue::{CoOccurrenceTracker, Weight};

use crate::client::Client;
use crate::conversations::Conversations;
use crate::gateway::Settings;
use crate::library::Library;
use crate::relay::Relay;
use crate::secrets::Secrets;
use crate::shelf::Shelf;
use crate::upstream::{Supervisor, Surroundings, Upstream};
use crate::worker::Worker;
use crate::{Error, Servers};

pub(crate) struct Hub {
    /// Sorted by name.
    pub(crate) upstreams: Vec<Arc<Upstream>>,
    pub(crate) shelf: Arc<Shelf>,
    pub(crate) client: Arc<Client>,
    pub(crate) secrets: Arc<Secrets>,
    pub(crate) conversations: Conversations,
    pub(crate) library: Library,
    pub(crate) relay: Relay,
    /// Searches and indexes.
    pub(crate) searcher: Worker,
    /// Apart from the other, since a result waits for it.
    pub(crate) predictor: Worker,
    around: Surroundings,
    started: Once,
    supervisors: TaskTracker,
}

impl Hub {
    pub(crate) fn new(
        servers: Servers,
        settings: Settings,
        history: CoOccurrenceTracker,
        weight: Weight,
    ) -> Result<Self, Error> {
        let (secrets, client) = (Arc::new(servers.secrets), Arc::new(Client::default()));
        let conversations = Conversations::new(history.clone(), settings.pause, secrets.clone());
        let timeouts = settings.timeouts;
        let shelf = Arc::new(Shelf::new(history, weight, settings, &servers.entries, secrets.clone())?);
        let searcher = Worker::start("toolcue-search", shelf.clone()).map_err(Error::System)?;
        let predictor = Worker::start("toolcue-predict", shelf.clone()).map_err(Error::System)?;
        let upstreams = servers.entries.into_iter().map(|server| Arc::new(Upstream::new(server, timeouts)));
        Ok(Self {
            upstreams: upstreams.collect(),
            around: Surroundings {
                indexer: searcher.clone(),
                client: client.clone(),
                secrets: secrets.clone(),
                mark: servers.mark,
                closing: Default::default(),
            },
            relay: Relay::new(client.clone()),
            shelf,
            client,
            secrets,
            conversations,
            library: Library::default(),
            started: Once::new(),
            supervisors: TaskTracker::new(),
            searcher,
            predictor,
        })
    }

    /// Starts all servers at once, the first time that it is called. Tells whether this was it.
    pub(crate) fn start(&self) -> bool {
        let is_first = !self.started.is_completed();
        self.started.call_once(|| {
            for upstream in &self.upstreams {
                self.supervisors.spawn(Supervisor::new(Arc::clone(upstream), self.around.clone()).run());
            }
        });
        is_first
    }

    pub(crate) async fn stop(&self) {
        self.around.closing.cancel();
        self.supervisors.close();
        self.supervisors.wait().await;
    }

    /// Waits for every server that is still within its first deadline.
    pub(crate) async fn settled(&self) {
        futures::future::join_all(self.upstreams.iter().map(|upstream| upstream.settled())).await;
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
