//! Gives a logged session the same ids every time that it is learned, however much it has grown.

use std::sync::Arc;

use super::index::Index;
use crate::log::numbering::Numbering;
use crate::log::record::Place;
use crate::model::ids::{Id, Key, derived_id, fresh_id, key_of};
use crate::model::transcript::{Pair, Transcript};
use crate::privacy::storage::RequestStorage;

/// The ids that a session may have.
///
/// They follow from its redacted requests, so that nobody can test a guess at what was taken out. That holds whatever
/// a store keeps of requests, since stores with different settings must agree.
pub(super) struct Identities {
    redacted: Identity,
    /// Version 0.1 hashed the requests as they were given. `None` if that makes no difference.
    unredacted: Option<Identity>,
}

impl Identities {
    pub(super) fn of(session: &Transcript) -> Self {
        let given = || session.turns.iter().map(|turn| &turn.request);
        let redact = |request: &String| RequestStorage::Redacted.apply(request).into_owned();
        let redacted: Requests = given().map(redact).collect();
        let differs = !given().eq(redacted.iter());
        Self {
            unredacted: differs.then(|| Identity::of(session, given().cloned().collect())),
            redacted: Identity::of(session, redacted),
        }
    }

    pub(super) fn redacted(&self) -> &Identity {
        &self.redacted
    }

    /// The ids under which this store has the session, or is to get it. Also gives the keys to look for its times under.
    pub(super) fn choose(self, session: &Transcript, index: &Index) -> (Identity, [Key; 2]) {
        let settle = |identity: Identity| {
            let identity = identity.or_stored(session, index);
            (identity.key, identity.fork_if_taken(session, index))
        };
        let (key, redacted) = settle(self.redacted);
        let Some((old_key, unredacted)) = self.unredacted.map(settle) else {
            return (redacted, [key; 2]);
        };
        let mut both = unredacted.events.iter().zip(&redacted.events);
        let is_old = both.any(|((old, _), (new, _))| old != new && index.knows(old));
        (if is_old { unredacted } else { redacted }, [key, old_key])
    }
}

/// The text that stands for each turn in the ids.
type Requests = Arc<[String]>;

/// The key of a session, and the id and place of each of its turns and calls in order.
pub(super) struct Identity {
    pub(super) key: Key,
    pub(super) events: Vec<(Id, Place)>,
    /// Whether the source brought its own ids, which then decide alone what is new.
    pub(super) is_given: bool,
    /// The id that its first turn would have without a fingerprint, if it has one.
    first_by_key: Option<Id>,
    pub(super) requests: Requests,
}

impl Identity {
    fn of(session: &Transcript, requests: Requests) -> Self {
        let first_request = requests.first().map_or("", String::as_str);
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
        let is_given = first_id.is_some() || session.turns.iter().any(|turn| turn.id.is_some());
        let is_by_origin = !is_given && session.key.is_none() && session.name.is_none() && source.is_some();
        let fingerprint = session.fingerprint.filter(|_| is_by_origin);
        let first_turn = fingerprint.map(|own| derived_id(&[b"fingerprint", &own.to_le_bytes()]));
        Self {
            is_given,
            first_by_key: first_turn.map(|_| first_turn_of(&key, &requests)),
            ..Self::starting(
                key,
                first_turn.unwrap_or_else(|| first_turn_of(&key, &requests)),
                session,
                &requests,
            )
        }
    }

    /// Takes the key of a stored session that starts the same, or else the ids of one with the same origin.
    fn or_stored(self, session: &Transcript, index: &Index) -> Self {
        let (Some(by_key), Some(&(by_fingerprint, _))) = (self.first_by_key, self.events.first()) else {
            return self;
        };
        // Earlier releases took every id from the origin.
        if index.knows(&by_key) {
            return Self::starting(self.key, by_key, session, &self.requests);
        }
        if index.knows(&by_fingerprint) {
            let key = index.unnamed.session_of(&by_fingerprint).unwrap_or(self.key);
            return Self { key, ..self };
        }
        match index.unnamed.first_turn_of(&self.key) {
            Some(stored) => Self::starting(self.key, stored, session, &self.requests),
            None => self,
        }
    }

    fn under(&self, key: Key, session: &Transcript) -> Self {
        Self::starting(key, first_turn_of(&key, &self.requests), session, &self.requests)
    }

    fn starting(key: Key, first_turn: Id, session: &Transcript, requests: &Requests) -> Self {
        let (mut chain, mut numbering) = (first_turn, Numbering::default());
        let mut events = Vec::new();
        for (turn, request) in session.turns.iter().zip(requests.iter()) {
            if !events.is_empty() {
                chain = next_id(&chain, true, request);
            }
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
            first_by_key: None,
            requests: Arc::clone(requests),
        }
    }

    /// Gives the session a key of its own if it diverges from the stored session with its key.
    fn fork_if_taken(mut self, session: &Transcript, index: &Index) -> Self {
        if self.is_given {
            return self;
        }
        // Each id is a hash of all earlier events, so the last known id marks the end of the common prefix.
        while let Some(last_known) = self.events.iter().rposition(|(id, _)| index.knows(id))
            && let Some((first_new, _)) = self.events.get(last_known + 1)
        {
            let fork = self.under(key_of(derived_id(&[b"fork", &self.key, first_new])), session);
            let is_taken = index.end_of(&self.key).map(|end| end.place) > Some(self.events[last_known].1);
            if !is_taken && !index.knows(&fork.events[0].0) {
                break;
            }
            self = fork;
        }
        self
    }
}

fn first_turn_of(key: &Key, requests: &[String]) -> Id {
    let request = requests.first().map_or("", String::as_str);
    next_id(&derived_id(&[key]), true, request)
}

/// The id of a turn with this request, or of a call of this tool.
fn next_id(previous: &Id, is_turn: bool, label: &str) -> Id {
    derived_id(&[
        previous,
        if is_turn { b"turn" } else { b"call" },
        label.as_bytes(),
    ])
}

/// The id of a pair, unless the store has that pair.
pub(super) fn new_pair_id(pair: &Pair, index: &Index) -> Option<Id> {
    let (None, Some(origin)) = (pair.id, &pair.origin) else {
        let id = pair.id.map_or_else(fresh_id, |id| id.0.to_be_bytes());
        return Some(id).filter(|id| !index.knows(id));
    };
    let mut id = derived_id(&[
        b"pair",
        origin.as_bytes(),
        pair.before.as_bytes(),
        pair.after.as_bytes(),
    ]);
    if let Some(fingerprint) = pair.fingerprint {
        id[8..].copy_from_slice(&fingerprint.to_be_bytes());
    }
    Some(id).filter(|id| !index.unnamed.knows_half(id))
}
