//! A session that is being put together from requests, calls and results.

use std::time::SystemTime;

use hashbrown::HashMap;
use toolcue_cooccur::{Call, Link, Outcome, Transcript, Turn};

#[derive(Default)]
pub(super) struct Draft {
    pub(super) name: Option<String>,
    /// The time of the record that is being read.
    pub(super) now: Option<SystemTime>,
    turns: Vec<Turn>,
    /// The turn and position of the latest call with each id. Some logs use an id again.
    by_id: HashMap<String, (usize, usize)>,
    step_is_open: bool,
}

impl Draft {
    pub(super) fn ask(&mut self, request: impl Into<String>) {
        let mut turn = Turn::new(request);
        turn.at = self.now;
        self.turns.push(turn);
        self.end_step();
    }

    /// Whether `request` is the latest one and has had no call yet.
    pub(super) fn just_asked(&self, request: &str) -> bool {
        self.turns.last().is_some_and(|turn| turn.calls.is_empty() && turn.request == request)
    }

    /// Adds a call to the open step, or opens one.
    pub(super) fn call(&mut self, tool: String, id: Option<&str>, failed: bool) {
        if self.turns.is_empty() {
            self.ask("");
        }
        let mut call = Call::new(tool, if failed { Outcome::Failed } else { Outcome::Ok });
        call.at = self.now;
        call.link = if self.step_is_open { Link::Together } else { Link::Next };
        let turn = self.turns.len() - 1;
        if let Some(id) = id {
            self.by_id.insert(id.to_owned(), (turn, self.turns[turn].calls.len()));
        }
        self.turns[turn].calls.push(call);
        self.step_is_open = true;
    }

    /// Adds a call that is a step by itself.
    pub(super) fn lone_call(&mut self, tool: String, id: Option<&str>, failed: bool) {
        self.end_step();
        self.call(tool, id, failed);
        self.end_step();
    }

    /// Makes the latest call follow nothing.
    pub(super) fn break_before_latest(&mut self) {
        if let Some(call) = self.turns.last_mut().and_then(|turn| turn.calls.last_mut()) {
            call.link = Link::AfterGap;
        }
    }

    pub(super) fn end_step(&mut self) {
        self.step_is_open = false;
    }

    pub(super) fn knows(&self, id: &str) -> bool {
        self.by_id.contains_key(id)
    }

    pub(super) fn fail(&mut self, id: Option<&str>) {
        if let Some(&(turn, position)) = id.and_then(|id| self.by_id.get(id)) {
            self.turns[turn].calls[position].outcome = Outcome::Failed;
        }
    }

    pub(super) fn finish(self) -> Transcript {
        let mut transcript = Transcript::new(self.turns);
        transcript.name = self.name;
        transcript
    }
}
