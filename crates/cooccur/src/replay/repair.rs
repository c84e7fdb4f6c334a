//! Counts a session afresh after an amendment, an event out of order, or a very long silence.

use hashbrown::HashMap;
use parking_lot::RwLock;

use super::Replay;
use super::chain::Chain;
use super::draft::Draft;
use super::sessions::Session;
use crate::error::StoreError;
use crate::gathered::Gathered;
use crate::history::History;
use crate::history::counts::{Counts, Sign};
use crate::log::record::{Place, Record};
use crate::log::view::View;

/// Bounds the memory of one pass over the log.
const SESSIONS_PER_PASS: usize = 100_000;

impl Replay {
    pub(super) fn repair(&mut self, view: &View, history: &RwLock<History>) -> Result<(), StoreError> {
        while !self.must_restart && !self.strays.is_empty() {
            let chosen = self.strays.iter().take(SESSIONS_PER_PASS);
            let start = chosen.clone().map(|(_, stray)| stray.first_offset).min().unwrap_or(self.offset);
            let mut gathered: HashMap<u64, Gathered> =
                chosen.map(|(&key, _)| (key, Gathered::default())).collect();
            view.for_each(start..self.offset, |frame, record| {
                if let Some(records) =
                    record.session().and_then(|key| gathered.get_mut(&u64::from_be_bytes(key)))
                {
                    records.push(frame);
                }
            })?;
            // In the order of the log, so that names get the same ids on every run.
            let mut gathered: Vec<(u64, Gathered)> = gathered.into_iter().collect();
            gathered.sort_unstable_by_key(|(_, records)| records.first_offset());
            for (key, records) in gathered {
                let mut history = history.write();
                self.recount(key, &records, &mut history.counts);
                history.publish(Vec::new());
            }
            self.sessions.trim(&self.bounds);
        }
        Ok(())
    }

    fn recount(&mut self, key: u64, records: &Gathered, counts: &mut Counts) {
        let (Some(stray), Some(first_offset)) = (self.strays.remove(&key), records.first_offset()) else {
            return;
        };
        let (counted, all) = (records.ordered(stray.uncounted_from), records.ordered(self.offset));
        let (_, old) = self.walk(&counted.events, counts, Sign::Remove);
        let (chain, new) = self.walk(&all.events, counts, Sign::Add);

        let only_grew = old.len() <= new.len() && new.iter().zip(&old).all(|(new, old)| new.covers(old));
        if !only_grew {
            // The room that this frees belongs to episodes that are no longer in memory.
            self.foresight.reshaped.insert(key);
            self.must_restart = true;
        }
        for draft in new {
            self.window.offer(key, draft, &self.bounds);
        }
        if all.events.first().and_then(|(_, record)| record.place()) == Some(Place::default()) {
            self.headless.remove(&key);
        } else {
            self.headless.insert(key);
        }
        self.amended_absent.extend(all.amended_absent);
        let last_offset = all.events.iter().map(|(offset, _)| *offset).max().unwrap_or(first_offset);
        self.sessions.by_key.insert(key, Session { chain, first_offset, last_offset, changed: false });
        self.sessions.growth += all.events.len();
    }

    fn walk(&self, events: &[(u64, Record<'_>)], counts: &mut Counts, sign: Sign) -> (Chain, Vec<Draft>) {
        let mut chain = Chain::new();
        let push = |(offset, record): &(u64, Record)| {
            chain.push((*offset, record), &self.foresight.renames, counts, sign)
        };
        let mut drafts: Vec<Draft> = events.iter().filter_map(push).collect();
        drafts.extend((!events.is_empty()).then(|| chain.draft.clone()));
        (chain, drafts)
    }
}
