//! Cuts JSON text into records: a line at a time where it can, else a document at a time.

use std::borrow::Cow;
use std::io::{BufRead, Read};

use serde::de::IgnoredAny;
use serde_json::Value;
use toolcue_catalog::internal::{
    Document, JsonError, MAX_VALUES, documents, has_at_most, without_bom, without_lone_surrogates,
};

use super::hosts::claude_code::Originals;
use super::output::{Halt, Output};
use super::records::{Place, Records, SESSION_LINES};
use super::spans::DIVISIBLE_KEYS;
use super::{MAX_DOCUMENT_BYTES, MAX_LINE_BYTES, size};
use crate::error::json_fault;
use crate::line::Line;

/// A longer line is tried as a session line first, since a tree of its values would double its memory.
const MAX_SHORT_LINE_BYTES: usize = 1 << 20;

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
    let mut lines = head
        .split(|&byte| byte == b'\n')
        .filter(|line| !line.trim_ascii().is_empty());
    let Some(first) = lines.next().map(<[u8]>::trim_ascii) else {
        return Some(Layout::Lines);
    };
    let opens = match first {
        [b'[', rest @ ..] => {
            matches!(
                rest.trim_ascii_start().first(),
                None | Some(b'{' | b'[' | b']' | b'"')
            )
        }
        _ => first.starts_with(b"{"),
    };
    if !opens {
        // The first line of a log that was cut from a longer one can start anywhere.
        return lines.take(20).any(is_whole).then_some(Layout::Lines);
    }
    let is_unfinished = serde_json::from_slice::<IgnoredAny>(first).is_err_and(|error| error.is_eof());
    let goes_on = lines
        .next()
        .is_some_and(|second| first.ends_with(b"[") || !is_whole(second));
    let ends_between_values = first.last().is_some_and(|last| b"{[,:".contains(last));
    Some(if is_unfinished && goes_on && ends_between_values {
        Layout::Documents
    } else {
        Layout::Lines
    })
}

pub(super) fn read(
    input: &mut dyn BufRead,
    layout: Layout,
    originals: &Originals,
    output: &mut Output,
) -> Result<(), Halt> {
    let mut records = Records::new(output.source.session);
    match layout {
        Layout::Lines => read_lines(input, &mut records, output)?,
        Layout::Documents => read_documents(input, &mut records, output)?,
    }
    records.finish(originals, output)
}

fn read_lines(input: &mut dyn BufRead, records: &mut Records, output: &mut Output) -> Result<(), Halt> {
    let (source, mut buffer) = (output.source, Vec::new());
    for number in 1.. {
        buffer.clear();
        let mut limited = input.take(MAX_LINE_BYTES as u64 + 1);
        if limited
            .read_until(b'\n', &mut buffer)
            .map_err(|error| source.io(error))?
            == 0
        {
            break;
        }
        if buffer.len() > MAX_LINE_BYTES {
            past_limit(
                number,
                &format!(
                    "the line is longer than the limit of {} MiB",
                    MAX_LINE_BYTES >> 20
                ),
                output,
            )?;
            if !buffer.ends_with(b"\n") {
                input.skip_until(b'\n').map_err(|error| source.io(error))?;
            }
            continue;
        }
        let Ok(text) = str::from_utf8(&buffer) else {
            output.damaged(
                number,
                "the text is not UTF-8, or is cut short inside a character".to_owned(),
            )?;
            continue;
        };
        // Files that were joined keep their byte-order marks, and DOS ends one with Ctrl-Z.
        let text = without_bom(text.trim_start()).trim_matches(|c: char| c.is_whitespace() || c == '\u{1a}');
        if !text.is_empty() {
            line(text, number, records, output)?;
            records.check_size(text.len(), output)?;
        }
    }
    Ok(())
}

