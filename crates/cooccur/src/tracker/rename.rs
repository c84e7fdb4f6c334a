//! Gives a tool's history to another name.

use crate::error::StoreError;
use crate::log::record::{Record, RenameRecord};
use crate::model::time::{Micros, micros};
use crate::privacy::storage::stored_name;
use crate::replay::tailer::SnapshotPolicy;
use crate::tracker::CoOccurrenceTracker;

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
            return Err(StoreError::Invalid {
                name,
                value: format!("{new:?}"),
                expected,
            });
        }
        self.catch_up(SnapshotPolicy::Lazy)?;
        let last_rename = self.shared.tailer.lock().renames().latest();
        let history = self.shared.history.read();
        let Some(tool) = history.name_id(&old) else {
            let (name, expected) = (
                "the tool to rename",
                "a name that is in the store, exactly as it was logged",
            );
            return Err(StoreError::Invalid {
                name,
                value: format!("{old:?}"),
                expected,
            });
        };
        let outcomes = &history.counts.tools()[tool as usize].outcomes;
        let (tally, last_call) = (outcomes.tally(), outcomes.last_called());
        drop(history);
        // Other hosts' clocks may be ahead of this one.
        let earliest = last_call.max(last_rename.map(|at| at.saturating_add(1)));
        let at = micros(self.now()).max(earliest.unwrap_or(Micros::MIN));
        self.append(|id| {
            Record::Rename(RenameRecord {
                id,
                at,
                old: &old,
                new: &new,
            })
        })?;
        self.catch_up(SnapshotPolicy::Eager)?;
        Ok(tally.ok + tally.failed)
    }
}
