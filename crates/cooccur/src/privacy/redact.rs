//! Takes what looks private out of a request. `docs/manage-history.md` says what this cannot catch.

use std::borrow::Cow;

use super::{labelled, labels, patterns, tables};

const PLACEHOLDER: &str = "[secret]";

pub(super) fn redact(text: &str) -> Cow<'_, str> {
    // The patterns run before the labels, because a key block or a bearer token is longer than the one word after a
    // label.
    let text = patterns::replace(text);
    let mut secrets: Vec<_> = labels::find(&text)
        .flat_map(|label| labelled::secrets_after(&text, &label).chain(tables::column_under(&text, &label)))
        .collect();
    if secrets.is_empty() {
        return text;
    }
    secrets.sort_unstable_by_key(|secret| secret.start);
    let (mut redacted, mut copied) = (String::with_capacity(text.len()), 0);
    for secret in secrets {
        // Overlapping secrets share one placeholder.
        if secret.start >= copied {
            redacted.push_str(&text[copied..secret.start]);
            redacted.push_str(PLACEHOLDER);
        }
        copied = copied.max(secret.end);
    }
    redacted.push_str(&text[copied..]);
    Cow::Owned(redacted)
}
