//! A session as plain data: what logs are read into, stores are exported as, and routes start from.

use std::time::SystemTime;

use crate::model::ids::{EventId, SessionKey};

/// One item of history.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Entry {
    /// A whole session, or as much of it as has happened.
    Session(Transcript),
    /// One tool following another, outside any session.
    Pair(Pair),
}

/// The requests and tool calls of one session.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transcript {
    /// The id that the session's source gave it. A store keeps, and gives back, only a hash of it.
    pub name: Option<String>,
    /// Where it was read, such as a file and line. Tells apart identical sessions that have no name.
    pub origin: Option<String>,
    /// Stands for what its file holds up to its start. With an origin, it knows the session in a file that has moved.
    #[doc(hidden)]
    pub fingerprint: Option<u64>,
    /// Whether its host copies a session, times and all, under a new name when it is resumed.
    #[doc(hidden)]
    pub may_be_copy: bool,
    /// Set by exports, so that a store knows the session again.
    pub key: Option<SessionKey>,
    /// In order. The last is the current one.
    pub turns: Vec<Turn>,
    /// The agent's instructions, which may name tools. It informs a route, and is never stored.
    pub system_prompt: String,
}

/// One request and the calls made for it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Turn {
    /// What the user asked. Empty where that is not known.
    pub request: String,
    /// The assistant's last reply before the request. It informs a route, and is never stored.
    pub before: String,
    /// In order.
    pub calls: Vec<Call>,
    /// When it was asked.
    pub at: Option<SystemTime>,
    /// Set by exports, so that a store knows the turn again.
    pub id: Option<EventId>,
}

/// One call of a tool. Its arguments and result are never stored.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The tool's name as it was logged.
    pub tool: String,
    /// Whether it worked.
    pub outcome: Outcome,
    /// How it stands to the call before it.
    pub link: Link,
    /// Where the tool was on the shortlist that the model saw.
    pub placement: Placement,
    /// When it was made. An untimed call gets the time of learning.
    pub at: Option<SystemTime>,
    /// Set by exports, so that a store knows the call again.
    pub id: Option<EventId>,
    /// About how many tokens the call and its result took, where a log tells. It is never stored.
    #[doc(hidden)]
    pub tokens: Option<u32>,
    /// Whether a log shows it to have gone through toolcue's gateway, which may have recorded it. It is never stored.
    #[doc(hidden)]
    pub is_relayed: bool,
    /// What the assistant wrote in the same message. It informs later routes, and is never stored.
    pub said: String,
    /// The start of what the tool returned. It informs later routes, and is never stored.
    pub result: String,
}

/// Whether a call worked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It returned a result.
    #[default]
    Ok,
    /// It returned an error. Such a call is tallied, and skipped in the chain.
    Failed,
}

/// How a call stands to the one before it in its session.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Link {
    /// It starts the next step.
    #[default]
    Next,
    /// It is part of the same step. On a turn's first call this means [`Link::Next`].
    Together,
    /// It starts a step that follows nothing, because what came before was forgotten or lost.
    AfterGap,
}

/// Where a called tool was on the shortlist.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Placement {
    /// No shortlist is known to have been shown.
    #[default]
    Unknown,
    /// A shortlist was shown, and the tool was not on it.
    Missed,
    /// Its place, counted from 1.
    Rank(u32),
}

/// One tool following another, outside any session.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pair {
    /// The tool that came first.
    pub before: String,
    /// The tool that followed it.
    pub after: String,
    /// When that was.
    pub at: Option<SystemTime>,
    /// Where it was read, such as a file and line. Tells apart identical pairs that have no id.
    pub origin: Option<String>,
    /// As that of a [`Transcript`].
    #[doc(hidden)]
    pub fingerprint: Option<u64>,
    /// Set by exports, so that a store knows the pair again.
    pub id: Option<EventId>,
}

impl Transcript {
    /// A session of these turns, with no name.
    pub fn new(turns: impl IntoIterator<Item = Turn>) -> Self {
        Self {
            turns: turns.into_iter().collect(),
            ..Self::default()
        }
    }

    /// Gives the session a name.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Every call, in order.
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &Call> {
        self.turns.iter().flat_map(|turn| &turn.calls)
    }
}

impl Turn {
    /// A request that has had no call yet.
    pub fn new(request: impl Into<String>) -> Self {
        Self {
            request: request.into(),
            ..Self::default()
        }
    }

    /// Adds calls. A plain name is a successful call in a step of its own.
    #[must_use]
    pub fn with_calls(mut self, calls: impl IntoIterator<Item = impl Into<Call>>) -> Self {
        self.calls.extend(calls.into_iter().map(Into::into));
        self
    }

    /// The calls, grouped into those that were made together.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &[Call]> {
        self.calls.chunk_by(|_, next| next.link == Link::Together)
    }
}

impl Call {
    /// A call in a step of its own.
    pub fn new(tool: impl Into<String>, outcome: Outcome) -> Self {
        Self {
            tool: tool.into(),
            outcome,
            link: Link::Next,
            placement: Placement::Unknown,
            at: None,
            id: None,
            tokens: None,
            is_relayed: false,
            said: String::new(),
            result: String::new(),
        }
    }

    /// Puts the call in the same step as the one before it.
    #[must_use]
    pub fn together(mut self) -> Self {
        self.link = Link::Together;
        self
    }

    /// Whether the call worked.
    pub fn succeeded(&self) -> bool {
        self.outcome == Outcome::Ok
    }
}

impl From<&str> for Call {
    fn from(tool: &str) -> Self {
        Self::new(tool, Outcome::Ok)
    }
}

impl From<String> for Call {
    fn from(tool: String) -> Self {
        Self::new(tool, Outcome::Ok)
    }
}

impl Pair {
    /// `after` followed `before`.
    pub fn new(before: impl Into<String>, after: impl Into<String>) -> Self {
        Self {
            before: before.into(),
            after: after.into(),
            at: None,
            origin: None,
            fingerprint: None,
            id: None,
        }
    }
}

impl From<Transcript> for Entry {
    fn from(transcript: Transcript) -> Self {
        Self::Session(transcript)
    }
}

impl From<Pair> for Entry {
    fn from(pair: Pair) -> Self {
        Self::Pair(pair)
    }
}
