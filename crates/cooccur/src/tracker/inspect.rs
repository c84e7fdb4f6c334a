//! What a store holds, and whether it is whole.

use std::time::SystemTime;

use crate::error::{Damage, StoreError};
use crate::log::frame::HEADER_LEN;
use crate::log::record::Record;
use crate::model::time::system_time;
use crate::replay::tailer::SnapshotPolicy;
use crate::tracker::CoOccurrenceTracker;
use crate::tracker::entries::SessionEnds;

/// The size of a store.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Sessions.
    pub sessions: u64,
    /// Requests.
    pub turns: u64,
    /// Calls, failed ones included.
    pub calls: u64,
    /// Calls that failed.
    pub failed: u64,
    /// Bare pairs.
    pub pairs: u64,
    /// Distinct tool names.
    pub tools: u64,
    /// Events that were forgotten. Only their ids remain.
    pub forgotten: u64,
    /// The length of the log.
    pub bytes: u64,
    /// How much of it is the text of requests.
    pub request_bytes: u64,
    /// The time of the earliest call or pair.
    pub first: Option<SystemTime>,
    /// The time of the latest call or pair.
    pub last: Option<SystemTime>,
}

/// What reading every byte of a log has found.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// Records that are whole.
    pub records: u64,
    /// The records that a later release wrote. They are kept, and not counted.
    pub unknown_records: u64,
    /// Empty in a sound store.
    pub damage: Vec<Damage>,
    /// The start of a last record whose writer died or is still at work. It was never acknowledged,
    /// and is no damage.
    pub incomplete_bytes: u64,
}

impl CoOccurrenceTracker {
    /// Measures the store. This reads the whole log.
    ///
    /// # Errors
    ///
    /// If the store cannot be read.
    pub fn stats(&self) -> Result<Stats, StoreError> {
        let Some(view) = self.shared.log.view()? else {
            return Ok(Stats::default());
        };
        let mut stats = Stats {
            bytes: view.stat.len,
            ..Stats::default()
        };
        let (mut sessions, mut times) = (SessionEnds::default(), None);
        let mut note_time = |at| {
            times = Some(times.map_or((at, at), |(first, last)| {
                (i64::min(first, at), i64::max(last, at))
            }))
        };
        view.for_each(view.all(), |frame, record| match record {
            Record::Turn(turn) => {
                stats.turns += 1;
                stats.request_bytes += turn.request.len() as u64;
                sessions.note(turn.session, frame.offset);
            }
            Record::Call(call) => {
                stats.calls += 1;
                sessions.note(call.session, frame.offset);
                note_time(call.at);
            }
            Record::Pair(pair) => {
                stats.pairs += 1;
                note_time(pair.at);
            }
            Record::Tombstone(tombstone) => stats.forgotten += tombstone.events.len() as u64,
            _ => {}
        })?;
        stats.sessions = sessions.finish().len() as u64;
        (stats.first, stats.last) = times
            .map(|(first, last)| (system_time(first), system_time(last)))
            .unzip();

        self.catch_up(SnapshotPolicy::Lazy)?;
        let history = self.shared.history.read();
        stats.tools = history.name_count() as u64;
        stats.failed = history
            .counts
            .tools()
            .iter()
            .map(|tool| tool.outcomes.tally().failed)
            .sum();
        Ok(stats)
    }

    /// Checks every byte of the log against its checksums, and changes nothing.
    ///
    /// # Errors
    ///
    /// If the store cannot be read. Damage is a finding, not an error.
    pub fn verify(&self) -> Result<Verification, StoreError> {
        let mut found = Verification::default();
        let Some(view) = self.shared.log.view()? else {
            return Ok(found);
        };
        if !view.header.intact {
            found.damage.push(Damage {
                offset: 0,
                length: HEADER_LEN,
            });
        }
        let mut scanner = view.scan(view.all());
        while let Some(batch) = scanner.next_batch()? {
            for frame in batch.frames() {
                match frame.record() {
                    Ok(record) => {
                        found.records += 1;
                        found.unknown_records += u64::from(matches!(record, Record::Unknown(_)));
                    }
                    Err(damage) => found.damage.push(damage),
                }
            }
        }
        if scanner.is_torn() {
            found.incomplete_bytes = view.stat.len - scanner.position();
        }
        found.damage.append(&mut scanner.damage);
        found.damage.sort_unstable_by_key(|damage| damage.offset);
        Ok(found)
    }
}
