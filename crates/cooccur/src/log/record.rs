//! The kinds of record. Their fields are the file format: add kinds, never fields.

use super::cutoffs::Cutoff;
use super::frame::{self, MAX_PAYLOAD};
use crate::model::codec::{self, BorrowDecode, Decode, Encode};
use crate::model::ids::{Id, Key, derived_id, fresh_id};
use crate::model::time::Micros;
use crate::model::transcript::Placement;
use crate::privacy::pseudonym::pseudonym;

/// Keeps a tombstone well inside a frame.
const IDS_PER_TOMBSTONE: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Encode, BorrowDecode)]
pub(crate) struct TurnRecord<'a> {
    pub(crate) id: Id,
    pub(crate) at: Micros,
    pub(crate) session: Key,
    pub(crate) turn: u32,
    /// Only a session's first turn carries its name. It is written as a pseudonym, but version 0.1 wrote it as given.
    pub(crate) name: Option<&'a str>,
    pub(crate) request: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Encode, BorrowDecode)]
pub(crate) struct CallRecord<'a> {
    pub(crate) id: Id,
    pub(crate) at: Micros,
    pub(crate) session: Key,
    pub(crate) place: Place,
    pub(crate) tool: &'a str,
    pub(crate) failed: bool,
    /// 0 where no shortlist is known, 1 for a miss, and otherwise the rank plus 1.
    pub(crate) placement: u32,
}

/// Where an event stands in its session. Sorting by it gives the order of events.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub(crate) struct Place {
    pub(crate) turn: u32,
    /// Counted from 1 through the whole session; a skipped number is a gap. 0 is the turn itself.
    pub(crate) step: u32,
    /// Counted from 0 within the step.
    pub(crate) index: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Encode, BorrowDecode)]
pub(crate) struct PairRecord<'a> {
    pub(crate) id: Id,
    pub(crate) at: Micros,
    pub(crate) before: &'a str,
    pub(crate) after: &'a str,
}

/// Says that a call which was stored as successful failed.
#[derive(Debug, Clone, Copy, PartialEq, Encode, Decode)]
pub(crate) struct Amendment {
    pub(crate) id: Id,
    pub(crate) at: Micros,
    pub(crate) session: Key,
    pub(crate) call: Id,
}

/// Keeps forgotten events from being learned or synced again.
#[derive(Debug, Clone, PartialEq, Encode, Decode)]
pub(crate) struct Tombstone {
    pub(crate) id: Id,
    pub(crate) at: Micros,
    /// Whether a sync passes it on.
    pub(crate) fleet: bool,
    pub(crate) events: Vec<Id>,
}

/// Gives what `old` did up to this time to `new`.
#[derive(Debug, Clone, Copy, PartialEq, Encode, BorrowDecode)]
pub(crate) struct RenameRecord<'a> {
    pub(crate) id: Id,
    pub(crate) at: Micros,
    pub(crate) old: &'a str,
    pub(crate) new: &'a str,
}

/// The size of the list that one model call got. Ranking does not read it.
#[derive(Debug, Clone, Copy, PartialEq, Encode, Decode)]
pub(crate) struct ListRecord {
    pub(crate) id: Id,
    pub(crate) at: Micros,
    pub(crate) session: Key,
    /// The conversation's first session, which differs from `session` after a restart.
    pub(crate) task: Key,
    pub(crate) tools: u64,
    pub(crate) tokens: u64,
    pub(crate) catalog_tokens: u64,
    pub(crate) searches: u64,
    pub(crate) shadow: bool,
}

/// The tokens that a provider reported for one model call. Ranking does not read it.
#[derive(Debug, Clone, Copy, PartialEq, Encode, Decode)]
pub(crate) struct UsageRecord {
    pub(crate) id: Id,
    pub(crate) at: Micros,
    pub(crate) session: Key,
    pub(crate) task: Key,
    pub(crate) call: BilledCall,
}

