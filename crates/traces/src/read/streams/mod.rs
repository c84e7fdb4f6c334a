//! Streams of events, in which the start and the end of a call are two records.
//!
//! Each format is one function from a record to an [`Event`]. It answers only for records with its own fields.

mod agents;
mod frameworks;

use std::time::SystemTime;

use serde_json::Value;

pub(super) use self::frameworks::autogen_threads;
use super::draft::{Draft, ToolCall};
use super::hosts::sessions::Sessions;
use super::messages::{Message, NAMELESS_CALL, text};

type Mapping = for<'a> fn(&'a Value) -> Option<Event<'a>>;

const FORMATS: [(&str, Mapping); 8] = [
    ("hook events", agents::hook),
    ("the output of codex exec", agents::codex_exec),
    ("Gemini CLI's stream-json", agents::gemini_stream),
    ("an opencode session", agents::opencode),
    ("OpenHands events", frameworks::openhands),
    ("OpenHands events", frameworks::openhands_v0),
    ("a Google ADK session", frameworks::adk),
    ("AutoGen messages", frameworks::autogen),
];

#[derive(Default)]
pub(super) struct Event<'a> {
    /// Where a record names none, the session is that of the record before it.
    session: Option<&'a str>,
    agent: Option<&'a str>,
    at: Option<SystemTime>,
    /// The names of the host's own wrappers.
    wrappers: &'static [&'static str],
    what: What<'a>,
}

#[derive(Default)]
enum What<'a> {
    /// A session that has its events inside it.
    Holds(&'a [Value]),
    /// The content of what the user typed.
    Request(&'a Value),
    /// A turn whose request is not logged. The ids of calls may start again with it.
    Turn,
    Message(Message<'a>),
    Start(Action<'a>),
    /// It is a call's only record where the start was not logged.
    End(Action<'a>),
    StepEnd,
    #[default]
    Nothing,
}

struct Action<'a> {
    name: Option<String>,
    /// Without one, an end belongs to the latest call of its tool that is still running.
    id: Option<&'a str>,
    /// The model's reply that made the call. Without one, a step is the calls that overlap.
    reply: Option<&'a str>,
    arguments: &'a Value,
    result: &'a Value,
    failed: bool,
}

impl<'a> Action<'a> {
    fn new(name: Option<impl Into<String>>, id: Option<&'a str>) -> Self {
        Self {
            name: name.map(Into::into),
            id,
            reply: None,
            arguments: &Value::Null,
            result: &Value::Null,
            failed: false,
        }
    }
}

impl<'a> From<What<'a>> for Event<'a> {
    fn from(what: What<'a>) -> Self {
        Self {
            what,
            ..Self::default()
        }
    }
}

/// The name of the record's format, and what the record says.
pub(super) fn event(record: &Value) -> Option<(&'static str, Event<'_>)> {
    FORMATS
        .iter()
        .find_map(|(format, mapping)| Some((*format, mapping(record)?)))
}

pub(super) fn holds_events(record: &Value) -> bool {
    event(record).is_some_and(|(_, event)| matches!(event.what, What::Holds(_)))
}

#[derive(Default)]
pub(super) struct Streams {
    pub(super) sessions: Sessions,
    session: Option<String>,
}

impl Streams {
    /// For a log whose events do not name their session.
    pub(super) fn name(&mut self, session: Option<String>) {
        self.session = session;
    }

    pub(super) fn take(&mut self, event: Event) -> Result<(), String> {
        if let Some(session) = event.session.filter(|&own| self.session.as_deref() != Some(own)) {
            self.session = Some(session.to_owned());
        }
        let draft = self
            .sessions
            .draft(self.session.as_deref(), event.agent, event.at);
        draft.wrappers = event.wrappers;
        match event.what {
            What::Holds(records) => {
                let mut events = records.iter().filter_map(self::event);
                return events.try_for_each(|(_, event)| self.take(event));
            }
            What::Request(content) => text::ask(content, draft),
            What::Turn => {
                draft.forget_ids();
                draft.ask("");
            }
            What::Message(message) => message.add_to(draft)?,
            What::Start(action) if !action.id.is_some_and(|id| draft.knows(id)) => _ = start(&action, draft)?,
            What::End(action) => end(&action, draft)?,
            What::StepEnd => draft.end_step(),
            What::Start(_) | What::Nothing => {}
        }
        Ok(())
    }

    pub(super) fn take_record(&mut self, record: &Value) -> Result<(), String> {
        event(record).map_or(Ok(()), |(_, event)| self.take(event))
    }
}

/// Returns the call's id, which is made up if the log has none.
fn start(action: &Action, draft: &mut Draft) -> Result<String, String> {
    let name = action.name.as_deref().ok_or(NAMELESS_CALL)?;
    let id = action
        .id
        .map_or_else(|| draft.running().start_unnamed(name), str::to_owned);
    let joins = draft.running().is_same_reply(action.reply);
    draft.start(
        ToolCall {
            arguments: action.arguments,
            ..ToolCall::new(name, Some(&id))
        },
        joins,
    );
    Ok(id)
}

fn end(action: &Action, draft: &mut Draft) -> Result<(), String> {
    let id = match (action.id, &action.name) {
        (Some(id), _) if draft.knows(id) => id.to_owned(),
        (_, None) => return Ok(()),
        (Some(_), _) => start(action, draft)?,
        (None, Some(name)) => match draft.running().end_unnamed(name) {
            Some(id) => id,
            None => {
                let id = start(action, draft)?;
                draft.running().end_unnamed(name);
                id
            }
        },
    };
    draft.end(&id);
    draft.measure(Some(&id), action.result);
    if action.failed {
        draft.fail(Some(&id));
    }
    Ok(())
}
