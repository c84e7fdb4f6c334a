//! Removes chosen history for good.

use std::time::{Duration, SystemTime};

use hashbrown::HashSet;

use crate::error::StoreError;
use crate::log::record::{ListRecord, Record, Tombstone, UsageRecord};
use crate::log::renames::Renames;
use crate::log::rewrite::Rewrite;
use crate::log::view::View;
use crate::model::ids::{Id, Key, SessionKey};
use crate::model::time::{Micros, micros, span};
use crate::privacy::storage::stored_name;
use crate::replay::tailer::SnapshotPolicy;
use crate::tracker::CoOccurrenceTracker;

/// What [`CoOccurrenceTracker::forget`] is to remove.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Forget {
    target: Target,
    dry_run: bool,
    fleet: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Target {
    Session(String),
    Tool(String),
    Before(SystemTime),
    OlderThan(Duration),
}

impl Forget {
    fn new(target: Target) -> Self {
        Self {
            target,
            dry_run: false,
            fleet: false,
        }
    }

    /// Every session with this name, or the one whose [`SessionKey`] is shown as this.
    pub fn session(name_or_key: impl AsRef<str>) -> Self {
        Self::new(Target::Session(stored_name(name_or_key.as_ref()).into_owned()))
    }

    /// Every call and pair of a tool that has or once had this name. Requests stay.
    pub fn tool(name: impl AsRef<str>) -> Self {
        Self::new(Target::Tool(stored_name(name.as_ref()).into_owned()))
    }

    /// Every request, call and pair from before this time.
    pub fn before(time: SystemTime) -> Self {
        Self::new(Target::Before(time))
    }

    /// Every request, call and pair that is older than this by the tracker's clock.
    pub fn older_than(age: Duration) -> Self {
        Self::new(Target::OlderThan(age))
    }

    /// Only counts what would go.
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.dry_run = dry_run;
        self
    }

    /// Has the next sync remove the same events from the database and from every other host.
    pub fn fleet(mut self, fleet: bool) -> Self {
        self.fleet = fleet;
        self
    }
}

/// What was removed, or would be.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Forgotten {
    /// Sessions that lost anything.
    pub sessions: u64,
    /// Requests.
    pub turns: u64,
    /// Calls.
    pub calls: u64,
    /// Bare pairs.
    pub pairs: u64,
    /// Damaged bytes, which go too: no one can tell what they hold.
    pub damaged_bytes: u64,
}

impl CoOccurrenceTracker {
    /// Removes history from the log and from all that was derived from it. Learning or syncing the
    /// same events again does not bring them back.
    ///
    /// The log is copied and then swapped, so a crash leaves either all of it or none of it done.
    /// Writers wait meanwhile, and routing goes on.
    ///
    /// # Errors
    ///
    /// If the store cannot be read, or the copy cannot be written.
    pub fn forget(&self, what: &Forget) -> Result<Forgotten, StoreError> {
        let (log, now) = (&self.shared.log, micros(self.now()));
        let Some(view) = log.view()? else {
            return Ok(Forgotten::default());
        };
        let preview = Selection::new(&what.target, now, &view)?.count(&view)?;
        if what.dry_run || preview == Forgotten::default() {
            return Ok(preview);
        }
        let writer = log.writer()?;
        let mut selection = Selection::new(&what.target, now, writer.view())?;
        let (mut rewrite, mut names) = (Rewrite::start(writer)?, Vec::new());
        let takes = |record: &Record<'_>| {
            let is_taken = selection.takes(record);
            if is_taken
                && let Record::Turn(turn) = record
                && let Some(name) = turn.name
            {
                Record::Tombstone(Tombstone::of_name(name, turn.session, now, what.fleet)).encode(&mut names);
            }
            is_taken
        };
        let damaged_bytes = rewrite.copy_except(takes, Some((now, what.fleet)))?;
        rewrite.finish(&names)?;
        self.catch_up(SnapshotPolicy::Eager)?;
        Ok(Forgotten {
            damaged_bytes,
            ..selection.taken
        })
    }
}

