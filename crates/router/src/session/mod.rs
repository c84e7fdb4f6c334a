//! One conversation: what was asked, shown, found and called, and what follows from that.
//!
//! | File | Job |
//! |---|---|
//! | `conversation` | The state, as plain data |
//! | `view` | The tools that a session may use, and the engine that ranks them |
//! | `step` | One model call. `listing` chooses its list, `report` tells of it, and `delivery` gets it to the model |
//! | `prompt` | What has been put into the prompt, which later requests repeat |
//! | `usage` | What a model call cost |
//! | `own_tools`, `search`, `answer` | The search tool, and what the model is told |
//! | `resume` | The saved state, and going on from it in another process |
//! | `relay` | A conversation of which only the searches and calls are seen, as in the gateway |

mod answer;
mod conversation;
mod delivery;
mod listing;
pub(crate) mod own_tools;
mod pool;
mod prompt;
mod relay;
mod report;
mod resume;
mod search;
mod step;
mod usage;
mod view;

use std::fmt;
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use toolcue_catalog::Tool;
use toolcue_cooccur::internal::{read_note, set_request_storage, write_note};
use toolcue_cooccur::{
    Call, CoOccurrenceTracker, Outcome, Placement, Recorder, StoreError, Transcript, Turn,
};

use self::conversation::Conversation;
pub use self::own_tools::{CALL_TOOL, real_call};
pub use self::pool::SessionPool;
pub use self::prompt::Addition;
pub use self::relay::{DEFAULT_CONFIDENCE, LikelyTool, PendingCall, RelayedSearch, UnwrittenCall};
pub use self::report::{ChangeReason, StepReport};
pub use self::search::{LeftOut, SearchResult};
pub use self::step::{Step, StepInput};
pub(crate) use self::view::Run;
use self::view::Source;
use crate::engine::Engine;
use crate::{Error, Limits, Shortlist};

pub(crate) type Sessions = SessionPool<Arc<Shared>>;

/// One conversation: it lists the tools for each model call, answers searches, and records the calls that were made.
///
/// Clones are the same conversation, and any thread may use one. A [`Router`](crate::Router) starts a session over
/// its own catalog. An [`Adapter`](crate::Adapter) starts one under the filters and the store of a run.
#[derive(Clone)]
pub struct Session {
    source: Source,
    shared: Arc<Shared>,
}

/// Lock the conversation before the recording, never after.
pub(crate) struct Shared {
    name: Option<String>,
    tracker: CoOccurrenceTracker,
    conversation: Mutex<Conversation>,
    /// It has a lock of its own, so that a write that waits for the store need not hold up the conversation.
    recording: Mutex<Recording>,
}

struct Recording {
    recorder: Recorder,
    /// The process that `recorder` was made in.
    process: u32,
}

impl Recording {
    fn new(tracker: &CoOccurrenceTracker, name: Option<&str>) -> Self {
        Self {
            recorder: name.map_or_else(|| tracker.session(), |name| tracker.session_named(name)),
            process: std::process::id(),
        }
    }
}

impl Shared {
    fn new(tracker: &CoOccurrenceTracker, name: Option<&str>) -> Arc<Self> {
        let recording = Recording::new(tracker, name);
        Arc::new(Self {
            name: name.map(str::to_owned),
            tracker: tracker.clone(),
            conversation: Mutex::new(Conversation::new(session_number(&recording.recorder))),
            recording: Mutex::new(recording),
        })
    }
}

impl Session {
    pub(crate) fn of_router(engine: Arc<Engine>, name: Option<&str>) -> Self {
        Self {
            shared: Shared::new(&engine.tracker, name),
            source: Source::Router(engine),
        }
    }

    pub(crate) fn of_run(run: Run, name: Option<&str>) -> Self {
        let start = || Shared::new(&run.store.tracker, name);
        let shared = match &run.pooled {
            Some((pool, key)) => pool.get_or_start(key, start),
            None => start(),
        };
        Self {
            shared,
            source: Source::Run(Arc::new(run)),
        }
    }

    /// Starts a turn with what the user asked.
    pub fn ask(&self, request: &str) {
        let mut conversation = self.lock();
        self.recorder(&conversation).ask(request);
        conversation.ask("", request);
    }

    /// The shortlist for the next model call.
    pub fn route(&self, limits: &Limits) -> Result<Shortlist, Error> {
        let mut conversation = self.lock();
        let view = self.view(&mut conversation, None, limits)?;
        conversation.route(&view, None)
    }

