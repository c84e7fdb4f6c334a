//! What a serving gateway does unasked: it follows its configuration, and keeps its status in the store.

use std::sync::Arc;
use std::time::Duration;

use crate::state::SharedState;
use crate::status::Reporter;

const CHECK_PAUSE: Duration = Duration::from_secs(1);
/// A client kills a server that is slow to leave, so the last figures are dropped rather than waited for.
const LAST_PRICING_WAIT: Duration = Duration::from_millis(250);

pub(crate) struct Upkeep {
    shared: Arc<SharedState>,
    reporter: Reporter,
}

impl Upkeep {
    pub(crate) fn new(shared: &Arc<SharedState>) -> Self {
        Self {
            shared: Arc::clone(shared),
            reporter: Reporter::default(),
        }
    }

    /// Never returns.
    pub(super) async fn run(&mut self) {
        loop {
            tokio::time::sleep(CHECK_PAUSE).await;
            self.shared.follow_configuration().await;
            self.reporter.report(&self.shared, Duration::MAX).await;
        }
    }

    /// Call this before the servers stop, so that the last report does not show them as down.
    pub(super) async fn finish(&mut self) {
        self.reporter.report(&self.shared, LAST_PRICING_WAIT).await;
    }
}
