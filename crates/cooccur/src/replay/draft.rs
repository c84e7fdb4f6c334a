//! An episode without its text: small enough to keep for many more sessions than the window holds.

use std::sync::Arc;

use crate::model::codec::{Decode, Encode};
use crate::model::episode::{EPISODE_STEPS, Episode, NameId, PastCall, PastTurn};
use crate::model::time::Micros;
use crate::model::transcript::Link;

/// Bounds an episode whose turns have no calls, or whose steps are wide.
const MAX_TURNS: u32 = 128;
const MAX_ITEMS: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Encode, Decode)]
pub(super) enum Item {
    /// Its request has `len` bytes, in the frame at `offset`.
    Turn { offset: u64, len: u32 },
    Call {
        tool: NameId,
        failed: bool,
        together: bool,
        after_gap: bool,
    },
}

impl Item {
    /// Stands in for a turn that was forgotten or lost while its calls were not.
    pub(super) const MISSING_TURN: Self = Self::Turn { offset: 0, len: 0 };
}

#[derive(Debug, Clone, Encode, Decode)]
pub(super) struct Draft {
    pub(super) part: u32,
    /// Starts with a turn.
    pub(super) items: Vec<Item>,
    pub(super) last_at: Micros,
    pub(super) request_bytes: u64,
    turns: u32,
    steps: u32,
}

impl Draft {
    pub(super) fn new(part: u32) -> Self {
        Self {
            part,
            items: Vec::new(),
            last_at: Micros::MIN,
            request_bytes: 0,
            turns: 0,
            steps: 0,
        }
    }

    pub(super) fn push(&mut self, item: Item, at: Micros) {
        match item {
            Item::Turn { len, .. } => {
                self.turns += 1;
                self.request_bytes += u64::from(len);
            }
            Item::Call { together, .. } => self.steps += u32::from(!together),
        }
        self.items.push(item);
        self.last_at = self.last_at.max(at);
    }

    pub(super) fn has_calls(&self) -> bool {
        self.steps > 0
    }

    pub(super) fn has_room_for_step(&self) -> bool {
        self.steps < EPISODE_STEPS && self.items.len() < MAX_ITEMS
    }

    pub(super) fn has_room_for_turn(&self) -> bool {
        self.has_room_for_step() && self.turns < MAX_TURNS
    }

    pub(super) fn last_turn(&self) -> Item {
        self.items
            .iter()
            .copied()
            .rfind(|item| matches!(item, Item::Turn { .. }))
            .unwrap_or(Item::MISSING_TURN)
    }

    /// Whether this draft can replace `old` without freeing room in the window.
    pub(super) fn covers(&self, old: &Self) -> bool {
        self.items.len() >= old.items.len()
            && self.request_bytes >= old.request_bytes
            && self.last_at >= old.last_at
    }

    pub(super) fn tools(&self) -> impl Iterator<Item = NameId> {
        self.items.iter().filter_map(|item| {
            if let Item::Call { tool, .. } = item {
                Some(*tool)
            } else {
                None
            }
        })
    }

    /// Where each turn's request is in the log, and its length.
    pub(super) fn requests(&self) -> impl Iterator<Item = (u64, u32)> {
        self.items.iter().filter_map(|item| match *item {
            Item::Turn { offset, len } => Some((offset, len)),
            Item::Call { .. } => None,
        })
    }

    pub(super) fn episode(&self, session: u64, mut requests: impl Iterator<Item = Arc<str>>) -> Episode {
        let mut turns: Vec<PastTurn> = Vec::new();
        for item in &self.items {
            match (*item, turns.last_mut()) {
                (
                    Item::Call {
                        tool,
                        failed,
                        together,
                        after_gap,
                    },
                    Some(turn),
                ) => {
                    let link = match (together, after_gap) {
                        (true, _) => Link::Together,
                        (_, true) => Link::AfterGap,
                        _ => Link::Next,
                    };
                    turn.calls.push(PastCall { tool, failed, link });
                }
                _ => turns.push(PastTurn {
                    request: requests.next().unwrap_or_default(),
                    calls: Vec::new(),
                }),
            }
        }
        Episode {
            session,
            part: self.part,
            turns,
        }
    }
}
