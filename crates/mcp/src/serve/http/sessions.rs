//! One user's sessions. A client may vanish without ending its own, so an unused one makes way for a new one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rmcp::transport::streamable_http_server::session::SessionManager;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;

pub(super) const MAX_SESSIONS: usize = 256;
/// A session with no request and no open stream ends after this long.
const LIFETIME: Duration = Duration::from_secs(30 * 60);

/// When a session was last used, and a count of its responses that are still being sent.
type Use = (Instant, Arc<()>);

pub(super) struct Sessions {
    pub(super) manager: Arc<LocalSessionManager>,
    uses: Mutex<HashMap<Arc<str>, Use>>,
}

impl Sessions {
    pub(super) fn new() -> Self {
        let mut manager = LocalSessionManager::default();
        manager.session_config.keep_alive = Some(LIFETIME);
        Self {
            manager: Arc::new(manager),
            uses: Mutex::default(),
        }
    }

    /// The session counts as in use for as long as the result is held.
    pub(super) async fn enter(&self, id: &str) -> Option<Arc<()>> {
        let id = Arc::clone(self.manager.sessions.read().await.get_key_value(id)?.0);
        let mut uses = self.uses.lock();
        let (last_use, responses) = uses.entry(id).or_insert_with(|| (Instant::now(), Arc::default()));
        *last_use = Instant::now();
        Some(Arc::clone(responses))
    }

    /// If there are too many, ends the one that has been unused for longest. Tells whether there is room.
    pub(super) async fn make_room(&self) -> bool {
        let oldest = {
            let open = self.manager.sessions.read().await;
            let mut uses = self.uses.lock();
            uses.retain(|id, _| open.contains_key(id));
            if open.len() < MAX_SESSIONS {
                return true;
            }
            let unused = uses
                .iter()
                .filter(|(_, (_, responses))| Arc::strong_count(responses) == 1);
            unused
                .min_by_key(|(_, (last_use, _))| *last_use)
                .map(|(id, _)| Arc::clone(id))
        };
        match oldest {
            Some(id) => self.manager.close_session(&id).await.is_ok(),
            None => false,
        }
    }

    pub(super) async fn end_all(&self) {
        let open: Vec<_> = self.manager.sessions.read().await.keys().cloned().collect();
        for id in open {
            _ = self.manager.close_session(&id).await;
        }
    }

    /// rmcp keeps a stream's events for a client that may resume it. One that has been sent whole needs none.
    pub(super) async fn forget_stream(&self, id: &str, stream: u64) {
        let session = self.manager.sessions.read().await.get(id).cloned();
        if let Some(session) = session {
            _ = session.close_request_wise_channel(stream).await;
        }
    }
}
