//! A session that is being put together from requests, calls and results.
//!
//! A store knows a session again by its requests and tool names, and version 0.1.0 read some logs
//! differently. So a draft holds the events as that version read them, and the corrections apart. The
//! finished transcript is corrected, and carries the differences for the store to go by.

use std::collections::BTreeMap;
use std::time::SystemTime;

use hashbrown::HashMap;
use serde_json::Value;
use toolcue_cooccur::{Call, Link, Outcome, Transcript, Turn};
use xxhash_rust::xxh3::xxh3_64;

use super::context::{self, Context};
use super::corrections::{self, Correction, Position};
use super::size;
use super::wrappers::{self, Unwrapped};

/// A call as any format records it.
pub(super) struct ToolCall<'a> {
    pub(super) name: String,
    pub(super) id: Option<&'a str>,
    /// Looked at only for their size, and to find the tool that a wrapper ran.
    pub(super) arguments: &'a Value,
    pub(super) failed: bool,
    /// Whether the provider ran it within a reply, which makes it a step by itself.
    pub(super) is_alone: bool,
    /// Whether the format marks it as the provider's own tool search.
    pub(super) is_search: bool,
    /// For a format that keeps it with the call.
    pub(super) result: &'a Value,
}

impl<'a> ToolCall<'a> {
    pub(super) fn new(name: impl Into<String>, id: Option<&'a str>) -> Self {
        Self {
            name: name.into(),
            id,
            arguments: &Value::Null,
            failed: false,
            is_alone: false,
            is_search: false,
            result: &Value::Null,
        }
    }
}

#[derive(Clone, Copy)]
struct KnownCall {
    position: (u32, u32),
    argument_tokens: u32,
}

#[derive(Default)]
pub(super) struct Draft {
    pub(super) name: Option<String>,
    /// The time of the record that is being read.
    pub(super) now: Option<SystemTime>,
    /// The names of the host's own wrappers.
    pub(super) wrappers: &'static [&'static str],
    /// Whether the records that are being read are a copy of another session's.
    pub(super) is_inherited: bool,
    /// The first role that was not understood, whose messages are left out.
    pub(super) unknown_role: Option<String>,
    turns: Vec<Turn>,
    corrections: BTreeMap<Position, Correction>,
    /// The latest call with each id, by the id's hash. Some logs use an id again.
    by_id: HashMap<u64, KnownCall>,
    /// The prefixes of names that have turned out to be those of toolcue's gateway.
    gateways: Vec<String>,
    step_is_open: bool,
    has_original_turn: bool,
    has_corrected_turn: bool,
    /// `None` for a log, whose text would only take memory.
    context: Option<Context>,
}

impl Draft {
    /// A draft that also keeps the text that a route reads.
    pub(super) fn with_context() -> Self {
        Self {
            context: Some(Context::default()),
            ..Self::default()
        }
    }

    /// Notes a part of the system prompt.
    pub(super) fn instruct(&mut self, content: &Value) {
        if let Some(context) = &mut self.context {
            context.instruct(content);
        }
    }

    /// Notes what the assistant wrote. It goes with the next call, or else before the next request.
    pub(super) fn say(&mut self, content: &Value) {
        if let Some(context) = &mut self.context {
            context.say(content);
        }
    }

    pub(super) fn ask(&mut self, request: impl Into<String>) {
        let correction = self.is_inherited.then_some(Correction::Removed);
        self.push_turn(request.into(), correction);
    }

    /// Starts a turn whose request is only the `typed` part of what was logged, or none if there is no such part.
    pub(super) fn ask_part(&mut self, logged: String, typed: Option<String>) {
        let correction = match typed {
            Some(typed) if !self.is_inherited => (typed != logged).then_some(Correction::Renamed(typed)),
            _ => Some(Correction::Removed),
        };
        self.push_turn(logged, correction);
    }

    /// Starts a turn where version 0.1.0 saw none.
    pub(super) fn add_turn(&mut self, request: String) {
        self.push_turn(request, Some(Correction::Added));
    }

