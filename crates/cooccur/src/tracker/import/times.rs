//! Recognises a stored session by its name and the times of its events.
//!
//! Ids follow from requests and tool names, so they change when a reader is corrected, or when a later line of a
//! log changes how an earlier one is read. The times in the log stay the same.

use hashbrown::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::log::record::Record;
use crate::model::ids::{Id, Key, derived_id};
use crate::model::time::{Micros, micros};
use crate::model::transcript::{Call, Transcript};
use crate::privacy::pseudonym::pseudonym;

const MINUTE: Micros = 60_000_000;

/// A turn or a call of a log that gives times.
pub(super) struct TimedEvent<'a> {
    /// The position of its turn in the transcript.
    pub(super) turn: usize,
    /// `None` for the turn itself.
    pub(super) call: Option<&'a Call>,
    pub(super) at: Micros,
    /// How many earlier events of its kind have the same time.
    ties: u32,
}

impl<'a> TimedEvent<'a> {
    /// The events of a session in order, or `None` if one of its calls has no time.
    pub(super) fn all_of(session: &'a Transcript) -> Option<Vec<Self>> {
        let (mut events, mut seen) = (Vec::new(), HashMap::new());
        let mut push = |turn, call: Option<&'a Call>, at| {
            let count = seen.entry((call.is_some(), at)).or_insert(0);
            events.push(Self {
                turn,
                call,
                at,
                ties: *count,
            });
            *count += 1;
        };
        for (number, turn) in session.turns.iter().enumerate() {
            if let Some(at) = turn.at.or_else(|| turn.calls.first()?.at) {
                push(number, None, micros(at));
            }
            for call in &turn.calls {
                push(number, Some(call), micros(call.at?));
            }
        }
        Some(events)
    }

    pub(super) fn id(&self, session: &Key) -> Id {
        let kind = if self.call.is_some() { b"call" } else { b"turn" };
        derived_id(&[session, kind, &self.at.to_le_bytes(), &self.ties.to_le_bytes()])
    }
}

/// When the stored events happened.
#[derive(Default)]
pub(super) struct Times {
    /// The hash of each session's name, or of its key if it has no name, and its position in `keys`.
    sessions: HashMap<Key, (u64, u32)>,
    keys: Vec<Key>,
    /// For each [`moment`], the position of its session in `keys` and the number of events at it.
    moments: HashMap<u64, (u32, u32)>,
    /// For the [`opening`] of each session, its hash in `sessions`.
    openings: HashMap<u64, u64>,
}

/// A session's first call, which a copy under another name has too.
fn opening(tool: &str, at: Micros) -> u64 {
    xxh3_64_with_seed(tool.as_bytes(), at as u64)
}

fn moment(session: u64, is_call: bool, at: Micros) -> u64 {
    xxh3_64_with_seed(&at.to_le_bytes(), session ^ u64::from(is_call))
}

impl Times {
    pub(super) fn note(&mut self, record: &Record<'_>) {
        let (key, name, is_call, at) = match record {
            Record::Turn(turn) => (turn.session, turn.name, false, turn.at),
            Record::Call(call) => (call.session, None, true, call.at),
            _ => return,
        };
        let (session, number) = *self.sessions.entry(key).or_insert_with(|| {
            self.keys.push(key);
            (
                name.map_or_else(|| xxh3_64(&key), |name| xxh3_64(pseudonym(name).as_bytes())),
                self.keys.len() as u32 - 1,
            )
        });
        if let Record::Call(call) = record
            && (call.place.step, call.place.index) == (1, 0)
        {
            self.openings.entry(opening(call.tool, at)).or_insert(session);
        }
        self.moments
            .entry(moment(session, is_call, at))
            .or_insert((number, 0))
            .1 += 1;
    }

    /// The stored session that shares a time with these events, and the position of the last event that it has.
    pub(super) fn last_shared(
        &self,
        session: &Transcript,
        keys: &[Key],
        events: &[TimedEvent],
    ) -> Option<(Key, usize)> {
        let by_name = (session.name.as_deref()).map(|name| xxh3_64(pseudonym(name).as_bytes()));
        let by_key = keys.iter().map(|key| xxh3_64(key));
        let first_call = session.calls().next().filter(|_| session.may_be_copy);
        let original = first_call.and_then(|call| self.openings.get(&opening(&call.tool, micros(call.at?))));
        by_name
            .into_iter()
            .chain(by_key)
            .chain(original.copied())
            .find_map(|session| {
                let mut shared = events.iter().enumerate().rev().filter_map(|(position, event)| {
                    let (number, count) =
                        self.moments
                            .get(&moment(session, event.call.is_some(), event.at))?;
                    (event.ties < *count).then_some((self.keys[*number as usize], position))
                });
                // Different sessions can share a name and a date or a minute, so only a finer time is evidence.
                shared
                    .clone()
                    .find(|&(_, position)| events[position].at % MINUTE != 0)?;
                shared.next()
            })
    }
}
