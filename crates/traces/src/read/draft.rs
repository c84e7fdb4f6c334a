//! A session that is being put together from requests, calls and results.

use std::time::SystemTime;

use hashbrown::HashMap;
use serde_json::Value;
use toolcue_cooccur::{Call, Link, Outcome, Transcript, Turn};
use xxhash_rust::xxh3::xxh3_64;

use super::context::{self, Context};
use super::fingerprint;
use super::messages::cline::Cline;
use super::running::Running;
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
    /// Its turn and its position there, or `None` for a call that is left out.
    position: Option<(u32, u32)>,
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
    /// A warning of the first thing that was not understood, and was left out.
    pub(super) doubt: Option<String>,
    /// Whether the latest message made calls in a format that must answer them next.
    pub(super) awaits_results: bool,
    /// Set once a message shows that Cline wrote the log.
    pub(super) cline: Option<Box<Cline>>,
    /// The number of messages, for a conversation that was saved whole.
    pub(super) messages: usize,
    /// Whether the first call has an id of its own, which another run would not have.
    pub(super) has_call_id: bool,
    running: Option<Box<Running>>,
    /// A hash of the first call's id and arguments, which tells one run from another like it.
    first_call: Option<u64>,
    /// About how much memory the turns take, and will take to store.
    bytes: usize,
    turns: Vec<Turn>,
    /// The latest call with each id, by the id's hash. Some logs use an id again.
    by_id: HashMap<u64, KnownCall>,
    /// The prefixes of names that have turned out to be those of toolcue's gateway.
    gateways: Vec<String>,
    step_is_open: bool,
    /// Whether the latest request has had no call yet, not even of a wrapper.
    is_unanswered: bool,
    /// Whether the log may give the latest request a second time.
    may_repeat: bool,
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

    /// Whether the messages are those of a running agent, and no log.
    pub(super) fn is_live(&self) -> bool {
        self.context.is_some()
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + self.name.as_ref().map_or(0, |name| 2 * name.len()) + self.bytes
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
        self.end_step();
        if self.is_inherited {
            return;
        }
        let mut turn = Turn::new(request);
        if std::mem::take(&mut self.may_repeat) && self.just_asked(&turn.request) {
            return;
        }
        turn.at = self.now;
        if let Some(context) = self.context.as_mut().filter(|_| !turn.request.is_empty()) {
            turn.before = context.take_reply();
        }
        // A request is copied twice on its way to a store, and a turn's first call makes room for four.
        self.bytes += 3 * turn.request.len() + 2 * size_of::<Turn>() + 2 * size_of::<Call>();
        self.turns.push(turn);
        self.is_unanswered = true;
    }

    /// Starts a turn for a queued request, which the log may give again as an ordinary message.
    pub(super) fn ask_queued(&mut self, request: &str) {
        self.ask(request);
        self.may_repeat = true;
    }

    /// Whether `request` is the latest one and has had no call yet.
    pub(super) fn just_asked(&self, request: &str) -> bool {
        self.is_unanswered && self.turns.last().is_some_and(|turn| turn.request == request)
    }

    /// Adds a call to the open step, or opens one. Wrappers and inherited calls are left out.
    pub(super) fn call(&mut self, call: ToolCall) {
        if self.turns.is_empty() {
            self.ask("");
        }
        self.is_unanswered = false;
        self.bytes += 3 * (size_of::<Call>() + call.name.len());
        if self.first_call.is_none() && !self.is_live() {
            let id = xxh3_64(call.id.unwrap_or_default().as_bytes());
            self.has_call_id = call.id.is_some_and(|id| id != call.name);
            self.first_call = Some(fingerprint::of_arguments(call.arguments, id));
        }
        let is_left_out = self.is_inherited || call.is_search || self.wrappers.contains(&call.name.as_str());
        let last_turn = self.turns.last().filter(|_| !is_left_out);
        let position = last_turn.map(|turn| (self.turns.len() as u32 - 1, turn.calls.len() as u32));
        if let Some(id) = call.id {
            let argument_tokens = size::tokens(call.arguments);
            self.by_id.insert(
                xxh3_64(id.as_bytes()),
                KnownCall {
                    position,
                    argument_tokens,
                },
            );
        }
        let Some(position) = position else {
            self.step_is_open &= !call.is_alone;
            return;
        };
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
        self.turns[position.0 as usize].calls.push(record);
        if let Some(unwrapped) = unwrapped {
            self.take_unwrapped(position, unwrapped);
        }
    }

    pub(super) fn running(&mut self) -> &mut Running {
        self.running.get_or_insert_default()
    }

    /// Adds a call whose end is logged apart. Unless it `joins` the open step, it is a step until one overlaps it.
    pub(super) fn start(&mut self, call: ToolCall, joins: bool) {
        self.step_is_open &= joins;
        let id = call.id;
        self.call(call);
        let position = id.and_then(|id| self.position(id));
        let running = self.running();
        if std::mem::take(&mut running.has_ended) || running.since.is_none() {
            running.since = position;
        }
    }

    /// Puts the calls that started right after this one, while it ran, into its step.
    pub(super) fn end(&mut self, id: &str) {
        let position = self.position(id);
        let running = self.running();
        running.has_ended = true;
        let since = running.since;
        if let Some((turn, call)) = position.filter(|_| since.is_some() && position >= since) {
            let later = self.turns[turn as usize].calls.iter_mut().skip(call as usize + 1);
            for call in later.take_while(|call| call.link != Link::Together) {
                call.link = Link::Together;
            }
        }
    }

    pub(super) fn forget_ids(&mut self) {
        self.by_id.clear();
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
        /// The list is bounded because every call's name is compared with it. No real host has this many gateways.
        const MAX_GATEWAYS: usize = 16;
        self.turns[position.0 as usize].calls[position.1 as usize].is_relayed |= gateway.is_some();
        if self.gateways.len() < MAX_GATEWAYS {
            self.gateways
                .extend(gateway.filter(|gateway| !self.gateways.contains(gateway)));
        }
        self.rename(position, tool);
    }

    fn rename(&mut self, (turn, call): (u32, u32), name: String) {
        self.bytes += name.len();
        self.turns[turn as usize].calls[call as usize].tool = name;
    }

    /// Makes the latest call follow nothing.
    pub(super) fn break_before_latest(&mut self) {
        if let Some(call) = self.turns.last_mut().and_then(|turn| turn.calls.last_mut()) {
            call.link = Link::AfterGap;
        }
    }

    pub(super) fn has_open_step(&self) -> bool {
        self.step_is_open
    }

    pub(super) fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    pub(super) fn end_step(&mut self) {
        self.step_is_open = false;
        if let Some(running) = &mut self.running {
            running.since = None;
        }
    }

    fn position(&self, id: &str) -> Option<(u32, u32)> {
        self.by_id.get(&xxh3_64(id.as_bytes()))?.position
    }

    pub(super) fn knows(&self, id: &str) -> bool {
        self.by_id.contains_key(&xxh3_64(id.as_bytes()))
    }

    pub(super) fn tool_of(&self, id: &str) -> Option<&str> {
        self.position(id)
            .map(|(turn, call)| self.turns[turn as usize].calls[call as usize].tool.as_str())
    }

    /// Notes a call's result.
    pub(super) fn measure(&mut self, id: Option<&str>, result: &Value) {
        if let Some(known) = id.and_then(|id| self.by_id.get(&xxh3_64(id.as_bytes())))
            && let Some((turn, call)) = known.position
        {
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
        self.resolve_gateway_calls();
        self.finish_as_logged()
    }

    /// Like [`Self::finish`], for a table, whose names are all tools.
    pub(super) fn finish_as_logged(self) -> Transcript {
        let mut transcript = Transcript::new(self.turns);
        transcript.name = self.name;
        transcript.fingerprint = self.first_call;
        transcript.system_prompt = self.context.map(Context::into_system_prompt).unwrap_or_default();
        transcript
    }

    /// Drops the gateway's searches, and takes its prefix off the tools that it pins. This is done last, because
    /// a search comes before the call that shows its server to be a gateway.
    fn resolve_gateway_calls(&mut self) {
        for turn in &mut self.turns {
            // If a dropped search starts a step, the next call of that step starts it instead.
            let mut step_link = None;
            turn.calls.retain_mut(|call| {
                if call.link != Link::Together {
                    step_link = Some(call.link);
                }
                if wrappers::is_gateway_search(&call.tool, &self.gateways) {
                    return false;
                }
                if let Some(tool) = wrappers::pinned_by_gateway(&call.tool, &self.gateways) {
                    (call.tool, call.is_relayed) = (tool.to_owned(), true);
                }
                call.link = step_link.take().unwrap_or(call.link);
                true
            });
        }
    }
}
