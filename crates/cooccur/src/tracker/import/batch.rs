//! Turns entries into the frames that a log lacks.

use std::time::SystemTime;

use super::identity::{Identity, pair_id};
use super::index::Index;
use super::learned::Learned;
use super::revised;
use crate::log::record::{
    Amendment, CallRecord, PairRecord, Record, Tombstone, TurnRecord, encode_placement,
};
use crate::model::time::{Micros, micros};
use crate::model::transcript::{Entry, Pair, Transcript};
use crate::privacy::storage::{RequestStorage, stored_name};

/// An entry with as much as can be worked out before the store is locked.
pub(super) enum Prepared {
    Session {
        session: Transcript,
        identity: Identity,
        requests: Vec<String>,
    },
    Pair(Pair),
}

impl Prepared {
    pub(super) fn new(entry: Entry, storage: RequestStorage) -> Self {
        match entry {
            Entry::Pair(pair) => Self::Pair(pair),
            Entry::Session(session) => {
                let requests = session
                    .turns
                    .iter()
                    .map(|turn| storage.apply(&turn.request).into_owned())
                    .collect();
                Self::Session {
                    identity: Identity::of(&session),
                    requests,
                    session,
                }
            }
        }
    }

    /// Roughly the bytes that it takes.
    pub(super) fn size(&self) -> usize {
        const EVENT: usize = 100;
        match self {
            Self::Pair(_) => EVENT,
            Self::Session {
                session, identity, ..
            } => {
                EVENT * (identity.events.len() + 1)
                    + session.turns.iter().map(|turn| turn.request.len()).sum::<usize>()
            }
        }
    }
}

pub(super) struct NewFrames<'a> {
    pub(super) index: &'a mut Index,
    /// The time last given to an untimed event. Each gets a later one, which keeps them in order.
    pub(super) clock: &'a mut Micros,
    pub(super) storage: RequestStorage,
    pub(super) frames: Vec<u8>,
    pub(super) learned: Learned,
}

impl NewFrames<'_> {
    pub(super) fn add(&mut self, mut entry: Prepared) {
        if let Prepared::Session { session, .. } = &entry
            && let Some(continued) = revised::continued(session, self.index)
        {
            entry = Prepared::new(continued.into(), self.storage);
        }
        match entry {
            Prepared::Pair(pair) => self.add_pair(&pair),
            Prepared::Session {
                session,
                identity,
                requests,
            } => {
                let identity = identity.fork_if_taken(&session, self.index);
                self.add_session(&session, &identity, &requests);
                self.keep_name(&session, &identity);
            }
        }
    }

    fn add_pair(&mut self, pair: &Pair) {
        let id = pair_id(pair);
        if !self.index.knows(&id) {
            let (at, before, after) = (
                self.time(pair.at),
                stored_name(&pair.before),
                stored_name(&pair.after),
            );
            self.push(&Record::Pair(PairRecord {
                id,
                at,
                before: &before,
                after: &after,
            }));
            self.learned.pairs += 1;
        }
    }

    fn add_session(&mut self, session: &Transcript, identity: &Identity, requests: &[String]) {
        self.learned.sessions += 1;
        let name = session.name.as_deref().map(stored_name);
        let mut events = identity.events.iter().copied();
        for (turn, request) in session.turns.iter().zip(requests) {
            let Some((id, place)) = events.next() else { return };
            // An export has no id for a turn that is gone while its calls remain.
            let first_call = turn.calls.first();
            let is_stand_in = turn.id.is_none()
                && first_call
                    .and_then(|call| call.id)
                    .is_some_and(|id| self.index.knows(&id.0.to_be_bytes()));
            if !is_stand_in && !self.index.knows(&id) {
                let at = self.time(turn.at.or(first_call.and_then(|call| call.at)));
                let name = name.as_deref().filter(|_| place.turn == 0);
                self.push(&Record::Turn(TurnRecord {
                    id,
                    at,
                    session: identity.key,
                    turn: place.turn,
                    name,
                    request,
                }));
            }
            for (call, (id, place)) in turn.calls.iter().zip(&mut events) {
                let at = self.time(call.at);
                self.add_call(CallRecord {
                    id,
                    at,
                    session: identity.key,
                    place,
                    tool: &stored_name(&call.tool),
                    failed: !call.succeeded(),
                    placement: encode_placement(call.placement),
                });
            }
        }
    }

    /// Release 0.1.0 left no tombstone for a forgotten name, so a session that it forgot gets one on going on.
    fn keep_name(&mut self, session: &Transcript, identity: &Identity) {
        let (Some(name), Some((first_turn, _))) = (&session.name, identity.events.first()) else {
            return;
        };
        if self.index.is_forgotten(first_turn) && self.index.end_of(&identity.key).is_some() {
            let tombstone = Tombstone::of_name(&stored_name(name), identity.key, *self.clock, false);
            if !self.index.has(&tombstone.id) {
                self.push(&Record::Tombstone(tombstone));
            }
        }
    }

    fn add_call(&mut self, call: CallRecord<'_>) {
        if !self.index.knows(&call.id) {
            self.push(&Record::Call(call));
            self.learned.calls += 1;
            return;
        }
        self.learned.known += 1;
        if call.failed && self.index.has(&call.id) && !self.index.has_failed(&call.id) {
            self.push(&Record::Amendment(Amendment::of(&call)));
            self.learned.amended += 1;
        }
    }

    fn push(&mut self, record: &Record<'_>) {
        self.index.note(record);
        record.encode(&mut self.frames);
    }

    fn time(&mut self, given: Option<SystemTime>) -> Micros {
        given.map(micros).unwrap_or_else(|| {
            *self.clock = self.clock.saturating_add(1);
            *self.clock
        })
    }
}
