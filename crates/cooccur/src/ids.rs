//! What makes an event or a session the same one in every store.

use std::fmt;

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
