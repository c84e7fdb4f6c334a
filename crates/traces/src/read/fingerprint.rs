//! Knows a session that has no id wherever its file is, and however much that has grown.
//!
//! A fingerprint ends up in a store, so requests and arguments are redacted before they are hashed.

use std::time::{SystemTime, UNIX_EPOCH};

use hashbrown::HashMap;
use serde_json::Value;
use toolcue_cooccur::internal::redacted;
use toolcue_cooccur::{Entry, Transcript};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// This keeps memory constant for a file with a conversation on each line.
const MAX_CONVERSATIONS: usize = 100_000;

fn of_text(text: &str, seed: u64) -> u64 {
    xxh3_64_with_seed(text.as_bytes(), seed)
}

fn of_time(at: Option<SystemTime>, seed: u64) -> u64 {
    let since_1970 = at.and_then(|at| at.duration_since(UNIX_EPOCH).ok());
    since_1970.map_or(seed, |span| {
        xxh3_64_with_seed(&span.as_micros().to_le_bytes(), seed)
    })
}

pub(super) fn of_arguments(arguments: &Value, seed: u64) -> u64 {
    match arguments {
        Value::Null => seed,
        Value::String(text) => of_text(&redacted(text), seed),
        _ => of_text(&redacted(&arguments.to_string()), seed),
    }
}

/// The fingerprints of one file's entries.
#[derive(Default)]
pub(super) struct Fingerprints {
    latest: u64,
    /// By how they start, the fingerprints of recent conversations, and their numbers of messages.
    conversations: HashMap<u64, (u64, usize)>,
}

impl Fingerprints {
    /// Notes a damaged line. Once that is corrected, it must not get the fingerprint that the next entry has now.
    pub(super) fn skip(&mut self) {
        self.latest = of_text("damaged", self.latest);
    }

    /// Each follows from the one before it, so equal runs in one file differ.
    ///
    /// A log of requests repeats a conversation on each line, a little longer. If `messages` gives its length,
    /// such a line gets the fingerprint of the first.
    pub(super) fn next(&mut self, entry: &Entry, messages: Option<usize>) -> u64 {
        self.latest = of_entry(entry, self.latest);
        let Some(messages) = messages else {
            return self.latest;
        };
        let Entry::Session(session) = entry else {
            return self.latest;
        };
        if self.conversations.len() == MAX_CONVERSATIONS {
            self.conversations.clear();
        }
        // The time is left out, since it may be that of the line.
        let known = self
            .conversations
            .entry(of_start(session, first_request(session), 0))
            .or_insert((self.latest, 0));
        *known = (if messages > known.1 { known.0 } else { self.latest }, messages);
        known.0
    }
}

fn first_request(session: &Transcript) -> &str {
    session.turns.first().map_or("", |turn| &turn.request)
}

fn of_start(session: &Transcript, request: &str, seed: u64) -> u64 {
    let tool = session.calls().next().map_or("", |call| &call.tool);
    of_text(tool, of_text(request, seed ^ session.fingerprint.unwrap_or(0)))
}

fn of_entry(entry: &Entry, before: u64) -> u64 {
    match entry {
        Entry::Session(session) => match &session.name {
            Some(name) => of_text(name, before),
            None => of_time(
                session.calls().next().and_then(|call| call.at),
                of_start(session, &redacted(first_request(session)), before),
            ),
        },
        Entry::Pair(pair) => of_time(pair.at, of_text(&pair.after, of_text(&pair.before, before))),
        _ => before,
    }
}
