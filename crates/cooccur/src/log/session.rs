//! One session's records, gathered from wherever they lie in the log and put in order.

use hashbrown::HashSet;

use crate::log::record::Record;
use crate::log::scan::{Batch, Frame};
use crate::model::ids::Id;

#[derive(Default)]
pub(crate) struct SessionRecords {
    offsets: Vec<u64>,
    frames: Vec<u8>,
}

pub(crate) struct Ordered<'a> {
    /// Turns and calls with their offsets, each once, with amendments applied.
    pub(crate) events: Vec<(u64, Record<'a>)>,
    /// Calls that have an amendment but are not there themselves.
    pub(crate) amended_absent: HashSet<Id>,
}

impl SessionRecords {
    pub(crate) fn push(&mut self, frame: Frame<'_>) {
        self.offsets.push(frame.offset);
        self.frames.extend_from_slice(frame.bytes);
    }

    pub(crate) fn first_offset(&self) -> Option<u64> {
        self.offsets.first().copied()
    }

    /// The session as it stood when the log ended at `end`.
    pub(crate) fn ordered(&self, end: u64) -> Ordered<'_> {
        let records = Batch {
            offset: 0,
            bytes: &self.frames,
        }
        .records()
        .map(|(_, record)| record);
        let (mut events, mut amended) = (Vec::new(), HashSet::new());
        for (offset, record) in self
            .offsets
            .iter()
            .copied()
            .zip(records)
            .take_while(|(offset, _)| *offset < end)
        {
            match record {
                Record::Amendment(amendment) => {
                    amended.insert(amendment.call);
                }
                _ => events.push((offset, record)),
            }
        }
        events.sort_by_key(|(_, record)| (record.place(), record.id()));
        events.dedup_by_key(|(_, record)| record.id());
        for (_, record) in &mut events {
            if let Record::Call(call) = record {
                call.failed |= amended.remove(&call.id);
            }
        }
        Ordered {
            events,
            amended_absent: amended,
        }
    }
}
