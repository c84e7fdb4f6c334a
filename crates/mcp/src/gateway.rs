//! The gateway's settings, and the two things that it can do.

use std::sync::Arc;
use std::time::Duration;

use toolcue::internal::Selection;
use toolcue::{Catalog, CoOccurrenceTracker, Limits, Settings, Weight};

use crate::config::{MAX_TIMEOUT, Options, Servers};
use crate::error::Error;
use crate::serve::{shutdown, stdio};
use crate::state::SharedState;

/// Many MCP servers, to be presented as one.
#[derive(Debug)]
#[must_use]
pub struct Gateway {
    servers: Servers,
    options: Options,
}

impl Gateway {
    /// A gateway to these servers, none of which is started yet.
    pub fn new(servers: Servers) -> Self {
        Self {
            servers,
            options: Options::default(),
        }
    }

    /// Takes the aliases and tags of `settings`, and these limits. Their filters say which tools can be found
    /// and called, and their pins which are listed beside the gateway's own. The rest apply to a search.
    pub fn limits(mut self, settings: Settings, limits: Limits) -> Result<Self, Error> {
        self.options.selection = Selection::from(&limits);
        if self.options.selection.fits_the_task {
            return Err(Error::TaskBudget);
        }
        (self.options.settings, self.options.filters) = (settings, limits);
        Ok(self)
    }

    /// Lists these tools beside the gateway's own. Call it after [`Gateway::limits`], which replaces the pins.
    pub fn pin(mut self, pattern: impl Into<String>) -> Self {
        self.options.selection.pins.push(pattern.into());
        self
    }

    /// Runs the tools that match this pattern only when the user has confirmed the call.
    pub fn ask(mut self, pattern: impl Into<String>) -> Self {
        self.options.ask.push(pattern.into());
        self
    }

    /// Adds a tool's schema to a result when it scores this much as the next call. `None` never does.
    pub fn predict(mut self, confidence: Option<f32>) -> Self {
        self.options.confidence = confidence;
        self
    }

    /// Calls without a handle start a new conversation after this long. The default is 30 minutes.
    pub fn pause(mut self, pause: Duration) -> Self {
        self.options.pause = pause;
        self
    }

    /// Starts a server whose tools are known from an earlier run only when a search finds one of them or a
    /// request needs it.
    pub fn lazy(mut self, lazy: bool) -> Self {
        self.options.lazy = lazy;
        self
    }

    /// How long a server may take to start and list its tools. The default is 30 seconds.
    pub fn start_timeout(mut self, timeout: Duration) -> Self {
        self.options.timeouts.start = timeout.min(MAX_TIMEOUT);
        self
    }

    /// How long a call may go without a result or progress. The default is 10 minutes.
    pub fn call_timeout(mut self, timeout: Duration) -> Self {
        self.options.timeouts.call = timeout.min(MAX_TIMEOUT);
        self
    }

    /// Serves on stdin and stdout until the client leaves or a signal comes, then stops the servers.
    ///
    /// Calls are recorded in `history`, which searches and predictions weigh by `weight`. A write
    /// that outlasts its lock timeout is lost, and nothing else waits for one, so give it a long timeout.
    pub fn serve(self, history: CoOccurrenceTracker, weight: Weight) -> Result<(), Error> {
        shutdown::share_one_heap();
        let shared = Arc::new(SharedState::new(self.servers, self.options, history, weight)?);
        shutdown::run(&shared, stdio::serve(Arc::clone(&shared)))?.unwrap_or(Ok(()))
    }

    /// Starts the servers, reads their allowed tools and stops them. Also returns the names of the
    /// servers that are down; stderr has the reasons.
    pub fn catalog(self) -> Result<(Catalog, Vec<String>), Error> {
        let shared = SharedState::new(
            self.servers,
            self.options,
            CoOccurrenceTracker::new(),
            Weight::default(),
        )?;
        let read = shutdown::run(&shared, async {
            shared.start(&Arc::default());
            shared.settled().await;
            shared.registry.check_rules();
            let down = shared
                .upstreams
                .iter()
                .filter(|upstream| upstream.down_reason().is_some());
            (
                shared.registry.allowed(),
                down.map(|upstream| upstream.name().to_owned()).collect(),
            )
        });
        read?.ok_or(Error::Interrupted)
    }
}
