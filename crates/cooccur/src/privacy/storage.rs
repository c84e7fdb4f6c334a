//! What is kept of a request or a name.

use std::borrow::Cow;

use crate::error::StoreError;
use crate::privacy::redact::redact;

const MAX_NAME: usize = 1024;
const MAX_REDACTED: usize = 2048;
const MAX_FULL: usize = 32 * 1024;
/// Redaction shortens text, so it reads more than is kept.
const MAX_READ_FOR_REDACTION: usize = 4 * MAX_REDACTED;
/// Two passes nearly always leave nothing to change. This bounds the time for any text.
const MAX_REDACTION_PASSES: usize = 8;

/// How much of each request a store keeps. Past requests help to rank new ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", parse_err_ty = StoreError, parse_err_fn = unknown)]
#[non_exhaustive]
pub enum RequestStorage {
    /// The first 2 KiB, without addresses, long numbers, keys and the credentials in URLs.
    #[default]
    Redacted,
    /// Nothing.
    Off,
    /// The first 32 KiB, as given.
    Full,
}

impl RequestStorage {
    pub(crate) fn apply(self, request: &str) -> Cow<'_, str> {
        match self {
            Self::Off => Cow::Borrowed(""),
            Self::Full => clean(request, MAX_FULL),
            // The ids of learned requests follow from this text. If a rule changes, a log that it touches is known
            // again only by its times.
            Self::Redacted => {
                // Redaction comes before truncation, which could leave half a secret that no rule matches. Both are
                // repeated, because either can uncover a new match, and learning an export must not change its
                // text.
                let mut text = clean(request, MAX_READ_FOR_REDACTION);
                for _ in 0..MAX_REDACTION_PASSES {
                    let redacted = redact(&text);
                    let next = cut(&redacted, MAX_REDACTED);
                    if next == text {
                        break;
                    }
                    text = Cow::Owned(next.to_owned());
                }
                text
            }
        }
    }
}

/// A tool's name as it is stored, and a session's as it is hashed.
pub(crate) fn stored_name(name: &str) -> Cow<'_, str> {
    clean(name, MAX_NAME)
}

/// Every frame header holds a zero byte, so text without one cannot pass for a frame after damage.
fn clean(text: &str, limit: usize) -> Cow<'_, str> {
    let text = cut(text, limit);
    if text.contains('\0') {
        Cow::Owned(text.replace('\0', " "))
    } else {
        Cow::Borrowed(text)
    }
}

fn cut(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

fn unknown(text: &str) -> StoreError {
    StoreError::Invalid {
        name: "request storage",
        value: format!("{text:?}"),
        expected: "redacted, off or full",
    }
}
