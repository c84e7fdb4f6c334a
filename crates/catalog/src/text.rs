//! Text as it is shown to people and models.

use std::borrow::Cow;

/// Escapes whatever could move a terminal's cursor, restyle it or reorder its text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if steers(c) {
            escaped.extend(c.escape_default())
        } else {
            escaped.push(c)
        }
    }
    Cow::Owned(escaped)
}

/// The first sentence or line of a description, whichever is shorter.
pub fn first_sentence(text: &str) -> &str {
    let line = text.trim().lines().next().unwrap_or_default().trim_end();
    let abbreviates = |head: &str| {
        ["e.g.", "i.e.", "vs.", "etc."]
            .iter()
            .any(|short| head.ends_with(short))
    };
    for (at, mark) in line.match_indices(['.', '!', '?', '。', '！', '？']) {
        let (head, rest) = line.split_at(at + mark.len());
        if !mark.is_ascii() || (rest.starts_with(' ') && !abbreviates(head)) {
            return head;
        }
    }
    line
}

/// Whether a description says that its tool is deprecated, as "Deprecated: use X" and "This tool is
/// deprecated" do, and "Lists deprecated packages" does not.
pub(crate) fn says_deprecated(description: &str) -> bool {
    const SUBJECTS: [&str; 6] = [
        "this is",
        "tool is",
        "endpoint is",
        "function is",
        "method is",
        "operation is",
    ];

    if !description.contains("eprecated") && !description.contains("EPRECATED") {
        return false;
    }
    let lower = description.to_ascii_lowercase();
    lower.match_indices("deprecated").any(|(at, _)| {
        let before = lower[..at].trim_end();
        !before.ends_with(|c: char| c.is_alphanumeric() || c == ',')
            || SUBJECTS.iter().any(|subject| before.ends_with(subject))
    })
}

/// As one word of a POSIX shell.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    if !text.is_empty()
        && text
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_-./:".contains(letter))
    {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("'{}'", text.replace('\'', r"'\''")))
}
