//! A replay saved part of the way, so that opening a store does not depend on its length.

use super::bounds::Bounds;
use super::sessions::Session;
use super::window::Slot;
use super::{Replay, ReplayHints};
use crate::error::Damage;
use crate::history::counts::{Counts, Tables};
use crate::history::predecessor::Predecessor;
use crate::history::recent::Rank;
use crate::log::renames::Renames;
use crate::log::side::MAX_LEN;
use crate::log::view::{Mark, View};
use crate::model::codec::{self, Decode, Encode};
use crate::model::ids::Id;

pub(super) const FILE: &str = "snapshot.cache";

/// Change this whenever the layout, the bounds or the meaning of anything in a snapshot changes.
const LAYOUT: &[u8] = b"toolcue snapshot 5\n";

#[derive(Encode, Decode)]
struct Snapshot {
    mark: Mark,
    tables: Tables,
    renames: Renames,
    sessions: Vec<(u64, Session)>,
    slots: Vec<(u64, Slot)>,
    floor: Option<Rank>,
    aged: Option<Rank>,
    lacking_first_turn: Vec<u64>,
    amended_absent: Vec<Id>,
    damage: Vec<(u64, u64)>,
}

pub(super) fn encode(replay: &Replay, tables: Tables, mark: Mark) -> Vec<u8> {
    let snapshot = Snapshot {
        mark,
        tables,
        renames: replay.hints.renames.clone(),
        sessions: replay
            .sessions
            .iter()
            .map(|(key, session)| (key, session.clone()))
            .collect(),
        slots: replay
            .window
            .slots
            .iter()
            .map(|(id, slot)| (id.0, slot.clone()))
            .collect(),
        floor: replay.window.floor,
        aged: replay.window.aged,
        lacking_first_turn: replay.lacking_first_turn.iter().copied().collect(),
        amended_absent: replay.amended_absent.iter().copied().collect(),
        damage: replay
            .damage
            .iter()
            .map(|damage| (damage.offset, damage.length))
            .collect(),
    };
    let mut bytes = LAYOUT.to_vec();
    codec::encode(&snapshot, &mut bytes);
    bytes
}

/// `None` unless this is a sound snapshot of that very log.
pub(super) fn decode(bytes: Vec<u8>, view: &View, bounds: Bounds) -> Option<(Replay, Counts)> {
    let snapshot = codec::decode::<Snapshot, MAX_LEN>(bytes.strip_prefix(LAYOUT)?)?;
    drop(bytes);
    let tables = &snapshot.tables;
    let is_sound = tables.is_sound()
        && snapshot
            .slots
            .iter()
            .flat_map(|(_, slot)| slot.draft.tools())
            .all(|tool| tables.has(Predecessor::Tool(tool)))
        && snapshot
            .sessions
            .iter()
            .all(|(_, session)| session.chain.is_sound(tables));
    if !is_sound || !view.holds(&snapshot.mark).ok()? {
        return None;
    }
    let mut replay = Replay::new(
        bounds,
        ReplayHints {
            renames: snapshot.renames,
            ..ReplayHints::default()
        },
    );
    replay.offset = snapshot.mark.offset;
    for (key, session) in snapshot.sessions {
        replay.sessions.insert(key, session);
    }
    replay.window.aged = snapshot.aged;
    for (session, slot) in snapshot.slots {
        replay.window.insert(session, slot);
    }
    replay.window.floor = snapshot.floor;
    replay.lacking_first_turn = snapshot.lacking_first_turn.into_iter().collect();
    replay.amended_absent = snapshot.amended_absent.into_iter().collect();
    replay.damage = snapshot
        .damage
        .into_iter()
        .map(|(offset, length)| Damage { offset, length })
        .collect();
    Some((replay, Counts::new(snapshot.tables, None)))
}
