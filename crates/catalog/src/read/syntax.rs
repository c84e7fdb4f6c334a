//! From bytes to documents: JSON, JSON Lines or YAML.

use serde_json::Value;

use crate::CatalogError;

const MAX_DEPTH: usize = 100;
const MAX_YAML_ALIASES: usize = 100_000;
const MAX_YAML_NODES_FROM_ALIASES: usize = 1_000_000;

pub(super) fn documents(bytes: &[u8], origin: &str) -> Result<Vec<Value>, CatalogError> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let lines = || bytes[..error.valid_up_to()].split(|&byte| byte == b'\n');
        let column = lines().next_back().map_or(0, <[u8]>::len) + 1;
        syntax(origin, lines().count(), column, "the text is neither UTF-8 nor UTF-16")
    })?;
    // DOS ends a file with Ctrl-Z.
    let text = text.trim_end_matches('\u{1a}');
    if let Some(payloads) = event_stream(text) {
        return json(&payloads, origin);
    }
    match text.trim_start().chars().next() {
        None => Err(CatalogError::NotACatalog {
            origin: origin.to_owned(),
            reason: "the file is empty".to_owned(),
        }),
        Some('`') => Err(syntax(origin, 1, 1, "this is a Markdown fence, and the ``` lines must go")),
        Some('/') if text.starts_with("//") || text.starts_with("/*") => {
            Err(syntax(origin, 1, 1, "this is a comment, which JSON does not allow"))
        }
        Some('{' | '[') => json(text, origin),
        Some(_) => yaml(text, origin),
    }
}

/// The JSON in saved server-sent events, which is how MCP replies over HTTP. Lines keep their numbers.
fn event_stream(text: &str) -> Option<String> {
    let is_field =
        |line: &str| ["data:", "event:", "id:", "retry:", ":"].iter().any(|field| line.starts_with(field));
    let is_stream =
        text.contains("data:") && text.lines().all(|line| line.trim().is_empty() || is_field(line));
    let payloads = text.lines().map(|line| line.strip_prefix("data:").unwrap_or_default());
    is_stream.then(|| payloads.collect::<Vec<_>>().join("\n"))
}

fn json(text: &str, origin: &str) -> Result<Vec<Value>, CatalogError> {
    let documents = serde_json::Deserializer::from_str(text).into_iter();
    documents.collect::<Result<_, _>>().map_err(|error| {
        let message = error.to_string();
        let reason = match message.split(" at line ").next().unwrap_or_default() {
            "recursion limit exceeded" => "nested deeper than the limit of 127 levels".to_owned(),
            _ if error.is_eof() => "the JSON ends early, as if cut short".to_owned(),
            reason => format!("invalid JSON: {reason}"),
        };
        syntax(origin, error.line(), error.column(), &reason)
    })
}

fn yaml(text: &str, origin: &str) -> Result<Vec<Value>, CatalogError> {
    // The size of the file is bounded already, so only what aliases can add to it needs a budget.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_aliases: MAX_YAML_ALIASES,
            max_anchors: MAX_YAML_ALIASES,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_total_scalar_bytes: text.len() + (64 << 20),
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_YAML_NODES_FROM_ALIASES },
        // `on` and `no` are plausible parameter names and enum values.
        strict_booleans: true,
        // Published API descriptions have both, and JSON's parser lets a repeated key pass too.
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let (line, column) = error.location().map_or((1, 1), |at| (at.line() as usize, at.column() as usize));
        // The parser wraps a breached budget in other errors, so only its message tells them apart.
        let message = error.to_string();
        let is_past = |words: &[&str]| words.iter().any(|word| message.contains(word));
        let reason = if is_past(&["breached: Depth", "recursion limit"]) {
            format!("nested deeper than the limit of {MAX_DEPTH} levels")
        } else if is_past(&["budget breached", "alias replay", "alias expansion"]) {
            format!(
                "past the limit of {MAX_YAML_ALIASES} YAML aliases, which may stand for \
                 {MAX_YAML_NODES_FROM_ALIASES} nodes and 64 MiB of text"
            )
        } else {
            format!("not JSON, and not usable as YAML: {message}")
        };
        syntax(origin, line, column, &reason)
    })
}

fn syntax(origin: &str, line: usize, column: usize, reason: &str) -> CatalogError {
    CatalogError::Syntax { origin: origin.to_owned(), line, column, reason: reason.to_owned() }
}
