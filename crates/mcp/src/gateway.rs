//! The gateway's settings, and the two things that it can do.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use toolcue::internal::Selection;
use toolcue::{Catalog, CoOccurrenceTracker, Limits, Weight};

use crate::hub::Hub;
use crate::service::Front;
use crate::stdio::Stdio;
use crate::{Error, Servers, lifetime};

/// Once the client has closed stdin, how long the requests that it left get to finish.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

/// Many MCP servers, to be presented as one.
#[derive(Debug)]
#[must_use]
pub struct Gateway {
    servers: Servers,
    settings: Settings,
}

#[derive(Debug)]
pub(crate) struct Settings {
    /// Which tools are allowed. Only its filters are set.
    pub(crate) filters: Limits,
    pub(crate) words: toolcue::Settings,
    /// Apart from the filters, since pins go on the tool list and not into searches.
    pub(crate) selection: Selection,
    pub(crate) confidence: Option<f32>,
    pub(crate) pause: Duration,
    pub(crate) timeouts: Timeouts,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timeouts {
    pub(crate) start: Duration,
    pub(crate) call: Duration,
}

impl Gateway {
    /// A gateway to these servers, none of which is started yet.
    pub fn new(servers: Servers) -> Self {
        let settings = Settings {
            filters: Limits::new(),
            words: toolcue::Settings::default(),
            selection: Selection::default(),
            confidence: Some(crate::tools::DEFAULT_CONFIDENCE),
            pause: Duration::from_secs(30 * 60),
            timeouts: Timeouts { start: Duration::from_secs(30), call: Duration::from_secs(10 * 60) },
        };
        Self { servers, settings }
    }

    /// Takes aliases and tags from a `toolcue.toml`, and the filters, pins and limits of one of its
    /// profiles. Call it before the other settings, which add to the profile's or replace them.
    pub fn settings(mut self, path: impl AsRef<Path>, profile: Option<&str>) -> Result<Self, Error> {
        self.settings.words = toolcue::Settings::from_path(&path)?;
        if let Some(name) = profile {
            self.settings.filters = self.settings.words.profile(name)?;
            self.settings.selection = Selection::from(&self.settings.filters);
            if self.settings.selection.fits_the_task {
                let reason = format!(
                    "profiles.{name}.budget: the gateway sees no task to fit; give a number of tokens"
                );
                return Err(Error::Config { path: path.as_ref().to_owned(), reason });
            }
        }
        Ok(self)
    }

    /// Changes which tools can be found and called, with [`Limits::allow`], [`Limits::deny`] and
    /// [`Limits::read_only`].
    pub fn filter(mut self, change: impl FnOnce(Limits) -> Limits) -> Self {
        self.settings.filters = change(self.settings.filters);
        self
    }

    /// Lists these tools beside the gateway's own.
    pub fn pin(mut self, pattern: impl Into<String>) -> Self {
        self.settings.selection.pins.push(pattern.into());
        self
    }

    /// The most tools that one query finds. The default is 5.
    pub fn k(mut self, k: usize) -> Self {
        self.settings.selection.k = Some(k);
        self
    }

    /// The most tokens that the tools of one search take. The default is 4,000.
    pub fn budget(mut self, tokens: usize) -> Self {
        self.settings.selection.budget = Some(tokens);
        self
    }

    /// Adds a tool's schema to a result when it scores this much as the next call. `None` never does.
    pub fn predict(mut self, confidence: Option<f32>) -> Self {
        self.settings.confidence = confidence;
        self
    }

    /// Calls without a handle start a new conversation after this long. The default is 30 minutes.
    pub fn pause(mut self, pause: Duration) -> Self {
        self.settings.pause = pause;
        self
    }

    /// How long a server may take to start and list its tools. The default is 30 seconds.
    pub fn start_timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeouts.start = timeout.min(LONGEST_TIMEOUT);
        self
    }

    /// How long a call may go without a result or progress. The default is 10 minutes.
    pub fn call_timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeouts.call = timeout.min(LONGEST_TIMEOUT);
        self
    }

    /// Serves on stdin and stdout until the client leaves or a signal comes, then stops the servers.
    ///
    /// Calls are recorded in `history`, which searches and predictions weigh by `weight`.
    pub fn serve(self, history: CoOccurrenceTracker, weight: Weight) -> Result<(), Error> {
        lifetime::share_one_heap();
        let hub = Arc::new(Hub::new(self.servers, self.settings, history, weight)?);
        let served = lifetime::run(&hub, async {
            let stdio = Stdio::new(hub.client.gone.clone());
            let serve = async {
                match Front::new(Arc::clone(&hub)).serve(stdio).await {
                    Ok(service) => _ = service.waiting().await,
                    Err(ServerInitializeError::ConnectionClosed(_)) => {}
                    Err(error) => return Err(Error::Handshake { reason: error.to_string() }),
                }
                Ok(())
            };
            let deserted = async {
                hub.client.gone.cancelled().await;
                tokio::time::sleep(LAST_ANSWERS).await;
            };
            tokio::select! {
                served = serve => served,
                () = deserted => Ok(()),
            }
        });
        served?.unwrap_or(Ok(()))
    }

    /// Starts the servers, reads their allowed tools and stops them. Also returns the names of the
    /// servers that are down; stderr has the reasons.
    pub fn catalog(self) -> Result<(Catalog, Vec<String>), Error> {
        let hub = Hub::new(self.servers, self.settings, CoOccurrenceTracker::new(), Weight::default())?;
        let read = lifetime::run(&hub, async {
            hub.start();
            hub.settled().await;
            let down = hub.upstreams.iter().filter(|upstream| upstream.trouble().is_some());
            (hub.shelf.allowed(), down.map(|upstream| upstream.name().to_owned()).collect())
        });
        read?.ok_or(Error::Interrupted)
    }
}

/// Longer ones would overflow the clock.
pub(crate) const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);
