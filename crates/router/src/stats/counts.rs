//! Counts of tools under conditions. They are integers, so the order of learning leaves no trace.

use hashbrown::HashMap;
use toolcue_cooccur::internal::NameId;

use super::row::{Counts, Row};

/// What a call is counted under.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Condition {
    /// Any successful call.
    Call,
    /// A turn, counted once for each tool that it called.
    Turn,
    /// A turn's first step.
    Opening,
    /// A session's first step.
    SessionOpening,
    /// In the step after a tool.
    After(NameId),
    /// After a tool, either at the start of a new turn or within the same one.
    AfterIn { last: NameId, new_turn: bool },
    /// After two tools, in this order.
    AfterTwo(NameId, NameId),
    /// Within a few calls after a tool.
    Later(NameId),
    /// The step before a tool's first use in a session.
    Before(NameId),
    /// A turn whose request had this stem.
    Word(u64),
}

#[derive(Debug, Default)]
pub(crate) struct CountTable(HashMap<Condition, Counts>);

impl CountTable {
    pub(crate) fn add(&mut self, condition: Condition, name: NameId) {
        self.0.entry(condition).or_default().add(name);
    }

    pub(crate) fn remove(&mut self, condition: Condition, name: NameId) {
        let Some(counts) = self.0.get_mut(&condition) else {
            return;
        };
        counts.remove(name);
        if counts.entries().is_empty() {
            self.0.remove(&condition);
        }
    }

    /// The row as it would be if `part` of these counts had not been added.
    pub(crate) fn row_without<'a>(&'a self, condition: Condition, part: &'a Self) -> Row<'a> {
        Row::new(self.counts(condition), part.counts(condition))
    }

    pub(super) fn counts(&self, condition: Condition) -> &Counts {
        self.0.get(&condition).unwrap_or(Counts::NONE)
    }
}
