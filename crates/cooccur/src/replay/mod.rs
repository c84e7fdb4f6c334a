//! Turns the log into a [`History`], in bounded memory and a little at a time.
//!
//! An event that continues a known session is counted at once. Any other marks its session as
//! out of order, and [`repair`] later counts that session afresh from the log.

pub(crate) mod bounds;
mod chain;
mod draft;
mod quota;
mod repair;
mod sessions;
mod snapshot;
pub(crate) mod tailer;
mod window;

use hashbrown::{HashMap, HashSet};
use parking_lot::RwLock;

use self::bounds::Bounds;
use self::chain::Chain;
use self::sessions::{Session, Sessions};
use self::window::Window;
use crate::error::{Damage, StoreError};
use crate::history::History;
use crate::history::counts::Counts;
use crate::history::predecessor::Predecessor;
use crate::history::sign::Sign;
use crate::log::frame::HEADER_LEN;
use crate::log::record::{Place, Record};
use crate::log::renames::Renames;
use crate::log::scan::Batch;
use crate::log::view::View;
use crate::model::ids::Id;

/// More damage than this is left for `verify` to list.
const MAX_DAMAGE_KEPT: usize = 1000;

/// Facts that a replay needs from its start. When it discovers one midway, it adds it here and restarts.
#[derive(Clone, Default)]
struct ReplayHints {
    renames: Renames,
    /// Sessions whose late events reshape their episodes, and that must be taken in whole.
    reshaped: HashSet<u64>,
}

/// A session with an event that arrived out of order.
#[derive(Clone, Copy)]
struct OutOfOrderSession {
    /// No record of it lies before this.
    first_offset: u64,
    /// Its records from here on have not been counted.
    uncounted_from: u64,
}

#[derive(Default)]
struct Replay {
    bounds: Bounds,
    hints: ReplayHints,
    /// Whether `hints` has grown, which makes all that was counted doubtful.
    must_restart: bool,
    offset: u64,
    sessions: Sessions,
    window: Window,
    out_of_order: HashMap<u64, OutOfOrderSession>,
    /// Sessions seen without their first turn, which would otherwise pass for new when it arrives.
    lacking_first_turn: HashSet<u64>,
    /// Calls whose amendment came first.
    amended_absent: HashSet<Id>,
    damage: Vec<Damage>,
}

impl Replay {
    fn new(bounds: Bounds, hints: ReplayHints) -> Self {
        let whole = OutOfOrderSession {
            first_offset: HEADER_LEN,
            uncounted_from: HEADER_LEN,
        };
        let out_of_order = hints.reshaped.iter().map(|&session| (session, whole)).collect();
        Self {
            bounds,
            hints,
            offset: HEADER_LEN,
            out_of_order,
            ..Self::default()
        }
    }

    /// Takes in the rest of the log. `history` is never locked while a file is read.
    fn advance(&mut self, view: &View, history: &RwLock<History>) -> Result<(), StoreError> {
        // Damage at the very end is found again each time, and may have turned out shorter.
        self.damage.retain(|damage| damage.offset < self.offset);
        let mut scanner = view.scan(self.offset..view.stat.len);
        loop {
            let batch = scanner.next_batch()?;
            if let Some(batch) = batch {
                let mut history = history.write();
                let changed = self.take_batch(batch, &mut history.counts);
                history.publish(Vec::new());
                drop(history);
                self.offer_open_episodes(changed);
            }
            let is_done = batch.is_none();
            self.damage.append(&mut scanner.damage);
            self.damage.truncate(MAX_DAMAGE_KEPT);
            if is_done {
                break;
            }
        }
        self.repair(view, history)?;
        if !self.must_restart {
            let changes = self.window.changes(view)?;
            if !changes.is_empty() {
                history.write().publish(changes);
            }
        }
        Ok(())
    }

    /// Takes in a batch of records, and returns the sessions that changed.
    fn take_batch(&mut self, batch: Batch<'_>, counts: &mut Counts) -> Vec<u64> {
        let mut changed = Vec::new();
        for frame in batch.frames() {
            match frame.record() {
                Err(damage) => self.damage.push(damage),
                Ok(Record::Rename(rename)) => {
                    if self.hints.renames.insert(&rename) {
                        self.must_restart = true;
                    }
                }
                Ok(_) if self.must_restart => {}
                Ok(Record::Pair(pair)) => {
                    let [before, after] = [pair.before, pair.after]
                        .map(|name| counts.intern(self.hints.renames.resolve(name, pair.at)));
                    counts.count_pair(Predecessor::Tool(before), after, 1, pair.at, Sign::Add);
                }
                Ok(record) => changed.extend(self.take_event(frame.offset, record, counts)),
            }
        }
        self.offset = batch.end();
        changed
    }

    /// Returns the event's session, the first time that it changes in a batch.
    fn take_event(&mut self, offset: u64, mut record: Record<'_>, counts: &mut Counts) -> Option<u64> {
        let key = u64::from_be_bytes(record.session()?);
        if self.out_of_order.contains_key(&key) {
            return None;
        }
        let place = record.place();
        if place == Some(Place::default())
            && !self.lacking_first_turn.contains(&key)
            && !self.sessions.contains(key)
        {
            self.sessions.insert(key, Session::new(Chain::new(), offset));
        }
        let session = match self.sessions.get_mut(key) {
            Some(session) if place.is_some_and(|place| session.chain.comes_before(place)) => session,
            known => {
                let first_offset = known.map_or(HEADER_LEN, |session| session.first_offset);
                self.out_of_order.insert(
                    key,
                    OutOfOrderSession {
                        first_offset,
                        uncounted_from: offset,
                    },
                );
                return None;
            }
        };
        if let Record::Call(call) = &mut record
            && !self.amended_absent.is_empty()
            && self.amended_absent.remove(&call.id)
        {
            call.failed = true;
        }
        if let Some(closed) = session
            .chain
            .push((offset, &record), &self.hints.renames, counts, Sign::Add)
        {
            self.window.offer(key, closed, &self.bounds);
        }
        if session.changed {
            return None;
        }
        session.changed = true;
        Some(key)
    }

    fn offer_open_episodes(&mut self, changed: Vec<u64>) {
        for key in changed {
            if let Some(session) = self.sessions.settle(key) {
                self.window.offer(key, session.chain.draft.clone(), &self.bounds);
            }
        }
        self.sessions.trim(&self.bounds);
    }
}
