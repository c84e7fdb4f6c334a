//! Which events a log already has, so that each is added once.

use hashbrown::{HashMap, HashSet};

use super::relayed::Recorded;
use super::times::Times;
use super::unnamed::Unnamed;
use crate::error::StoreError;
use crate::log::Log;
use crate::log::frame::HEADER_LEN;
use crate::log::record::{CallRecord, Place, Record, TurnRecord};
use crate::log::view::{Mark, View};
use crate::log::writer::Writer;
use crate::model::ids::{Id, Key};
use crate::model::time::Micros;

/// How far a stored session has got.
#[derive(Clone, Copy, Default)]
pub(super) struct End {
    pub(super) place: Place,
    /// The time of the event at that place.
    pub(super) at: Micros,
    pub(super) last_step: u32,
}

#[derive(Default)]
pub(crate) struct Index {
    mark: Option<Mark>,
    present: HashSet<Id>,
    forgotten: HashSet<Id>,
    failed: HashSet<Id>,
    ends: HashMap<Key, End>,
    /// It leaves out what this index appends. One import reads a log in one way, so two of its sessions that
    /// differ are different sessions.
    pub(super) times: Option<Times>,
    /// It is filled only along with the times.
    pub(super) recorded: Recorded,
    /// The ids that logged calls would have, if a gateway had not recorded them under its own.
    pub(super) relayed: HashSet<Id>,
    pub(super) unnamed: Unnamed,
}

impl Index {
    /// Has the index hold the times of events too, from the next time that it catches up.
    pub(super) fn keep_times(&mut self) {
        if self.times.is_none() {
            (self.times, self.mark) = (Some(Times::default()), None);
        }
    }

    /// Locks the log, once the index has caught up with it. The long part of the reading is done first.
    pub(crate) fn writer<'a>(&mut self, log: &'a Log) -> Result<Writer<'a>, StoreError> {
        if let Some(view) = log.view()? {
            self.catch_up(&view)?;
        }
        let writer = log.writer()?;
        self.catch_up(writer.view())?;
        Ok(writer)
    }

    fn catch_up(&mut self, view: &View) -> Result<(), StoreError> {
        let start = match self.mark.take() {
            Some(mark) if view.holds(&mark)? => mark.offset,
            _ => {
                *self = Self {
                    times: self.times.take().map(|_| Times::default()),
                    ..Self::default()
                };
                HEADER_LEN
            }
        };
        let end = view.for_each(start..view.stat.len, |_, record| {
            self.note(&record);
            if let Some(times) = &mut self.times {
                times.note(&record);
                self.recorded.note(&record, &self.unnamed);
            }
        })?;
        self.mark = Some(view.mark(end)?);
        Ok(())
    }

    pub(crate) fn note(&mut self, record: &Record<'_>) {
        self.present.insert(record.id());
        self.unnamed.note(record);
        match record {
            Record::Call(call) if call.failed => {
                self.failed.insert(call.id);
            }
            Record::Amendment(amendment) => {
                self.failed.insert(amendment.call);
            }
            Record::Tombstone(tombstone) => self.forgotten.extend(&tombstone.events),
            _ => {}
        }
        if let Record::Turn(TurnRecord { session, at, .. }) | Record::Call(CallRecord { session, at, .. }) =
            *record
            && let Some(place) = record.place()
        {
            let end = self.ends.entry(session).or_default();
            end.last_step = end.last_step.max(place.step);
            if place >= end.place {
                (end.place, end.at) = (place, at);
            }
        }
    }

    /// Appends the frames of records that were noted since catching up with this writer's log.
    pub(crate) fn append(&mut self, writer: Writer<'_>, frames: &[u8]) -> Result<(), StoreError> {
        if frames.is_empty() {
            return Ok(());
        }
        // If the append fails, the index has events that the log lacks. Clearing the mark makes it read the log
        // again.
        self.mark = None;
        let view = writer.view().clone();
        writer.append(frames)?;
        self.mark = view.mark(view.stat.len + frames.len() as u64).ok();
        Ok(())
    }

    /// Whether the event is in the log, or was until it was forgotten.
    pub(crate) fn knows(&self, id: &Id) -> bool {
        self.has(id) || self.is_forgotten(id)
    }

    pub(crate) fn has(&self, id: &Id) -> bool {
        self.present.contains(id)
    }

    pub(crate) fn is_forgotten(&self, id: &Id) -> bool {
        self.forgotten.contains(id)
    }

    pub(crate) fn has_failed(&self, call: &Id) -> bool {
        self.failed.contains(call)
    }

    pub(super) fn end_of(&self, session: &Key) -> Option<End> {
        self.ends.get(session).copied()
    }
}
