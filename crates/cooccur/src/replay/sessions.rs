//! Where the most recently active sessions stand, so that their next events need no look at the past.

use lru::LruCache;

use super::bounds::Bounds;
use super::chain::Chain;
use crate::model::codec::{Decode, Encode};

#[derive(Debug, Clone, Encode, Decode)]
pub(super) struct Session {
    pub(super) chain: Chain,
    /// No record of the session lies before this.
    pub(super) first_offset: u64,
    /// Whether the window has yet to see its open episode as it is now.
    pub(super) changed: bool,
    /// What it adds to [`Sessions::items`].
    counted_items: usize,
}

impl Session {
    pub(super) fn new(chain: Chain, first_offset: u64) -> Self {
        Self {
            chain,
            first_offset,
            changed: false,
            counted_items: 0,
        }
    }
}

pub(super) struct Sessions {
    by_key: LruCache<u64, Session>,
    /// The requests and calls in their open episodes.
    items: usize,
}

impl Default for Sessions {
    fn default() -> Self {
        Self {
            by_key: LruCache::unbounded(),
            items: 0,
        }
    }
}

impl Sessions {
    pub(super) fn contains(&self, key: u64) -> bool {
        self.by_key.contains(&key)
    }

    /// Also makes it the most recently active.
    pub(super) fn get_mut(&mut self, key: u64) -> Option<&mut Session> {
        self.by_key.get_mut(&key)
    }

    pub(super) fn insert(&mut self, key: u64, mut session: Session) {
        session.counted_items = session.chain.draft.items.len();
        self.items += session.counted_items;
        if let Some(old) = self.by_key.put(key, session) {
            self.items -= old.counted_items;
        }
    }

    /// Takes note of a changed session's new size, and returns it.
    pub(super) fn settle(&mut self, key: u64) -> Option<&Session> {
        let session = self.by_key.peek_mut(&key)?;
        let items = session.chain.draft.items.len();
        self.items = self.items - session.counted_items + items;
        (session.counted_items, session.changed) = (items, false);
        Some(session)
    }

    /// The sessions, from the least recently active to the most.
    pub(super) fn iter(&self) -> impl Iterator<Item = (u64, &Session)> {
        self.by_key.iter().rev().map(|(&key, session)| (key, session))
    }

    /// Drops those that have been quiet longest. Should one go on, it is read back from the log.
    pub(super) fn trim(&mut self, bounds: &Bounds) {
        while (self.by_key.len() > bounds.sessions || self.items > bounds.session_items)
            && let Some((_, session)) = self.by_key.pop_lru()
        {
            self.items -= session.counted_items;
        }
    }
}
