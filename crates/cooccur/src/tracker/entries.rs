//! Reads a store back as whole sessions.

use std::ops::ControlFlow;

use hashbrown::HashMap;

use crate::error::StoreError;
use crate::log::frame::HEADER_LEN;
use crate::log::record::{Place, Record, decode_placement};
use crate::log::renames::Renames;
use crate::log::session::SessionRecords;
use crate::log::view::View;
use crate::model::ids::{EventId, Id, Key, SessionKey};
use crate::model::time::system_time;
use crate::model::transcript::{Call, Entry, Link, Outcome, Pair, Transcript, Turn};
use crate::tracker::CoOccurrenceTracker;

impl CoOccurrenceTracker {
    /// Visits every session and pair, in the order in which they ended, until `visit` breaks.
    ///
    /// Tools go by their present names. Learning the entries into an empty store gives the same
    /// history, and learning them into this one adds nothing. Only sessions that overlap are held in
    /// memory together, and writers are not held up.
    ///
    /// # Errors
    ///
    /// If the store cannot be read.
    pub fn for_each_entry(&self, mut visit: impl FnMut(Entry) -> ControlFlow<()>) -> Result<(), StoreError> {
        let Some(view) = self.shared.log.view()? else {
            return Ok(());
        };
        let LogOutline {
            session_ends,
            renames,
            end,
        } = LogOutline::of(&view)?;
        let mut session_ends = session_ends.into_iter().map(|(_, offset)| offset).peekable();
        let mut open: HashMap<Key, SessionRecords> = HashMap::new();
        let mut scanner = view.scan(HEADER_LEN..end);
        while let Some(batch) = scanner.next_batch()? {
            for (frame, record) in batch.records() {
                let entry = if let Some(key) = record.session() {
                    open.entry(key).or_default().push(frame);
                    // A session's last record is missed only if its frame was damaged between the two passes.
                    while session_ends.next_if(|&end| end < frame.offset).is_some() {}
                    if session_ends.next_if_eq(&frame.offset).is_none() {
                        continue;
                    }
                    let records = open.remove(&key);
                    records
                        .and_then(|records| transcript(key, &records, &renames))
                        .map(Entry::Session)
                } else if let Record::Pair(pair) = record {
                    let [before, after] =
                        [pair.before, pair.after].map(|name| renames.resolve(name, pair.at));
                    let (at, id) = (Some(system_time(pair.at)), event_id(pair.id));
                    Some(Entry::Pair(Pair {
                        at,
                        id,
                        ..Pair::new(before, after)
                    }))
                } else {
                    None
                };
                if entry.is_some_and(|entry| visit(entry).is_break()) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

/// What a first pass over the log finds out.
struct LogOutline {
    /// The offset of each session's last record, in rising order.
    session_ends: Vec<(Key, u64)>,
    renames: Renames,
    end: u64,
}

impl LogOutline {
    fn of(view: &View) -> Result<Self, StoreError> {
        let (mut ends, mut renames) = (SessionEnds::default(), Renames::default());
        let end = view.for_each(view.all(), |frame, record| match (record.session(), record) {
            (Some(key), _) => ends.note(key, frame.offset),
            (_, Record::Rename(rename)) => {
                renames.insert(&rename);
            }
            _ => {}
        })?;
        let mut session_ends = ends.finish();
        session_ends.sort_unstable_by_key(|&(_, offset)| offset);
        Ok(Self {
            session_ends,
            renames,
            end,
        })
    }
}

/// A shorter list is not worth sorting before it is complete.
const MIN_ENDS_TO_COMPACT: usize = 1 << 20;

/// The last offset of each session. A list takes half the memory of a hash table at its peak.
#[derive(Default)]
pub(crate) struct SessionEnds {
    ends: Vec<(Key, u64)>,
    distinct: usize,
}

impl SessionEnds {
    pub(crate) fn note(&mut self, key: Key, offset: u64) {
        match self.ends.last_mut() {
            Some(last) if last.0 == key => last.1 = offset,
            _ => self.ends.push((key, offset)),
        }
        if self.ends.len() > 2 * self.distinct + MIN_ENDS_TO_COMPACT {
            self.compact();
        }
    }

    pub(crate) fn finish(mut self) -> Vec<(Key, u64)> {
        self.compact();
        self.ends
    }

    fn compact(&mut self) {
        self.ends
            .sort_unstable_by_key(|&(key, offset)| (u64::from_ne_bytes(key), std::cmp::Reverse(offset)));
        self.ends.dedup_by_key(|(key, _)| *key);
        self.distinct = self.ends.len();
    }
}

fn event_id(id: Id) -> Option<EventId> {
    Some(EventId(u128::from_be_bytes(id)))
}

fn transcript(key: Key, records: &SessionRecords, renames: &Renames) -> Option<Transcript> {
    let mut session = Transcript {
        key: Some(SessionKey(u64::from_be_bytes(key))),
        ..Transcript::default()
    };
    let (mut last, mut last_step): (Option<Place>, u32) = (None, 0);
    for (_, record) in records.ordered(u64::MAX).events {
        match record {
            Record::Turn(turn) => {
                session.name = session.name.or(turn.name.map(str::to_owned));
                let (at, id) = (Some(system_time(turn.at)), event_id(turn.id));
                session.turns.push(Turn {
                    at,
                    id,
                    ..Turn::new(turn.request)
                });
            }
            Record::Call(call) => {
                let in_turn = last.filter(|last| last.turn == call.place.turn);
                if in_turn.is_none() {
                    session.turns.push(Turn::default());
                }
                let link = match in_turn {
                    Some(last) if last.step == call.place.step => Link::Together,
                    _ if last_step.checked_add(1) == Some(call.place.step) => Link::Next,
                    _ => Link::AfterGap,
                };
                last_step = call.place.step;
                session.turns.last_mut()?.calls.push(Call {
                    outcome: if call.failed { Outcome::Failed } else { Outcome::Ok },
                    link,
                    placement: decode_placement(call.placement),
                    at: Some(system_time(call.at)),
                    id: event_id(call.id),
                    ..Call::from(renames.resolve(call.tool, call.at))
                });
            }
            _ => {}
        }
        last = record.place();
    }
    (!session.turns.is_empty()).then_some(session)
}
