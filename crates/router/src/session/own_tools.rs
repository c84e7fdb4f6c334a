//! toolcue's own two tools, and the directory that tells the model what else there is.

use serde_json::{Value, json};
use toolcue_catalog::Tool;

use crate::ToolId;
use crate::snapshot::CatalogSnapshot;

/// The tool through which a model runs one that it was given as text.
pub const CALL_TOOL: &str = "call_tool";
/// About 3,000 tokens, which hold the names of some 600 tools.
const MAX_DIRECTORY_BYTES: usize = 12_000;

/// What the search tool says of itself, before its directory.
pub const SEARCH_ADVICE: &str = "Load more tools. Look here before you say that something cannot be done.";

/// `directory` may be empty.
pub(crate) fn search_tool(name: &str, directory: &str) -> Tool {
    let query = "What the tool should do, or tools' names with commas between them, or server:NAME for a server's list";
    let schema = json!({
        "type": "object",
        "properties": {"query": {"type": "string", "description": query}},
        "required": ["query"],
        "additionalProperties": false,
    });
    Tool::with_schema(name, format!("{SEARCH_ADVICE}\n{directory}").trim_end(), schema)
}

pub(super) fn call_tool() -> Tool {
    let schema = json!({
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "object", "properties": {}, "additionalProperties": true}},
        "required": ["name", "arguments"],
    });
    Tool::with_schema(CALL_TOOL, "Run a tool that a message has defined.", schema)
}

/// The name and arguments of the real call, if these are those of a [`CALL_TOOL`] call that names a tool.
pub fn real_call(given: &Value) -> Option<(&str, Value)> {
    let mut fields = given.as_object()?.clone();
    let name = given["name"].as_str().filter(|&name| name != CALL_TOOL)?;
    fields.shift_remove("name");
    let arguments = match fields.shift_remove("arguments") {
        // Models often write an object as a JSON string, or put the parameters beside the name.
        Some(Value::String(text)) => serde_json::from_str(&text).ok()?,
        None | Some(Value::Null) => return Some((name, fields.into())),
        Some(arguments) => arguments,
    };
    // Running the tool without what was put in the wrong place could do something else entirely.
    (arguments.is_object() && fields.is_empty()).then_some((name, arguments))
}

/// A line for each server with the names of its tools that pass, or where those are too many with their number.
pub(crate) fn directory(snapshot: &CatalogSnapshot, passes: impl Fn(ToolId) -> bool) -> String {
    let (mut lines, mut single) = (Vec::new(), Vec::new());
    for server in &snapshot.profile().servers {
        let names = Vec::from_iter(
            server
                .tools
                .iter()
                .filter(|&&tool| passes(tool))
                .map(|&tool| snapshot.tool(tool).name()),
        );
        match names[..] {
            [] => {}
            [name] => single.push(name),
            _ => lines.push((
                braced(&names),
                format!("server:{} has {} tools", server.name, names.len()),
            )),
        }
    }
    lines.extend(
        (!single.is_empty()).then(|| (single.join(", "), format!("and {} other tools", single.len()))),
    );
    // The longest lines give way first, since most servers then keep their names.
    let mut bytes: usize = lines.iter().map(|(full, _)| full.len() + 1).sum();
    let mut longest_first = Vec::from_iter(&mut lines);
    longest_first.sort_by_key(|(full, _)| std::cmp::Reverse(full.len()));
    for (full, short) in longest_first
        .into_iter()
        .filter(|(full, short)| short.len() < full.len())
    {
        if bytes > MAX_DIRECTORY_BYTES {
            bytes -= full.len() - short.len();
            std::mem::swap(full, short);
        }
    }
    let mut text = String::new();
    for (at, (line, _)) in lines.iter().enumerate() {
        if text.len() + line.len() > MAX_DIRECTORY_BYTES {
            text += &format!("\nand the tools of {} more servers", lines.len() - at);
            break;
        }
        text += &format!("\n{}", toolcue_catalog::internal::printable(line));
    }
    if text.is_empty() {
        text
    } else {
        format!("It can load these, where a{{b, c}} stands for ab and ac:{text}")
    }
}

/// `git__{add, commit}` for `git__add` and `git__commit`.
fn braced(names: &[&str]) -> String {
    let is_common = |end: &usize| {
        names
            .iter()
            .all(|name| name.len() > *end && name.starts_with(&names[0][..*end]))
    };
    let ends = names[0]
        .match_indices(['_', '-', '.', ':', '/', ' '])
        .map(|(at, _)| at + 1);
    let start = ends.filter(is_common).max().unwrap_or(0);
    let rest = Vec::from_iter(names.iter().map(|name| &name[start..])).join(", ");
    if start == 0 {
        rest
    } else {
        format!("{}{{{rest}}}", &names[0][..start])
    }
}
