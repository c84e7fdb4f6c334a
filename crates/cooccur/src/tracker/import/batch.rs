//! Turns entries into the frames that a log lacks.

use std::time::SystemTime;

use super::identity::{Identities, Identity, new_pair_id};
use super::index::Index;
use super::learned::Learned;
use super::times::TimedEvent;
use crate::log::cutoffs::{Cutoffs, Subject};
use crate::log::numbering::Numbering;
use crate::log::record::{
    Amendment, CallRecord, PairRecord, Place, Record, Tombstone, TurnRecord, encode_placement,
};
use crate::model::ids::{Id, Key};
use crate::model::time::{Micros, micros};
use crate::model::transcript::{Call, Entry, Link, Pair, Transcript};
use crate::privacy::storage::{RequestStorage, stored_name};

/// An entry with as much as can be worked out before the store is locked.
pub(super) enum Prepared {
    Session {
        session: Transcript,
        identities: Identities,
        requests: Vec<String>,
    },
    Pair(Pair),
}

impl Prepared {
    pub(super) fn new(entry: Entry, storage: RequestStorage) -> Self {
        match entry {
            Entry::Pair(pair) => Self::Pair(pair),
            Entry::Session(session) => {
                let identities = Identities::of(&session);
                let requests = if storage == RequestStorage::Redacted {
                    identities.redacted().requests.to_vec()
                } else {
                    let turns = session.turns.iter();
                    turns
                        .map(|turn| storage.apply(&turn.request).into_owned())
                        .collect()
                };
                Self::Session {
                    identities,
                    requests,
                    session,
                }
            }
        }
    }

    pub(super) fn needs_times(&self) -> bool {
        matches!(self, Self::Session { session, identities, .. }
            if !identities.redacted().is_given && session.calls().any(|call| call.at.is_some() || call.is_relayed))
    }

    /// Roughly the bytes that it takes.
    pub(super) fn size(&self) -> usize {
        const EVENT: usize = 100;
        match self {
            Self::Pair(_) => EVENT,
            Self::Session {
                session, identities, ..
            } => {
                EVENT * (identities.redacted().events.len() + 1)
                    + session.turns.iter().map(|turn| turn.request.len()).sum::<usize>()
            }
        }
    }
}

pub(super) struct NewFrames<'a> {
    pub(super) index: &'a mut Index,
    /// The time last given to an untimed event. Each gets a later one, which keeps them in order.
    pub(super) clock: &'a mut Micros,
    pub(super) cutoffs: &'a Cutoffs,
    /// The time up to which the session at hand was forgotten.
    pub(super) forgotten_until: Option<Micros>,
    pub(super) frames: Vec<u8>,
    pub(super) learned: Learned,
}

impl NewFrames<'_> {
    pub(super) fn add(&mut self, entry: Prepared) {
        match entry {
            Prepared::Pair(pair) => self.add_pair(&pair),
            Prepared::Session {
                session,
                identities,
                mut requests,
            } => {
                self.learned.sessions += 1;
                let (identity, keys) = identities.choose(&session, self.index);
                self.forgotten_until = self.cutoff_of(&session, &identity, &keys);
                for (turn, request) in session.turns.iter().zip(&mut requests) {
                    if self.was_forgotten(turn.at.or_else(|| turn.calls.first()?.at)) {
                        request.clear();
                    }
                }
                let has_known_ids =
                    identity.is_given || identity.events.iter().any(|(id, _)| self.index.knows(id));
                if has_known_ids || self.continue_by_time(&session, &keys, &requests).is_none() {
                    self.add_session(&session, &identity, &requests);
                    self.keep_name(&session, &identity);
                }
            }
        }
    }

    /// A log that is read differently has other ids than those that were forgotten, but its times are the same.
    fn cutoff_of(&self, session: &Transcript, identity: &Identity, keys: &[Key]) -> Option<Micros> {
        // Forgetting by age does not bar the old logs that the store never had.
        let was_stored = identity.events.iter().any(|(id, _)| self.index.is_forgotten(id));
        (keys.iter().map(|&key| Subject::Session(key)))
            .chain(session.name.as_deref().map(Subject::Name))
            .chain(was_stored.then_some(Subject::Everything))
            .filter_map(|subject| self.cutoffs.of(subject))
            .max()
    }

    fn was_forgotten(&self, at: Option<SystemTime>) -> bool {
        at.is_some_and(|at| Some(micros(at)) <= self.forgotten_until)
    }

    /// Adds the events after the last one that the store has by its time. Returns `None` if it has none of them.
    fn continue_by_time(&mut self, session: &Transcript, keys: &[Key], requests: &[String]) -> Option<()> {
        let (times, events) = (self.index.times.as_ref()?, TimedEvent::all_of(session)?);
        let (key, shared) = times.last_shared(session, keys, &events)?;
        let appended = events.iter().rposition(|event| self.index.has(&event.id(&key)));
        let (stored, new) = events.split_at(shared.max(appended.unwrap_or(0)) + 1);
        let end = self.index.end_of(&key)?;
        for event in stored {
            match (event.call, event.id(&key)) {
                // The store has this call, so it is at most amended, and its place is not used.
                (Some(call), id) if self.index.has(&id) => self.add_call(call, id, key, end.place, None),
                (call, _) => self.learned.known += u64::from(call.is_some()),
            }
        }
        // If the stored session ends with an event that this reading lacks, the next call did not follow it.
        let mut gap = (end.at != stored.last()?.at).then_some(Link::AfterGap);
        let mut numbering = Numbering::after(end.place, end.last_step);
        for event in new {
            let id = event.id(&key);
            if let Some(call) = event.call {
                self.add_call(
                    call,
                    id,
                    key,
                    numbering.next_call(gap.take().unwrap_or(call.link)),
                    None,
                );
            } else if !self.index.knows(&id) {
                self.push(&Record::Turn(TurnRecord {
                    id,
                    at: event.at,
                    session: key,
                    turn: numbering.next_turn().turn,
                    name: None,
                    request: &requests[event.turn],
                }));
            }
        }
        Some(())
    }

    fn add_pair(&mut self, pair: &Pair) {
        if let Some(id) = new_pair_id(pair, self.index) {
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
        let name = session.name.as_deref().map(stored_name);
        let mut events = identity.events.iter().copied();
        let mut times: Vec<_> = session.calls().filter_map(|call| call.at).collect();
        times.sort_unstable();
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
                let later = call
                    .at
                    .and_then(|at| times.get(times.partition_point(|&time| time <= at)));
                self.add_call(call, id, identity.key, place, later.copied().map(micros));
            }
        }
    }

    /// A store may lack the tombstone of a forgotten session's name. `forget` needs it to find the new events.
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

    /// `next` is the time of the session's next later call.
    fn add_call(&mut self, call: &Call, id: Id, session: Key, place: Place, next: Option<Micros>) {
        if self.was_forgotten(call.at) && !self.index.has(&id) {
            self.learned.known += 1;
            return;
        }
        let index = &mut *self.index;
        if call.id.is_none()
            && !index.knows(&id)
            && (index.relayed.contains(&id) || index.recorded.claim(call, next))
        {
            index.relayed.insert(id);
            self.learned.known += 1;
            return;
        }
        let call = CallRecord {
            id,
            at: self.time(call.at),
            session,
            place,
            tool: &stored_name(&call.tool),
            failed: !call.succeeded(),
            placement: encode_placement(call.placement),
        };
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
