//! Lists of messages, as model APIs and agent frameworks hold them.
//!
//! Every format maps onto one [`Message`] with [`parts::Part`]s. A new format is a few more names there.

pub(super) mod cline;
pub(super) mod items;
mod message;
pub(super) mod parts;
pub(super) mod text;

use serde_json::Value;
use toolcue_cooccur::Transcript;

pub(super) use self::message::{Message, Role, is_message, take};
use self::message::{is_pydantic_ai, time};
use super::draft::Draft;
use super::fields::{field, first, get, id, list};
use super::wrappers;
use crate::LogError;

pub(super) const NAMELESS_CALL: &str = "a tool call has no name";
/// Where a saved request, response or trajectory holds its messages.
const LIST_KEYS: [&str; 7] = [
    "messages",
    "input",
    "items",
    "data",
    "history",
    "conversation",
    "output",
];
/// Where a saved request holds its system prompt.
const SYSTEM_PROMPT_KEYS: [&str; 4] = [
    "system",
    "instructions",
    "systemInstruction",
    "system_instruction",
];
/// Where Gemini and ATIF hold their messages. These are tried last, because beside another list they usually repeat
/// it.
const FALLBACK_LIST_KEYS: [&str; 2] = ["contents", "steps"];

/// Reads the messages that a framework holds in memory as one session.
///
/// Takes the messages of OpenAI, Anthropic, Gemini, Bedrock, LangChain, pydantic-ai or Vercel's AI SDK: as
/// a list, or in a saved request or response. The session has as much of the system prompt, the assistant's
/// text and the results as a route reads. A message whose role is not known is left out, unless it lists calls.
///
/// ```
/// let messages = serde_json::json!([
///     {"role": "user", "content": "Will it rain?"},
///     {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "get_forecast"}}]},
/// ]);
/// let session = toolcue_traces::read_messages(&messages)?;
/// assert_eq!(session.turns[0].request, "Will it rain?");
/// assert_eq!(session.turns[0].calls[0].tool, "get_forecast");
/// # Ok::<(), toolcue_traces::LogError>(())
/// ```
pub fn read_messages(messages: &Value) -> Result<Transcript, LogError> {
    Ok(read_messages_and_warning(messages)?.0)
}

/// [`read_messages`], with a warning if messages were left out.
pub fn read_messages_and_warning(messages: &Value) -> Result<(Transcript, Option<String>), LogError> {
    if messages.as_array().is_some_and(Vec::is_empty) {
        return Ok(Default::default());
    }
    let expected = || Err("expected a list of messages, each with a role or type".to_owned());
    let mut draft = conversation(messages, Draft::with_context())
        .unwrap_or_else(expected)
        .map_err(|reason| LogError::Invalid { reason })?;
    let warning = draft.doubt.take();
    Ok((draft.finish(), warning))
}

pub(super) fn session_name(record: &Value) -> Option<String> {
    let keys = [
        "session",
        "session_id",
        "sessionId",
        "conversation",
        "conversation_id",
        "thread_id",
    ];
    let within = |object: &Value| {
        keys.iter()
            .find_map(|key| id(get(object, key)).or_else(|| id(get(get(object, key), "id"))))
    };
    let of_goose = || id(get(record, "id")).filter(|_| is_goose_header(record));
    within(record)
        .or_else(|| within(get(record, "metadata")))
        .or_else(of_goose)
}

/// goose writes this before a session's messages, or around them.
pub(super) fn is_goose_header(record: &Value) -> bool {
    get(record, "working_dir").is_string() && !get(record, "message_count").is_null()
}

/// The session in a list of messages or in a saved exchange, or `None` if `record` is neither.
pub(super) fn conversation(record: &Value, mut draft: Draft) -> Option<Result<Draft, String>> {
    let (request, response) = (get(record, "request"), get(record, "response"));
    // The last two are those of Bedrock's invocation logs.
    let bodies = [
        record,
        get(record, "body"),
        request,
        get(request, "body"),
        response,
        get(response, "body"),
    ]
    .into_iter()
    .chain([
        get(get(record, "input"), "inputBodyJson"),
        get(get(record, "output"), "outputBodyJson"),
    ]);
    let mut messages = Vec::new();
    let (mut prompt, mut has_list) = (None, false);
    for body in bodies.filter(|body| !body.is_null()) {
        draft.name = draft.name.or_else(|| session_name(body));
        draft.now = draft.now.or_else(|| time(body));
        draft.instruct(first(body, &SYSTEM_PROMPT_KEYS));
        prompt = prompt.or_else(|| field(body, "input"));
        has_list |= get(body, "messages").as_array().is_some_and(Vec::is_empty);
        let lists = [body]
            .into_iter()
            .chain(LIST_KEYS.map(|key| get(body, key)))
            .map(list);
        messages.extend(lists.filter(|items| items.iter().any(is_message)).flatten());
        if messages.is_empty() {
            messages.extend(
                FALLBACK_LIST_KEYS
                    .iter()
                    .flat_map(|key| list(get(body, key)))
                    .filter(|item| is_message(item)),
            );
        }
        let replies = [
            get(&get(body, "choices")[0], "message"),
            get(&get(body, "candidates")[0], "content"),
            get(get(body, "output"), "message"),
            body,
        ];
        messages.extend(replies.into_iter().filter(|reply| is_message(reply)));
    }
    if messages.is_empty() && !has_list {
        return None;
    }
    if let Some(first) = messages
        .first()
        .filter(|first| draft.name.is_none() && is_pydantic_ai(first))
    {
        draft.name = session_name(first);
    }
    // An ATIF trajectory names the host that it was converted from.
    match field(get(record, "agent"), "name") {
        Some("claude-code") => draft.wrappers = wrappers::CLAUDE_CODE,
        Some("qwen-code" | "qwen-coder") => draft.wrappers = wrappers::QWEN_CODE,
        Some("codex") => draft.wrappers = wrappers::CODEX,
        _ => {}
    }
    if let Some(prompt) = prompt {
        draft.ask(prompt);
    }
    draft.messages = messages.len();
    let saved_at = draft.now;
    let taken = (1..).zip(messages).try_for_each(|(number, message): (u64, _)| {
        take(message, saved_at, &mut draft).map_err(|reason| format!("message {number}: {reason}"))
    });
    Some(taken.map(|()| draft))
}
