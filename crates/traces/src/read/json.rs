//! Cuts JSON text into records: a line at a time where it can, else a document at a time.

use std::borrow::Cow;
use std::io::{BufRead, Read};

use serde::de::IgnoredAny;
use serde_json::Value;

use super::claude_code::Originals;
use super::output::{Halt, Output};
use super::records::{Place, Records};
use super::{MAX_DOCUMENT_BYTES, MAX_LINE_BYTES};
use crate::error::json_fault;
use crate::line::Line;

#[derive(Clone, Copy)]
pub(super) enum Layout {
    Lines,
    Documents,
}

/// How the JSON that starts with `head` is laid out, if it is JSON at all.
pub(super) fn layout(head: &[u8]) -> Option<Layout> {
    let is_whole = |line: &[u8]| {
        matches!(line.first(), Some(b'{' | b'[')) && serde_json::from_slice::<IgnoredAny>(line).is_ok()
    };
    let mut lines = head.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let Some(first) = lines.next().map(<[u8]>::trim_ascii) else { return Some(Layout::Lines) };
    let opens = match first {
        [b'[', rest @ ..] => {
            matches!(rest.trim_ascii_start().first(), None | Some(b'{' | b'[' | b']' | b'"'))
        }
        _ => first.starts_with(b"{"),
    };
    if !opens {
        // The first line of a log that was cut from a longer one can start anywhere.
        return lines.take(20).any(is_whole).then_some(Layout::Lines);
    }
    let is_unfinished = serde_json::from_slice::<IgnoredAny>(first).is_err_and(|error| error.is_eof());
    let goes_on = lines.next().is_some_and(|second| first.ends_with(b"[") || !is_whole(second));
    let ends_between_values = first.last().is_some_and(|last| b"{[,:".contains(last));
    Some(if is_unfinished && goes_on && ends_between_values { Layout::Documents } else { Layout::Lines })
}

pub(super) fn read(
    input: &mut dyn BufRead,
    layout: Layout,
    originals: &Originals,
    output: &mut Output,
) -> Result<(), Halt> {
    let mut records = Records::default();
    match layout {
        Layout::Lines => lines(input, &mut records, output)?,
        Layout::Documents => documents(input, &mut records, output)?,
    }
    records.finish(originals, output)
}

fn lines(input: &mut dyn BufRead, records: &mut Records, output: &mut Output) -> Result<(), Halt> {
    let (source, mut buffer) = (output.source, Vec::new());
    for number in 1.. {
        buffer.clear();
        let mut limited = input.take(MAX_LINE_BYTES as u64 + 1);
        if limited.read_until(b'\n', &mut buffer).map_err(|error| source.io(error))? == 0 {
            break;
        }
        if buffer.len() > MAX_LINE_BYTES {
            let reason = format!("longer than the limit of {} MiB", MAX_LINE_BYTES >> 20);
            if number == 1 {
                return Err(output.too_large(format!("line 1 is {reason}")));
            }
            output.damaged(number, format!("the line is {reason}"))?;
            if !buffer.ends_with(b"\n") {
                input.skip_until(b'\n').map_err(|error| source.io(error))?;
            }
            continue;
        }
        let Ok(text) = str::from_utf8(&buffer) else {
            output.damaged(number, "the text is not UTF-8, or is cut short inside a character".to_owned())?;
            continue;
        };
        // Files that were joined keep their byte-order marks, and DOS ends one with Ctrl-Z.
        let text = text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{1a}'));
        if !text.is_empty() {
            line(text, number, records, output)?;
        }
    }
    Ok(())
}

fn line(text: &str, number: u64, records: &mut Records, output: &mut Output) -> Result<(), Halt> {
    // Session lines skip the tree of values, which would take most of their time.
    if records.has_session_lines()
        && let Ok(Ok(entry)) = serde_json::from_str::<Line>(text).map(Line::into_entry)
    {
        return output.entry(entry, number);
    }
    let parse =
        |text: &str| serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>();
    match parse(text).or_else(|_| parse(&mended(text))) {
        Ok(values) => (0..)
            .zip(&values)
            .try_for_each(|(position, value)| records.take(value, Place { line: number, position }, output)),
        Err(error) => output.damaged(number, json_fault(&error)),
    }
}

fn documents(input: &mut dyn BufRead, records: &mut Records, output: &mut Output) -> Result<(), Halt> {
    let mut bytes = Vec::new();
    input
        .take(MAX_DOCUMENT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| output.source.io(error))?;
    if bytes.len() > MAX_DOCUMENT_BYTES {
        let limit = MAX_DOCUMENT_BYTES >> 20;
        return Err(output.too_large(format!("the JSON document is larger than the limit of {limit} MiB")));
    }
    let line_breaks = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
    let text = match str::from_utf8(&bytes) {
        Ok(text) => mended(text.trim_end_matches('\u{1a}')),
        Err(error) => {
            let line = 1 + line_breaks(&bytes[..error.valid_up_to()]);
            return output.damaged(line, "the text is not UTF-8".to_owned());
        }
    };
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
    let (mut line, mut counted) = (1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_ascii_start().len();
        line += line_breaks(&text.as_bytes()[counted..start]);
        counted = start;
        match values.next() {
            None => return Ok(()),
            Some(Ok(value)) => records.take(&value, Place { line, position: 0 }, output)?,
            Some(Err(error)) => {
                let reason = format!("{}, so nothing from line {line} on can be read", json_fault(&error));
                return output.damaged(error.line() as u64, reason);
            }
        }
    }
}

/// Replaces what common loggers write and serde refuses: the half of an emoji that is left when JavaScript
/// shortens a tool's result, and Python's `NaN` and `Infinity`. Every byte keeps its place.
fn mended(text: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut mended, mut next, mut in_string) = (Cow::Borrowed(text), 0, false);
    for (at, mark) in text.match_indices(['\\', '"', 'N', 'I']) {
        let mut replace = |new: &str| mended.to_mut().replace_range(at..at + new.len(), new);
        match mark {
            _ if at < next => {}
            "\"" => in_string = !in_string,
            "\\" => match unit(at) {
                Some(0xd800..0xdc00) if matches!(unit(at + 6), Some(0xdc00..0xe000)) => next = at + 12,
                Some(0xd800..0xe000) => replace("\\ufffd"),
                _ => next = at + 2,
            },
            _ if !in_string && text[at..].starts_with("NaN") => replace("0  "),
            _ if !in_string && text[at..].starts_with("Infinity") => replace("0       "),
            _ => {}
        }
    }
    mended
}
