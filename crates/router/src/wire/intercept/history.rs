//! A conversation as the model has seen it: the client's messages, with what the notes on its replies add.
//!
//! A note's id is a hash of the messages up to its reply. So a subagent, a retry and an edited message each find just
//! the notes of their own branch, and nothing has to be told apart by guessing.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::exact;
use super::message::{calls, is_thinking, remove_thinking};
use crate::wire::read::{items, text};
use crate::{Api, Error, Session};

/// What is kept of one reply. It is saved in stores, so add fields only.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Note {
    /// The ids of this note and of the one before it, in hexadecimal.
    id: String,
    parent: String,
    rounds: Vec<Round>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Round {
    /// The session's.
    pub(super) state: String,
    /// The model's message. `None` if the client has it as it was.
    pub(super) message: Option<Value>,
    /// The results of the calls that the client never saw.
    pub(super) results: Vec<Value>,
}

pub(super) struct History {
    api: Api,
    pub(super) messages: Vec<Value>,
    /// Each round's state, and how many messages stood before its reply.
    pub(super) states: Vec<String>,
    places: Vec<usize>,
    /// Results that go before the next message.
    results: Vec<Value>,
    /// The id of the latest note.
    pub(super) latest: Option<u128>,
    /// Of the client's messages.
    hash: u128,
    /// Whether the last message is the start of the reply, which the client has written.
    is_prefilled: bool,
    /// The hidden rounds of the reply that is under way.
    pub(super) rounds: Vec<Round>,
}

impl History {
    /// With `binds_thinking`, a reply that has no note loses its thinking, since the prompt that it saw is gone.
    pub(super) fn new(
        api: Api,
        identity: &[u8],
        messages: Vec<Value>,
        session: &Session,
        binds_thinking: bool,
    ) -> Self {
        let mut this = Self {
            api,
            messages: Vec::with_capacity(messages.len()),
            states: Vec::new(),
            places: Vec::new(),
            results: Vec::new(),
            latest: None,
            hash: chained(xxh3_128(identity), &[u8::from(api == Api::Messages)]),
            is_prefilled: false,
            rounds: Vec::new(),
        };
        let count = messages.len();
        for (at, mut message) in messages.into_iter().enumerate() {
            if message["role"] != "assistant" {
                if message["role"] == "user" {
                    this.hash = chained(this.hash, text(&message["content"]).as_bytes());
                }
                this.push(message);
                continue;
            }
            let (id, signed_id) = this.ids_of(&[&message]);
            match this.note(signed_id, session) {
                Some(note) => this.put_back(note, message),
                None if at + 1 == count => {
                    this.is_prefilled = true;
                    this.push(message);
                    break;
                }
                None if !binds_thinking || remove_thinking(&mut message) => this.push(message),
                None => {}
            }
            this.hash = id;
        }
        this.flush();
        this
    }

    /// For each state and then for the next step, the number of messages before its reply.
    pub(super) fn places(&self) -> Vec<usize> {
        [&self.places[..], &[self.next_place()]].concat()
    }

    /// The same for a retry of this request, and for no request of another conversation.
    pub(super) fn request_id(&self) -> u128 {
        chained(
            self.hash,
            self.states.last().map_or(&[], |state| state.as_bytes()),
        )
    }

    pub(super) fn add_hidden(&mut self, round: Round) {
        self.rounds.push(round.clone());
        self.add(round, None);
        self.flush();
    }

    /// Saves the note on a reply, and gives its id. `given` is the last round's message as the client gets it.
    pub(super) fn save(&mut self, last: Round, given: &Value, session: &Session) -> Result<u128, Error> {
        let hidden = self.rounds.iter().filter_map(|round| round.message.as_ref());
        let (id, signed_id) = self.ids_of(&Vec::from_iter(hidden.chain([given])));
        self.rounds.push(last);
        let note = exact::text(&Note {
            id: format!("{signed_id:x}"),
            parent: self.parent(),
            rounds: std::mem::take(&mut self.rounds),
        });
        session.write_note(signed_id, &note)?;
        // A client may leave the thinking out.
        if id != signed_id {
            session.write_note(id, &note)?;
        }
        Ok(signed_id)
    }

    /// The ids of the note on the reply that the client makes of these messages, without its thinking and with it.
    ///
    /// Clients trim and join texts, so a reply is known by its calls where it has any. Two that have none may say the
    /// same, and then only their signatures differ.
    fn ids_of(&self, rounds: &[&Value]) -> (u128, u128) {
        let last_calls = rounds.last().into_iter().flat_map(|message| calls(message));
        let call_ids = Vec::from_iter(last_calls.map(|call| call["id"].as_str().unwrap_or_default()));
        if !call_ids.is_empty() {
            let id = chained(self.hash, call_ids.join("\n").as_bytes());
            return (id, id);
        }
        let mut words = String::from_iter(rounds.iter().map(|message| text(&message["content"])));
        words.retain(|letter| !letter.is_whitespace());
        let id = chained(self.hash, words.as_bytes());
        let blocks = rounds.iter().flat_map(|message| items(&message["content"]));
        let signature = blocks.filter_map(|block| block["signature"].as_str()).next_back();
        (
            id,
            signature.map_or(id, |signature| chained(id, signature.as_bytes())),
        )
    }

    fn parent(&self) -> String {
        self.latest.map(|id| format!("{id:x}")).unwrap_or_default()
    }

    /// A note whose parent is lost was made for a prompt that cannot be put together again.
    fn note(&self, id: u128, session: &Session) -> Option<Note> {
        let note = exact::parse::<Note>(session.read_note(id)?.as_bytes())?;
        (note.parent == self.parent() && !note.rounds.is_empty()).then_some(note)
    }

    fn put_back(&mut self, note: Note, own: Value) {
        self.latest = u128::from_str_radix(&note.id, 16).ok();
        // A client takes thinking out when it turns to a model that would refuse it.
        let drops_thinking = self.api == Api::Messages && !items(&own["content"]).iter().any(is_thinking);
        let mut own = Some(own);
        for mut round in note.rounds {
            if let Some(message) = round.message.as_mut().filter(|_| drops_thinking) {
                remove_thinking(message);
            }
            let own = own.take_if(|_| round.message.is_none());
            self.add(round, own);
        }
    }

    fn add(&mut self, round: Round, own: Option<Value>) {
        self.flush();
        self.states.push(round.state);
        self.places.push(self.next_place());
        self.is_prefilled = false;
        self.messages.extend(round.message.or(own));
        self.results = round.results;
    }

    fn next_place(&self) -> usize {
        self.messages.len() - usize::from(self.is_prefilled)
    }

    /// Anthropic wants all the results of a turn in the one message after it.
    fn push(&mut self, mut message: Value) {
        if self.api == Api::Messages
            && message["role"] == "user"
            && let Some(Value::Array(blocks)) = message.get_mut("content")
        {
            blocks.splice(..0, self.results.drain(..));
        }
        self.flush();
        self.messages.push(message);
    }

    fn flush(&mut self) {
        let results = std::mem::take(&mut self.results);
        if self.api != Api::Messages {
            self.messages.extend(results);
        } else if !results.is_empty() {
            self.messages.push(json!({"role": "user", "content": results}));
        }
    }
}

fn chained(before: u128, bytes: &[u8]) -> u128 {
    let mut hash = Xxh3::new();
    hash.update(&before.to_le_bytes());
    hash.update(bytes);
    hash.digest128()
}
