//! Syncing in the background, for the commands that serve.

use std::time::Duration;

use toolcue::CoOccurrenceTracker;
use toolcue_postgres::Fleet;

use crate::options::duration;
use crate::output::note;

/// A client kills a server that is slow to leave. What was not pushed goes with the next sync.
const LAST_SYNC_WAIT: Duration = Duration::from_secs(2);
/// How often the sync is checked for a failure to report.
const SYNC_CHECK_PAUSE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(next_help_heading = "Sharing")]
pub(crate) struct FleetOptions {
    /// Share history with other hosts through this PostgreSQL database, in the background
    #[arg(long, value_name = "POSTGRES_URL", env = Fleet::URL_VARIABLE, hide_env_values = true)]
    sync: Option<String>,

    /// Share only with hosts that name the same scope
    #[arg(long, value_name = "NAME", default_value = Fleet::DEFAULT_SCOPE)]
    scope: String,

    /// How often to sync
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    sync_every: Duration,
}

impl FleetOptions {
    pub(crate) fn syncs(&self) -> bool {
        self.url().is_some()
    }

    /// Runs `work`, and syncs this store meanwhile if the options say so.
    pub(crate) fn beside<T>(
        &self,
        tracker: &CoOccurrenceTracker,
        work: impl FnOnce() -> T,
    ) -> anyhow::Result<T> {
        let Some(url) = self.url() else {
            return Ok(work());
        };
        let fleet = Fleet::new(url)?.scope(self.scope.clone());
        Ok(while_syncing(fleet.spawn(tracker.clone(), self.sync_every), work))
    }

    fn url(&self) -> Option<&str> {
        self.sync.as_deref().filter(|url| !url.is_empty())
    }
}

/// Reports each new failure of the sync on stderr, and syncs once more when `work` is done.
fn while_syncing<T>(task: toolcue_postgres::SyncTask, work: impl FnOnce() -> T) -> T {
    use std::sync::mpsc::{RecvTimeoutError, channel};

    let ((working, worked), (syncing, synced)) = (channel::<()>(), channel::<()>());
    std::thread::spawn(move || {
        let mut reported = None;
        let mut report = |error: Option<String>| {
            if let Some(error) = error.as_ref().filter(|_| error != reported) {
                note(format_args!("toolcue: history is not being shared: {error}"));
            }
            reported = error;
        };
        while worked.recv_timeout(SYNC_CHECK_PAUSE) == Err(RecvTimeoutError::Timeout) {
            report(task.last_error().map(|error| error.to_string()));
        }
        report(task.stop().err().map(|error| error.to_string()));
        drop(syncing);
    });
    let result = work();
    drop(working);
    _ = synced.recv_timeout(LAST_SYNC_WAIT);
    result
}
