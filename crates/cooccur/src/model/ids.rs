//! What makes an event or a session the same one in every store.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

/// The identity of a turn, call or pair. Shown as 32 hexadecimal digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EventId(pub(crate) u128);

/// The identity of a session. Shown as 16 hexadecimal digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SessionKey(pub(crate) u64);

impl EventId {
    /// The id that is shown as `text`. Any other text stands for its hash.
    pub fn from_text(text: &str) -> Self {
        Self(hexadecimal(text, 32).unwrap_or_else(|| xxh3_128(text.as_bytes())))
    }
}

impl SessionKey {
    /// The key that is shown as `text`. Any other text stands for its hash.
    pub fn from_text(text: &str) -> Self {
        Self(hexadecimal(text, 16).map_or_else(|| xxh3_64(text.as_bytes()), |key| key as u64))
    }
}

fn hexadecimal(text: &str, digits: usize) -> Option<u128> {
    let fits = text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    u128::from_str_radix(text, 16).ok().filter(|_| fits)
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl fmt::Display for SessionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// An [`EventId`] as the log holds it.
pub(crate) type Id = [u8; 16];

/// A [`SessionKey`] as the log holds it.
pub(crate) type Key = [u8; 8];

/// The id that stands for these parts. Stores rely on it never changing: see `docs/read-the-store.md`.
pub(crate) fn derived_id(parts: &[&[u8]]) -> Id {
    let mut bytes = Vec::with_capacity(parts.iter().map(|part| part.len() + 8).sum());
    for part in parts {
        bytes.extend_from_slice(&(part.len() as u64).to_le_bytes());
        bytes.extend_from_slice(part);
    }
    xxh3_128(&bytes).to_be_bytes()
}

pub(crate) fn key_of(id: Id) -> Key {
    (u128::from_be_bytes(id) as u64).to_be_bytes()
}

/// Asks the system each time, because a generator's state would be copied into a forked child.
pub(crate) fn fresh_id() -> Id {
    let mut id = Id::default();
    if getrandom::fill(&mut id).is_err() {
        let half = || {
            RandomState::new()
                .hash_one((SystemTime::now(), std::process::id()))
                .to_le_bytes()
        };
        id = derived_id(&[&half(), &half()]);
    }
    id
}

/// Counting on from a random start is as unique as drawing each id, without the system call.
pub(crate) struct FreshIds(u128);

impl Default for FreshIds {
    fn default() -> Self {
        Self(u128::from_be_bytes(fresh_id()))
    }
}

impl FreshIds {
    pub(crate) fn take(&mut self) -> Id {
        self.0 = self.0.wrapping_add(1);
        self.0.to_be_bytes()
    }
}
