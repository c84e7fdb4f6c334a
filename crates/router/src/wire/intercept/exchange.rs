//! One request of a client's: its rounds with the model, and the note that they leave.

use std::sync::Arc;

use serde_json::{Value, json};

use super::history::{History, Round};
use super::message::{self, Ending, Said};
use super::offer::{Offer, is_function};
use super::stream::Stream;
use super::whole::Whole;
use super::{Interceptor, exact};
use crate::wire::read;
use crate::{AdapterMode, Api, CacheMarks, Error, Limits, Session, Step, StepReport, ToolCall};

/// A model that has not found its tool by then is going in circles. Its next round must answer in words.
const MAX_HIDDEN_ROUNDS: usize = 5;
/// The tokens of the tools that a model with no known prices is given unasked. With the directory's 3,000 and a host's
/// own 10,000, that leaves two fifths of a context of 32,000 for the conversation.
const MODEST_BUDGET: usize = 6_000;
const OUT_OF_ROUNDS: &str = "[toolcue] The model searched again and again, and did not find its tool.";
const CUT_OFF: &str = "[toolcue] The model ran out of tokens before its call could be made.";

/// Send its [request](Self::request), and give it the reply, [whole](Self::whole) or [in pieces](Self::piece). Do so
/// again for as long as it says [`Next::Round`].
pub struct Exchange {
    interceptor: Arc<Interceptor>,
    desk: Desk,
    /// The client's request, with only the fixed tools and no messages.
    body: Value,
    history: History,
    is_retry: bool,
    hidden_tokens: u64,
    whole: Whole,
    stream: Stream,
    /// The id of the note that the conversation goes on from.
    latest: Option<u128>,
}

/// What decides on a call.
struct Desk {
    api: Api,
    session: Session,
    limits: Limits,
    offer: Arc<Offer>,
}

/// One round's request.
#[derive(Debug)]
pub struct Outgoing {
    /// `None` if it is the client's own.
    pub body: Option<Vec<u8>>,
    /// A value to add to the `anthropic-beta` header.
    pub beta: Option<&'static str>,
    /// What the step chose.
    pub report: Option<StepReport>,
}

/// What follows a round's reply.
#[derive(Debug)]
pub enum Next {
    /// The model is to be asked again.
    Round,
    /// The client gets these bytes, and no more.
    End(Vec<u8>),
}

impl Exchange {
    pub(super) fn new(
        interceptor: &Arc<Interceptor>,
        session: Session,
        (api, mut body, offer): (Api, Value, Arc<Offer>),
        identity: &[u8],
    ) -> Result<Option<Self>, Error> {
        let Ok(messages) = read::take_messages(api, &mut body) else {
            return Ok(None);
        };
        let mut limits = api.limits(&session.limits());
        let rules = limits.rules_of(body["model"].as_str().unwrap_or_default());
        let is_narrowed = session.options().mode == AdapterMode::Narrow;
        let history = History::new(
            api,
            identity,
            messages,
            &session,
            rules.binds_thinking && is_narrowed,
        );
        // A conversation that began with more tools keeps what it was sent.
        if offer.is_few && history.latest.is_none() {
            return Ok(None);
        }
        if rules.dollars.is_none() && limits.working_set.is_some() && limits.size.budget.is_none() {
            limits = limits.tokens(MODEST_BUDGET);
        }
        let waiting = history.latest.and_then(|note| interceptor.take_session(note));
        let session = waiting.unwrap_or(session);
        session.offer(&offer.routed)?;
        body["tools"] = offer.fixed.clone().into();

        // The store needs a stream's usage, which Chat Completions sends only when it is asked to.
        let options = &body["stream_options"];
        let hides_usage = is_narrowed
            && api == Api::Chat
            && body["stream"] == true
            && (options.is_null() || options.is_object())
            && options["include_usage"] != true;
        if hides_usage {
            body["stream_options"]["include_usage"] = true.into();
        }
        Ok(Some(Self {
            interceptor: Arc::clone(interceptor),
            desk: Desk {
                api,
                session,
                limits,
                offer,
            },
            body,
            is_retry: interceptor
                .recorded
                .lock()
                .put(history.request_id(), ())
                .is_some(),
            latest: history.latest,
            history,
            hidden_tokens: 0,
            whole: Whole::default(),
            stream: Stream::new(api, hides_usage),
        }))
    }

