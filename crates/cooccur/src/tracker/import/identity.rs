//! Gives a logged session the same ids every time that it is learned, however much it has grown.

use super::index::Index;
use crate::log::numbering::Numbering;
use crate::log::record::Place;
use crate::model::ids::{Id, Key, derived_id, fresh_id, key_of};
use crate::model::transcript::{Pair, Transcript};

/// The key of a session, and the id and place of each of its turns and calls in order.
pub(super) struct Identity {
    pub(super) key: Key,
    pub(super) events: Vec<(Id, Place)>,
    /// Whether the source brought its own ids, which then decide alone what is new.
    pub(super) is_given: bool,
}

impl Identity {
    pub(super) fn of(session: &Transcript) -> Self {
        let first_request = session.turns.first().map_or("", |turn| &turn.request);
        let first_id = session
            .calls()
            .find_map(|call| call.id)
            .map(|id| id.0.to_be_bytes());
        let source = session.name.as_ref().or(session.origin.as_ref());
        let key = match (session.key, first_id, source) {
            (Some(key), ..) => key.0.to_be_bytes(),
            (_, Some(id), _) => key_of(derived_id(&[b"first call", &id])),
            (.., Some(source)) => key_of(derived_id(&[
                b"session",
                source.as_bytes(),
                first_request.as_bytes(),
            ])),
            _ => key_of(fresh_id()),
        };
        Self {
            is_given: first_id.is_some() || session.turns.iter().any(|turn| turn.id.is_some()),
            ..Self::under(key, session)
        }
    }

    fn under(key: Key, session: &Transcript) -> Self {
        let (mut chain, mut numbering) = (derived_id(&[&key]), Numbering::default());
        let mut events = Vec::new();
        for turn in &session.turns {
            chain = next_id(&chain, true, &turn.request);
            events.push((
                turn.id.map_or(chain, |id| id.0.to_be_bytes()),
                numbering.next_turn(),
            ));
            for call in &turn.calls {
                chain = next_id(&chain, false, &call.tool);
                events.push((
                    call.id.map_or(chain, |id| id.0.to_be_bytes()),
                    numbering.next_call(call.link),
                ));
            }
        }
        Self {
            key,
            events,
            is_given: false,
        }
    }

    /// Gives the session a key of its own if it diverges from the stored session with its key.
    pub(super) fn fork_if_taken(mut self, session: &Transcript, index: &Index) -> Self {
        if self.is_given {
            return self;
        }
        // Each id is a hash of all earlier events, so the last known id marks the end of the common prefix.
        while let Some(last_known) = self.events.iter().rposition(|(id, _)| index.knows(id))
            && let Some((first_new, _)) = self.events.get(last_known + 1)
        {
            let fork = Self::under(key_of(derived_id(&[b"fork", &self.key, first_new])), session);
            let is_taken = index.end_of(&self.key).map(|end| end.place) > Some(self.events[last_known].1);
            if !is_taken && !index.knows(&fork.events[0].0) {
                break;
            }
            self = fork;
        }
        self
    }
}

/// The id of a turn with this request, or of a call of this tool.
fn next_id(previous: &Id, is_turn: bool, label: &str) -> Id {
    derived_id(&[
        previous,
        if is_turn { b"turn" } else { b"call" },
        label.as_bytes(),
    ])
}

pub(super) fn pair_id(pair: &Pair) -> Id {
    match (pair.id, &pair.origin) {
        (Some(id), _) => id.0.to_be_bytes(),
        (_, Some(origin)) => derived_id(&[
            b"pair",
            origin.as_bytes(),
            pair.before.as_bytes(),
            pair.after.as_bytes(),
        ]),
        _ => fresh_id(),
    }
}
