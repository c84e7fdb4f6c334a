//! How far a store and one peer have got with each other.

use std::ops::Range;

use crate::error::StoreError;
use crate::log::Log;
use crate::log::frame::HEADER_LEN;
use crate::log::view::{Mark, View};
use crate::log::writer::Lock;
use crate::model::codec::{self, Decode, Encode};
use crate::model::ids::Id;

/// Ends the name of a cursor's file.
pub(crate) const CURSOR_SUFFIX: &str = ".bookmark";
/// Room for a million unsent ranges.
const MAX_LEN: usize = 1 << 24;

#[derive(Debug, Clone, Encode, Decode)]
pub(crate) struct SyncCursor {
    /// Every received event lies before this mark, and everything after it has yet to be sent.
    pub(crate) end: Mark,
    /// The local events between received ones that have yet to be sent.
    pub(crate) unsent: Vec<Range<u64>>,
    /// The peer's position and id of the last event received.
    pub(crate) received: Option<(i64, Id)>,
}

impl Log {
    /// The names of the cursors' files: one for each peer that the store has synced with.
    pub(crate) fn cursor_files(&self) -> Result<Vec<String>, StoreError> {
        let mut names = self.disk.list().map_err(self.failure("read", ""))?;
        names.retain(|name| name.ends_with(CURSOR_SUFFIX));
        Ok(names)
    }
}

impl SyncCursor {
    pub(crate) fn start(view: &View) -> Result<Self, StoreError> {
        Ok(Self {
            end: view.mark(HEADER_LEN)?,
            unsent: Vec::new(),
            received: None,
        })
    }

    /// `None` unless there is one that was made for this very log.
    pub(crate) fn read(log: &Log, name: &str, view: &View) -> Result<Option<Self>, StoreError> {
        match log
            .read_side(name)
            .and_then(|bytes| codec::decode::<Self, MAX_LEN>(&bytes))
        {
            Some(cursor) if view.holds(&cursor.end)? => Ok(Some(cursor)),
            _ => Ok(None),
        }
    }

    pub(crate) fn write(&self, lock: &Lock<'_>, name: &str) -> Result<(), StoreError> {
        let mut bytes = Vec::new();
        codec::encode(self, &mut bytes);
        lock.write_side(name, &bytes)
    }

    pub(crate) fn offsets(&self) -> impl Iterator<Item = u64> {
        self.unsent
            .iter()
            .flat_map(|range| [range.start, range.end])
            .chain([self.end.offset])
    }

    /// The same cursor in a rewritten log.
    pub(crate) fn moved(&self, view: &View, moved: impl Fn(u64) -> u64) -> Result<Self, StoreError> {
        Ok(Self {
            end: view.mark(moved(self.end.offset))?,
            unsent: self
                .unsent
                .iter()
                .map(|range| moved(range.start)..moved(range.end))
                .collect(),
            received: self.received,
        })
    }
}
