//! The parts of a request that its user did not type: what a host wraps around it, pasted text and links.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

/// A quotation of at least this many bytes is taken for pasted text, not for a name or a title.
const LONG_QUOTE: usize = 160;
/// What opens and closes a pasted text, and the fewest bytes that it has.
const QUOTES: [(&str, &str, usize); 6] = [
    ("```", "```", 0),
    ("~~~", "~~~", 0),
    ("\"\"\"", "\"\"\"", 0),
    ("'''", "'''", 0),
    ("\"", "\"", LONG_QUOTE),
    ("“", "”", LONG_QUOTE),
];
/// Whether a byte may begin a quotation, an element or a link's `://`, or end a lead-in. `0xe2` begins `“`.
static MAY_OPEN: LazyLock<[bool; 256]> =
    LazyLock::new(|| std::array::from_fn(|byte| b"<`~\"':>\xe2".contains(&(byte as u8))));
/// An element with one of these in its name holds the request itself.
const REQUEST_ELEMENTS: [&str; 6] = ["query", "request", "question", "task", "prompt", "command"];
/// Each search for a closing mark may read the rest of the text, so their number is bounded.
const MAX_UNCLOSED: usize = 16;
/// A line such as "Translate this:" has at most this many bytes, and the text after it several times as many.
const MAX_LEAD_IN: usize = 120;
const PASTED_PER_LEAD_IN: usize = 3;

/// The background's byte ranges, in order and without overlap. Only the path of a link is background, because its
/// host may name a server.
pub(crate) fn spans(text: &str) -> Vec<Range<usize>> {
    let (mut spans, mut from, mut unclosed) = (Vec::new(), 0, 0);
    let may_open = &*MAY_OPEN;
    while unclosed < MAX_UNCLOSED
        && let Some(offset) = text.as_bytes()[from..]
            .iter()
            .position(|&byte| may_open[usize::from(byte)])
    {
        let at = from + offset;
        from = at + 1;
        match part_at(text, at) {
            Part::Background(span) => {
                from = at + span.end;
                spans.push(at + span.start..from);
            }
            Part::Typed(length) => from = at + length,
            Part::Unclosed => unclosed += 1,
        }
    }
    spans
}

/// The request without its background, or all of it if that would leave no word.
pub fn typed_text(text: &str) -> Cow<'_, str> {
    let (mut typed, mut from) = (String::new(), 0);
    for span in spans(text) {
        typed.extend([&text[from..span.start], " "]);
        from = span.end;
    }
    if from == 0 {
        return Cow::Borrowed(text);
    }
    typed += &text[from..];
    if typed.contains(char::is_alphanumeric) {
        Cow::Owned(typed)
    } else {
        Cow::Borrowed(text)
    }
}

/// The kind of text that starts at an opening mark. Offsets are in bytes from that mark.
enum Part {
    Background(Range<usize>),
    Typed(usize),
    Unclosed,
}

fn part_at(text: &str, at: usize) -> Part {
    let (before, rest) = text.split_at(at);
    let line_length = || rest.find('\n').unwrap_or(rest.len());
    if let Some(&(open, close, min_length)) = QUOTES.iter().find(|(open, ..)| rest.starts_with(open)) {
        return match rest[open.len()..].find(close) {
            Some(length) if length >= min_length => Part::Background(0..open.len() + length + close.len()),
            Some(length) => Part::Typed(open.len() + length + close.len()),
            None => Part::Unclosed,
        };
    }
    if rest.starts_with("://") {
        let link = rest.split(char::is_whitespace).next().unwrap_or_default();
        let path = link["://".len()..]
            .find(['/', '?', '#'])
            .map_or(link.len(), |at| at + "://".len());
        Part::Background(path..link.len())
    } else if rest.starts_with("> ") && (before.is_empty() || before.ends_with('\n')) {
        Part::Background(0..line_length())
    } else if rest.starts_with('<') {
        element(rest)
    } else if rest.starts_with(':') && is_lead_in(before, &rest[1..]) {
        Part::Background(0..rest.len())
    } else {
        Part::Typed(1)
    }
}

/// `<name ...> ... </name>`
fn element(text: &str) -> Part {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let name = text[1..].split(|c| !is_in_name(c)).next().unwrap_or_default();
    if name.is_empty() || REQUEST_ELEMENTS.iter().any(|word| name.contains(word)) {
        return Part::Typed(1);
    }
    let close = format!("</{name}>");
    text.find(&close)
        .map_or(Part::Unclosed, |at| Part::Background(0..at + close.len()))
}

/// Whether `line` is like "Summarise this", and `rest` is prose on the lines below. A list does not count, because
/// its items are usually tasks.
fn is_lead_in(line: &str, rest: &str) -> bool {
    let is_pointer = |word: &str| {
        ["this", "below"]
            .iter()
            .any(|pointer| word.eq_ignore_ascii_case(pointer))
    };
    let is_list_item = |line: &str| {
        line.trim_start()
            .starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '*')
    };
    line.len() <= MAX_LEAD_IN
        && rest.len() >= PASTED_PER_LEAD_IN * line.len()
        && rest.trim_start_matches([' ', '\r']).starts_with('\n')
        && line.split_whitespace().any(is_pointer)
        && !rest.lines().any(is_list_item)
}
