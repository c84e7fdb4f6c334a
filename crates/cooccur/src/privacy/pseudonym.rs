//! What stands for a session's name, which is often a person's name or address.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use super::storage::stored_name;

const PREFIX: &str = "name-";
const DIGITS: usize = 32;

/// A one-way hash of the name. It is the same in every store, so that any host can find the session.
///
/// A pseudonym stands for itself, so that an export can be learned again.
pub(crate) fn pseudonym(name: &str) -> Cow<'_, str> {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    let digits = name.strip_prefix(PREFIX).unwrap_or_default();
    if digits.len() == DIGITS && digits.bytes().all(is_digit) {
        return Cow::Borrowed(name);
    }
    let hash: [u8; 32] = Sha256::digest(stored_name(name).as_bytes()).into();
    let start = u128::from_be_bytes(std::array::from_fn(|at| hash[at]));
    Cow::Owned(format!("{PREFIX}{start:0DIGITS$x}"))
}
