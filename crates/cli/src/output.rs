//! Results go to stdout and all else to stderr. Neither ever gets a raw control character.

use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};

use comfy_table::{CellAlignment, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use toolcue_catalog::internal::printable;

/// Flush it before returning, so that a full disk is an error.
pub(crate) fn stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::new(io::stdout().lock())
}

/// One line on stderr.
pub(crate) fn note(message: impl Display) {
    // With stderr gone there is nobody left to tell.
    _ = writeln!(io::stderr(), "{}", printable(&message.to_string()));
}

pub(crate) fn print(text: impl Display) -> io::Result<()> {
    let mut out = stdout();
    write!(out, "{text}")?;
    out.flush()
}

/// One line of JSON on stdout.
pub(crate) fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    print(toolcue_traces::internal::json_line(value) + "\n")
}

/// Aligned columns, ending in a newline. A heading that starts with `>` puts its column to the right.
pub(crate) fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
    for row in rows {
        table.add_row(row.iter().map(|cell| printable(cell).into_owned()));
    }
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}

/// A rate from 0 to 1, in percent with one decimal.
pub(crate) fn percent(rate: f64) -> String {
    format!("{:.1}", 100.0 * rate)
}

/// A bar on stderr, drawn only if that is a terminal, and cleared when dropped.
pub(crate) fn progress(label: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {eta}");
    let bar = ProgressBar::new(total)
        .with_message(label)
        .with_finish(ProgressFinish::AndClear);
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
