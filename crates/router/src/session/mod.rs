//! The conversation layer: what was asked, shown, found and called, and what follows from that.
//!
//! A [`Conversation`] is plain data. A [`Session`] joins one to a router and a recorder. The gateway,
//! which must neither rank nor write under a lock, holds those parts separately.

mod adapter;
mod conversation;
mod inline;
mod pool;
mod predict;
mod search;
mod step;

use std::fmt;

use toolcue_catalog::Tool;
use toolcue_cooccur::{Call, Outcome, Placement, Recorder, Transcript, Turn};

pub use self::adapter::{
    Adapter, AdapterMode, AdapterNotice, AdapterOptions, AdapterSession, ChangeReason, OfferedTool, Scope,
    ScopeStore, Step, StepInput, StepReport, ToolList,
};
pub use self::conversation::{Conversation, KEPT_FINDS};
pub use self::pool::SessionPool;
pub use self::predict::{DEFAULT_CONFIDENCE, NextCall};
use self::search::limits_of_search;
pub use self::search::{LeftOut, SearchResult};
pub use self::step::PendingCall;
use crate::{Error, Limits, Router, Shortlist};

/// One conversation: it routes each step, and records the calls that were made.
pub struct Session {
    router: Router,
    name: Option<String>,
    recorder: Recorder,
    /// The process that `recorder` was made in.
    process: u32,
    conversation: Conversation,
}

impl Session {
    pub(crate) fn new(router: Router, name: Option<&str>) -> Self {
        let recorder = new_recorder(&router, name);
        Self {
            conversation: Conversation::new(Some(&recorder)),
            name: name.map(str::to_owned),
            process: std::process::id(),
            router,
            recorder,
        }
    }

    /// Takes up a conversation that began elsewhere, as before a restart, in place of what this session
    /// held. `shown` is the list of its last model call. A name that the catalog lacks is dropped.
    ///
    /// The calls in `transcript` are taken to be in the store already, with the requests before them.
    pub fn resume(&mut self, transcript: &Transcript, shown: &[impl AsRef<str>]) {
        let unrecorded = transcript
            .turns
            .iter()
            .rposition(|turn| !turn.calls.is_empty())
            .map_or(0, |at| at + 1);
        self.restart_recorder(&transcript.turns[unrecorded..]);
        let snapshot = self.router.snapshot();
        let shown = shown
            .iter()
            .filter_map(|name| snapshot.catalog().resolve(name.as_ref()).cloned());
        self.restart_conversation(transcript, shown.collect());
    }

    /// Records as a new session from here on, which begins with these turns' requests.
    fn restart_recorder(&mut self, unrecorded: &[Turn]) {
        self.recorder = new_recorder(&self.router, self.name.as_deref());
        self.process = std::process::id();
        for turn in unrecorded {
            self.recorder.ask(&turn.request);
        }
    }

    fn restart_conversation(&mut self, transcript: &Transcript, shown: Vec<Tool>) {
        self.conversation = Conversation::rebuild(Some(&self.recorder), transcript, shown);
    }

    /// Starts a turn with what the user asked.
    pub fn ask(&mut self, request: &str) {
        self.recorder().ask(request);
        self.conversation.ask(request);
    }

    /// The shortlist for the next step.
    pub fn route(&mut self, limits: &Limits) -> Result<Shortlist, Error> {
        let conversation = &self.conversation;
        let (transcript, key) = (conversation.transcript(), conversation.key());
        let shortlist = if let Some(delivery) = limits.working_set {
            let shown = conversation.shown().iter().map(Tool::name);
            let found = conversation.new_finds().map(|find| find.name.as_str());
            self.router
                .working_set(transcript, (limits, delivery), key, shown, found)?
        } else {
            let found = conversation.finds().iter().map(|find| find.name.as_str());
            self.router
                .rank(transcript, limits, key)?
                .step_shortlist(limits, conversation.shown(), found)?
        };
        self.conversation.show(&shortlist);
        Ok(shortlist)
    }

    /// Searches for a model that lacks the tool it needs, with its own words in place of the request.
    ///
    /// For the rest of the turn, what it finds follows the pins on every shortlist, as far as the budget
    /// goes, and the first call to such a tool is recorded as a miss. Under a working set it finds
    /// up to five tools, which the next route takes in.
    pub fn search(&mut self, query: &str, limits: &Limits) -> Result<Shortlist, Error> {
        let shortlist = self
            .conversation
            .rank_query(&self.router, query, &limits_of_search(limits))?;
        self.conversation
            .add_finds(shortlist.hits().iter().filter(|hit| !hit.pinned()));
        Ok(shortlist)
    }

    /// Records a call as a step of its own. The next route knows of it.
    ///
    /// If the store cannot be written, the error is returned and this session still goes by the call.
    pub fn record(&mut self, tool: &str, outcome: Outcome) -> Result<(), Error> {
        self.record_call(Call::new(tool, outcome))
    }

    /// Records a call that answers the latest [route](Session::route). All such calls are one step.
    pub fn record_in_step(&mut self, tool: &str, outcome: Outcome) -> Result<(), Error> {
        let call = Call::new(tool, outcome);
        self.record_call(if self.conversation.step_has_calls() {
            call.together()
        } else {
            call
        })
    }

    /// Records a call, which may be [together](Call::together) with the one before it. Its place on the
    /// latest shortlist is filled in.
    pub fn record_call(&mut self, mut call: Call) -> Result<(), Error> {
        if call.placement == Placement::Unknown {
            let snapshot = self.router.snapshot();
            let name = snapshot
                .catalog()
                .resolve(&call.tool)
                .map_or(call.tool.as_str(), Tool::name);
            call.placement = self.conversation.placement(name);
        }
        self.conversation.add_call(call.clone());
        Ok(self.recorder().record(call)?)
    }

    /// The latest turns and calls.
    pub fn transcript(&self) -> &Transcript {
        self.conversation.transcript()
    }

    /// A forked copy of a recorder would give its events the ids of its parent's next ones, and they
    /// would be lost. So a child records as a new session, from the current request.
    fn recorder(&mut self) -> &mut Recorder {
        if self.process != std::process::id() {
            self.process = std::process::id();
            self.recorder = new_recorder(&self.router, self.name.as_deref());
            self.conversation.recorded_by(&self.recorder);
            if let Some(turn) = self.conversation.transcript().turns.last() {
                self.recorder.ask(&turn.request);
            }
        }
        &mut self.recorder
    }
}

fn new_recorder(router: &Router, name: Option<&str>) -> Recorder {
    match name {
        Some(name) => router.tracker().session_named(name),
        None => router.tracker().session(),
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("transcript", self.transcript())
            .finish_non_exhaustive()
    }
}

/// The key under which the history holds a recorder's session.
pub(crate) fn session_number(recorder: &Recorder) -> Option<u64> {
    u64::from_str_radix(&recorder.key().to_string(), 16).ok()
}
