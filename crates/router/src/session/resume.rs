//! How a session keeps up with its messages, and goes on from a state that another process saved.

use std::sync::Arc;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use serde::{Deserialize, Serialize};
use toolcue_bm25::internal::clipped;
use toolcue_catalog::Tool;
use toolcue_cooccur::internal::{history, refresh, stored_request};
use toolcue_cooccur::{Call, Link, Transcript, Turn};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::conversation::KEPT_TURNS;
use super::prompt::{Prompt, Sent};
use super::view::View;
use super::{Conversation, Session, StepInput, session_number};
use crate::{Error, Limits};

/// Of the requests that led to no call, the latest are stored with the next call, since "yes, do it" says
/// little alone.
const RECALLED_REQUESTS: usize = 3;

/// How [`SavedState::sent`] begins. Every step looks for it in every state, which is far quicker than parsing them.
const SENT_KEY: &str = "\"sent\":\"";

/// How far a session has got in its messages.
#[derive(Clone, Default)]
pub(super) struct Position {
    /// The key of the conversation's first session. Each resumption is stored as a session of its own.
    pub(super) task: u64,
    pub(super) model_calls: u32,
    /// A hash of the current turn's id and request. `None` before the first request.
    turn: Option<u64>,
    /// That hash, and how many calls the turn had, at the last model call.
    calls_seen: Option<(u64, usize)>,
    pub(super) state: Option<String>,
    /// Whether the list is just the tools that the prompt defines.
    pub(super) prompt_has_list: bool,
    /// What the last step put into the prompt, packed.
    pub(super) sent: Option<String>,
    /// Hashes of the states given since the last model call, and of the one that it got. A model call that
    /// failed is tried again with that one.
    known_states: Vec<u64>,
}

/// What another process needs beside the messages. It is kept in users' checkpoints, so add fields only.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct SavedState {
    task: String,
    session: String,
    step: u32,
    /// The list. It is left out where the prompt tells it.
    tools: Vec<String>,
    /// What this turn's searches found, the latest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    found: Vec<String>,
    /// Those of them that the next list owes a place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    promised: Vec<String>,
    /// What the step put into the prompt, packed.
    #[serde(skip_serializing_if = "Option::is_none")]
    sent: Option<String>,
}

