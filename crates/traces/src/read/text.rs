//! What the text in a message says: a request, a program's note, or a failure.

use serde_json::Value;

/// Elements that coding agents put into user messages on their own.
const INJECTED_TAGS: &str = "bash-input bash-stderr bash-stdout command-args command-message command-name \
    environment_context ide_diagnostics ide_opened_file ide_selection local-command-caveat \
    local-command-stderr local-command-stdout skill subagent_notification system-reminder \
    task-notification turn_aborted user-prompt-submit-hook user_instructions user_shell_command";
const INJECTED_OPENINGS: [&str; 2] = ["[Request interrupted", "# AGENTS.md instructions"];

/// The field's value, unless it is missing, empty or not text.
pub(super) fn field<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object.get(key)?.as_str().filter(|text| !text.is_empty())
}

/// An id, which some programs write as a number.
pub(super) fn id(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether an error field holds anything.
pub(super) fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

/// A tool's name after its server or namespace.
pub(super) fn qualified(server: Option<&str>, tool: &str) -> String {
    match server {
        Some(server) => format!("{}__{tool}", server.strip_suffix("__").unwrap_or(server)),
        None => tool.to_owned(),
    }
}

/// The pieces of text in a message's content, which is a string or a list of parts.
fn pieces(content: &Value) -> impl Iterator<Item = &str> {
    let parts = list(content).iter().filter_map(|part| {
        let spoken = || part["content"].as_str().filter(|_| part["type"] == "text");
        part.as_str().or_else(|| part["text"].as_str()).or_else(spoken)
    });
    content.as_str().into_iter().chain(parts)
}

/// What the user asked in a message, or `None` if a program wrote all of it. A bare picture asks `""`.
pub(super) fn request(content: &Value) -> Option<String> {
    let own: Vec<_> = pieces(content).filter_map(own_words).collect();
    (!own.is_empty() || pieces(content).next().is_none()).then(|| own.join("\n"))
}

fn own_words(text: &str) -> Option<&str> {
    let mut rest = text;
    while let Some((tag, inside)) = rest.trim_start().strip_prefix('<').and_then(|open| open.split_once('>'))
        && INJECTED_TAGS.split(' ').any(|known| known == tag)
    {
        rest = inside.split_once(&format!("</{tag}>"))?.1.trim_start();
    }
    let is_injected = INJECTED_OPENINGS.iter().any(|opening| rest.starts_with(opening));
    (!is_injected && !rest.is_empty()).then_some(rest)
}

/// Whether a result that has no error flag plainly is an error. Merely mentioning one is not enough.
pub(super) fn shows_failure(result: &Value) -> bool {
    const LONGEST_ERROR: usize = 4_096;
    let is_error = |object: &Value| {
        let only_an_error =
            object.as_object().is_some_and(|fields| fields.len() == 1) && is_set(&object["error"]);
        only_an_error || object["isError"] == true || is_set(&object["metadata"]["exit_code"])
    };
    let Some(text) = pieces(result).next() else { return is_error(result) };
    let header = text.lines().take(4).take_while(|line| *line != "Output:");
    let mut exit_codes = header.filter_map(|line| {
        line.strip_prefix("Process exited with code ").or_else(|| line.strip_prefix("Exit code: "))
    });
    text.starts_with("Error: ")
        || text.starts_with("An error occurred while running the tool")
        || exit_codes.next().is_some_and(|code| code != "0")
        || (text.len() <= LONGEST_ERROR
            && text.starts_with('{')
            && serde_json::from_str(text).is_ok_and(|object| is_error(&object)))
}
