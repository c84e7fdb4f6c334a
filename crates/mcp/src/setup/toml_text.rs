//! Edits of TOML that keep its comments.

use toml_edit::{DocumentMut, Item, Table};

use super::text::Place;

/// Moves the entries, and returns the new texts of `from` and `into`.
pub(super) fn move_entries(from: &str, into: &str, places: &[Place]) -> Option<(String, String)> {
    let (mut source, mut into) = (from.parse::<DocumentMut>().ok()?, into.to_owned());
    for place in places {
        let (key, tables) = place.split_last()?;
        let parent = tables
            .iter()
            .try_fold(source.as_item_mut(), |item, key| item.get_mut(key))?;
        let parent = parent.as_table_like_mut()?;
        let above = parent
            .key(key)?
            .leaf_decor()
            .prefix()
            .cloned()
            .unwrap_or_default();
        let entry = with_header(parent.remove(key)?, above.as_str()?)?;
        let alone = place.iter().rfold(entry, |inner, key| {
            let mut outer = Table::from_iter([(key, Item::Table(inner))]);
            outer.set_implicit(true);
            outer
        });
        // The entry is appended as text, so that the rest of `into` stays exactly as it is.
        if !into.is_empty() {
            into += if into.ends_with('\n') { "\n" } else { "\n\n" };
        }
        into += DocumentMut::from(alone).to_string().trim_start();
    }
    // toml_edit writes every line ending as LF.
    let newline = if from.contains("\r\n") { "\r\n" } else { "\n" };
    Some((
        source.to_string().replace("\r\n", "\n").replace('\n', newline),
        into,
    ))
}

/// The entry as a table with a header of its own. `above` is the text before an inline entry's key.
fn with_header(entry: Item, above: &str) -> Option<Table> {
    let inline_text = entry.as_value().map(ToString::to_string);
    let mut table = entry.into_table().ok()?;
    table.set_dotted(false);
    if let Some(text) = inline_text {
        // The conversion drops an inline table's comments, so text that may hold one is kept as a comment.
        let lines = text.trim().lines().filter(|_| text.contains('#'));
        let comment: String = lines.map(|line| format!("# {line}\n")).collect();
        table.decor_mut().set_prefix(format!("{above}{comment}"));
    }
    Some(table)
}
