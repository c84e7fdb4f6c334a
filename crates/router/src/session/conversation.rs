//! The state of one conversation.

use std::sync::Arc;

use hashbrown::HashMap;
use toolcue_catalog::Tool;
use toolcue_cooccur::internal::{CONTEXT_BYTES, SYSTEM_PROMPT_BYTES, head, tail};
use toolcue_cooccur::{Call, Link, Placement, Transcript, Turn};

use super::prompt::Sent;
use super::relay::Relay;
use super::resume::Position;
use super::usage::ModelCall;
use crate::tenants::Access;
use crate::working_set::Market;
use crate::{Delivery, Shortlist};

/// Ranking looks no further back than this, so a conversation's memory stays bounded.
pub(super) const KEPT_TURNS: usize = 16;
pub(super) const KEPT_CALLS: usize = 128;
/// About what a typical definition takes in memory, once it is parsed.
const BYTES_PER_DEFINITION: usize = 4_000;
/// A turn keeps this many of the tools that its searches found.
pub(super) const KEPT_FINDS: usize = 20;

/// What a conversation has asked, been shown, found and called. No method of it ranks, writes or takes a lock.
#[derive(Clone, Default)]
pub(super) struct Conversation {
    /// The session's key in the history, so that ranking can leave the session's own calls out.
    pub(super) key: u64,
    /// Shared with clones until one changes it, since the gateway clones for every call.
    pub(super) transcript: Arc<Transcript>,
    /// The tools that an adapter's run last had on offer.
    pub(super) access: Arc<Access>,
    /// The latest list, in order.
    pub(super) shown: Option<Vec<Tool>>,
    /// The token budget of that list.
    pub(super) budget: Option<usize>,
    /// The form of that list, and the prices that it was chosen by, if it was for a step.
    pub(super) terms: Option<(Option<Delivery>, Market)>,
    /// What this turn's searches found, the latest first.
    pub(super) finds: Vec<Find>,
    /// The words of each search, and the called tools that the list lacked, since the last model call.
    pub(super) searches: Vec<String>,
    pub(super) missed: Vec<String>,
    /// Whether it is told of every model call, so that the calls between two of them are one step.
    pub(super) is_stepped: bool,
    pub(super) position: Position,
    pub(super) relay: Relay,
    /// What its steps have put into the prompt, by a hash of the state that holds it, so that each is unpacked once.
    pub(super) unpacked: HashMap<u64, Option<Arc<Sent>>>,
    /// The fingerprint of each tool that a step has seen, as long as the tool stays the same.
    pub(super) fingerprints: HashMap<String, (Tool, u64)>,
    /// The model call whose usage is awaited.
    pub(super) awaited: Option<ModelCall>,
    /// What the `wire` layer keeps of the conversation.
    pub(super) wire_state: Option<String>,
    /// How many steps have had a call.
    pub(super) steps: u64,
    /// The value of `steps` at the latest model call.
    steps_at_model_call: u64,
}

/// A tool that a search found.
#[derive(Debug, Clone)]
pub(super) struct Find {
    pub(super) name: String,
    /// Zero without a budget.
    pub(super) tokens: usize,
    /// Found since the latest list, so the next one owes it a place.
    pub(super) is_new: bool,
    /// The list lacked it when it was first found, and it has not been called since.
    was_missed: bool,
}

impl Conversation {
    pub(super) fn new(key: u64) -> Self {
        Self {
            key,
            position: Position::new(key),
            ..Self::default()
        }
    }

    /// Starts again as one that has got as far as `transcript`, and whose last list was `shown`.
    pub(super) fn restart(&mut self, key: u64, transcript: &Transcript, shown: Vec<Tool>) {
        *self = Self {
            access: Arc::clone(&self.access),
            ..Self::new(key)
        };
        head(&transcript.system_prompt, SYSTEM_PROMPT_BYTES)
            .clone_into(&mut self.transcript_mut().system_prompt);
        for turn in &transcript.turns {
            self.ask(&turn.before, &turn.request);
            turn.calls.iter().for_each(|call| self.add_call(call.clone()));
        }
        self.begin_step();
        self.missed.clear();
        self.shown = (!shown.is_empty()).then_some(shown);
    }

    /// Starts a turn that follows this reply of the assistant's.
    pub(super) fn ask(&mut self, reply: &str, request: &str) {
        self.finds.clear();
        let mut turn = Turn::new(request);
        turn.before = tail(reply, CONTEXT_BYTES).to_owned();
        let turns = &mut self.transcript_mut().turns;
        turns.push(turn);
        if turns.len() > KEPT_TURNS {
            // The oldest request goes. Its calls may still be the latest, so they stay.
            let oldest = turns.remove(0);
            let calls = &mut turns[0].calls;
            calls.splice(..0, oldest.calls);
            calls.drain(..calls.len().saturating_sub(KEPT_CALLS));
        }
    }