fn line(text: &str, number: u64, records: &mut Records, output: &mut Output) -> Result<(), Halt> {
    if !has_at_most(text, MAX_VALUES) {
        let text = repaired(text);
        for (position, document) in (0..).zip(documents(&text, &DIVISIBLE_KEYS)) {
            match document {
                Ok(document) => take(
                    document,
                    Place {
                        line: number,
                        position,
                    },
                    records,
                    output,
                )?,
                Err(JsonError::Syntax(error)) => return output.damaged(number, json_fault(&error)),
                Err(error) => return past_limit(number, &error.to_string(), output),
            }
        }
        return Ok(());
    }
    // Session lines skip the tree of values, which would take most of their time.
    if (records.has_session_lines() || text.len() > MAX_SHORT_LINE_BYTES)
        && let Ok(line) = serde_json::from_str::<Line>(text)
        && line.is_entry()
    {
        output.recognised(SESSION_LINES)?;
        return match line.into_entry() {
            Ok(entry) => output.entry(entry, number),
            Err(reason) => output.damaged(number, reason),
        };
    }
    let parse = |text: &str| {
        serde_json::Deserializer::from_str(text)
            .into_iter()
            .collect::<Result<Vec<Value>, _>>()
    };
    match parse(text).or_else(|_| parse(&repaired(text))) {
        Ok(values) => (0..).zip(&values).try_for_each(|(position, value)| {
            records.take(
                value,
                Place {
                    line: number,
                    position,
                },
                output,
            )
        }),
        Err(error) => output.damaged(number, json_fault(&error)),
    }
}

/// A first line that is past a limit is likely to be the whole file. A later one costs only itself.
fn past_limit(number: u64, reason: &str, output: &mut Output) -> Result<(), Halt> {
    if number == 1 {
        Err(output.too_large(format!("line 1: {reason}")))
    } else {
        output.damaged(number, reason.to_owned())
    }
}

fn take(document: Document, place: Place, records: &mut Records, output: &mut Output) -> Result<(), Halt> {
    records.check_size(size::text_bytes(&document.value) + 64, output)?;
    match (document.items_before, &document.value) {
        (Some(before), Value::Array(items)) => {
            records.take_all(items, before as u64, Place { position: 0, ..place }, output)
        }
        (_, value) => records.take(value, place, output),
    }
}

fn read_documents(input: &mut dyn BufRead, records: &mut Records, output: &mut Output) -> Result<(), Halt> {
    let mut bytes = Vec::new();
    input
        .take(MAX_DOCUMENT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| output.source.io(error))?;
    if bytes.len() > MAX_DOCUMENT_BYTES {
        let limit = MAX_DOCUMENT_BYTES >> 20;
        return Err(output.too_large(format!(
            "the JSON document is larger than the limit of {limit} MiB"
        )));
    }
    let line_breaks = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
    bytes.shrink_to_fit();
    let mut text = match String::from_utf8(bytes) {
        Ok(text) => text,
        Err(error) => {
            let line = 1 + line_breaks(&error.as_bytes()[..error.utf8_error().valid_up_to()]);
            return output.damaged(line, "the text is not UTF-8".to_owned());
        }
    };
    // The repaired text replaces the original, so that only one copy is in memory beside the tree.
    if let Cow::Owned(repaired) = repaired(&text) {
        text = repaired;
    }
    let text = text.trim_end_matches('\u{1a}');
    let (mut line, mut counted) = (1, 0);
    for document in documents(text, &DIVISIBLE_KEYS) {
        match document {
            Ok(document) => {
                line += line_breaks(&text.as_bytes()[counted..document.offset]);
                counted = document.offset;
                take(document, Place { line, position: 0 }, records, output)?;
            }
            Err(JsonError::Syntax(error)) => {
                let reason = format!(
                    "{}, so this document and the rest cannot be read",
                    json_fault(&error)
                );
                return output.damaged(error.line() as u64, reason);
            }
            Err(error) => return Err(output.too_large(error.to_string())),
        }
    }
    Ok(())
}

/// Replaces what common loggers write and serde refuses: half of an emoji, and Python's `NaN` and `Infinity`.
fn repaired(text: &str) -> Cow<'_, str> {
    let text = without_lone_surrogates(text);
    with_null_for_nan(&text).map_or(text, Cow::Owned)
}

/// `None` if there is nothing to replace.
fn with_null_for_nan(text: &str) -> Option<String> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return None;
    }
    let (mut replaced, mut copied) = (String::new(), 0);
    let (mut next, mut in_string) = (0, false);
    for (at, mark) in text.match_indices(['\\', '"', 'N', 'I']) {
        match mark {
            _ if at < next => {}
            "\"" => in_string = !in_string,
            "\\" => next = at + 2,
            _ if in_string => {}
            _ => {
                let Some(word) = ["NaN", "Infinity"]
                    .into_iter()
                    .find(|word| text[at..].starts_with(word))
                else {
                    continue;
                };
                let before = &text[copied..at];
                replaced += before.strip_suffix('-').unwrap_or(before);
                replaced += "null";
                copied = at + word.len();
                next = copied;
            }
        }
    }
    (copied > 0).then(|| replaced + &text[copied..])
}
