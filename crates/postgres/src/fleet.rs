//! The settings of a sync, and its result.

use std::fmt;
use std::time::Duration;

use toolcue_cooccur::CoOccurrenceTracker;

use crate::address::Address;
use crate::error::{SyncError, system};
use crate::link::Link;
use crate::task::SyncTask;

/// The hosts that share history through one scope of one database.
#[derive(Clone)]
#[must_use]
pub struct Fleet {
    pub(crate) address: Address,
    pub(crate) scope: String,
    pub(crate) timeout: Duration,
}

/// What a sync moved, in events: turns, calls, pairs and the records that correct them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Synced {
    /// Events that were new to the database.
    pub pushed: u64,
    /// Events that were new to the store.
    pub pulled: u64,
    /// Events that left the store, or were kept out of it, because a host has forgotten them.
    pub erased: u64,
    /// Rows that were passed over because they hold no valid record.
    pub unreadable: u64,
}

impl Fleet {
    /// The environment variable that [`Fleet::from_env`] reads.
    pub const URL_VARIABLE: &str = "TOOLCUE_POSTGRES_URL";

    /// The scope that is used unless another is named.
    pub const DEFAULT_SCOPE: &str = "default";

    /// Takes a `postgres://` URL or libpq's `key=value` form, and does not connect yet.
    ///
    /// `PGHOST`, `PGUSER`, `PGPASSWORD` and the like fill in what it leaves out, as they do for psql.
    ///
    /// # Errors
    ///
    /// If the URL is malformed.
    pub fn new(url: &str) -> Result<Self, SyncError> {
        Ok(Self {
            address: Address::parse(url)?,
            scope: Self::DEFAULT_SCOPE.into(),
            timeout: Duration::from_secs(60),
        })
    }

    /// Takes the URL from `TOOLCUE_POSTGRES_URL`, which keeps a password off the command line.
    ///
    /// # Errors
    ///
    /// If that is not set, or is malformed.
    pub fn from_env() -> Result<Self, SyncError> {
        let problem = "is not given, and TOOLCUE_POSTGRES_URL is not set";
        Self::new(&std::env::var(Self::URL_VARIABLE).map_err(|_| SyncError::Url { problem })?)
    }

    /// Shares history only with hosts that name the same scope.
    pub fn scope(mut self, name: impl Into<String>) -> Self {
        self.scope = name.into();
        self
    }

    /// How long to wait for any one answer from the server. The default is a minute.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Pushes the store's new events and pulls those of the other hosts. This blocks, while
    /// recording and routing go on.
    ///
    /// # Errors
    ///
    /// If the server or the store fails. Nothing is lost, and nothing will count twice.
    pub fn sync(&self, tracker: &CoOccurrenceTracker) -> Result<Synced, SyncError> {
        let sync = || {
            let mut synced = Synced::default();
            Link::new(self.clone(), tracker.clone())
                .sync(&mut synced)
                .map(|()| synced)
        };
        // On a thread of its own, since the caller's may belong to an async runtime.
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new()
                .spawn_scoped(scope, sync)
                .map_err(system)?;
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Syncs now and then about once per `interval`, on a thread of its own, until the task is
    /// stopped or dropped. After a failure it tries again, less and less often.
    pub fn spawn(&self, tracker: CoOccurrenceTracker, interval: Duration) -> SyncTask {
        SyncTask::start(self.clone(), tracker, interval)
    }
}

impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fleet")
            .field("server", &self.address.server())
            .field("scope", &self.scope)
            .finish_non_exhaustive()
    }
}