    /// The next round's request. It can wait for the disk.
    pub fn request(&mut self) -> Result<Outgoing, Error> {
        let mut so_far = read::Conversation::new(&self.body, &self.history.messages);
        let step = self.step(&so_far)?;
        let Desk {
            api,
            session,
            limits,
            offer,
        } = &self.desk;
        let is_narrowed = self.desk.is_narrowed();
        if !is_narrowed && offer.allowed.is_none() {
            return Ok(Outgoing {
                body: None,
                beta: None,
                report: step.report,
            });
        }
        let (mut body, messages) = (self.body.clone(), self.history.messages.clone());
        if self.history.rounds.len() == MAX_HIDDEN_ROUNDS {
            body["tool_choice"] = match api {
                Api::Messages => json!({"type": "none"}),
                _ => json!("none"),
            };
        }
        let (body, beta, report) = match &offer.allowed {
            Some(allowed) => (with_tools(body, messages, allowed), None, step.report),
            None => {
                so_far.marks.extend_from_slice(&offer.marks);
                let mut marks = CacheMarks::beside(&so_far.marks);
                marks.tools = offer.marks.first().cloned().or(marks.tools);
                let places = self.history.places();
                let request = session.write_step(*api, (body, messages), (step, &places), &marks, limits)?;
                (request.body, request.beta, request.report)
            }
        };
        Ok(Outgoing {
            body: Some(exact::text(&body).into_bytes()),
            beta,
            report,
        })
    }

    /// Takes a reply that is no stream. One that cannot be read goes to the client as it is. It can wait for the disk.
    pub fn whole(&mut self, reply: Vec<u8>) -> Result<Next, Error> {
        let Some(said) = self.whole.read(self.desk.api, &reply) else {
            return Ok(Next::End(reply));
        };
        Ok(match self.settle(said)? {
            None => Next::Round,
            Some(ending) if !ending.is_changed => Next::End(reply),
            Some(ending) => Next::End(self.whole.write(self.desk.api, &ending)),
        })
    }

    /// Takes the next bytes of a streamed reply, and gives the whole events that the client is to get now.
    pub fn piece(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.stream.read(bytes, &|name| self.desk.is_plain(name))
    }

    /// Whether the round's stream has said that it is over.
    pub fn is_round_over(&self) -> bool {
        self.stream.is_over()
    }

    /// Call when a round's stream is over, or has ended. It can wait for the disk.
    pub fn end_round(&mut self) -> Result<Next, Error> {
        let said = match self.stream.take_round() {
            Ok(said) => said,
            Err(last_words) => return Ok(Next::End(last_words)),
        };
        Ok(match self.settle(said)? {
            None => Next::Round,
            Some(ending) => Next::End(self.stream.end(&ending)),
        })
    }

