//! Walks one session in order, counting what follows what and cutting it into episodes.

use super::draft::{Draft, Item};
use crate::history::counts::{Counts, Tables};
use crate::history::predecessor::Predecessor;
use crate::history::sign::Sign;
use crate::log::numbering::MAX_STEP_CALLS;
use crate::log::record::{CallRecord, Place, Record, TurnRecord};
use crate::log::renames::Renames;
use crate::model::codec::{Decode, Encode};
use crate::model::episode::NameId;

/// All that is needed of a session's past to take in its next event.
#[derive(Debug, Clone, Encode, Decode)]
pub(super) struct Chain {
    /// The place of the latest event.
    place: Option<Place>,
    /// The step of the latest call.
    step: u32,
    /// What the current step's calls follow, and how many times: the latest step with a success.
    earlier: Vec<(Predecessor, u32)>,
    /// The successful calls of the current step.
    current: Vec<NameId>,
    pub(super) draft: Draft,
}

impl Chain {
    pub(super) fn new() -> Self {
        Self {
            place: None,
            step: 0,
            earlier: Vec::new(),
            current: Vec::new(),
            draft: Draft::new(0),
        }
    }

    pub(super) fn comes_before(&self, place: Place) -> bool {
        self.place < Some(place)
    }

    /// Whether a chain read from a snapshot can be used with these counts.
    pub(super) fn is_sound(&self, tables: &Tables) -> bool {
        let mut tools = self.current.iter().copied().chain(self.draft.tools());
        tools.all(|tool| tables.has(Predecessor::Tool(tool)))
            && self.earlier.iter().all(|&(before, _)| tables.has(before))
    }

    /// Takes in the next turn or call, and returns the episode that it closes, if any.
    pub(super) fn push(
        &mut self,
        (offset, record): (u64, &Record),
        renames: &Renames,
        counts: &mut Counts,
        sign: Sign,
    ) -> Option<Draft> {
        let closed = match record {
            Record::Turn(turn) => self.push_turn(offset, turn),
            Record::Call(call) => {
                let tool = counts.intern(renames.resolve(call.tool, call.at));
                self.push_call(tool, call, counts, sign)
            }
            _ => return None,
        };
        self.place = record.place();
        closed
    }

    fn push_turn(&mut self, offset: u64, turn: &TurnRecord) -> Option<Draft> {
        let closed = (!self.draft.has_room_for_turn()).then(|| self.close());
        self.draft.push(
            Item::Turn {
                offset,
                len: turn.request.len() as u32,
            },
            turn.at,
        );
        closed
    }

    fn push_call(
        &mut self,
        tool: NameId,
        call: &CallRecord,
        counts: &mut Counts,
        sign: Sign,
    ) -> Option<Draft> {
        let same_turn = self.place.is_some_and(|place| place.turn == call.place.turn);
        let together = same_turn && self.place.is_some_and(|place| place.step == call.place.step);
        let gap = !together && self.step.checked_add(1) != Some(call.place.step);
        self.step = call.place.step;

        if gap {
            self.earlier.clear();
            self.current.clear();
        } else if !together && !self.current.is_empty() {
            counts.predecessors(&mut self.current, &mut self.earlier);
            self.current.clear();
        }
        counts.count_call(tool, call, sign);
        if !call.failed {
            for &(before, times) in &self.earlier {
                counts.count_pair(before, tool, times, call.at, sign);
            }
            if self.current.len() < MAX_STEP_CALLS as usize {
                self.current.push(tool);
            }
        }

        let fits = if same_turn {
            together || self.draft.has_room_for_step()
        } else {
            self.draft.has_room_for_turn()
        };
        let closed = (!fits).then(|| self.close());
        match &closed {
            _ if !same_turn => self.draft.push(Item::MISSING_TURN, call.at),
            Some(closed) => self.draft.push(closed.last_turn(), call.at),
            None => {}
        }
        let after_gap = gap || (self.draft.part > 0 && !self.draft.has_calls());
        self.draft.push(
            Item::Call {
                tool,
                failed: call.failed,
                together,
                after_gap,
            },
            call.at,
        );
        closed
    }

    fn close(&mut self) -> Draft {
        let next = Draft::new(self.draft.part.saturating_add(1));
        std::mem::replace(&mut self.draft, next)
    }
}
