//! Which name a past call goes by today.

use crate::codec::{Decode, Encode};
use crate::error::StoreError;
use crate::ids::Id;
use crate::log::record::{Record, RenameRecord};
use crate::replay::follower::Occasion;
use crate::text::stored_name;
use crate::time::{Micros, micros};
use crate::tracker::CoOccurrenceTracker;

/// Oldest first.
#[derive(Debug, Clone, Default, Encode, Decode)]
pub(crate) struct Renames(Vec<Rename>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
struct Rename {
    at: Micros,
    id: Id,
    old: String,
    new: String,
}

impl Renames {
    /// Whether it was not known before.
    pub(crate) fn insert(&mut self, record: &RenameRecord) -> bool {
        let rename = Rename { at: record.at, id: record.id, old: record.old.into(), new: record.new.into() };
        self.0.binary_search(&rename).map_err(|index| self.0.insert(index, rename)).is_err()
    }

    pub(crate) fn latest(&self) -> Option<Micros> {
        self.0.last().map(|rename| rename.at)
    }

    /// Every name that something called `name` at that time has gone by, oldest first. A rename covers
    /// only what happened up to its own time, so the old name can be used again.
    pub(crate) fn names<'a>(&'a self, name: &'a str, at: Micros) -> impl Iterator<Item = &'a str> {
        let mut later = self.0.iter().filter(move |rename| at <= rename.at);
        std::iter::successors(Some(name), move |name| {
            later.find(|rename| rename.old == *name).map(|rename| rename.new.as_str())
        })
    }

    pub(crate) fn resolve<'a>(&'a self, name: &'a str, at: Micros) -> &'a str {
        self.names(name, at).last().unwrap_or(name)
    }
}

impl CoOccurrenceTracker {
    /// Gives a tool's history so far to another name, and returns how many calls that is.
    ///
    /// If `new` has history too, the two are merged. A sync passes the rename on.
    ///
    /// # Errors
    ///
    /// If `old` has no history or is the same as `new`, or the store cannot be written.
    pub fn rename(&self, old: impl AsRef<str>, new: impl AsRef<str>) -> Result<u64, StoreError> {
        let (old, new) = (stored_name(old.as_ref()), stored_name(new.as_ref()));
        if old == new || new.is_empty() {
            let (name, expected) = ("the new name", "another name for the tool");
            return Err(StoreError::Invalid { name, value: format!("{new:?}"), expected });
        }
        self.catch_up(Occasion::Routing)?;
        let last_rename = self.shared.follower.lock().renames().latest();
        let history = self.shared.history.read();
        let Some(tool) = history.name_id(&old) else {
            let (name, expected) =
                ("the tool to rename", "a name that is in the store, exactly as it was logged");
            return Err(StoreError::Invalid { name, value: format!("{old:?}"), expected });
        };
        let outcomes = &history.counts.tools()[tool as usize].outcomes;
        let (tally, last_call) = (outcomes.tally(), outcomes.last_called());
        drop(history);
        // Other hosts' clocks may be ahead of this one.
        let earliest = last_call.max(last_rename.map(|at| at.saturating_add(1)));
        let at = micros(self.now()).max(earliest.unwrap_or(Micros::MIN));
        self.append(|id| Record::Rename(RenameRecord { id, at, old: &old, new: &new }))?;
        self.catch_up(Occasion::Pause)?;
        Ok(tally.ok + tally.failed)
    }
}
