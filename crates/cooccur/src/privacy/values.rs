//! Finds where a value starts and ends, through the quotes and markup around it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Shorter text with a digit is a number or a name, as in "token ERC20".
const MIN_STANDING_OUT: usize = 6;

/// What ends a value that has no quotes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Word,
    Cell,
    Tag,
}

pub(super) struct Value {
    /// Inside its quotes, and never empty.
    pub(super) range: Range<usize>,
    pub(super) is_quoted: bool,
}

impl Value {
    /// Whether it is set apart from the words of a sentence, by quotes or by its characters.
    pub(super) fn stands_out(&self, text: &str) -> bool {
        let word = bare(&text[self.range.clone()]);
        let has_letter = word.contains(char::is_alphabetic);
        let has_digit = word.contains(|letter: char| letter.is_ascii_digit());
        let has_symbol = word.contains(['!', '#', '$', '%', '&', '*', '+', '?', '@', '^', '~']);
        let is_odd = word.len() >= MIN_STANDING_OUT && (has_digit || (has_letter && has_symbol));
        self.is_quoted || (is_odd && !word.starts_with('['))
    }
}

/// A word without the punctuation of its sentence.
pub(super) fn bare(word: &str) -> &str {
    word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '"', '\'', '*'])
}

/// What may stand before a value: space, the markup that closes a label or opens a value, and then a quote.
static LEAD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)^
        (?: [|>][+-]?\r?\n | \s | \\[nrt] | \*+ | __ | [|>-]\x20
          | </?(?:b|i|u|em|strong|code|span|td|th|dd|dt|p|br)(?:\ [^<>]*|/)?>
        )*
        (?: (?:[\[(]\s* | [bru@])? (?<escape>\\*) (?<quote> ``` | """ | '{3} | ["'`] | [“‘«„] ) )?"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// `&` ends a value only where the next parameter of a URL starts.
static END_OF_WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\s|&[A-Za-z_][A-Za-z0-9_.-]*=|</[a-z]+>").expect("the pattern is valid")
});

pub(super) fn read(text: &str, from: usize, ending: Ending) -> Option<Value> {
    let lead = LEAD.captures(&text[from..])?;
    let start = from + lead[0].len();
    let rest = &text[start..];
    let len = match (lead.name("quote"), ending) {
        (Some(quote), _) => quoted_len(rest, quote.as_str(), lead["escape"].len()),
        (None, Ending::Word) => END_OF_WORD.find(rest).map_or(rest.len(), |end| end.start()),
        (None, Ending::Cell) => cell_len(rest),
        (None, Ending::Tag) => rest.find("</").unwrap_or_else(|| line_len(rest)),
    };
    let len = rest[..len].trim_end().len();
    (len > 0).then(|| Value {
        range: start..start + len,
        is_quoted: lead.name("quote").is_some(),
    })
}

fn line_len(text: &str) -> usize {
    text.find('\n').unwrap_or(text.len())
}

fn cell_len(text: &str) -> usize {
    let line = &text[..line_len(text)];
    let mut ends = line.match_indices(['|', '\t']).map(|(at, _)| at);
    ends.find(|&at| !line[..at].ends_with('\\')).unwrap_or(line.len())
}

/// The length up to the quote that closes one which had `escapes` backslashes before it. A quote
/// that is never closed runs to the end of its line.
fn quoted_len(text: &str, opening: &str, escapes: usize) -> usize {
    let closing = match opening {
        "“" => "”",
        "‘" => "’",
        "«" => "»",
        "„" => "“",
        same => same,
    };
    let spans_lines = opening.chars().count() > 1;
    let text = if spans_lines {
        text
    } else {
        &text[..line_len(text)]
    };
    for (at, _) in text.match_indices(closing) {
        let (before, after) = (&text[..at], &text[at + closing.len()..]);
        // Each level of escaping doubles the backslashes, so a literal one is 2 × (escapes + 1) of them.
        let backslashes = before.len() - before.trim_end_matches('\\').len();
        let is_escaped = backslashes % (2 * (escapes + 1)) != escapes;
        // As in `'it's'`, and in SQL's `'it''s'`.
        let is_inside =
            after.starts_with(closing) || after.starts_with(|next: char| next.is_ascii_alphanumeric());
        if !is_escaped && !is_inside {
            return at - escapes;
        }
    }
    text.len()
}
