//! Edits of JSON with comments.

use jsonc_parser::cst::{CstInputValue, CstNode, CstObjectProp, CstRootNode};

use super::text::Place;

/// Moves the entries, and returns the new texts of `from` and `into`.
pub(super) fn move_entries(from: &str, into: &str, places: &[Place]) -> Option<(String, String)> {
    let (source, mut into) = (parse(from)?, into.to_owned());
    for place in places {
        let (key, tables) = place.split_last()?;
        let entry = tables
            .iter()
            .try_fold(source.object_value()?, |table, key| table.object_value(key))?
            .get(key)?;
        let (value, mut lost) = (entry.value()?, comments_in(&source.clone().into()));
        for comment in comment_lines_before(&entry) {
            comment.remove();
        }
        entry.remove();
        // Comments that were removed with the entry, but are not inside its value, are put before the moved entry.
        for kept in [comments_in(&source.clone().into()), comments_in(&value)].concat() {
            lost.remove(lost.iter().position(|comment| *comment == kept)?);
        }
        into = with_entry(&into, (tables, key), &value.to_string(), &lost)?;
    }
    Some((source.to_string(), into))
}

/// Takes a string out of a list.
pub(super) fn unlisted(text: &str, list: &[&str], item: &str) -> Option<String> {
    let (root, (key, tables)) = (parse(text)?, list.split_last()?);
    let list = tables
        .iter()
        .try_fold(root.object_value()?, |table, key| table.object_value(key))?
        .array_value(key)?;
    let is_item = |node: &CstNode| {
        node.as_string_lit()
            .is_some_and(|text| text.decoded_value().is_ok_and(|text| text == item))
    };
    list.elements().into_iter().find(is_item)?.remove();
    Some(root.to_string())
}

fn parse(text: &str) -> Option<CstRootNode> {
    CstRootNode::parse(text, &Default::default()).ok()
}

/// The library adds only plain values. So a string is added, and given the entry's text as its own.
fn with_entry(
    text: &str,
    (tables, key): (&[String], &str),
    value: &str,
    comments: &[String],
) -> Option<String> {
    let root = parse(text)?;
    let table = tables.iter().try_fold(root.object_value()?, |table, key| {
        table.object_value_or_create(key)
    })?;
    table.ensure_multiline();
    let entry = table.append(key, CstInputValue::String(String::new()));
    entry.value()?.as_string_lit()?.set_raw_value(value.to_owned());
    let (name, indent) = (
        entry.name()?.as_string_lit()?,
        entry.indent_text().unwrap_or_default(),
    );
    let before: String = comments
        .iter()
        .map(|comment| format!("{}\n{indent}", comment.trim_end()))
        .collect();
    name.set_raw_value(before + &name.raw_value());
    Some(root.to_string())
}

/// The comments on the lines above an entry, but not one that ends the line of the entry before.
fn comment_lines_before(entry: &CstObjectProp) -> Vec<CstNode> {
    let trivia: Vec<_> = entry.previous_siblings().take_while(CstNode::is_trivia).collect();
    let own = trivia.iter().rposition(CstNode::is_newline).unwrap_or(0);
    trivia.into_iter().take(own).filter(CstNode::is_comment).collect()
}

fn comments_in(node: &CstNode) -> Vec<String> {
    match node.as_comment() {
        Some(comment) => vec![comment.raw_value()],
        None => node.children().iter().flat_map(comments_in).collect(),
    }
}
