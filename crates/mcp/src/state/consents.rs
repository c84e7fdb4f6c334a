//! Which calls has a modern client been asked about?
//!
//! Such a client answers a question by repeating the call with the `requestState` that it was given. An
//! entry holds for one repeat of one call: the same tool, the same arguments and that state.

use std::collections::VecDeque;

use parking_lot::Mutex;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// The oldest is forgotten, and its call is then asked about again.
const MAX_OPEN_CONSENTS: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Consent {
    /// The repeat will bring the user's answer.
    Asked,
    /// The user agreed, and the repeat will answer a question of the server's.
    Given,
}

/// A tool with its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CallDigest(u128);

pub(crate) struct Consents {
    /// Unknown to the model, which chooses the arguments.
    seed: u64,
    open: Mutex<VecDeque<(CallDigest, Value, Consent)>>,
}

impl Consents {
    pub(super) fn new() -> Self {
        Self {
            seed: fastrand::u64(..),
            open: Mutex::default(),
        }
    }

    pub(crate) fn digest(&self, tool: &str, arguments: &Value) -> CallDigest {
        let mut call = json!([tool, arguments]);
        call.sort_all_objects();
        CallDigest(xxh3_128_with_seed(call.to_string().as_bytes(), self.seed))
    }

    pub(crate) fn expect(&self, call: CallDigest, request_state: &Value, consent: Consent) {
        let mut open = self.open.lock();
        open.truncate(MAX_OPEN_CONSENTS - 1);
        open.push_front((call, request_state.clone(), consent));
    }

    pub(crate) fn take(&self, call: CallDigest, request_state: &Value) -> Option<Consent> {
        let mut open = self.open.lock();
        let at = open
            .iter()
            .position(|(known, state, _)| *known == call && state == request_state)?;
        open.remove(at).map(|(.., consent)| consent)
    }
}