    /// Takes from a framework's messages the system prompt, and the text around the calls that were made since
    /// the latest model call.
    pub(super) fn add_text_from(&mut self, messages: &Transcript) {
        head(&messages.system_prompt, SYSTEM_PROMPT_BYTES)
            .clone_into(&mut self.transcript_mut().system_prompt);
        let theirs = messages
            .turns
            .iter()
            .rev()
            .find_map(|turn| turn.steps().next_back());
        let (true, Some(theirs), Some(turn)) = (
            self.step_has_calls(),
            theirs,
            self.transcript_mut().turns.last_mut(),
        ) else {
            return;
        };
        let mut theirs: Vec<&Call> = theirs.iter().collect();
        let step_start = turn.calls.len() - turn.steps().next_back().map_or(0, <[Call]>::len);
        // Calls are recorded as they finish, so the two orders may differ.
        for call in &mut turn.calls[step_start..] {
            if let Some(at) = theirs.iter().position(|other| other.tool == call.tool) {
                let other = theirs.remove(at);
                for (own, text) in [(&mut call.said, &other.said), (&mut call.result, &other.result)] {
                    if own.is_empty() {
                        head(text, CONTEXT_BYTES).clone_into(own);
                    }
                }
            }
        }
    }

    /// How much text it holds.
    pub(super) fn text_bytes(&self) -> usize {
        let turns = self.transcript.turns.iter();
        let of_turns: usize = turns.map(|turn| turn.request.len() + turn.before.len()).sum();
        let of_calls: usize = (self.transcript.calls())
            .map(|call| call.said.len() + call.result.len())
            .sum();
        let of_prompt: usize = self
            .unpacked
            .values()
            .flatten()
            .map(|sent| sent.defined.len() * BYTES_PER_DEFINITION)
            .sum();
        self.transcript.system_prompt.len() + of_turns + of_calls + of_prompt
    }

    fn transcript_mut(&mut self) -> &mut Transcript {
        Arc::make_mut(&mut self.transcript)
    }

    /// The latest list, in order. Empty before the first.
    pub(super) fn shown(&self) -> &[Tool] {
        self.shown.as_deref().unwrap_or_default()
    }

    /// What searches have found since the latest list, the latest first.
    pub(super) fn new_finds(&self) -> impl Iterator<Item = &Find> + Clone {
        self.finds.iter().filter(|find| find.is_new)
    }

    /// Whether a call has been made since the latest model call.
    pub(super) fn step_has_calls(&self) -> bool {
        self.steps > self.steps_at_model_call
    }

    /// Notes a model call.
    pub(super) fn begin_step(&mut self) {
        self.steps_at_model_call = self.steps;
    }

    /// Notes a model call that gets this list.
    pub(super) fn show(&mut self, shortlist: &Shortlist) {
        self.begin_step();
        self.shown = Some(shortlist.hits().iter().map(|hit| hit.tool().clone()).collect());
        self.budget = shortlist.budget();
        for find in &mut self.finds {
            find.is_new = false;
        }
    }

    pub(super) fn add_find(&mut self, name: &str, tokens: usize) {
        let was_missed = match self.finds.iter().position(|find| find.name == name) {
            Some(at) => self.finds.remove(at).was_missed,
            None => self
                .shown
                .as_ref()
                .is_some_and(|shown| shown.iter().all(|tool| tool.name() != name)),
        };
        self.finds.insert(
            0,
            Find {
                name: name.to_owned(),
                tokens,
                is_new: true,
                was_missed,
            },
        );
        self.finds.truncate(KEPT_FINDS);
    }

    /// Has the next list hold this tool, which is then no miss.
    pub(super) fn take_in(&mut self, name: &str) {
        self.add_find(name, 0);
        self.finds[0].was_missed = false;
    }

    pub(super) fn add_call(&mut self, mut call: Call) {
        for text in [&mut call.said, &mut call.result] {
            if text.len() > CONTEXT_BYTES {
                *text = head(text, CONTEXT_BYTES).to_owned();
            }
        }
        if let Some(find) = self.finds.iter_mut().find(|find| find.name == call.tool) {
            find.was_missed = false;
        }
        if call.link != Link::Together {
            self.steps += 1;
        }
        if call.placement == Placement::Missed && self.is_stepped && !self.missed.contains(&call.tool) {
            self.missed.push(call.tool.clone());
        }
        let turns = &mut self.transcript_mut().turns;
        if turns.is_empty() {
            turns.push(Turn::default());
        }
        if let Some(turn) = turns.last_mut() {
            turn.calls.push(call);
            if turn.calls.len() > 2 * KEPT_CALLS {
                turn.calls.drain(..KEPT_CALLS);
            }
        }
    }

    /// Where the model saw the tool of exactly this name. One that it had to search for is a miss, once.
    pub(super) fn placement(&self, name: &str) -> Placement {
        let Some(shown) = &self.shown else {
            return Placement::Unknown;
        };
        let was_missed = self.finds.iter().any(|find| find.was_missed && find.name == name);
        match shown.iter().position(|tool| tool.name() == name) {
            Some(at) if !was_missed => Placement::Rank(at as u32 + 1),
            _ => Placement::Missed,
        }
    }
}
