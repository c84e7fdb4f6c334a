//! The apostrophe that keeps a spreadsheet from running a cell as a formula.

use std::borrow::Cow;

/// Text that already looks guarded is guarded again, so that [`unguarded`] gives it back.
fn needs_guard(text: &str) -> bool {
    text.trim_start_matches('\'')
        .starts_with(|c: char| "=+-@".contains(c) || c.is_whitespace())
}

pub(crate) fn guarded(text: &str) -> Cow<'_, str> {
    if needs_guard(text) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

pub(crate) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'')
        .filter(|text| needs_guard(text))
        .unwrap_or(cell)
}