    fn push_turn(&mut self, request: String, correction: Option<Correction>) {
        self.has_original_turn |= !matches!(correction, Some(Correction::Added));
        self.has_corrected_turn |= !matches!(correction, Some(Correction::Removed));
        if let Some(correction) = correction {
            self.corrections
                .insert((self.turns.len() as u32, None), correction);
        }
        let mut turn = Turn::new(request);
        turn.at = self.now;
        if let Some(context) = self.context.as_mut().filter(|_| !turn.request.is_empty()) {
            turn.before = context.take_reply();
        }
        self.turns.push(turn);
        self.end_step();
    }

    /// Whether `request` is the latest one and has had no call yet.
    pub(super) fn just_asked(&self, request: &str) -> bool {
        self.turns
            .last()
            .is_some_and(|turn| turn.calls.is_empty() && turn.request == request)
    }

    /// Takes back the latest turn, if [`Self::add_turn`] made it for this request and it has had no call.
    pub(super) fn drop_added_turn(&mut self, request: &str) {
        let latest = (self.turns.len().saturating_sub(1) as u32, None);
        if self.just_asked(request) && matches!(self.corrections.get(&latest), Some(Correction::Added)) {
            self.corrections.insert(latest, Correction::Removed);
        }
    }

    /// Adds a call to the open step, or opens one.
    pub(super) fn call(&mut self, call: ToolCall) {
        self.push_call(call, false);
    }

    /// Adds a call that version 0.1.0 did not see.
    pub(super) fn add_call(&mut self, call: ToolCall) {
        self.push_call(call, true);
    }

    fn push_call(&mut self, call: ToolCall, is_added: bool) {
        let is_removed = self.is_inherited || call.is_search || self.wrappers.contains(&call.name.as_str());
        // A call before any request goes into a turn that has none, in each of the two readings.
        match (
            !self.has_original_turn && !is_added,
            !self.has_corrected_turn && !self.is_inherited,
        ) {
            (true, true) => self.ask(""),
            (true, false) => self.push_turn(String::new(), Some(Correction::Removed)),
            (false, true) => self.add_turn(String::new()),
            (false, false) if self.turns.is_empty() => return,
            (false, false) => {}
        }
        let unwrapped = wrappers::unwrap(&call.name, call.arguments);
        let mut record = Call::new(call.name, if call.failed { Outcome::Failed } else { Outcome::Ok });
        record.at = self.now;
        record.link = if self.step_is_open && !call.is_alone {
            Link::Together
        } else {
            Link::Next
        };
        self.step_is_open = !call.is_alone;
        if let Some(context) = &mut self.context {
            record.said = context.take_said(record.link);
            record.result = context::result_start(call.result);
        }

        let turn = self.turns.len() - 1;
        let position = (turn as u32, self.turns[turn].calls.len() as u32);
        self.turns[turn].calls.push(record);
        if let Some(id) = call.id {
            self.by_id.insert(
                xxh3_64(id.as_bytes()),
                KnownCall {
                    position,
                    argument_tokens: size::tokens(call.arguments),
                },
            );
        }
        if is_removed || is_added {
            let correction = if is_removed {
                Correction::Removed
            } else {
                Correction::Added
            };
            self.corrections
                .insert((position.0, Some(position.1)), correction);
        }
        if let Some(unwrapped) = unwrapped {
            self.take_unwrapped(position, unwrapped);
        }
    }

    /// Gives a known call its tool's true name, which some hosts record only once the call has run.
    pub(super) fn respell(&mut self, call: ToolCall) {
        let Some(position) = call.id.and_then(|id| self.position(id)) else {
            return;
        };
        match wrappers::unwrap(&call.name, call.arguments) {
            Some(unwrapped) => self.take_unwrapped(position, unwrapped),
            // Without its arguments, a gateway's call says less than what is known already.
            None if wrappers::gateway_call_prefix(&call.name).is_some() => {}
            None => self.rename(position, call.name),
        }
    }

