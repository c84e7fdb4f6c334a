//! CSV and TSV call logs, as programs and spreadsheets save them.

mod columns;
pub(super) mod phases;
pub(super) mod rows;
mod spans;

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};

use csv::{ByteRecord, ReaderBuilder};
use toolcue_catalog::internal::{CodePageDecoder, MAX_VALUES};

use self::columns::{Column, Columns};
use self::rows::Rows;
use self::spans::SpanColumns;
use super::output::{Halt, Output};
use super::spans::{Format, Spans};
use super::{HEAD_BYTES, MAX_LINE_BYTES};
use crate::spreadsheet::unguarded;

const SEPARATORS: [u8; 4] = *b",\t;|";
/// How many lines of titles and notes may stand above the header.
const MAX_TITLE_LINES: usize = 50;
const UNCLOSED_QUOTE: &str = "a quote is opened and never closed";

struct Header {
    /// The number of bytes and lines up to the end of the header.
    bytes: usize,
    lines: u64,
    separator: u8,
    titles: ByteRecord,
    columns: Columns,
    spans: Option<SpanColumns>,
}

fn reader<R: Read>(input: R, separator: u8) -> csv::Reader<R> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(input)
}

fn header(head: &[u8]) -> Result<Header, String> {
    let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
    let (mut bytes, mut fault) = (0, "it is not JSON, and no line names a session and a tool column");
    for (lines, line) in (1..).zip(
        head.split_inclusive(|&byte| byte == line_end)
            .take(MAX_TITLE_LINES),
    ) {
        bytes += line.len();
        for separator in SEPARATORS {
            let Some(Ok(titles)) = reader(line, separator).into_byte_records().next() else {
                continue;
            };
            let columns = Columns::find(titles.iter().map(String::from_utf8_lossy));
            let spans = SpanColumns::find(&titles);
            let is_vague = columns.has_vague_tool() && columns.position(Column::Kind).is_none();
            match (columns.position(Column::Session), columns.position(Column::Tool)) {
                (Some(_), Some(_)) if spans.is_none() && is_vague => {
                    fault = "nothing shows that the table's names are those of tools; if they are, call that column tool";
                }
                (None, Some(_)) if spans.is_none() => {
                    fault = "the table has a tool column but no session column"
                }
                (Some(_), None) => fault = "the table has a session column but no tool column",
                (None, None) => {}
                _ => {
                    return Ok(Header {
                        bytes,
                        lines,
                        separator,
                        titles,
                        columns,
                        spans,
                    });
                }
            }
        }
    }
    Err(match head {
        [b'B', b'Z', b'h', ..] | [0xfd, b'7', b'z', ..] | [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            "it is compressed, but not just once by gzip or Zstandard, so unpack it first"
        }
        [b'P', b'K', 3, 4, ..] => "it is a workbook or zip archive, so save it as CSV or unpack it first",
        [b'`', b'`', b'`', ..] => "it starts with a Markdown fence, so remove the ``` lines first",
        [b'/', b'/' | b'*', ..] => "it starts with a comment, which JSON does not allow",
        _ => fault,
    }
    .to_owned())
}

pub(super) fn read(input: &mut dyn Read, output: &mut Output) -> Result<(), Halt> {
    let (source, mut text, mut head) = (output.source, CodePageDecoder::new(input), Vec::new());
    text.by_ref()
        .take(HEAD_BYTES)
        .read_to_end(&mut head)
        .map_err(|error| source.io(error))?;
    let header = header(&head).map_err(|reason| output.not_a_log(reason))?;
    output.recognised("a table of calls")?;
    let (rows, spans) = read_rows(
        &mut BufReader::with_capacity(1 << 16, head[header.bytes..].chain(&mut text)),
        &header,
        output,
    )?;
    if let Some(encoding) = text.encoding() {
        output.warn(format!(
            "it is not UTF-8, and was read as {}; if that is wrong, save it as UTF-8",
            encoding.name()
        ))?;
    }
    spans.finish(output)?;
    rows.finish(output)
}

