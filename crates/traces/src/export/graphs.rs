//! The formats that hold counts of pairs. Each returns how many pairs it wrote.

use std::io::{self, Write};

use toolcue_catalog::internal::printable;

use super::follows::Follows;
use crate::line::json_line;

pub(super) fn counts(follows: &Follows, out: &mut dyn Write) -> io::Result<u64> {
    let names: Vec<String> = follows.tools.iter().map(json_line).collect();
    write!(out, "{{")?;
    for (number, row) in follows.edges.chunk_by(|a, b| a.0 == b.0).enumerate() {
        let cells: Vec<_> = row
            .iter()
            .map(|&(_, after, count)| format!("{}:{count}", names[after]))
            .collect();
        write!(
            out,
            "{}{}:{{{}}}",
            if number == 0 { "" } else { "," },
            names[row[0].0],
            cells.join(",")
        )?;
    }
    writeln!(out, "}}")?;
    Ok(follows.edges.len() as u64)
}

pub(super) fn dfg(follows: &Follows, out: &mut dyn Write) -> io::Result<u64> {
    writeln!(out, "{}", follows.tools.len())?;
    // The format has no quoting, so a line break in a name must be spelt out.
    follows
        .tools
        .iter()
        .try_for_each(|tool| writeln!(out, "{}", printable(tool)))?;
    for bounds in [&follows.starts, &follows.ends] {
        writeln!(out, "{}", bounds.len())?;
        bounds
            .iter()
            .try_for_each(|(tool, count)| writeln!(out, "{tool}x{count}"))?;
    }
    follows
        .edges
        .iter()
        .try_for_each(|(before, after, count)| writeln!(out, "{before}>{after}x{count}"))?;
    Ok(follows.edges.len() as u64)
}

/// The tools that have an edge, numbered afresh so that a scan and the tracker's counts draw alike.
fn linked(follows: &Follows) -> (Vec<&str>, impl Iterator<Item = (usize, usize, u64)>) {
    let mut used: Vec<usize> = follows
        .edges
        .iter()
        .flat_map(|&(before, after, _)| [before, after])
        .collect();
    used.sort_unstable();
    used.dedup();
    let tools = used.iter().map(|&tool| follows.tools[tool].as_str()).collect();
    let node = move |tool| used.partition_point(|&other| other < tool);
    (
        tools,
        follows
            .edges
            .iter()
            .map(move |&(before, after, count)| (node(before), node(after), count)),
    )
}

pub(super) fn dot(follows: &Follows, out: &mut dyn Write) -> io::Result<u64> {
    writeln!(
        out,
        "digraph toolcue {{\n  rankdir=LR;\n  node [shape=box, style=rounded];"
    )?;
    let (tools, edges) = linked(follows);
    for (node, tool) in tools.into_iter().enumerate() {
        // Graphviz expands entities and escapes such as \N even inside quotes.
        let label = printable(tool)
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;");
        writeln!(out, "  n{node} [label=\"{label}\"];")?;
    }
    let most = follows.edges.iter().map(|edge| edge.2).max().unwrap_or(1) as f64;
    for (before, after, count) in edges {
        let width = 1.0 + 4.0 * count as f64 / most;
        writeln!(
            out,
            "  n{before} -> n{after} [label=\"{count}\", penwidth={width:.1}];"
        )?;
    }
    writeln!(out, "}}")?;
    Ok(follows.edges.len() as u64)
}

pub(super) fn mermaid(follows: &Follows, out: &mut dyn Write) -> io::Result<u64> {
    writeln!(out, "flowchart LR")?;
    let (tools, edges) = linked(follows);
    for (node, tool) in tools.into_iter().enumerate() {
        writeln!(out, "  n{node}[\"{}\"]", mermaid_label(&printable(tool)))?;
    }
    for (before, after, count) in edges {
        writeln!(out, "  n{before} -->|{count}| n{after}")?;
    }
    Ok(follows.edges.len() as u64)
}

/// Mermaid reads labels as HTML and Markdown. An underscore is safe only between letters or digits.
fn mermaid_label(name: &str) -> String {
    let (start, end) = (
        name.find(char::is_alphanumeric),
        name.rfind(char::is_alphanumeric),
    );
    let is_one_word = name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_plain = |at: usize, c: char| {
        c.is_alphanumeric()
            || c == ' '
            || (c == '_' && is_one_word && start.is_some_and(|start| start < at) && Some(at) < end)
    };
    name.char_indices()
        .map(|(at, c)| {
            if is_plain(at, c) {
                c.to_string()
            } else {
                format!("#{};", c as u32)
            }
        })
        .collect()
}