    /// Notes that the latest call was a wrapper around this tool.
    pub(super) fn unwrap_latest(&mut self, unwrapped: Unwrapped) {
        if let Some(calls @ 1..) = self.turns.last().map(|turn| turn.calls.len() as u32) {
            self.take_unwrapped((self.turns.len() as u32 - 1, calls - 1), unwrapped);
        }
    }

    fn take_unwrapped(&mut self, position: (u32, u32), Unwrapped { tool, gateway }: Unwrapped) {
        /// No host has more, and each is compared with other names.
        const MAX_GATEWAYS: usize = 16;
        if self.gateways.len() < MAX_GATEWAYS {
            self.gateways
                .extend(gateway.filter(|gateway| !self.gateways.contains(gateway)));
        }
        self.rename(position, tool);
    }

    fn rename(&mut self, (turn, call): (u32, u32), name: String) {
        let logged = &mut self.turns[turn as usize].calls[call as usize].tool;
        match self.corrections.get(&(turn, Some(call))) {
            Some(Correction::Removed) => {}
            Some(Correction::Added) => *logged = name,
            None if *logged == name => {}
            _ => {
                _ = self
                    .corrections
                    .insert((turn, Some(call)), Correction::Renamed(name))
            }
        }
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

    fn position(&self, id: &str) -> Option<(u32, u32)> {
        self.by_id
            .get(&xxh3_64(id.as_bytes()))
            .map(|known| known.position)
    }

    pub(super) fn knows(&self, id: &str) -> bool {
        self.position(id).is_some()
    }

    /// The name under which the call with this id was first logged.
    pub(super) fn logged_name(&self, id: &str) -> Option<&str> {
        self.position(id)
            .map(|(turn, call)| self.turns[turn as usize].calls[call as usize].tool.as_str())
    }

    /// Notes a call's result.
    pub(super) fn measure(&mut self, id: Option<&str>, result: &Value) {
        if let Some(known) = id.and_then(|id| self.by_id.get(&xxh3_64(id.as_bytes()))) {
            let (turn, call) = known.position;
            let tokens = known.argument_tokens.saturating_add(size::tokens(result));
            let call = &mut self.turns[turn as usize].calls[call as usize];
            call.tokens = Some(tokens);
            if self.context.is_some() {
                call.result = context::result_start(result);
            }
        }
    }

    pub(super) fn fail(&mut self, id: Option<&str>) {
        if let Some((turn, call)) = id.and_then(|id| self.position(id)) {
            self.turns[turn as usize].calls[call as usize].outcome = Outcome::Failed;
        }
    }

    pub(super) fn finish(mut self) -> Transcript {
        self.correct_gateway_calls();
        self.finish_as_logged()
    }

    /// Like [`Self::finish`], for a table, whose names are all tools.
    pub(super) fn finish_as_logged(self) -> Transcript {
        let mut transcript = Transcript::new(self.turns);
        transcript.name = self.name;
        transcript.system_prompt = self.context.map(Context::into_system_prompt).unwrap_or_default();
        if !self.corrections.is_empty() {
            corrections::apply(self.corrections, &mut transcript);
        }
        transcript
    }

    /// Done last, since a gateway's search comes before the call that shows it to be one.
    fn correct_gateway_calls(&mut self) {
        let mut pinned = Vec::new();
        for (turn, calls) in (0..).zip(self.turns.iter().map(|turn| &turn.calls)) {
            for (at, call) in (0..).zip(calls) {
                let name = match self.corrections.get(&(turn, Some(at))) {
                    Some(Correction::Renamed(name)) => name,
                    _ => &call.tool,
                };
                if wrappers::is_gateway_search(name, &self.gateways) {
                    self.corrections.insert((turn, Some(at)), Correction::Removed);
                } else if let Some(tool) = wrappers::pinned_by_gateway(name, &self.gateways) {
                    pinned.push(((turn, at), tool.to_owned()));
                }
            }
        }
        for (position, tool) in pinned {
            self.rename(position, tool);
        }
    }
}
