//! An old server's side of a modern client's roots.

use std::time::Duration;

use rmcp::model::{ErrorCode, ErrorData, RootsListChangedNotification};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::connection::UpstreamConnection;
use super::handler::Handler;
use crate::client::Roots;

/// A server that is not up by now may be waiting for its roots, and so is told that there are none yet.
const START_WAIT: Duration = Duration::from_secs(3);
/// How long a call waits for its server to ask for roots that have changed.
const UPDATE_WAIT: Duration = Duration::from_secs(1);
/// A server does not say when it has applied them, and may look at each folder first.
const APPLY_PAUSE: Duration = Duration::from_millis(200);

/// What a server has been told.
#[derive(Default, PartialEq)]
pub(super) enum GivenRoots {
    #[default]
    NotAsked,
    NoneYet,
    Given(Value),
}

impl Handler {
    /// Answers `roots/list`, as soon as a call has brought the client's roots.
    pub(super) async fn roots(&self, roots: &Roots) -> Result<Value, ErrorData> {
        if roots.known().is_none() {
            self.traffic.roots.send_replace(GivenRoots::NoneYet);
            if timeout(START_WAIT, self.upstream.settled()).await.is_err() {
                let reason = "the client gives its roots with its first call";
                return Err(ErrorData::new(ErrorCode::INVALID_REQUEST, reason, None));
            }
        }
        let roots = roots.awaited().await;
        self.traffic.roots.send_replace(GivenRoots::Given(roots.clone()));
        Ok(roots)
    }
}

impl UpstreamConnection {
    pub(crate) fn wants_roots(&self) -> bool {
        *self.traffic.roots.borrow() != GivenRoots::NotAsked
    }

    /// Has the server ask again, unless it has these roots.
    pub(crate) async fn update_roots(&self, roots: &Value) {
        let (wanted, mut given) = (GivenRoots::Given(roots.clone()), self.traffic.roots.subscribe());
        if *given.borrow() != wanted {
            self.notify(RootsListChangedNotification::default().into()).await;
            _ = timeout(UPDATE_WAIT, given.wait_for(|given| *given == wanted)).await;
            // A server that ignores the notice must not hold up every call.
            self.traffic.roots.send_replace(wanted);
            sleep(APPLY_PAUSE).await;
        }
    }
}
