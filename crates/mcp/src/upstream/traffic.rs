//! What is in flight on a connection, and is the server still answering?

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{ProgressToken, RequestId};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::Instant;

use super::event::Event;
use super::refusal::RateLimit;
use super::roots::GivenRoots;
use crate::backlog::Backlog;
use crate::client::{ClientId, UserId};

/// A server is probed after this many cancellations in a row. A single one is usually a user who stops a long call.
const SUSPICIOUS_CANCELLATIONS: usize = 2;
/// For this long after a call was given up, the server may still be running it and ask a question about it.
const ABANDONED_CALL_LIFETIME: Duration = Duration::from_secs(10 * 60);

/// What a connection's requests share with the handler of the server's own messages.
pub(crate) struct Traffic {
    /// The oldest first.
    pub(super) pending: Mutex<Vec<PendingEntry>>,
    /// Everyone who has ever had a request sent on this connection.
    users: Mutex<HashSet<UserId>>,
    /// When each client last gave up a call.
    abandoned: Mutex<HashMap<ClientId, Instant>>,
    pub(super) rate_limit: Arc<RateLimit>,
    /// How many of the server's questions wait for the user.
    pub(super) questions: AtomicUsize,
    pub(super) roots: watch::Sender<GivenRoots>,
    /// Asks for the tool list to be read again, which also shows whether the server is alive.
    pub(super) relist: Notify,
    /// How many answers and notices of progress have come.
    signs_of_life: AtomicUsize,
    /// How many requests were given up since the last of those.
    given_up: AtomicUsize,
    /// The connection was closed over a message that passed the limit.
    pub(super) too_large: AtomicBool,
    /// What the client has not read yet. More results would only add to it.
    pub(super) unread: Backlog,
}

pub(super) struct PendingEntry {
    pub(super) token: ProgressToken,
    pub(super) events: mpsc::Sender<Event>,
    pub(super) id: RequestId,
    /// `None` for a request of the gateway's own.
    pub(super) client: Option<ClientId>,
}

impl Traffic {
    pub(super) fn new(unread: Backlog, rate_limit: Arc<RateLimit>) -> Self {
        Self {
            pending: Mutex::default(),
            users: Mutex::default(),
            abandoned: Mutex::default(),
            rate_limit,
            questions: AtomicUsize::new(0),
            roots: watch::Sender::default(),
            relist: Notify::new(),
            signs_of_life: AtomicUsize::new(0),
            given_up: AtomicUsize::new(0),
            too_large: AtomicBool::new(false),
            unread,
        }
    }

    /// The time that the client takes to answer a question, or to read its results, is not the server's.
    pub(super) fn waits_for_client(&self) -> bool {
        self.questions.load(Ordering::Relaxed) > 0 || self.unread.is_full()
    }

    /// Returns once the server has been silent for `time_limit` with no excuse. To be run beside a request
    /// that a sound server answers at once.
    ///
    /// A server that does one thing at a time may be busy with a call that was sent before that request and
    /// still has time. A later call is no excuse, or a model that retries would keep a hung server alive.
    pub(super) async fn hung(&self, time_limit: Duration) {
        let mut earlier = self.relayed_requests();
        loop {
            let signs_of_life = self.signs_of_life.load(Ordering::Relaxed);
            let is_busy = self
                .relayed_requests()
                .iter()
                .any(|token| earlier.contains(token));
            let is_excused = is_busy || self.waits_for_client();
            tokio::time::sleep(time_limit).await;
            if self.signs_of_life.load(Ordering::Relaxed) != signs_of_life {
                earlier = self.relayed_requests();
            } else if !is_excused && !self.waits_for_client() {
                return;
            }
        }
    }

    /// The call that an old server's question belongs to. `Err` says why that is not known.
    ///
    /// Over HTTP a question comes on its call's stream, which is `origin`. On stdio nothing tells, and a
    /// server may ask about a call that it answered long ago. So once a second user has called it, nobody is
    /// asked. Of one user's calls the latest is the likeliest, and is taken unless another client has one too.
    pub(super) fn call_asked_about(
        &self,
        origin: Option<&RequestId>,
    ) -> Result<mpsc::Sender<Event>, &'static str> {
        let pending = self.pending.lock();
        let mut relayed = pending.iter().filter(|entry| entry.client.is_some());
        let mut clients: HashSet<_> = pending.iter().filter_map(|entry| entry.client).collect();
        let abandoned = self.abandoned.lock();
        let recent = abandoned
            .iter()
            .filter(|(_, since)| since.elapsed() < ABANDONED_CALL_LIFETIME);
        clients.extend(recent.map(|(client, _)| *client));
        let call = match origin {
            Some(id) => relayed.find(|entry| entry.id == *id),
            None if self.users.lock().len() > 1 => {
                return Err("several users have called this server, and it does not say whom it asks");
            }
            None if clients.len() > 1 => {
                return Err(
                    "several clients have calls on this server, and it does not say whom it asks; try again",
                );
            }
            None => relayed.next_back(),
        };
        call.map(|entry| entry.events.clone())
            .ok_or("no call is under way, so there is nobody to ask")
    }

    fn relayed_requests(&self) -> Vec<ProgressToken> {
        let pending = self.pending.lock();
        pending
            .iter()
            .filter(|entry| entry.client.is_some())
            .map(|entry| entry.token.clone())
            .collect()
    }

    /// To be called before the request is sent, since the server may ask about it at once.
    pub(super) fn note_user(&self, user: UserId) {
        self.users.lock().insert(user);
    }

    pub(super) fn note_sign_of_life(&self) {
        self.signs_of_life.fetch_add(1, Ordering::Relaxed);
        self.given_up.store(0, Ordering::Relaxed);
    }

    /// A client's own time limit may be shorter than the gateway's, so a hung server may show only in this.
    pub(super) fn note_given_up(&self, client: Option<ClientId>) {
        let mut abandoned = self.abandoned.lock();
        abandoned.retain(|_, since| since.elapsed() < ABANDONED_CALL_LIFETIME);
        abandoned.extend(client.map(|client| (client, Instant::now())));
        if self.given_up.fetch_add(1, Ordering::Relaxed) + 1 >= SUSPICIOUS_CANCELLATIONS {
            self.relist.notify_one();
        }
    }
}
