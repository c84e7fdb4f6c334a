//! Which conversation does a search or a call belong to?
//!
//! What a conversation has done is the router's [`Session`]. A search without a handle cannot tell
//! whether the model will use the handle that it returns. So its query waits in two places, the new
//! handle's conversation and the connection's, and becomes a turn of whichever makes a call first.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use parking_lot::{Mutex, MutexGuard};
use toolcue::internal::{PendingCall, RelayedSearch, SessionPool};
use toolcue::{Outcome, Router, Session, Tool};

use super::shared::SharedState;
use crate::registry::{Activity, User};

const MAX_HANDLES: usize = 1024;
const MAX_HANDLE_BYTES: usize = 128;
/// Base 36, so 51 bits.
const NEW_HANDLE_DIGITS: usize = 10;

pub(crate) struct Conversations {
    shared: Arc<SharedState>,
    user: Arc<User>,
    by_handle: SessionPool<Arc<OpenConversation>>,
    unnamed: Mutex<Unnamed>,
}

/// Where the requests without a handle go.
struct Unnamed {
    connection: Arc<OpenConversation>,
    /// The wall clock, since the other stops while a laptop sleeps.
    connection_used: SystemTime,
    latest: Arc<OpenConversation>,
}

/// How a request says which conversation it is part of.
#[derive(Clone, Copy)]
pub(crate) enum ConversationKey<'a> {
    Handle(&'a str),
    Connection,
    /// A pinned tool has no argument for a handle, so it joins whichever was active last.
    Latest,
}

pub(crate) struct OpenConversation {
    pub(crate) session: Session,
    /// The servers whose instructions a search has carried.
    introduced: Mutex<HashSet<String>>,
    /// It is in the figures of `toolcue status`.
    is_counted: AtomicBool,
}

impl Conversations {
    pub(crate) fn new(shared: Arc<SharedState>, user: Arc<User>) -> Self {
        let connection = OpenConversation::new(&user.router);
        let (latest, connection_used) = (Arc::clone(&connection), SystemTime::now());
        Self {
            by_handle: SessionPool::new(MAX_HANDLES),
            unnamed: Mutex::new(Unnamed {
                connection,
                connection_used,
                latest,
            }),
            shared,
            user,
        }
    }

    /// A handle that is unknown, as after a restart, starts a conversation.
    pub(crate) fn find(&self, key: ConversationKey<'_>) -> Arc<OpenConversation> {
        let start = || OpenConversation::new(&self.user.router);
        let pause = self.shared.registry.options.pause;
        let mut unnamed = self.unnamed.lock();
        let paused = unnamed.connection_used.elapsed().is_ok_and(|idle| idle >= pause);
        if paused {
            unnamed.connection = start();
        }
        unnamed.connection_used = SystemTime::now();
        unnamed.latest = match key {
            ConversationKey::Handle(handle) => self
                .by_handle
                .get_or_start(&handle[..handle.floor_char_boundary(MAX_HANDLE_BYTES)], start),
            ConversationKey::Latest if !paused => Arc::clone(&unnamed.latest),
            _ => Arc::clone(&unnamed.connection),
        };
        Arc::clone(&unnamed.latest)
    }

    /// Notes a search: each query with what it found, and the schemas that go to the model, of which the first
    /// `matches` were asked for. Returns the handle to go on with, and its conversation.
    pub(crate) fn add_search(
        &self,
        handle: Option<&str>,
        mut queries: Vec<(String, Vec<Tool>)>,
        (sent, matches): (&[Tool], usize),
    ) -> (String, Arc<OpenConversation>) {
        for (query, _) in &mut queries {
            *query = self.shared.secrets.scrub(query).into_owned();
        }
        sent.iter().for_each(|tool| self.user.count_schema(tool.name()));
        let search = RelayedSearch::new(queries);
        let note = |session: &Session| {
            session.add_search(Arc::clone(&search));
            (0..)
                .zip(sent)
                .for_each(|(at, tool)| session.add_schema(tool, at >= matches));
        };
        let new_handle = || {
            std::iter::repeat_with(|| fastrand::digit(36))
                .take(NEW_HANDLE_DIGITS)
                .collect()
        };
        let name = handle.map_or_else(new_handle, str::to_owned);
        let open = self.find(ConversationKey::Handle(&name));
        note(&open.session);
        if handle.is_none() {
            let connection = self.find(ConversationKey::Connection);
            note(&connection.session);
            // A model that ignores its handles gets a new one with each search, and is in one conversation.
            open.is_counted.store(true, Ordering::Relaxed);
            self.count(&connection).searches += 1;
        } else {
            self.count(&open).searches += 1;
        }
        (name, open)
    }

    /// The user's activity, with this conversation in it.
    fn count(&self, open: &OpenConversation) -> MutexGuard<'_, Activity> {
        let mut activity = self.user.activity.lock();
        activity.conversations += u64::from(!open.is_counted.swap(true, Ordering::Relaxed));
        activity
    }

    /// Starts a call that is about to go to a server.
    pub(crate) fn begin_call<'a>(&'a self, open: &'a OpenConversation, tool: &str) -> CallGuard<'a> {
        CallGuard {
            conversations: self,
            open,
            call: Some(open.session.begin_call(tool)),
        }
    }
}

impl OpenConversation {
    fn new(router: &Router) -> Arc<Self> {
        Arc::new(Self {
            session: router.session(),
            introduced: Mutex::default(),
            is_counted: AtomicBool::new(false),
        })
    }

    /// Notes that a server's instructions go to the model. Tells whether that is the first time.
    pub(crate) fn introduce(&self, server: &str) -> bool {
        self.introduced.lock().insert(server.to_owned())
    }
}

/// A call under way. If it is dropped it is recorded as failed, so a call that is cancelled or cut off
/// counts too.
pub(crate) struct CallGuard<'a> {
    conversations: &'a Conversations,
    open: &'a OpenConversation,
    call: Option<PendingCall>,
}

impl CallGuard<'_> {
    pub(crate) async fn finish(mut self, outcome: Outcome, result: &str) {
        self.record(outcome, result);
        self.conversations.shared.records.written().await;
    }

    /// The call has not run, or is not over: the client will repeat it with the input that was asked for.
    pub(crate) fn suspend(mut self) {
        self.call = None;
    }

    fn record(&mut self, outcome: Outcome, result: &str) {
        let Some(call) = self.call.take() else { return };
        let call = self.open.session.finish_call(call, outcome, result);
        self.conversations.count(self.open).calls += 1;
        self.conversations.unnamed.lock().connection_used = SystemTime::now();
        self.conversations.shared.records.push(call);
    }
}

impl Drop for CallGuard<'_> {
    fn drop(&mut self) {
        self.record(Outcome::Failed, "");
    }
}
