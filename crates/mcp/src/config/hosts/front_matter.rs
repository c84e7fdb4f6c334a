//! The YAML at the top of an agent's or a skill's file, as far as rules are written in it.
//!
//! Text that is not understood stays a string, in which a tool's name is still found.

use serde_json::{Map, Value, json};

use crate::config::syntax;

/// A line's indentation, and the rest of it.
type Line<'a> = (usize, &'a str);

const MAX_DEPTH: usize = 16;

pub(super) fn parse(text: &str) -> Value {
    let mut all = text.trim_start().lines().map(str::trim_end);
    if all.next() != Some("---") {
        return Value::Null;
    }
    let mut lines = Vec::new();
    for line in all.take_while(|line| *line != "---") {
        let (mut rest, mut indent) = (line.trim_start(), line.len() - line.trim_start().len());
        // An item may stand at its key's own indentation, so it is given more.
        while let Some(item) = rest.strip_prefix("- ") {
            lines.push((indent + 1, "-"));
            (rest, indent) = (item.trim_start(), indent + 2);
        }
        if !rest.is_empty() && !rest.starts_with('#') {
            lines.push((indent, rest.split_once(" #").map_or(rest, |(before, _)| before)));
        }
    }
    block(&lines, 0)
}

fn block(mut lines: &[Line<'_>], depth: usize) -> Value {
    let (mut fields, mut items, whole) = (Map::new(), Vec::new(), lines);
    while let Some((&(indent, line), rest)) = lines.split_first() {
        let inner;
        (inner, lines) = rest.split_at(rest.iter().take_while(|(deeper, _)| *deeper > indent).count());
        match line
            .split_once(": ")
            .or(line.strip_suffix(':').map(|key| (key, "")))
        {
            _ if depth == MAX_DEPTH => {}
            _ if line == "-" => items.push(block(inner, depth + 1)),
            Some((key, "")) => _ = fields.insert(unquoted(key).to_owned(), block(inner, depth + 1)),
            Some((key, value)) => _ = fields.insert(unquoted(key).to_owned(), scalar(value, inner)),
            None => {}
        }
    }
    match (fields.is_empty(), items.is_empty()) {
        (false, _) => fields.into(),
        (true, false) => items.into(),
        (true, true) => scalar("", whole),
    }
}

fn scalar(first: &str, more: &[Line<'_>]) -> Value {
    let lines = [first.trim_start_matches(['>', '|', '-', ' '])]
        .into_iter()
        .chain(more.iter().map(|line| line.1));
    let text = lines.collect::<Vec<_>>().join(" ");
    match text.trim() {
        table
            if table.starts_with('{')
                && let Ok(table) = syntax::parse(table) =>
        {
            table
        }
        flag @ ("true" | "false") => json!(flag == "true"),
        other => json!(unquoted(other)),
    }
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_tables_are_read_at_any_depth() {
        let text = "---\ntools:\n- Read\n- 'a' # why\nhooks:\n  Pre:\n    - matcher: b\n      on: true\nmore: >\n  c\n  d\n---\nx: y";
        let expected =
            json!({"tools": ["Read", "a"], "hooks": {"Pre": [{"matcher": "b", "on": true}]}, "more": "c d"});
        assert_eq!(parse(text), expected);
    }
}
