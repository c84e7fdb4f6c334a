//! From bytes to documents: JSON, JSON Lines or YAML.

use serde_json::Value;

use super::shapes::{ENVELOPES, LISTS};
use super::{too_large, yaml};
use crate::CatalogError;
use crate::json::{JsonError, documents};

type Visit<'a> = &'a mut dyn FnMut(Value) -> Result<(), CatalogError>;

pub(super) fn for_each_document(bytes: &[u8], origin: &str, visit: Visit) -> Result<(), CatalogError> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let lines = || bytes[..error.valid_up_to()].split(|&byte| byte == b'\n');
        let column = lines().next_back().map_or(0, <[u8]>::len) + 1;
        syntax(
            origin,
            lines().count(),
            column,
            "the text is neither UTF-8 nor UTF-16",
        )
    })?;
    // DOS ends a file with Ctrl-Z.
    let text = text.trim_end_matches('\u{1a}');
    if let Some(payloads) = event_stream(text) {
        return json(&payloads, origin, visit);
    }
    match text.trim_start().chars().next() {
        None => Err(CatalogError::NotACatalog {
            origin: origin.to_owned(),
            reason: "the file is empty".to_owned(),
        }),
        Some('`') => Err(syntax(
            origin,
            1,
            1,
            "this is a Markdown fence, and the ``` lines must go",
        )),
        Some('/') if text.starts_with("//") || text.starts_with("/*") => Err(syntax(
            origin,
            1,
            1,
            "this is a comment, which JSON does not allow",
        )),
        Some('{' | '[') => json(text, origin, visit),
        Some(_) => yaml::documents(text, origin)?.try_for_each(visit),
    }
}

/// The JSON in saved server-sent events, which is how MCP replies over HTTP. Lines keep their numbers.
fn event_stream(text: &str) -> Option<String> {
    let is_field = |line: &str| {
        ["data:", "event:", "id:", "retry:", ":"]
            .iter()
            .any(|field| line.starts_with(field))
    };
    let is_stream =
        text.contains("data:") && text.lines().all(|line| line.trim().is_empty() || is_field(line));
    if !is_stream {
        return None;
    }
    Some(
        text.lines()
            .flat_map(|line| [line.strip_prefix("data:").unwrap_or_default(), "\n"])
            .collect(),
    )
}

fn json(text: &str, origin: &str, visit: Visit) -> Result<(), CatalogError> {
    let divisible = [&LISTS[..], &ENVELOPES].concat();
    for document in documents(text, &divisible) {
        visit(document.map_err(|error| json_error(error, origin))?.value)?;
    }
    Ok(())
}

fn json_error(error: JsonError, origin: &str) -> CatalogError {
    let JsonError::Syntax(error) = error else {
        return too_large(origin, error.to_string());
    };
    let message = error.to_string();
    let reason = match message.split(" at line ").next().unwrap_or_default() {
        "recursion limit exceeded" => "nested deeper than the limit of 127 levels".to_owned(),
        _ if error.is_eof() => "the JSON ends early, as if cut short".to_owned(),
        reason => format!("invalid JSON: {reason}"),
    };
    syntax(origin, error.line(), error.column(), &reason)
}

pub(super) fn syntax(origin: &str, line: usize, column: usize, reason: &str) -> CatalogError {
    CatalogError::Syntax {
        origin: origin.to_owned(),
        line,
        column,
        reason: reason.to_owned(),
    }
}