    /// An event that only shows that the stream lives.
    pub fn ping(&self) -> &'static [u8] {
        self.stream.ping()
    }

    /// The event that ends the stream with this error, which is the body of a provider's reply or [`super::error_body`].
    pub fn error_event(api: Api, error: &[u8]) -> Vec<u8> {
        super::stream::error_event(api, error)
    }

    fn step(&mut self, so_far: &read::Conversation) -> Result<Step, Error> {
        let records_calls = !self.is_retry || !self.history.rounds.is_empty();
        let step = |desk: &Desk| {
            let (request, states) = ((&self.body, so_far), &self.history.states);
            desk.session
                .step_for(desk.api, request, states, records_calls, &desk.limits)
        };
        match step(&self.desk) {
            // A budget that the user never set must leave room for the pins.
            Err(Error::PinsOverBudget { tokens, .. })
                if self.interceptor.adapter.limits().size.budget.is_none() =>
            {
                self.desk.limits = self.desk.limits.clone().tokens(tokens + MODEST_BUDGET);
                step(&self.desk)
            }
            step => step,
        }
    }

    /// Answers the calls that are not the client's. `None` if there are only such, so that the round stays hidden.
    fn settle(&mut self, mut said: Said) -> Result<Option<Ending>, Error> {
        let (desk, history) = (&self.desk, &mut self.history);
        let usage = read::usage(desk.api, &said.usage);
        desk.session.record_usage(usage)?;
        let mut is_changed = !history.rounds.is_empty();
        message::retain_calls(&mut said.message, |call| {
            // Some servers give no id, and a result needs one.
            if call["id"].as_str().is_none_or(str::is_empty) {
                call["id"] = format!("call_{:016x}", fastrand::u64(..)).into();
                is_changed = true;
            }
            true
        });
        let (mut calls, mut results) = (Vec::new(), Vec::new());
        for (at, written) in message::calls(&said.message).enumerate() {
            let mut own = written.clone();
            let is_plain = |call: &ToolCall| at < said.streamed_calls || desk.is_plain(&call.name);
            // A `tool_use` block cannot hold arguments that are no JSON.
            let is_broken = desk.is_narrowed()
                && at >= said.streamed_calls
                && message::is_call(written)
                && written["input"].is_null();
            if let Some(mut call) = message::read_call(written).filter(|call| is_broken || !is_plain(call)) {
                desk.resolve(&mut call)?;
                is_changed = true;
                if call.answer.is_some() {
                    results.push(message::result(desk.api, &call));
                    continue;
                }
                message::rewrite_call(&mut own, &call.name, call.arguments);
            }
            calls.push(own);
        }

        let is_unseen = calls.is_empty() && !results.is_empty();
        let is_last = history.rounds.len() == MAX_HIDDEN_ROUNDS;
        let notice = [(said.is_cut, CUT_OFF), (is_last, OUT_OF_ROUNDS)]
            .into_iter()
            .find_map(|(holds, notice)| (is_unseen && holds).then_some(notice));
        if let Some(notice) = notice {
            results.clear();
            message::retain_calls(&mut said.message, |_| false);
            message::add_text(&mut said.message, notice);
        }
        message::tidy(&mut said.message);
        let mut given = json!({"content": said.message["content"]});
        message::retain_calls(&mut given, |_| false);
        given["tool_calls"] = calls.clone().into();
        let round = Round {
            state: desk.session.step_state().unwrap_or_default(),
            message: is_changed.then_some(said.message),
            results,
        };
        if is_unseen && notice.is_none() {
            self.hidden_tokens = self.hidden_tokens.saturating_add(usage.output);
            history.add_hidden(round);
            return Ok(None);
        }
        let note = history.save(round, &given, &desk.session)?;
        self.interceptor.keep_session(note, &desk.session);
        self.latest = None;
        Ok(Some(Ending {
            calls,
            notice,
            hidden_tokens: self.hidden_tokens,
            is_changed,
        }))
    }
}

impl Drop for Exchange {
    /// A request that failed is usually sent again, and then goes on with the same session.
    fn drop(&mut self) {
        if let Some(note) = self.latest {
            self.interceptor.keep_session(note, &self.desk.session);
        }
    }
}

impl Desk {
    fn is_narrowed(&self) -> bool {
        self.session.options().mode == AdapterMode::Narrow
    }

    /// Whether a call of this name is the client's just as the model writes it.
    fn is_plain(&self, name: &str) -> bool {
        if !self.is_narrowed() {
            return !self.offer.denied.contains(name);
        }
        let tool = || self.session.allowed_tool(name, &self.limits).ok().flatten();
        self.offer.fixed_tool(name).is_some() || tool().is_some_and(|tool| tool.name() == name)
    }

    fn resolve(&self, call: &mut ToolCall) -> Result<(), Error> {
        self.session.resolve(call, self.api, &self.limits)?;
        // The session knows nothing of the fixed tools, which a model may also reach through `call_tool`.
        let fixed = self.offer.fixed_tool(&call.name);
        if call.arguments.is_object() && fixed.is_some_and(|tool| is_function(self.api, tool)) {
            call.answer = None;
        }
        Ok(())
    }
}

/// Providers refuse an empty list of tools, and a `tool_choice` without one.
fn with_tools(mut body: Value, messages: Vec<Value>, tools: &[Value]) -> Value {
    (body["messages"], body["tools"]) = (messages.into(), tools.into());
    if let (Value::Object(fields), []) = (&mut body, tools) {
        fields.retain(|key, _| !["tools", "tool_choice", "parallel_tool_calls"].contains(&key.as_str()));
    }
    body
}
