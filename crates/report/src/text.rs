//! Numbers and names as the page shows them.

use toolcue_catalog::internal::{printable, without_mcp};

/// With a comma between thousands.
pub(crate) fn number(value: impl Into<u64>) -> String {
    let digits = value.into().to_string();
    let comma_before = |at: usize| at > 0 && (digits.len() - at).is_multiple_of(3);
    digits
        .char_indices()
        .flat_map(|(at, digit)| comma_before(at).then_some(',').into_iter().chain([digit]))
        .collect()
}

/// As in `1 task` and `2 tasks`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// At most `limit` characters. The middle goes, since names differ most at their ends.
pub(crate) fn shortened(name: &str, limit: usize) -> String {
    let letters: Vec<char> = printable(without_mcp(name)).chars().collect();
    if letters.len() <= limit {
        return letters.into_iter().collect();
    }
    let head = limit / 3;
    letters[..head]
        .iter()
        .chain(&['…'])
        .chain(&letters[letters.len() - (limit - head - 1)..])
        .collect()
}

/// About how many pixels a label takes at 12 pixels to the em.
pub(crate) fn width(label: &str) -> f64 {
    let advance = |letter: char| match letter {
        'i' | 'j' | 'l' | 't' | 'f' | 'r' | 'I' | ' ' | '.' | ':' | '/' | '-' => 4.2,
        'm' | 'w' | 'M' | 'W' | '…' | '\u{2e80}'.. => 11.5,
        'A'..='Z' => 8.4,
        _ => 7.0,
    };
    label.chars().map(advance).sum()
}
