//! Counts of tools under conditions. They are integers, so the order of learning leaves no trace.

use std::borrow::Cow;

use hashbrown::HashMap;
use toolcue_cooccur::internal::NameId;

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

#[derive(Debug, Clone, Default)]
pub(crate) struct Row {
    pub(crate) total: u32,
    /// Sorted by name.
    pub(crate) counts: Vec<(NameId, u32)>,
}

impl Row {
    pub(crate) fn count(&self, name: NameId) -> u32 {
        self.find(name).map_or(0, |at| self.counts[at].1)
    }

    fn find(&self, name: NameId) -> Result<usize, usize> {
        self.counts.binary_search_by_key(&name, |&(name, _)| name)
    }

    fn subtract(&mut self, name: NameId, times: u32) {
        let Ok(at) = self.find(name) else { return };
        self.total -= times;
        self.counts[at].1 -= times;
        if self.counts[at].1 == 0 {
            self.counts.remove(at);
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct CountTable(HashMap<Condition, Row>);

impl CountTable {
    pub(crate) fn add(&mut self, condition: Condition, name: NameId) {
        let row = self.0.entry(condition).or_default();
        row.total += 1;
        match row.find(name) {
            Ok(at) => row.counts[at].1 += 1,
            Err(at) => row.counts.insert(at, (name, 1)),
        }
    }

    pub(crate) fn remove(&mut self, condition: Condition, name: NameId) {
        let Some(row) = self.0.get_mut(&condition) else {
            return;
        };
        row.subtract(name, 1);
        if row.total == 0 {
            self.0.remove(&condition);
        }
    }

    /// The row as it would be if `part` of these counts had not been added.
    pub(crate) fn row_without(&self, condition: Condition, part: &Self) -> Cow<'_, Row> {
        let Some(row) = self.0.get(&condition) else {
            return Cow::default();
        };
        let mut row = Cow::Borrowed(row);
        for &(name, times) in part.counts(condition) {
            row.to_mut().subtract(name, times);
        }
        row
    }

    pub(crate) fn counts(&self, condition: Condition) -> &[(NameId, u32)] {
        self.0.get(&condition).map_or(&[], |row| &row.counts)
    }

    pub(crate) fn count(&self, condition: Condition, name: NameId) -> u32 {
        self.0.get(&condition).map_or(0, |row| row.count(name))
    }

    pub(crate) fn total(&self, condition: Condition) -> u32 {
        self.0.get(&condition).map_or(0, |row| row.total)
    }
}
