//! Records a session as it happens.

use std::collections::VecDeque;
use std::fmt;

use crate::error::StoreError;
use crate::log::numbering::Numbering;
use crate::log::record::{CallRecord, Record, TurnRecord, encode_placement};
use crate::log::scan::Batch;
use crate::log::writer::FailedAppend;
use crate::model::ids::{FreshIds, Key, SessionKey, fresh_id, key_of};
use crate::model::time::{Micros, micros};
use crate::model::transcript::Call;
use crate::privacy::storage::{RequestStorage, stored_name};
use crate::tracker::CoOccurrenceTracker;

/// Only this many requests are kept while no call is made, because older ones say little about the next call.
const MAX_WAITING_TURNS: usize = 64;

/// Writes one session. Its calls never mix with those of another, however they interleave.
///
/// After a fork, only one of the two processes may go on with a recorder. The other starts its own.
pub struct Recorder {
    pub(super) tracker: CoOccurrenceTracker,
    pub(super) key: Key,
    name: Option<String>,
    pub(crate) requests: RequestStorage,
    numbering: Numbering,
    /// Asked, and not yet written.
    waiting: VecDeque<(Micros, String)>,
    ids: FreshIds,
    frames: Vec<u8>,
}

impl CoOccurrenceTracker {
    /// Starts a session.
    pub fn session(&self) -> Recorder {
        self.session_keyed(key_of(fresh_id()))
    }

    pub(crate) fn session_keyed(&self, key: Key) -> Recorder {
        Recorder {
            tracker: self.clone(),
            key,
            name: None,
            requests: self.shared.options.requests,
            numbering: Numbering::default(),
            waiting: VecDeque::new(),
            ids: FreshIds::default(),
            frames: Vec::new(),
        }
    }

    /// Starts a session with a name to find it by. It is a new session even if the name is not.
    pub fn session_named(&self, name: &str) -> Recorder {
        Recorder {
            name: Some(stored_name(name).into_owned()),
            ..self.session()
        }
    }
}

impl Recorder {
    /// What tells this session from every other.
    pub fn key(&self) -> SessionKey {
        SessionKey(u64::from_be_bytes(self.key))
    }

    /// Starts a turn. It is written along with the next call.
    pub fn ask(&mut self, request: &str) {
        if self.waiting.len() == MAX_WAITING_TURNS {
            self.waiting.pop_front();
        }
        let request = self.requests.apply(request).into_owned();
        self.waiting.push_back((micros(self.tracker.now()), request));
    }

    /// Records a call. It gets a fresh id, and the time now unless it has one.
    ///
    /// # Errors
    ///
    /// If the store cannot be written. The session can go on: a lost call leaves a gap in the chain,
    /// so its neighbours do not become a pair.
    pub fn record(&mut self, call: Call) -> Result<(), StoreError> {
        let turns_len = self.encode(&call);
        let writer = self.tracker.shared.log.writer().map_err(FailedAppend::from);
        let appended = writer.and_then(|writer| writer.append(&self.frames));
        self.drop_written(turns_len, appended)
    }

    pub(crate) fn try_record(&mut self, call: &Call) -> Option<Result<(), StoreError>> {
        let tracker = self.tracker.clone();
        let writer = tracker.shared.log.immediate_writer()?;
        let turns_len = self.encode(call);
        let appended = writer.append(&self.frames);
        Some(self.drop_written(turns_len, appended))
    }

    /// Adds the frames of the waiting turns and of the call. Returns where the call's begins.
    fn encode(&mut self, call: &Call) -> usize {
        let at = micros(call.at.unwrap_or_else(|| self.tracker.now()));
        if self.waiting.is_empty() && !self.numbering.has_turn() {
            self.waiting.push_back((at, String::new()));
        }
        // Turns keep their frames, and so their ids, until they are known to be in the log.
        while let Some((at, request)) = self.waiting.pop_front() {
            let (id, turn) = (self.ids.take(), self.numbering.next_turn().turn);
            let name = self.name.as_deref().filter(|_| turn == 0);
            Record::Turn(TurnRecord {
                id,
                at,
                session: self.key,
                turn,
                name,
                request: &request,
            })
            .encode(&mut self.frames);
        }
        let turns_len = self.frames.len();
        Record::Call(CallRecord {
            id: self.ids.take(),
            at,
            session: self.key,
            place: self.numbering.next_call(call.link),
            tool: &stored_name(&call.tool),
            failed: !call.succeeded(),
            placement: encode_placement(call.placement),
        })
        .encode(&mut self.frames);
        turns_len
    }

    fn drop_written(
        &mut self,
        turns_len: usize,
        appended: Result<(), FailedAppend>,
    ) -> Result<(), StoreError> {
        match &appended {
            Ok(()) => self.frames.clear(),
            Err(failed) => self.keep_unwritten_turns(turns_len, failed.written),
        }
        Ok(appended?)
    }

    fn keep_unwritten_turns(&mut self, turns_len: usize, written: usize) {
        let turns = Batch {
            offset: 0,
            bytes: &self.frames[..turns_len],
        };
        let unwritten: Vec<&[u8]> = turns
            .frames()
            .filter(|frame| frame.end() > written as u64)
            .map(|frame| frame.bytes)
            .collect();
        self.frames = unwritten[unwritten.len().saturating_sub(MAX_WAITING_TURNS)..].concat();
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder")
            .field("key", &self.key())
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
