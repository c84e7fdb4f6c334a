//! Routes the requests of a client that knows nothing of toolcue, as bytes in and bytes out. The proxy adds the I/O.
//!
//! The client sends every tool, and never sees a search. So one of its requests may take several *rounds* with the
//! model, and what it is not shown of them is kept in a *note*, and put back into its later requests.
//!
//! | File | Job |
//! |---|---|
//! | `exchange` | One request of the client's, from its first round to its note |
//! | `offer` | The client's tools: which are routed, and which are always sent |
//! | `history` | Finds a conversation's notes by its messages, and puts them back |
//! | `whole`, `stream/` | Read each round's reply, and write the client's |
//! | `message` | An assistant's message and its calls, in both APIs |
//! | `exact` | Reads and writes JSON without rounding, and without parsing known tools again |

mod exact;
mod exchange;
mod history;
mod message;
mod offer;
mod stream;
mod whole;

use std::num::NonZeroUsize;
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128_with_seed;

pub use self::exchange::{Exchange, Next, Outgoing};
use self::offer::Offer;
use crate::session::SessionPool;
use crate::{Adapter, Api, Error, Scope, ScopeStore, Session, Settings};

/// Enough for the agents and subagents that one proxy serves at a time.
const KEPT_OFFERS: NonZeroUsize = NonZeroUsize::new(64).unwrap();
/// A conversation that is let go is read again from its notes.
const KEPT_SESSIONS: NonZeroUsize = NonZeroUsize::new(2_000).unwrap();
const MAX_TEXT_BYTES: usize = 64 << 20;
/// A retry comes within minutes, and so within this many other requests.
const KEPT_REQUESTS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

/// An adapter for requests that hold every tool.
pub struct Interceptor {
    adapter: Adapter,
    /// For the aliases and tags of tools.
    settings: Settings,
    /// By a hash of a request's API and the text of its `tools`. `None` for tools that are not to be routed.
    offers: Mutex<LruCache<u128, Option<Arc<Offer>>>>,
    /// The sessions that wait for a request, each under the id of its latest note. A request takes its session out, so
    /// two that go on from one reply never share it.
    waiting: SessionPool<Session>,
    /// The requests whose calls have been recorded.
    recorded: Mutex<LruCache<u128, ()>>,
}

/// Whose request it is.
#[derive(Debug, Clone, Default)]
pub struct Caller {
    /// Where its history and its notes are.
    pub store: ScopeStore,
    /// Requests that differ in this share no conversation. Only a hash of it is kept.
    pub identity: Vec<u8>,
    /// The name to record its conversation under.
    pub name: Option<String>,
}

impl Interceptor {
    /// The adapter must have no catalog of its own.
    pub fn new(adapter: Adapter, settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            adapter,
            settings,
            offers: Mutex::new(LruCache::new(KEPT_OFFERS)),
            waiting: SessionPool::new(KEPT_SESSIONS.get()).max_bytes(MAX_TEXT_BYTES),
            recorded: Mutex::new(LruCache::sparse(KEPT_REQUESTS)),
        })
    }

    /// Takes a request of Chat Completions or Messages. `None` if it is to pass unchanged, and so is its reply.
    pub fn begin(
        self: &Arc<Self>,
        api: Api,
        request: &[u8],
        caller: Caller,
    ) -> Result<Option<Exchange>, Error> {
        let Some((body, tools)) = exact::split_tools(request) else {
            return Ok(None);
        };
        // Several choices would each have searches of their own.
        if !body["messages"].is_array() || body["n"].as_u64() > Some(1) {
            return Ok(None);
        }
        let scope = Scope {
            store: caller.store,
            ..Scope::default()
        };
        let session = self.adapter.session(None, caller.name.as_deref(), scope);
        let key = xxh3_128_with_seed(tools, api as u64);
        let known = self.offers.lock().get(&key).cloned();
        let offer = match known {
            Some(known) => known,
            None => {
                let offer = Offer::read(api, tools, self, &session)?.map(Arc::new);
                let _oldest = self.offers.lock().push(key, offer.clone());
                offer
            }
        };
        match offer {
            Some(offer) => Exchange::new(self, session, (api, body, offer), &caller.identity),
            None => Ok(None),
        }
    }

    /// See [`Adapter::take_notices`].
    pub fn take_notices(&self) -> Vec<String> {
        self.adapter.take_notices()
    }

    fn take_session(&self, note: u128) -> Option<Session> {
        self.waiting.take(&note.to_string())
    }

    fn keep_session(&self, note: u128, session: &Session) {
        let key = note.to_string();
        self.waiting.take(&key);
        self.waiting.get_or_start(&key, || session.clone());
        self.waiting.set_size(&key, session.text_bytes());
    }
}

/// An error of toolcue's own, in a shape that the clients of both APIs read.
pub fn error_body(message: &str) -> Value {
    json!({"type": "error", "error": {"type": "api_error", "message": format!("toolcue: {message}")}})
}