    /// Records a call. The next route knows of it. The calls after one [step](Session::step) are recorded as made
    /// together, and any other call as a step of its own.
    ///
    /// If the store cannot be written, this session still goes by the call. An adapter's session then leaves a
    /// notice, and any other returns the error.
    pub fn record(&self, tool: &str, outcome: Outcome) -> Result<(), Error> {
        self.record_call(Call::new(tool, outcome))
    }

    /// The same for a call that may be [together](Call::together) with the one before it, or carry its result.
    pub fn record_call(&self, call: Call) -> Result<(), Error> {
        self.record_in(&mut self.lock(), call)
    }

    /// The latest turns and calls.
    pub fn transcript(&self) -> Transcript {
        Transcript::clone(&self.lock().transcript)
    }

    /// The state that the last step or search gave, whatever the `wire` layer keeps.
    pub(crate) fn step_state(&self) -> Option<String> {
        self.lock().position.state.clone()
    }

    pub(crate) fn set_wire_state(&self, state: String) {
        self.lock().wire_state = Some(state);
    }

    /// Keeps this text in the store until it expires, or this session is forgotten.
    pub(crate) fn write_note(&self, id: u128, text: &str) -> Result<(), Error> {
        self.store(|| write_note(&self.recorder(&self.lock()), id, text))
    }

    /// A note of any session of this store.
    pub(crate) fn read_note(&self, id: u128) -> Option<String> {
        read_note(&self.shared.tracker, id)
    }

    pub(crate) fn text_bytes(&self) -> usize {
        self.lock().text_bytes()
    }

    fn record_in(&self, conversation: &mut Conversation, mut call: Call) -> Result<(), Error> {
        let engine = self.engine(conversation);
        let name = engine
            .snapshot()
            .catalog()
            .resolve(&call.tool)
            .map_or(&*call.tool, Tool::name)
            .to_owned();
        if call.placement == Placement::Unknown {
            call.placement = conversation.placement(&name);
        }
        if conversation.is_stepped && conversation.step_has_calls() {
            call = call.together();
        }
        let mut recorder = self.recorder(conversation);
        // Until its first call, a resumed conversation went by the key of its earlier session.
        conversation.key = session_number(&recorder);
        conversation.add_call(call.clone());
        self.store(|| recorder.record(call).inspect(|()| engine.note_call(&name)))
    }

    /// Records as a new session from here on, which begins with these turns' requests. Only the last can be new.
    fn record_anew(&self, recording: &mut Recording, turns: &[Turn], is_last_new: bool) {
        *recording = Recording::new(&self.shared.tracker, self.shared.name.as_deref());
        set_request_storage(&mut recording.recorder, self.request_storage());
        for (at, turn) in turns.iter().enumerate() {
            if is_last_new && at + 1 == turns.len() {
                recording.recorder.ask(&turn.request);
            } else {
                recording.recorder.recall(&turn.request);
            }
        }
    }

    fn recorder(&self, conversation: &Conversation) -> MappedMutexGuard<'_, Recorder> {
        let mut recording = self.shared.recording.lock();
        // A forked copy of a recorder would give its events the ids of its parent's next ones, and they would be lost.
        if recording.process != std::process::id() {
            let current = conversation.transcript.turns.last().cloned();
            self.record_anew(&mut recording, current.as_slice(), false);
        }
        set_request_storage(&mut recording.recorder, self.request_storage());
        MutexGuard::map(recording, |recording| &mut recording.recorder)
    }

    fn store(&self, write: impl FnOnce() -> Result<(), StoreError>) -> Result<(), Error> {
        let has_store = !matches!(&self.source, Source::Run(run) if !run.store.records());
        let written = if has_store && self.options().records {
            write()
        } else {
            Ok(())
        };
        let (Err(error), Source::Run(run)) = (&written, &self.source) else {
            return Ok(written?);
        };
        let topic = format!("store {:?}", self.shared.tracker.path());
        run.tenants.notices.warn(&topic, || {
            format!("toolcue goes on without storing calls: {error}")
        });
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, Conversation> {
        self.shared.conversation.lock()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("transcript", &self.transcript())
            .finish_non_exhaustive()
    }
}

/// The key under which the history holds a recorder's session.
pub(crate) fn session_number(recorder: &Recorder) -> u64 {
    u64::from_str_radix(&recorder.key().to_string(), 16).unwrap_or_default()
}
