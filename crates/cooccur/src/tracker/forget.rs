//! Removes chosen history for good.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use hashbrown::{HashMap, HashSet};

use crate::error::StoreError;
use crate::log::cutoffs::{Cutoff, Cutoffs, Subject};
use crate::log::record::{ListRecord, Record, Tombstone, UsageRecord};
use crate::log::renames::Renames;
use crate::log::rewrite::Rewrite;
use crate::log::view::View;
use crate::model::ids::{Id, Key, SessionKey};
use crate::model::time::{Micros, micros, span};
use crate::privacy::pseudonym::pseudonym;
use crate::privacy::storage::stored_name;
use crate::replay::tailer::SnapshotPolicy;
use crate::tracker::CoOccurrenceTracker;
use crate::tracker::notes::Note;

/// What [`CoOccurrenceTracker::forget`] is to remove.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Forget {
    target: Target,
    dry_run: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Target {
    Session(String),
    Tool(String),
    Before(SystemTime),
    OlderThan(Duration),
    /// What other hosts have forgotten of their sessions.
    Covered(Arc<Cutoffs>),
}

impl Forget {
    fn new(target: Target) -> Self {
        Self {
            target,
            dry_run: false,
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
    /// same events again does not bring them back, and a request that was waiting for its first call is
    /// not stored. If the store syncs, the next sync removes the same from the database and the other hosts.
    ///
    /// The log is copied and then swapped, so a crash leaves either all of it or none of it done.
    /// Writers wait meanwhile, and routing goes on.
    ///
    /// # Errors
    ///
    /// If the store cannot be read, or the copy cannot be written.
    pub fn forget(&self, what: &Forget) -> Result<Forgotten, StoreError> {
        self.remove(&what.target, what.dry_run)
    }

    pub(super) fn remove(&self, target: &Target, dry_run: bool) -> Result<Forgotten, StoreError> {
        let (log, view) = (&self.shared.log, self.shared.log.view()?);
        let mut preview = Forgotten::default();
        if let Some(view) = &view {
            let selection = Selection::new(target, micros(self.now()), view)?;
            if !dry_run {
                self.remove_notes(|note| selection.takes_note(note))?;
            }
            preview = selection.count(view)?;
        }
        let is_empty = preview == Forgotten::default();
        // A session that is not stored yet may be under way, here or on another host.
        let needs_cutoff = match target {
            Target::Session(_) => true,
            Target::Before(_) | Target::OlderThan(_) => view.is_some(),
            Target::Tool(_) | Target::Covered(_) => false,
        };
        if dry_run || (is_empty && !needs_cutoff) {
            return Ok(preview);
        }
        let mut writer = log.writer()?;
        let now = micros(self.now());
        let mut selection = Selection::new(target, now, writer.view())?;
        let (cutoffs, mut frames) = (selection.cutoffs(now), Vec::new());
        writer.lock.add_cutoffs(&cutoffs)?;
        if selection.before.is_none() {
            (cutoffs.iter()).for_each(|&cutoff| Record::Cutoff(cutoff).encode(&mut frames));
        }
        // Version 0.1 could forget here alone. Pulling everything again finds what that left in the database.
        if selection.has_local_tombstones && selection.name.is_some() {
            for name in log.cursor_files()? {
                writer.lock.remove(&name)?;
            }
        }
        if is_empty && selection.clone().count(writer.view())? == preview {
            writer.append(&frames)?;
            return Ok(preview);
        }
        let mut rewrite = Rewrite::start(writer)?;
        let takes = |record: &Record<'_>| {
            let is_taken = selection.takes(record);
            if is_taken
                && let Record::Turn(turn) = record
                && let Some(name) = turn.name
            {
                Record::Tombstone(Tombstone::of_name(name, turn.session, now, true)).encode(&mut frames);
            }
            is_taken
        };
        let damaged_bytes = rewrite.copy_except(takes, Some(now))?;
        rewrite.finish(&frames)?;
        self.catch_up(SnapshotPolicy::Eager)?;
        Ok(Forgotten {
            damaged_bytes,
            ..selection.taken
        })
    }
}

/// Picks the records to remove, as they come in the log, and tallies them.
#[derive(Clone, Default)]
struct Selection<'a> {
    /// Each with the time up to which it goes.
    sessions: HashMap<Key, Micros>,
    name: Option<&'a str>,
    covered: Option<&'a Cutoffs>,
    has_local_tombstones: bool,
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
                let key = SessionKey::from_text(text);
                if key.to_string().eq_ignore_ascii_case(text) {
                    this.sessions.insert(key.0.to_be_bytes(), Micros::MAX);
                }
                this.name = Some(text);
            }
            Target::Tool(tool) => this.tool = Some(tool),
            Target::Before(time) => this.before = Some(micros(*time)),
            Target::OlderThan(age) => this.before = Some(now.saturating_sub(span(*age))),
            Target::Covered(cutoffs) => this.covered = Some(cutoffs),
        }
        // A store may have a name from version 0.1 as it was given, and the same name's pseudonym.
        let hidden = this.name.map(pseudonym);
        let names = Vec::from_iter(this.name.into_iter().chain(hidden.as_deref()));
        let (mut keys, mut forgotten_names) = (HashSet::new(), HashSet::new());
        view.for_each(view.all(), |_, record| {
            if this.name.is_some() {
                keys.extend(record.session_and_time().map(|(key, _)| key));
            }
            (this.sessions).extend(this.covered.and_then(|cutoffs| cutoffs.of_named_session(&record)));
            match record {
                Record::Turn(turn) if turn.name.is_some_and(|name| names.contains(&name)) => {
                    this.sessions.insert(turn.session, Micros::MAX);
                }
                Record::Tombstone(tombstone) if tombstone.events.is_empty() => {
                    forgotten_names.insert(tombstone.id);
                }
                Record::Tombstone(tombstone) => this.has_local_tombstones |= !tombstone.fleet,
                Record::Amendment(amendment) => {
                    this.amended.insert(amendment.call);
                }
                Record::Rename(rename) => {
                    this.renames.insert(&rename);
                }
                _ => {}
            }
        })?;
        for key in keys {
            let had_it = |name: &&str| forgotten_names.contains(&Tombstone::id_of_name(name, key));
            if !forgotten_names.is_empty() && names.iter().any(had_it) {
                this.sessions.insert(key, Micros::MAX);
            }
        }
        Ok(this)
    }

    /// What keeps out the chosen events that are not in the log yet.
    fn cutoffs(&self, now: Micros) -> Vec<Cutoff> {
        let sessions = (self.sessions.iter()).map(|(&key, &at)| (Subject::Session(key), at));
        let name = self.name.map(|name| (Subject::Name(name), now));
        let everything = self.before.map(|at| (Subject::Everything, at.saturating_sub(1)));
        let all = sessions.chain(name).chain(everything);
        all.map(|(subject, at)| subject.up_to(at.min(now))).collect()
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
        let is_taken = (record.session_and_time()).is_some_and(|(key, at)| Some(at) <= self.end_of(key))
            || match record {
                Record::Turn(turn) => is_old(turn.at),
                Record::Call(call) => is_old(call.at) || is_tool(call.tool, call.at),
                Record::Pair(pair) => {
                    is_old(pair.at) || is_tool(pair.before, pair.at) || is_tool(pair.after, pair.at)
                }
                Record::Amendment(amendment) => self.taken_amended.contains(&amendment.call),
                Record::Rename(rename) => [rename.old, rename.new].map(Some).contains(&self.tool),
                Record::List(ListRecord { at, .. }) | Record::Usage(UsageRecord { at, .. }) => is_old(*at),
                Record::Tombstone(_) | Record::Cutoff(_) | Record::Unknown(_) => false,
            };
        if is_taken {
            self.tally(record);
        }
        is_taken
    }

    fn takes_note(&self, note: &Note<'_>) -> bool {
        Some(note.at) <= self.end_of(note.session)
            || Some(note.at) < self.before
            || self.name.is_some_and(|name| pseudonym(name) == note.name)
            || self.tool.is_some_and(|tool| note.content.contains(tool))
    }

    /// The time up to which a session goes, if it was chosen.
    fn end_of(&self, key: Key) -> Option<Micros> {
        let covered = self.covered.and_then(|cutoffs| cutoffs.of(Subject::Session(key)));
        self.sessions.get(&key).copied().max(covered)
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
