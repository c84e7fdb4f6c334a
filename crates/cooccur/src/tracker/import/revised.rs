//! Continues a session that the store holds under an earlier reading of its log.
//!
//! What is stored stays as it is. The session is learned as the stored events, followed by the current
//! reading of whatever comes after them in the log.

use super::identity::{chain_start, fork_key, next_id, session_key};
use super::index::Index;
use crate::model::ids::{Id, Key};
use crate::model::revisions::{Revision, Revisions};
use crate::model::transcript::{Call, Link, Transcript, Turn};

/// A turn or a call in either reading.
struct Event<'a> {
    kind: Kind<'a>,
    /// Its request or tool name in each reading that has it.
    current: Option<&'a str>,
    earlier: Option<&'a str>,
    is_separated: bool,
}

#[derive(Clone, Copy)]
enum Kind<'a> {
    Turn(Option<&'a Turn>),
    Call(&'a Call),
    RemovedCall(Link),
}

/// The events that the store has under one key, each as its position and the label that it is stored with.
struct Stored<'a> {
    events: Vec<(usize, &'a str)>,
    last_id: Id,
}

impl Stored<'_> {
    /// The position after the last of them.
    fn end(&self) -> usize {
        self.events.last().map_or(0, |(at, _)| at + 1)
    }
}

/// The session to learn in place of this one, if the store has more of it under an earlier reading.
pub(super) fn continued(session: &Transcript, index: &Index) -> Option<Transcript> {
    let revisions = session.revisions.as_deref()?;
    let source = session.name.as_deref().or(session.origin.as_deref())?;
    let events = merge(session, revisions);
    let current = longest(source, &events, false, index).map_or(0, |stored| stored.end());
    let sources = [Some(source), revisions.name.as_deref()].into_iter().flatten();
    let (source, stored) = sources
        .filter_map(|source| Some((source, longest(source, &events, true, index)?)))
        .max_by_key(|(_, stored)| stored.end())
        .filter(|(_, stored)| stored.end() > current)?;

    let name = session.name.as_ref().map(|_| source.to_owned());
    let mut continued = Transcript {
        name,
        origin: session.origin.clone(),
        ..Transcript::default()
    };
    let rest = (stored.end()..events.len()).filter_map(|at| Some((at, events[at].current?)));
    let mut previous = None;
    for (at, label) in stored.events.iter().copied().chain(rest) {
        let follows_removed = previous
            .replace(at)
            .is_some_and(|before| before + 1 == at && events[before].current.is_none());
        let call = match events[at].kind {
            Kind::Turn(turn) => {
                continued.turns.push(Turn {
                    at: turn.and_then(|turn| turn.at),
                    ..Turn::new(label)
                });
                continue;
            }
            Kind::Call(call) if events[at].is_separated && follows_removed => Call {
                tool: label.to_owned(),
                ..call.clone()
            }
            .together(),
            Kind::Call(call) => Call {
                tool: label.to_owned(),
                ..call.clone()
            },
            Kind::RemovedCall(link) => Call {
                link,
                ..Call::from(label)
            },
        };
        continued.turns.last_mut()?.calls.push(call);
    }
    Some(continued)
}

/// The events of both readings, in the order of the log.
fn merge<'a>(session: &'a Transcript, revisions: &'a Revisions) -> Vec<Event<'a>> {
    let mut current = session.turns.iter().flat_map(|turn| {
        let calls = turn
            .calls
            .iter()
            .map(|call| (Kind::Call(call), call.tool.as_str()));
        [(Kind::Turn(Some(turn)), turn.request.as_str())]
            .into_iter()
            .chain(calls)
    });
    let (mut revisions, mut events) = (revisions.events.iter().peekable(), Vec::new());
    for position in 0.. {
        let next = current.next();
        let (mut earlier, mut is_separated) = (next.map(|(_, label)| label), false);
        while let Some((_, revision)) = revisions.next_if(|(at, _)| *at == position) {
            let removed = |kind, label: &'a String| Event {
                kind,
                current: None,
                earlier: Some(label),
                is_separated: false,
            };
            match revision {
                Revision::Separated => is_separated = true,
                Revision::Added => earlier = None,
                Revision::Renamed(label) => earlier = Some(label),
                Revision::RemovedTurn(request) => events.push(removed(Kind::Turn(None), request)),
                Revision::RemovedCall(tool, link) => events.push(removed(Kind::RemovedCall(*link), tool)),
            }
        }
        let Some((kind, label)) = next else { break };
        events.push(Event {
            kind,
            current: Some(label),
            earlier,
            is_separated,
        });
    }
    events
}

/// The most that the store has of these events, under the session's key or that of a fork of it.
fn longest<'a>(source: &str, events: &[Event<'a>], tries_earlier: bool, index: &Index) -> Option<Stored<'a>> {
    // The first event of each reading from `start` on, with its label there.
    let next_events = |start: usize| {
        let current = events[start..]
            .iter()
            .find_map(|event| Some((event, event.current?)));
        let earlier = events[start..]
            .iter()
            .find_map(|event| Some((event, event.earlier?)));
        let is_other = |(_, label): &(&Event, &str)| current.is_none_or(|(_, own)| own != *label);
        current
            .into_iter()
            .chain(earlier.filter(is_other).filter(|_| tries_earlier))
    };
    let mut keys: Vec<Key> = next_events(0)
        .map(|(_, request)| session_key(source, request))
        .collect();
    let mut longest: Option<Stored> = None;
    while let Some(key) = keys.pop() {
        let stored = stored_under(key, events, tries_earlier, index);
        if stored.events.is_empty() {
            continue;
        }
        let first_new = next_events(stored.end()).map(|(event, label)| event.id(&stored.last_id, label));
        keys.extend(first_new.map(|id| fork_key(&key, &id)));
        if longest
            .as_ref()
            .is_none_or(|longest| longest.end() < stored.end())
        {
            longest = Some(stored);
        }
    }
    longest
}

fn stored_under<'a>(key: Key, events: &[Event<'a>], tries_earlier: bool, index: &Index) -> Stored<'a> {
    let mut stored = Stored {
        events: Vec::new(),
        last_id: chain_start(&key),
    };
    for (at, event) in events.iter().enumerate() {
        let labels = [event.current, event.earlier.filter(|_| tries_earlier)]
            .into_iter()
            .flatten();
        match labels
            .map(|label| (label, event.id(&stored.last_id, label)))
            .find(|(_, id)| index.knows(id))
        {
            Some((label, id)) => {
                stored.events.push((at, label));
                stored.last_id = id;
            }
            // The session may be stored in the reading that lacks this event.
            None if event.current.is_none() || (tries_earlier && event.earlier.is_none()) => {}
            None => break,
        }
    }
    stored
}

impl Event<'_> {
    fn id(&self, previous: &Id, label: &str) -> Id {
        next_id(previous, matches!(self.kind, Kind::Turn(_)), label)
    }
}
