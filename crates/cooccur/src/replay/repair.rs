//! Counts a session afresh after an amendment, an event out of order, or a very long silence.

use hashbrown::HashMap;
use parking_lot::RwLock;

use super::Replay;
use super::chain::Chain;
use super::draft::Draft;
use super::sessions::Session;
use crate::error::StoreError;
use crate::history::History;
use crate::history::counts::Counts;
use crate::history::sign::Sign;
use crate::log::record::{Place, Record};
use crate::log::session::SessionRecords;
use crate::log::view::View;

/// Bounds the memory of one pass over the log.
const SESSIONS_PER_PASS: usize = 100_000;

impl Replay {
    pub(super) fn repair(&mut self, view: &View, history: &RwLock<History>) -> Result<(), StoreError> {
        while !self.must_restart && !self.out_of_order.is_empty() {
            let chosen = self.out_of_order.iter().take(SESSIONS_PER_PASS);
            let start = chosen
                .clone()
                .map(|(_, session)| session.first_offset)
                .min()
                .unwrap_or(self.offset);
            let mut gathered: HashMap<u64, SessionRecords> =
                chosen.map(|(&key, _)| (key, SessionRecords::default())).collect();
            view.for_each(start..self.offset, |frame, record| {
                if let Some(records) = record
                    .session()
                    .and_then(|key| gathered.get_mut(&u64::from_be_bytes(key)))
                {
                    records.push(frame);
                }
            })?;
            // In the order of the log, so that names get the same ids on every run.
            let mut gathered: Vec<(u64, SessionRecords)> = gathered.into_iter().collect();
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

    fn recount(&mut self, key: u64, records: &SessionRecords, counts: &mut Counts) {
        let (Some(session), Some(first_offset)) = (self.out_of_order.remove(&key), records.first_offset())
        else {
            return;
        };
        let (counted, all) = (
            records.ordered(session.uncounted_from),
            records.ordered(self.offset),
        );
        let (_, old) = self.walk(&counted.events, counts, Sign::Remove);
        let (chain, new) = self.walk(&all.events, counts, Sign::Add);

        let only_grew = old.len() <= new.len() && new.iter().zip(&old).all(|(new, old)| new.covers(old));
        if !only_grew {
            // The session has shrunk, and the episodes that should fill its room in the window are not in memory.
            // So the replay restarts.
            self.hints.reshaped.insert(key);
            self.must_restart = true;
        }
        for draft in new {
            self.window.offer(key, draft, &self.bounds);
        }
        if all.events.first().and_then(|(_, record)| record.place()) == Some(Place::default()) {
            self.lacking_first_turn.remove(&key);
        } else {
            self.lacking_first_turn.insert(key);
        }
        self.amended_absent.extend(all.amended_absent);
        self.sessions.insert(key, Session::new(chain, first_offset));
    }

    fn walk(&self, events: &[(u64, Record<'_>)], counts: &mut Counts, sign: Sign) -> (Chain, Vec<Draft>) {
        let mut chain = Chain::new();
        let push = |(offset, record): &(u64, Record)| {
            chain.push((*offset, record), &self.hints.renames, counts, sign)
        };
        let mut drafts: Vec<Draft> = events.iter().filter_map(push).collect();
        if !events.is_empty() {
            drafts.push(chain.draft.clone());
        }
        (chain, drafts)
    }
}
