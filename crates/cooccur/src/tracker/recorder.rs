//! Records a session as it happens.

use std::collections::VecDeque;
use std::fmt;

use crate::error::StoreError;
use crate::log::cutoffs::Subject;
use crate::log::numbering::Numbering;
use crate::log::record::{CallRecord, Record, TurnRecord, encode_placement};
use crate::log::scan::Batch;
use crate::log::writer::{FailedAppend, Writer};
use crate::model::ids::{FreshIds, Key, SessionKey, fresh_id, key_of};
use crate::model::time::{Micros, micros};
use crate::model::transcript::Call;
use crate::privacy::pseudonym::pseudonym;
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
    pub(super) name: Option<String>,
    pub(crate) requests: RequestStorage,
    numbering: Numbering,
    /// Asked, and not yet written.
    waiting: VecDeque<(Micros, String)>,
    /// This many of the first turns may have been asked at any time before the recorder was made.
    undated_turns: usize,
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
            undated_turns: 0,
            ids: FreshIds::default(),
            frames: Vec::new(),
        }
    }

    /// Starts a session with a name to find it by. It is a new session even if the name is not.
    ///
    /// Only a hash of the name is stored.
    pub fn session_named(&self, name: &str) -> Recorder {
        Recorder {
            name: Some(pseudonym(name).into_owned()),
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

    /// Starts a turn that was asked before this recorder was made, as in a conversation that is resumed.
    ///
    /// Its age is not known, so its text is not stored if the session's name was ever forgotten.
    pub fn recall(&mut self, request: &str) {
        self.ask(request);
        if !self.numbering.has_turn() {
            self.undated_turns = self.waiting.len();
        }
    }

    /// Records a call. It gets a fresh id, and the time now unless it has one.
    ///
    /// # Errors
    ///
    /// If the store cannot be written. The session can go on: a lost call leaves a gap in the chain,
    /// so its neighbours do not become a pair.
    pub fn record(&mut self, call: Call) -> Result<(), StoreError> {
        let tracker = self.tracker.clone();
        let turns_len = self.encode(&call);
        self.write(tracker.shared.log.writer(), turns_len, &call)
    }

    pub(crate) fn try_record(&mut self, call: &Call) -> Option<Result<(), StoreError>> {
        let tracker = self.tracker.clone();
        let writer = tracker.shared.log.immediate_writer()?;
        let turns_len = self.encode(call);
        Some(self.write(Ok(writer), turns_len, call))
    }

    /// Adds the frames of the waiting turns and of the call. Returns where the call's begins.
    fn encode(&mut self, call: &Call) -> usize {
        let at = micros(call.at.unwrap_or_else(|| self.tracker.now()));
        if !self.numbering.has_turn() {
            if self.waiting.is_empty() {
                self.waiting.push_back((at, String::new()));
            }
            // A conversation that is taken up again starts by repeating its earlier requests.
            self.undated_turns = self.undated_turns.max(self.waiting.len() - 1);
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

    fn write(
        &mut self,
        writer: Result<Writer<'_>, StoreError>,
        mut turns_len: usize,
        call: &Call,
    ) -> Result<(), StoreError> {
        let appended = writer.map_err(FailedAppend::from).and_then(|mut writer| {
            if turns_len > 0 {
                turns_len = self.blank_forgotten_requests(&mut writer, turns_len, call)?;
            }
            writer.append(&self.frames)
        });
        match &appended {
            Ok(()) => self.frames.clear(),
            Err(failed) => self.keep_unwritten_turns(turns_len, failed.written),
        }
        Ok(appended?)
    }

    /// Takes the text out of the turns that were asked before a `forget` of them. Returns their frames' new length.
    ///
    /// It runs under the store's lock, so that a `forget` either is seen here or finds the turns in the log.
    fn blank_forgotten_requests(
        &mut self,
        writer: &mut Writer<'_>,
        turns_len: usize,
        call: &Call,
    ) -> Result<usize, StoreError> {
        let cutoffs = writer.lock.cutoffs()?;
        let of_name = self
            .name
            .as_deref()
            .and_then(|name| cutoffs.of(Subject::Name(name)));
        let of_session = of_name.max(cutoffs.of(Subject::Session(self.key)));
        let Some(cutoff) = of_session.max(cutoffs.of(Subject::Everything)) else {
            return Ok(turns_len);
        };
        // A call that has waited in a queue has its own time, and its request is no later.
        let is_call_covered = call.at.is_some_and(|at| micros(at) <= cutoff);
        let (bytes, mut turns) = (&self.frames[..turns_len], Vec::new());
        for (_, mut record) in (Batch { offset: 0, bytes }).records() {
            if let Record::Turn(turn) = &mut record {
                let is_undated = (turn.turn as usize) < self.undated_turns;
                if turn.at <= cutoff || is_call_covered || (is_undated && of_session.is_some()) {
                    turn.request = "";
                }
            }
            record.encode(&mut turns);
        }
        let new_len = turns.len();
        self.frames.splice(..turns_len, turns);
        Ok(new_len)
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
