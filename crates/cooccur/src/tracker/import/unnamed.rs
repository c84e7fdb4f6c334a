//! Recognises sessions and pairs that have no id, both where a log has moved and where it was edited in place.
//!
//! A session's key follows from its origin, and its events' ids from its fingerprint, so either finds the other.
//! A pair has half of its id from each.

use hashbrown::{HashMap, HashSet};

use crate::log::record::Record;
use crate::model::ids::{Id, Key};

#[derive(Default)]
pub(super) struct Unnamed {
    first_turns: HashMap<Key, Id>,
    sessions: HashMap<Id, Key>,
    /// The halves of the ids of pairs, and of forgotten events, which may have been pairs.
    halves: HashSet<u64>,
}

pub(super) fn halves(id: &Id) -> [u64; 2] {
    let id = u128::from_be_bytes(*id);
    [(id >> 64) as u64, id as u64]
}

impl Unnamed {
    pub(super) fn note(&mut self, record: &Record<'_>) {
        match record {
            Record::Turn(turn) if turn.turn == 0 && turn.name.is_none() => {
                self.first_turns.insert(turn.session, turn.id);
                self.sessions.insert(turn.id, turn.session);
            }
            Record::Pair(pair) => self.halves.extend(halves(&pair.id)),
            Record::Tombstone(tombstone) => self.halves.extend(tombstone.events.iter().flat_map(halves)),
            _ => {}
        }
    }

    pub(super) fn first_turn_of(&self, session: &Key) -> Option<Id> {
        self.first_turns.get(session).copied()
    }

    pub(super) fn session_of(&self, first_turn: &Id) -> Option<Key> {
        self.sessions.get(first_turn).copied()
    }

    pub(super) fn knows_half(&self, pair: &Id) -> bool {
        halves(pair).iter().any(|half| self.halves.contains(half))
    }
}
