//! Text as it is saved to files and shown on terminals.

use std::borrow::Cow;
use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Turns UTF-16 into UTF-8 and drops a byte-order mark. Other bytes pass through unchecked.
pub fn decoded(mut reader: impl Read) -> io::Result<impl Read> {
    let mut start = Vec::new();
    reader.by_ref().take(4).read_to_end(&mut start)?;
    // Without a mark, UTF-16 shows in the zero halves of the ASCII that every format starts with.
    let encoding = match start[..] {
        [1..=255, 0, 1..=255, 0] => Some(encoding_rs::UTF_16LE),
        [0, 1..=255, 0, 1..=255] => Some(encoding_rs::UTF_16BE),
        _ => None,
    };
    let whole = io::Cursor::new(start).chain(reader);
    Ok(DecodeReaderBytesBuilder::new().encoding(encoding).utf8_passthru(true).strip_bom(true).build(whole))
}

/// Escapes whatever could move a terminal's cursor, restyle it or reorder its text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if steers(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    Cow::Owned(escaped)
}

/// The first sentence or line of a description, whichever is shorter.
pub fn first_sentence(text: &str) -> &str {
    let line = text.trim().lines().next().unwrap_or_default().trim_end();
    let abbreviates = |head: &str| ["e.g.", "i.e.", "vs.", "etc."].iter().any(|short| head.ends_with(short));
    for (at, mark) in line.match_indices(['.', '!', '?', '。', '！', '？']) {
        let (head, rest) = line.split_at(at + mark.len());
        if !mark.is_ascii() || (rest.starts_with(' ') && !abbreviates(head)) {
            return head;
        }
    }
    line
}
