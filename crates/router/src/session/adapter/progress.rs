//! How far one conversation has got, and how it keeps up with its messages, also after a restart.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolcue_bm25::internal::clipped;
use toolcue_catalog::Tool;
use toolcue_cooccur::internal::{history, refresh, stored_request};
use toolcue_cooccur::{Call, Link, Transcript, Turn};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::session::StepInput;
use super::tools::Access;
use crate::session::conversation::KEPT_TURNS;
use crate::{Router, Session};

/// Of the requests that led to no call, the latest are stored with the next call, since "yes, do it" says
/// little alone.
const RECALLED_REQUESTS: usize = 3;

pub(super) struct Progress {
    pub(super) session: Session,
    /// The tools that it was last offered.
    pub(super) access: Arc<Access>,
    /// The key of the conversation's first session. Each resumption is stored as a session of its own.
    pub(super) task: u64,
    pub(super) model_calls: u32,
    /// The words of each search, and the called tools that the list lacked, since the last model call.
    pub(super) searches: Vec<String>,
    pub(super) missed: Vec<String>,
    /// A hash of the current turn's id and request. `None` before the first request.
    turn: Option<u64>,
    /// The state that the last step gave.
    pub(super) state: Option<String>,
    /// A hash of the one that it got. A model call that failed is tried again with that.
    previous_state: Option<u64>,
}

/// What another process needs beside the messages. It is kept in users' checkpoints, so add fields only.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SavedState {
    task: String,
    session: String,
    step: u32,
    tools: Vec<String>,
    /// What this turn's searches found, the latest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    found: Vec<String>,
}

fn hash(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

fn key(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}

impl Progress {
    pub(super) fn new(router: Router, name: Option<&str>) -> Self {
        let session = Session::new(router, name);
        Self {
            task: session.conversation.key().unwrap_or_default(),
            session,
            access: Arc::default(),
            model_calls: 0,
            searches: Vec::new(),
            missed: Vec::new(),
            turn: None,
            state: None,
            previous_state: None,
        }
    }

    /// Whether this process made the model call that gave `state`. Without one, whether it made any.
    pub(super) fn is_at(&self, state: Option<&str>) -> bool {
        match state {
            Some(state) => self.state.as_deref() == Some(state) || self.previous_state == Some(hash(state)),
            None => self.model_calls > 0 || self.turn.is_some(),
        }
    }

    /// The state after a step that was given `previous`.
    pub(super) fn save(&mut self, previous: Option<&str>, keeps_finds: bool) -> String {
        let conversation = &self.session.conversation;
        let finds = conversation.finds().iter().filter(|_| keeps_finds);
        let saved = SavedState {
            task: format!("{:016x}", self.task),
            session: format!("{:016x}", conversation.key().unwrap_or_default()),
            step: self.model_calls,
            tools: conversation
                .shown()
                .iter()
                .map(|tool| tool.name().to_owned())
                .collect(),
            found: finds.map(|find| find.name.clone()).collect(),
        };
        let state = serde_json::to_string(&saved).unwrap_or_default();
        (self.state, self.previous_state) = (Some(state.clone()), previous.map(hash));
        state
    }

    /// Takes in what the messages say since the last model call: a new request, and the text around calls.
    pub(super) fn follow(&mut self, input: &StepInput<'_>) {
        self.session.conversation.add_text_from(input.messages);
        let Some(latest) = latest_request(input.messages) else {
            return;
        };
        let turn = turn_hash(input, latest);
        let request = clipped(&latest.request);
        // A turn's number changes when old messages are dropped, and its id when a paused run is resumed.
        let goes_on = !latest.calls.is_empty()
            && (self.session.transcript().turns.last()).is_some_and(|own| own.request == request);
        if self.turn.replace(turn) != Some(turn) && !goes_on {
            self.session.recorder().ask(&latest.request);
            // The conversation outlives its run, so it keeps only what ranking reads.
            self.session.conversation.ask_after(&latest.before, &request);
        }
    }

    /// Starts again from the messages and from `saved`. With `is_calling`, the calls of the last step have
    /// not been recorded yet.
    pub(super) fn resume(
        &mut self,
        input: &StepInput<'_>,
        saved: &SavedState,
        search_tool: Option<&str>,
        is_calling: bool,
    ) {
        let access = Arc::clone(&self.access);
        let turns = &input.messages.turns;
        let mut turns = turns[turns.len().saturating_sub(KEPT_TURNS)..].to_vec();
        let last_step: Vec<Call> = match turns.last().and_then(|turn| turn.steps().next_back()) {
            Some(calls) => calls.to_vec(),
            None => Vec::new(),
        };
        if is_calling && let Some(turn) = turns.last_mut() {
            turn.calls.truncate(turn.calls.len() - last_step.len());
        }
        for turn in &mut turns {
            keep_calls(turn, |call| access.allows(&call.tool));
        }

        // A request is stored along with the next call, so those before the last call are there already.
        let mut stored = turns
            .iter()
            .rposition(|turn| !turn.calls.is_empty())
            .map_or(0, |at| at + 1);
        if !last_step.is_empty() && turns.last().is_some_and(|turn| self.is_stored(turn, saved)) {
            stored = turns.len();
        }
        let unstored = &turns[stored.max(turns.len().saturating_sub(RECALLED_REQUESTS))..];
        self.session.restart_recorder(unstored);

        for turn in &mut turns {
            turn.request = clipped(&turn.request).into_owned();
        }
        let mut transcript = Transcript::new(turns);
        transcript.system_prompt.clone_from(&input.messages.system_prompt);
        let tools = access.list.catalog();
        // A tool that has left the list stays on the previous one, so that the change is seen.
        let tool = |name: &String| tools.get(name).cloned().unwrap_or_else(|| Tool::new(name, ""));
        self.session
            .restart_conversation(&transcript, saved.tools.iter().map(tool).collect());

        let answers = last_step
            .iter()
            .filter(|call| Some(call.tool.as_str()) == search_tool);
        let just_found = answers.flat_map(|call| call.result.lines().rev().filter_map(promised_tool));
        let earlier = saved.found.iter().rev().filter(|_| !last_step.is_empty());
        for name in earlier.map(String::as_str).chain(just_found) {
            if access.allows(name) {
                self.session.conversation.add_find(name, 0);
            }
        }
        if let Some(earlier) = key(&saved.session) {
            self.session.conversation.go_on_from(earlier);
        }
        self.task = key(&saved.task).unwrap_or(self.task);
        self.model_calls = saved.step;
        self.turn = latest_request(input.messages).map(|latest| turn_hash(input, latest));
        (self.state, self.previous_state) = (input.state.map(str::to_owned), None);
        (self.searches, self.missed) = (Vec::new(), Vec::new());
    }

    /// Whether the earlier session has this turn, as when a call finished before another one paused the run.
    fn is_stored(&self, turn: &Turn, saved: &SavedState) -> bool {
        let tracker = self.session.router.tracker();
        let (session, request) = (key(&saved.session), stored_request(tracker, &turn.request));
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
    let id = input.turn.map_or(input.messages.turns.len() as u64, hash);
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

/// The tool on a line of the search tool's answer.
fn promised_tool(line: &str) -> Option<&str> {
    Some(line.strip_prefix("- ")?.split_once(": ")?.0)
}
