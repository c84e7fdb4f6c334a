//! What the text in a message says: a request, a program's note, or a failure.

use serde_json::Value;

use crate::read::draft::Draft;
use crate::read::fields::{get, is_set, list};

/// Elements that coding agents put into user messages on their own.
const INJECTED_TAGS: &str = "bash-input bash-stderr bash-stdout command-args command-message command-name \
    environment_context environment_details ide_diagnostics ide_opened_file ide_selection local-command-caveat \
    local-command-stderr local-command-stdout skill subagent_notification system-reminder \
    task-notification turn_aborted user-prompt-submit-hook user_instructions user_shell_command";
const INJECTED_OPENINGS: [&str; 2] = ["[Request interrupted", "# AGENTS.md instructions"];
const RESULT_OPENINGS: [&str; 16] = [
    "<tool_response",
    "<tool_result",
    "<tool_output",
    "<function_result",
    "<function_response",
    "<observation>",
    "<returncode>",
    "[tool_result",
    "[tool result",
    "```tool_output",
    "observation:",
    "execution result of [",
    "tool result:",
    "tool output:",
    "tool response:",
    "function result:",
];

/// Elements of context that hosts put before the typed part of a request.
const CONTEXT_TAGS: &str =
    "cross-session-message hook_context recommended_plugins session_context state_snapshot";
/// What Codex's IDE extension and app write between their own context and the request.
const REQUEST_HEADINGS: [&str; 2] = ["## My request for Codex:", "## My request:"];
/// What Gemini CLI and Qwen Code write between the request and the files that it names.
const ATTACHED_FILES: &str = "--- Content from referenced files ---";

/// The pieces of text in a message's content, which is a string or a list of parts.
pub(super) fn pieces(content: &Value) -> impl Iterator<Item = &str> {
    content
        .as_str()
        .into_iter()
        .chain(list(content).iter().filter_map(piece))
}

fn piece(part: &Value) -> Option<&str> {
    let spoken = || {
        get(part, "content")
            .as_str()
            .filter(|_| get(part, "type") == "text")
    };
    part.as_str()
        .or_else(|| get(part, "text").as_str())
        .or_else(spoken)
}

/// What the user asked in a message, or `None` if a program wrote all of it. A bare picture asks `""`.
pub(in crate::read) fn request(content: &Value) -> Option<String> {
    if pieces(content).any(is_result) {
        return None;
    }
    // opencode marks what it adds, such as the files that the user named.
    let is_added = |part: &&Value| get(part, "synthetic") == true || get(part, "ignored") == true;
    let typed = list(content)
        .iter()
        .filter(|part| !is_added(part))
        .filter_map(piece);
    let own: Vec<_> = content
        .as_str()
        .into_iter()
        .chain(typed)
        .filter_map(own_words)
        .collect();
    (!own.is_empty() || pieces(content).next().is_none()).then(|| own.join("\n"))
}

/// Whether a program has put a tool's result here, as it must for a model that has no role for results.
fn is_result(text: &str) -> bool {
    let text = text.trim_start();
    let opens = |opening: &&str| {
        text.get(..opening.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(opening))
    };
    RESULT_OPENINGS.iter().any(opens) || text.starts_with('[') && text.contains("] Result:")
}

fn own_words(text: &str) -> Option<&str> {
    let rest = after_elements(text, INJECTED_TAGS)?;
    let is_injected = INJECTED_OPENINGS.iter().any(|opening| rest.starts_with(opening));
    (!is_injected && !rest.is_empty()).then_some(rest)
}

/// What follows the elements with these tags at the start of a text, unless one is never closed.
fn after_elements<'a>(mut text: &'a str, tags: &str) -> Option<&'a str> {
    while let Some((tag, inside)) = text
        .trim_start()
        .strip_prefix('<')
        .and_then(|open| open.split_once('>'))
        && tags.split(' ').any(|known| known == tag)
    {
        text = inside.split_once(&format!("</{tag}>"))?.1.trim_start();
    }
    Some(text)
}

pub(super) fn element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let inside = text.split_once(&format!("<{tag}>"))?.1;
    Some(inside.rsplit_once(&format!("</{tag}>"))?.0.trim())
}

/// Starts a turn, if the user wrote any of this content.
pub(in crate::read) fn ask(content: &Value, draft: &mut Draft) {
    if let Some(request) = request(content) {
        ask_text(request, draft);
    }
}

/// Starts a turn with the part of a [`request`] that the user typed.
pub(in crate::read) fn ask_text(request: String, draft: &mut Draft) {
    match typed(&request) {
        Some(typed) if typed.len() == request.len() => draft.ask(request),
        Some(typed) => draft.ask(typed),
        None => draft.end_step(),
    }
}

/// A request without the open files and other context that an editor puts around it.
pub(in crate::read) fn typed(request: &str) -> Option<&str> {
    let mut text = after_elements(request, CONTEXT_TAGS)?;
    if text.is_empty() && !request.is_empty() {
        return None;
    }
    let start = text.trim_start();
    if start.starts_with('<') {
        text = element(text, "user_query").unwrap_or(text);
    }
    if start.starts_with(['#', '<']) {
        // The context can quote an earlier request, heading and all.
        let after_heading = REQUEST_HEADINGS
            .iter()
            .find_map(|heading| text.rsplit_once(heading));
        text = after_heading.map_or(text, |(_, typed)| typed.trim());
    }
    Some(
        text.split_once(ATTACHED_FILES)
            .map_or(text, |(typed, _)| typed.trim_end()),
    )
}

/// A slash command as it was typed, such as `/review main`.
pub(in crate::read) fn slash_command(content: &Value) -> Option<String> {
    pieces(content)
        .filter(|text| text.trim_start().starts_with("<command-"))
        .find_map(|text| {
            let name = element(text, "command-name")?.trim_start_matches('/');
            Some(
                format!("/{name} {}", element(text, "command-args").unwrap_or_default())
                    .trim_end()
                    .to_owned(),
            )
        })
}

/// Whether this is the output of a command that the host ran itself, without the model.
pub(in crate::read) fn is_local_output(content: &Value) -> bool {
    pieces(content).any(|text| text.trim_start().starts_with("<local-command-std"))
}

/// Whether a result that has no error flag plainly is an error. Merely mentioning one is not enough.
pub(in crate::read) fn shows_failure(result: &Value) -> bool {
    const MAX_ERROR_BYTES: usize = 4_096;
    let is_error = |object: &Value| {
        let only_an_error =
            object.as_object().is_some_and(|fields| fields.len() == 1) && is_set(get(object, "error"));
        only_an_error || get(object, "isError") == true || is_set(get(get(object, "metadata"), "exit_code"))
    };
    let Some(text) = pieces(result).next() else {
        return is_error(result);
    };
    let header = text.lines().take(4).take_while(|line| *line != "Output:");
    let mut exit_codes = header.filter_map(|line| {
        line.strip_prefix("Process exited with code ")
            .or_else(|| line.strip_prefix("Exit code: "))
    });
    text.starts_with("Error: ")
        || text.starts_with("An error occurred while running the tool")
        || exit_codes.next().is_some_and(|code| code != "0")
        || (text.len() <= MAX_ERROR_BYTES
            && text.starts_with('{')
            && serde_json::from_str(text).is_ok_and(|object| is_error(&object)))
}