fn hash(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

fn key(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}

impl Position {
    pub(super) fn new(task: u64) -> Self {
        Self {
            task,
            ..Self::default()
        }
    }

    pub(super) fn begin_step(&mut self, input: &StepInput<'_>) {
        self.model_calls = self.model_calls.saturating_add(1);
        self.known_states = Vec::from_iter(input.states.last().map(|state| hash(state)));
    }

    fn is_at(&self, state: Option<&str>) -> bool {
        match state {
            Some(state) => self.known_states.contains(&hash(state)),
            None => self.model_calls > 0 || self.turn.is_some(),
        }
    }
}

impl Conversation {
    /// The prompt that these states tell of, from their latest opening on. It is empty if they have none.
    pub(super) fn prompt(&mut self, states: &[String]) -> Prompt {
        let (mut prompt, mut unpacked) = (Prompt::default(), HashMap::new());
        for (at, state) in states.iter().enumerate() {
            // A step's searches repeat its part in their own states, and a reply may carry its state twice.
            let Some((packed, _)) = state
                .rsplit_once(SENT_KEY)
                .and_then(|(_, rest)| rest.split_once('"'))
            else {
                continue;
            };
            let sent = self.unpacked.remove(&hash(packed));
            let Entry::Vacant(entry) = unpacked.entry(hash(packed)) else {
                continue;
            };
            let Some(sent) = entry.insert(sent.unwrap_or_else(|| Sent::unpack(packed).map(Arc::new))) else {
                continue;
            };
            if sent.opening.is_some() {
                prompt.0.clear();
            }
            if sent.opening.is_some() || !prompt.0.is_empty() {
                prompt.0.push((at, Arc::clone(sent)));
            }
        }
        self.unpacked = unpacked;
        prompt
    }

    /// Takes what this step has put into the prompt, for its state.
    pub(super) fn remember(&mut self, packed: String, sent: Arc<Sent>) {
        self.unpacked.insert(hash(&packed), Some(sent));
        self.position.sent = Some(packed);
    }

    pub(super) fn save(&mut self) {
        let names = |is_new: bool| {
            self.finds
                .iter()
                .filter(move |find| find.is_new == is_new)
                .map(|find| find.name.clone())
        };
        let saved = SavedState {
            task: format!("{:016x}", self.position.task),
            session: format!("{:016x}", self.key),
            step: self.position.model_calls,
            tools: self
                .shown()
                .iter()
                .filter(|_| !self.position.prompt_has_list)
                .map(|tool| tool.name().to_owned())
                .collect(),
            found: names(false).collect(),
            promised: names(true).collect(),
            sent: self.position.sent.clone(),
        };
        let state = serde_json::to_string(&saved).unwrap_or_default();
        self.position.known_states.push(hash(&state));
        self.position.state = Some(state);
    }
}

impl Session {
    /// Text to keep with the messages, so that another process goes on with the same list. It changes with each
    /// [step](Self::step) and each search, and is `None` before the first.
    pub fn state(&self) -> Option<String> {
        let conversation = self.lock();
        conversation
            .wire_state
            .clone()
            .or_else(|| conversation.position.state.clone())
    }

    /// Whether this process gave `state`, or without one has made any step.
    pub fn is_at(&self, state: Option<&str>) -> bool {
        self.lock().position.is_at(state)
    }

    /// Takes a conversation up between a model call and its tools, as after an approval. The last step of the
    /// messages is the one that is about to run. Does nothing if it [`is_at`](Self::is_at) their state.
    pub fn resume_calls(&self, input: StepInput<'_>, limits: &Limits) -> Result<(), Error> {
        let mut conversation = self.lock();
        let view = self.view(&mut conversation, input.tools, limits)?;
        self.restore(&mut conversation, &view, &input, true);
        Ok(())
    }

    /// Takes up a conversation that began elsewhere and has no saved state, in place of what this session held.
    /// `shown` is the list of its last model call. A name that the catalog lacks is dropped.
    ///
    /// The calls in `transcript` are taken to be in the store already, with the requests before them.
    pub fn resume(&self, transcript: &Transcript, shown: &[impl AsRef<str>]) {
        let mut conversation = self.lock();
        let snapshot = self.engine(&conversation).snapshot();
        let shown = shown
            .iter()
            .filter_map(|name| snapshot.catalog().resolve(name.as_ref()).cloned());
        self.restart(
            &mut conversation,
            transcript.clone(),
            false,
            true,
            shown.collect(),
        );
    }

    /// Takes in what the messages say since the last model call: the calls, the text around them, and a new request.
    pub(super) fn follow(
        &self,
        conversation: &mut Conversation,
        view: &View,
        input: &StepInput<'_>,
    ) -> Result<(), Error> {
        conversation.is_stepped = true;
        if let Some(latest) = latest_request(input.messages) {
            let (turn, request) = (turn_hash(input, latest), clipped(&latest.request));
            let seen = Some((turn, latest.calls.len() + input.omitted));
            if std::mem::replace(&mut conversation.position.calls_seen, seen) != seen && input.records_calls {
                let last_step = latest.steps().next_back().unwrap_or_default();
                for call in last_step.iter().filter(|call| view.tool(&call.tool).is_some()) {
                    self.record_in(conversation, Call::new(&call.tool, call.outcome))?;
                }
            }
            conversation.add_text_from(input.messages);
            // A turn's number changes when old messages are dropped, and its id when a paused run is resumed.
            let goes_on = (!latest.calls.is_empty() || conversation.position.turn.is_none())
                && conversation
                    .transcript
                    .turns
                    .last()
                    .is_some_and(|own| own.request == request);
            if conversation.position.turn.replace(turn) != Some(turn) && !goes_on {
                self.recorder(conversation).ask(&latest.request);
                // The conversation outlives its run, so it keeps only what ranking reads.
                conversation.ask(&latest.before, &request);
            }
        } else {
            conversation.add_text_from(input.messages);
        }
        conversation.begin_step();
        Ok(())
    }

    /// Starts again from the messages and their state, unless this process gave that. With `is_calling`, the calls
    /// of the last step have not been recorded yet.
    pub(super) fn restore(
        &self,
        conversation: &mut Conversation,
        view: &View,
        input: &StepInput<'_>,
        is_calling: bool,
    ) {
        let latest = input.states.last();
        // A session that has routed or resumed without any state has its list already.
        if conversation.position.is_at(latest.map(String::as_str))
            || (latest.is_none() && conversation.shown.is_some())
        {
            return;
        }
        let saved = self.read_states(input.states);
        let turns = &input.messages.turns;
        let mut so_far = Transcript::new(turns[turns.len().saturating_sub(KEPT_TURNS)..].to_vec());
        so_far.system_prompt.clone_from(&input.messages.system_prompt);
        let last_step = turns
            .last()
            .and_then(|turn| turn.steps().next_back())
            .map_or(0, <[Call]>::len);
        if is_calling && let Some(turn) = so_far.turns.last_mut() {
            turn.calls.truncate(turn.calls.len() - last_step);
        }
        for turn in &mut so_far.turns {
            keep_calls(turn, |call| view.tool(&call.tool).is_some());
        }
        let is_stored = last_step > 0
            && turns
                .last()
                .is_some_and(|turn| self.is_stored(view, turn, &saved));
        // A tool that has left the list stays on the previous one, so that the change is seen.
        let tool = |name: &String| view.tool(name).cloned().unwrap_or_else(|| Tool::new(name, ""));
        self.restart(
            conversation,
            so_far,
            is_stored,
            last_step == 0,
            saved.tools.iter().map(tool).collect(),
        );

        for (names, is_new) in [(&saved.found, false), (&saved.promised, true)] {
            for name in names
                .iter()
                .rev()
                .filter(|name| last_step > 0 && view.tool(name).is_some())
            {
                conversation.add_find(name, 0);
                conversation.finds[0].is_new = is_new;
            }
        }
        conversation.is_stepped = true;
        conversation.position = Position {
            task: key(&saved.task).unwrap_or(conversation.key),
            model_calls: saved.step,
            turn: latest_request(input.messages).map(|latest| turn_hash(input, latest)),
            calls_seen: None,
            prompt_has_list: saved.tools.is_empty(),
            sent: saved.sent,
            state: latest.cloned(),
            known_states: Vec::from_iter(latest.map(|state| hash(state))),
        };
        // Ranking leaves out the conversation's earlier session, as it would have without a restart.
        conversation.key = key(&saved.session).unwrap_or(conversation.key);
    }

    /// The latest state, with the finds of every search of its step. Searches that ran side by side each saved theirs.
    fn read_states(&self, states: &[String]) -> SavedState {
        let mut read = states
            .iter()
            .rev()
            .map(|state| serde_json::from_str::<SavedState>(state));
        let mut latest = read
            .next()
            .transpose()
            .unwrap_or_else(|error| {
                let warning = || {
                    format!("toolcue starts a new tool list, since the saved state cannot be read: {error}")
                };
                self.notices().inspect(|notices| notices.warn("state", warning));
                None
            })
            .unwrap_or_default();
        let step = latest.step;
        for earlier in read
            .map_while(Result::ok)
            .take_while(|earlier| earlier.step == step)
        {
            latest.promised.extend(earlier.promised);
        }
        latest
    }

    /// Records as a new session from here on. `is_stored` says that the store has the last request already.
    fn restart(
        &self,
        conversation: &mut Conversation,
        mut so_far: Transcript,
        is_stored: bool,
        is_last_new: bool,
        shown: Vec<Tool>,
    ) {
        // A request is stored along with the next call, so those before the last call are there already.
        let latest = so_far.turns.iter().rev().take(RECALLED_REQUESTS);
        let unstored = latest
            .take_while(|turn| turn.calls.is_empty() && !is_stored)
            .count();
        let unstored = &so_far.turns[so_far.turns.len() - unstored..];
        let mut recording = self.shared.recording.lock();
        self.record_anew(&mut recording, unstored, is_last_new);
        for turn in &mut so_far.turns {
            turn.request = clipped(&turn.request).into_owned();
        }
        conversation.restart(session_number(&recording.recorder), &so_far, shown);
    }

    /// Whether the earlier session has this turn, as when a call finished before another one paused the run.
    fn is_stored(&self, view: &View, turn: &Turn, saved: &SavedState) -> bool {
        let tracker = &view.engine.tracker;
        let (session, request) = (
            key(&saved.session),
            stored_request(self.request_storage(), &turn.request),
        );
        refresh(tracker);
        let episode = history(tracker)
            .episodes()
            .rfind(|episode| Some(episode.session) == session);
        episode.is_some_and(|episode| episode.turns.last().is_some_and(|last| *last.request == *request))
    }
}

/// Calls before the first request, as after a summary, are in a turn that has none.
fn latest_request(messages: &Transcript) -> Option<&Turn> {
    let is_request =
        |turn: &&Turn| !turn.request.is_empty() || turn.calls.is_empty() || messages.turns.len() > 1;
    messages.turns.last().filter(is_request)
}

/// A framework may give two requests one id, as when a message is edited.
fn turn_hash(input: &StepInput<'_>, latest: &Turn) -> u64 {
    let id = input
        .turn
        .map_or((input.messages.turns.len() + input.omitted) as u64, hash);
    xxh3_64_with_seed(latest.request.as_bytes(), id)
}

/// When the call that starts a step goes, the next one that stays starts it.
fn keep_calls(turn: &mut Turn, keeps: impl Fn(&Call) -> bool) {
    let mut step_link = None;
    turn.calls.retain_mut(|call| {
        if call.link != Link::Together {
            step_link = Some(call.link);
        }
        let stays = keeps(call);
        if stays && let Some(link) = step_link.take() {
            call.link = link;
        }
        stays
    });
}
