//! Carries a forgotten session's cutoff over to the events that the forgetting host did not have.

use hashbrown::HashMap;

use super::forget::Target;
use crate::error::StoreError;
use crate::log::cutoffs::Subject;
use crate::log::record::{Record, Tombstone};
use crate::model::time::micros;
use crate::tracker::CoOccurrenceTracker;

impl CoOccurrenceTracker {
    /// Forgets those of these received records that a cutoff covers, and the stored ones that a cutoff among them
    /// covers. Returns how many events that is. Each gets a tombstone, which takes it out of the database too.
    pub(super) fn forget_late<'a>(
        &self,
        received: impl Iterator<Item = &'a Record<'a>> + Clone,
    ) -> Result<u64, StoreError> {
        let mut writer = self.shared.log.writer()?;
        let mut new = Vec::from_iter(received.clone().filter_map(|record| match record {
            Record::Cutoff(cutoff) => Some(*cutoff),
            _ => None,
        }));
        writer.lock.add_cutoffs(&new)?;
        let (cutoffs, mut frames) = (writer.lock.cutoffs()?, Vec::new());
        // Only a session's first turn has its name, so the rest of it needs a cutoff of its key.
        let named: HashMap<_, _> = (received.clone())
            .filter_map(|record| cutoffs.of_named_session(record))
            .collect();
        for (key, at) in named {
            let cutoff = Subject::Session(key).up_to(at);
            Record::Cutoff(cutoff).encode(&mut frames);
            new.push(cutoff);
        }
        writer.lock.add_cutoffs(&new)?;
        let cutoffs = writer.lock.cutoffs()?;
        let is_late = |record: &&Record<'_>| {
            (record.session_and_time()).is_some_and(|(key, at)| Some(at) <= cutoffs.of(Subject::Session(key)))
        };
        let late = Vec::from_iter(received.filter(is_late).map(Record::id));
        Tombstone::encode_all(&late, micros(self.now()), &mut frames);
        writer.append(&frames)?;
        if new.is_empty() {
            return Ok(late.len() as u64);
        }
        let stored = self.remove(&Target::Covered(cutoffs), false)?;
        Ok(late.len() as u64 + stored.turns + stored.calls)
    }
}