/// One model call's tokens, and the prices that held for it. It has no names and no words.
#[derive(Debug, Clone, Copy, Default, PartialEq, Encode, Decode)]
#[allow(missing_docs, reason = "docs/read-the-store.md names each field")]
pub struct BilledCall {
    pub fresh: u64,
    pub cached: u64,
    pub written: u64,
    pub output: u64,
    /// In millionths of a plain input token's price.
    pub cached_price: u64,
    pub written_price: u64,
    /// Millionths of a dollar for a million plain input tokens, or 0 if that is not known.
    pub dollar_price: u64,
    /// The tokens of the routed tools in the prompt, and of all that the conversation may use.
    pub tool_tokens: u64,
    pub catalog_tokens: u64,
    /// The request's tools differed from those of the request before it.
    pub changed_tools: bool,
    pub follows_search: bool,
    /// The model was given every tool.
    pub unrouted: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Record<'a> {
    Turn(TurnRecord<'a>),
    Call(CallRecord<'a>),
    Pair(PairRecord<'a>),
    Amendment(Amendment),
    Tombstone(Tombstone),
    Rename(RenameRecord<'a>),
    List(ListRecord),
    Usage(UsageRecord),
    Cutoff(Cutoff),
    /// From a later release. Every kind starts with its id, so it can be kept and passed on.
    Unknown(Id),
}

impl<'a> Record<'a> {
    pub(crate) fn decode(payload: &'a [u8]) -> Option<Self> {
        fn fields<'a, T: BorrowDecode<'a, ()>>(bytes: &'a [u8]) -> Option<T> {
            codec::decode::<T, { 2 * MAX_PAYLOAD }>(bytes)
        }
        let (kind, bytes) = payload.split_first()?;
        match kind {
            1 => fields(bytes).map(Self::Turn),
            2 => fields(bytes)
                .filter(|call: &CallRecord| call.place.step > 0)
                .map(Self::Call),
            3 => fields(bytes).map(Self::Pair),
            4 => fields(bytes).map(Self::Amendment),
            5 => fields(bytes).map(Self::Tombstone),
            6 => fields(bytes).map(Self::Rename),
            7 => fields(bytes).map(Self::List),
            8 => fields(bytes).map(Self::Usage),
            9 => fields(bytes).map(Self::Cutoff),
            _ => bytes.first_chunk().copied().map(Self::Unknown),
        }
    }

    /// Appends the record in its frame.
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        fn framed(kind: u8, fields: &impl Encode, out: &mut Vec<u8>) {
            frame::enclose(out, |out| {
                out.push(kind);
                codec::encode(fields, out);
            });
        }
        match self {
            Self::Turn(turn) => {
                let name = turn.name.map(pseudonym);
                let name = name.as_deref();
                framed(1, &TurnRecord { name, ..*turn }, out);
            }
            Self::Call(call) => framed(2, call, out),
            Self::Pair(pair) => framed(3, pair, out),
            Self::Amendment(amendment) => framed(4, amendment, out),
            Self::Tombstone(tombstone) => framed(5, tombstone, out),
            Self::Rename(rename) => framed(6, rename, out),
            Self::List(list) => framed(7, list, out),
            Self::Usage(usage) => framed(8, usage, out),
            Self::Cutoff(cutoff) => framed(9, cutoff, out),
            Self::Unknown(id) => framed(u8::MAX, id, out),
        }
    }

    pub(crate) fn id(&self) -> Id {
        match self {
            Self::Turn(TurnRecord { id, .. })
            | Self::Call(CallRecord { id, .. })
            | Self::Pair(PairRecord { id, .. })
            | Self::Amendment(Amendment { id, .. })
            | Self::Tombstone(Tombstone { id, .. })
            | Self::Rename(RenameRecord { id, .. })
            | Self::List(ListRecord { id, .. })
            | Self::Usage(UsageRecord { id, .. })
            | Self::Cutoff(Cutoff { id, .. })
            | Self::Unknown(id) => *id,
        }
    }

    /// The session whose requests and calls it is part of.
    pub(crate) fn session(&self) -> Option<Key> {
        match self {
            Self::Turn(TurnRecord { session, .. })
            | Self::Call(CallRecord { session, .. })
            | Self::Amendment(Amendment { session, .. }) => Some(*session),
            _ => None,
        }
    }

    /// Of any record that tells of a session, its lists and usages included.
    pub(crate) fn session_and_time(&self) -> Option<(Key, Micros)> {
        match *self {
            Self::Turn(TurnRecord { session, at, .. })
            | Self::Call(CallRecord { session, at, .. })
            | Self::Amendment(Amendment { session, at, .. })
            | Self::List(ListRecord { session, at, .. })
            | Self::Usage(UsageRecord { session, at, .. }) => Some((session, at)),
            _ => None,
        }
    }

    /// Where a turn or a call stands in its session.
    pub(crate) fn place(&self) -> Option<Place> {
        match self {
            Self::Turn(turn) => Some(Place {
                turn: turn.turn,
                ..Place::default()
            }),
            Self::Call(call) => Some(call.place),
            _ => None,
        }
    }
}

impl Amendment {
    /// Its id follows from the call's, so that every host makes the same one.
    pub(crate) fn of(call: &CallRecord) -> Self {
        Self {
            id: derived_id(&[b"amendment", &call.id]),
            at: call.at,
            session: call.session,
            call: call.id,
        }
    }
}

impl Tombstone {
    /// Appends as many tombstones as these events need.
    pub(crate) fn encode_all(events: &[Id], at: Micros, out: &mut Vec<u8>) {
        for events in events.chunks(IDS_PER_TOMBSTONE) {
            Record::Tombstone(Self {
                id: fresh_id(),
                at,
                fleet: true,
                events: events.to_vec(),
            })
            .encode(out);
        }
    }

    /// Stands for the name of a session whose first turn is gone, so that the rest can be found by it.
    ///
    /// It lists no event. Its id is a hash of the name with the key, and so says nothing of the name
    /// to someone who has no other event of that session.
    pub(crate) fn of_name(name: &str, session: Key, at: Micros, fleet: bool) -> Self {
        Self {
            id: Self::id_of_name(&pseudonym(name), session),
            at,
            fleet,
            events: Vec::new(),
        }
    }

    pub(crate) fn id_of_name(name: &str, session: Key) -> Id {
        derived_id(&[b"name", name.as_bytes(), &session])
    }
}

pub(crate) fn encode_placement(placement: Placement) -> u32 {
    match placement {
        Placement::Unknown => 0,
        Placement::Missed => 1,
        Placement::Rank(rank) => rank.max(1).saturating_add(1),
    }
}

pub(crate) fn decode_placement(number: u32) -> Placement {
    match number {
        0 => Placement::Unknown,
        1 => Placement::Missed,
        _ => Placement::Rank(number - 1),
    }
}
