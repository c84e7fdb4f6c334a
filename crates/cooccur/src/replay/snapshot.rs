//! A replay saved part of the way, so that opening a store does not depend on its length.

use super::sessions::Session;
use super::window::{Rank, Slot};
use super::{Bounds, Foresight, Replay};
use crate::codec::{self, Decode, Encode};
use crate::error::Damage;
use crate::history::counts::{Counts, ToolCounts};
use crate::ids::Id;
use crate::log::side::MAX_LEN;
use crate::log::view::{Mark, View};
use crate::renames::Renames;

pub(super) const FILE: &str = "snapshot.cache";

/// Change this whenever the layout, the bounds or the meaning of anything in a snapshot changes.
const LAYOUT: &[u8] = b"toolcue snapshot 1\n";

#[derive(Encode, Decode)]
struct Snapshot {
    mark: Mark,
    tools: Vec<ToolCounts>,
    renames: Renames,
    sessions: Vec<(u64, Session)>,
    growth: usize,
    slots: Vec<(u64, Slot)>,
    floor: Option<Rank>,
    headless: Vec<u64>,
    amended_absent: Vec<Id>,
    damage: Vec<(u64, u64)>,
}

pub(super) fn encode(replay: &Replay, tools: Vec<ToolCounts>, mark: Mark) -> Vec<u8> {
    let snapshot = Snapshot {
        mark,
        tools,
        renames: replay.foresight.renames.clone(),
        sessions: replay.sessions.by_key.iter().map(|(&key, session)| (key, session.clone())).collect(),
        growth: replay.sessions.growth,
        slots: replay.window.slots.iter().map(|(id, slot)| (id.0, slot.clone())).collect(),
        floor: replay.window.floor,
        headless: replay.headless.iter().copied().collect(),
        amended_absent: replay.amended_absent.iter().copied().collect(),
        damage: replay.damage.iter().map(|damage| (damage.offset, damage.length)).collect(),
    };
    let mut bytes = LAYOUT.to_vec();
    codec::encode(&snapshot, &mut bytes);
    bytes
}

/// `None` unless this is a sound snapshot of that very log.
pub(super) fn decode(bytes: Vec<u8>, view: &View, bounds: Bounds) -> Option<(Replay, Counts)> {
    let snapshot = codec::decode::<Snapshot, MAX_LEN>(bytes.strip_prefix(LAYOUT)?)?;
    drop(bytes);
    let names = snapshot.tools.len();
    let followers = snapshot.tools.iter().flat_map(|tool| &tool.followers).map(|&(tool, _)| tool);
    let mut tools = followers.chain(snapshot.slots.iter().flat_map(|(_, slot)| slot.draft.tools()));
    let is_sound = tools.all(|tool| (tool as usize) < names)
        && snapshot.sessions.iter().all(|(_, session)| session.chain.is_sound(names));
    drop(tools);
    if !is_sound || !view.holds(&snapshot.mark).ok()? {
        return None;
    }
    let mut replay = Replay::new(bounds, Foresight { renames: snapshot.renames, ..Foresight::default() });
    replay.offset = snapshot.mark.offset;
    replay.sessions.by_key = snapshot.sessions.into_iter().collect();
    replay.sessions.growth = snapshot.growth;
    for (session, slot) in snapshot.slots {
        replay.window.insert(session, slot);
    }
    replay.window.floor = snapshot.floor;
    replay.headless = snapshot.headless.into_iter().collect();
    replay.amended_absent = snapshot.amended_absent.into_iter().collect();
    replay.damage = snapshot.damage.into_iter().map(|(offset, length)| Damage { offset, length }).collect();
    Some((replay, Counts::new(snapshot.tools, None)))
}