/// Picks the records to remove, as they come in the log, and tallies them.
#[derive(Default)]
struct Selection<'a> {
    sessions: HashSet<Key>,
    session_name: Option<&'a str>,
    /// The ids of the tombstones that stand for names.
    forgotten_names: HashSet<Id>,
    tool: Option<&'a str>,
    before: Option<Micros>,
    renames: Renames,
    amended: HashSet<Id>,
    taken_amended: HashSet<Id>,
    touched: HashSet<Key>,
    taken: Forgotten,
}

impl<'a> Selection<'a> {
    fn new(target: &'a Target, now: Micros, view: &View) -> Result<Self, StoreError> {
        let mut this = Self::default();
        match target {
            Target::Session(text) => {
                this.sessions.insert(SessionKey::from_text(text).0.to_be_bytes());
                this.session_name = Some(text);
            }
            Target::Tool(tool) => this.tool = Some(tool),
            Target::Before(time) => this.before = Some(micros(*time)),
            Target::OlderThan(age) => this.before = Some(now.saturating_sub(span(*age))),
        }
        view.for_each(view.all(), |_, record| match record {
            Record::Turn(turn) if turn.name.is_some() && turn.name == this.session_name => {
                this.sessions.insert(turn.session);
            }
            Record::Tombstone(tombstone) if tombstone.events.is_empty() => {
                this.forgotten_names.insert(tombstone.id);
            }
            Record::Amendment(amendment) => {
                this.amended.insert(amendment.call);
            }
            Record::Rename(rename) => {
                this.renames.insert(&rename);
            }
            _ => {}
        })?;
        Ok(this)
    }

    fn count(mut self, view: &View) -> Result<Forgotten, StoreError> {
        let mut scanner = view.scan(view.all());
        while let Some(batch) = scanner.next_batch()? {
            for frame in batch.frames() {
                match frame.record() {
                    Ok(record) => {
                        self.takes(&record);
                    }
                    Err(damage) => self.taken.damaged_bytes += damage.length,
                }
            }
        }
        self.taken.damaged_bytes += scanner.damage.iter().map(|damage| damage.length).sum::<u64>();
        Ok(self.taken)
    }

    fn takes(&mut self, record: &Record<'_>) -> bool {
        let is_old = |at| Some(at) < self.before;
        let is_tool = |name, at| {
            self.tool
                .is_some_and(|tool| self.renames.names(name, at).any(|name| name == tool))
        };
        let is_taken = record.session().is_some_and(|key| self.is_chosen_session(key))
            || match record {
                Record::Turn(turn) => is_old(turn.at),
                Record::Call(call) => is_old(call.at) || is_tool(call.tool, call.at),
                Record::Pair(pair) => {
                    is_old(pair.at) || is_tool(pair.before, pair.at) || is_tool(pair.after, pair.at)
                }
                Record::Amendment(amendment) => self.taken_amended.contains(&amendment.call),
                Record::Rename(rename) => [rename.old, rename.new].map(Some).contains(&self.tool),
                Record::List(ListRecord { at, session, .. })
                | Record::Usage(UsageRecord { at, session, .. }) => {
                    is_old(*at) || self.is_chosen_session(*session)
                }
                Record::Tombstone(_) | Record::Unknown(_) => false,
            };
        if is_taken {
            self.tally(record);
        }
        is_taken
    }

    fn is_chosen_session(&self, key: Key) -> bool {
        let had_the_name = |name| self.forgotten_names.contains(&Tombstone::id_of_name(name, key));
        self.sessions.contains(&key)
            || (!self.forgotten_names.is_empty() && self.session_name.is_some_and(had_the_name))
    }

    fn tally(&mut self, record: &Record<'_>) {
        match record {
            Record::Turn(_) => self.taken.turns += 1,
            Record::Pair(_) => self.taken.pairs += 1,
            Record::Call(call) => {
                self.taken.calls += 1;
                self.taken_amended.extend(self.amended.take(&call.id));
            }
            _ => {}
        }
        self.touched.extend(record.session());
        self.taken.sessions = self.touched.len() as u64;
    }
}
