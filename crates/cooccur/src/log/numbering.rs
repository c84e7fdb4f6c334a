//! Gives the turns and calls of a session their places.

use crate::log::record::Place;
use crate::model::transcript::Link;

/// A wider step is split, because the pairs between two steps grow with the product of their widths.
pub(crate) const MAX_STEP_CALLS: u32 = 1024;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Numbering {
    turns: u32,
    step: u32,
    /// The number of calls in the current step. It is 0 at the start of a turn.
    width: u32,
}

impl Numbering {
    /// Goes on from a session's last place. `step` is its last step, which the place of a turn does not give.
    pub(crate) fn after(end: Place, step: u32) -> Self {
        Self {
            turns: end.turn.saturating_add(1),
            step,
            width: if end.step == 0 {
                0
            } else {
                end.index.saturating_add(1)
            },
        }
    }

    pub(crate) fn has_turn(&self) -> bool {
        self.turns > 0
    }

    pub(crate) fn next_turn(&mut self) -> Place {
        let turn = self.turns;
        (self.turns, self.width) = (turn.saturating_add(1), 0);
        Place {
            turn,
            step: 0,
            index: 0,
        }
    }

    pub(crate) fn next_call(&mut self, link: Link) -> Place {
        if link != Link::Together || !(1..MAX_STEP_CALLS).contains(&self.width) {
            self.step = self
                .step
                .saturating_add(if link == Link::AfterGap { 2 } else { 1 });
            self.width = 0;
        }
        self.width += 1;
        Place {
            turn: self.turns.saturating_sub(1),
            step: self.step,
            index: self.width - 1,
        }
    }
}
