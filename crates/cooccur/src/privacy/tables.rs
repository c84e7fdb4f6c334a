//! Finds the secrets in a table's column, when its heading is a label.

use std::ops::Range;

use super::labels::Label;

/// Markdown, and what a spreadsheet gives when it is copied or saved.
const DELIMITERS: [char; 4] = ['|', '\t', ',', ';'];
/// As in "Admin API key". More words are a sentence.
const MAX_HEADING_WORDS: usize = 3;

pub(super) fn column_under(text: &str, label: &Label) -> Vec<Range<usize>> {
    let start = text[..label.range.start].rfind('\n').map_or(0, |at| at + 1);
    let mut lines = pieces(text, start..text.len(), '\n');
    let Some(heading) = lines.next() else {
        return Vec::new();
    };
    let Some(delimiter) = DELIMITERS
        .into_iter()
        .find(|&delimiter| text[heading.clone()].contains(delimiter))
    else {
        return Vec::new();
    };
    let headings = cells(text, heading, delimiter);
    let is_heading = |cell: &Range<usize>| {
        let after_label = text.get(label.range.end..cell.end);
        cell.start <= label.range.start
            && after_label.is_some_and(|rest| !rest.contains(char::is_alphanumeric))
            && text[cell.clone()].split_whitespace().count() <= MAX_HEADING_WORDS
    };
    let Some(column) = headings.iter().position(is_heading) else {
        return Vec::new();
    };

    let rows = lines
        .map(|line| cells(text, line, delimiter))
        .take_while(|row| row.len() == headings.len());
    let is_rule = |cell: &Range<usize>| text[cell.clone()].chars().all(|letter| "-:".contains(letter));
    let mut rows = rows.map(|row| row[column].clone()).peekable();
    // In a table of names and values the label is in the first column, and other names are under it.
    let is_first = headings[..column].iter().all(Range::is_empty);
    if is_first && delimiter != ',' && !rows.peek().is_some_and(is_rule) {
        return Vec::new();
    }
    rows.filter(|cell| !is_rule(cell)).collect()
}

/// The cells of a line, without the space around them. A delimiter that is escaped or quoted is text.
fn cells(text: &str, line: Range<usize>, delimiter: char) -> Vec<Range<usize>> {
    let mut cells: Vec<Range<usize>> = Vec::new();
    for piece in pieces(text, line, delimiter) {
        match cells.last_mut() {
            Some(last) if is_unfinished(&text[last.clone()]) => last.end = piece.end,
            _ => cells.push(piece),
        }
    }
    for cell in &mut cells {
        cell.end = cell.start + text[cell.clone()].trim_end().len();
        cell.start = cell.end - text[cell.clone()].trim_start().len();
    }
    cells
}

fn is_unfinished(cell: &str) -> bool {
    cell.ends_with('\\') || (cell.starts_with('"') && cell.matches('"').count() % 2 == 1)
}

fn pieces(text: &str, range: Range<usize>, delimiter: char) -> impl Iterator<Item = Range<usize>> {
    let mut start = range.start;
    text[range].split(delimiter).map(move |piece| {
        let range = start..start + piece.len();
        start = range.end + delimiter.len_utf8();
        range
    })
}