fn read_rows(input: &mut dyn BufRead, header: &Header, output: &mut Output) -> Result<(Rows, Spans), Halt> {
    let source = output.source;
    let mut table = reader(
        Lines {
            input: input.take(0),
            ended: 0,
            last_byte: b'\n',
            exhausted: false,
            separator: header.separator,
            separators: 0,
        },
        header.separator,
    );
    let (mut rows, mut spans, mut record) = (Rows::default(), Spans::default(), ByteRecord::new());
    loop {
        // An unclosed quote would otherwise take the rest of the file into one cell.
        table.get_mut().input.set_limit(MAX_LINE_BYTES as u64);
        table.get_mut().separators = 0;
        let found = table
            .read_byte_record(&mut record)
            .map_err(|error| source.io(error.into()))?;
        let inner_breaks = record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        let line = header.lines + table.get_ref().current().saturating_sub(inner_breaks).max(1);
        if table.get_ref().input.limit() == 0 {
            let limit = MAX_LINE_BYTES >> 20;
            return Err(output.too_large(format!(
                "the row at line {line} is longer than the limit of {limit} MiB"
            )));
        }
        if table.get_ref().separators > MAX_VALUES {
            return Err(output.too_large(format!(
                "the row at line {line} has more than the limit of {MAX_VALUES} cells"
            )));
        }
        output.hold(rows.bytes() + spans.bytes())?;
        if !found {
            return Ok((rows, spans));
        }
        let lines = table.get_ref();
        if ends_in_lines(&record) && lines.exhausted && lines.last_byte != b'"' {
            let line = line + u64::from(lines.last_byte == b'\n');
            output.damaged(line, UNCLOSED_QUOTE.to_owned())?;
        } else if let Err(reason) = add(&record, header, line, &mut rows, &mut spans) {
            let session = header
                .columns
                .position(Column::Session)
                .and_then(|at| record.get(at));
            rows.lose(&cell_text(session.unwrap_or_default()));
            output.damaged(line, reason)?;
        }
    }
}

fn add(
    record: &ByteRecord,
    header: &Header,
    line: u64,
    rows: &mut Rows,
    spans: &mut Spans,
) -> Result<(), String> {
    let is_blank = |cell: &[u8]| matches!(cell.trim_ascii(), b"" | b"\x1a");
    // Files that were joined repeat their header.
    if record.iter().all(is_blank) || *record == header.titles {
        return Ok(());
    }
    if !record.iter().skip(header.titles.len()).all(is_blank) {
        return Err(format!(
            "the row has {} cells, but the header has {}",
            record.len(),
            header.titles.len()
        ));
    }
    let cell = |column| {
        header
            .columns
            .position(column)
            .and_then(|at| record.get(at))
            .map_or("".into(), cell_text)
    };
    if record.len() < header.titles.len() && ends_in_lines(record) {
        return Err(UNCLOSED_QUOTE.to_owned());
    }
    if let Some(columns) = &header.spans {
        let span = columns.record(record);
        Format::of(&span).ok_or("the row has no id or no known type")?;
        return spans.take(&span);
    }
    if cell(Column::Session).is_empty() {
        return Err("the session is missing".to_owned());
    }
    rows.add(&header.columns, cell, line)
}

fn ends_in_lines(record: &ByteRecord) -> bool {
    record
        .iter()
        .next_back()
        .is_some_and(|last| last.contains(&b'\n'))
}

fn cell_text(bytes: &[u8]) -> Cow<'_, str> {
    // The decoder has made it UTF-8.
    unguarded(str::from_utf8(bytes).unwrap_or_default().trim()).into()
}

/// Hands over one line at a time and counts them, since the parser's own count lags after CRLF and blanks.
struct Lines<R> {
    input: R,
    ended: u64,
    last_byte: u8,
    exhausted: bool,
    separator: u8,
    /// In the current row. The parser keeps eight bytes for each cell, however empty.
    separators: usize,
}

impl<R> Lines<R> {
    /// The line that the latest byte was on.
    fn current(&self) -> u64 {
        self.ended + u64::from(self.last_byte != b'\n')
    }
}

impl<R: BufRead> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.separators > MAX_VALUES {
            return Ok(0);
        }
        let ready = self.input.fill_buf()?;
        let ready = &ready[..ready.len().min(buffer.len())];
        let end = ready.iter().position(|&byte| byte == b'\n');
        let length = end.map_or(ready.len(), |end| end + 1);
        buffer[..length].copy_from_slice(&ready[..length]);
        self.separators += ready[..length]
            .iter()
            .filter(|&&byte| byte == self.separator)
            .count();
        self.input.consume(length);
        self.last_byte = buffer[..length].last().copied().unwrap_or(self.last_byte);
        self.ended += u64::from(end.is_some());
        self.exhausted = length == 0;
        Ok(length)
    }
}
