//! One model of a message, and how each API's and framework's maps onto it.

use std::time::SystemTime;

use serde_json::Value;

use super::parts::{Part, listed_call};
use super::{cline, items, text};
use crate::error::excerpt;
use crate::read::draft::Draft;
use crate::read::fields::{field, first, first_field, get, is_set, list};
use crate::times;

const CALL_LIST_KEYS: [&str; 4] = ["tool_calls", "toolCalls", "toolRequests", "toolInvocations"];
/// Roles whose messages hold no request, call or result. All but the first two are pi's.
const IGNORED_ROLES: [&str; 7] = [
    "system",
    "developer",
    "bashExecution",
    "branchSummary",
    "compactionSummary",
    "custom",
    "hookMessage",
];
const UNANSWERED: &str =
    "user messages that stand where a tool's result belongs were left out, since they may be results";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::read) enum Role {
    User,
    Assistant,
    Tool,
    Other,
}

pub(in crate::read) struct Message<'a> {
    pub(in crate::read) role: Role,
    /// The object that holds the content, inside whatever was wrapped around it.
    body: &'a Value,
    /// Text, or a list of [`Part`]s.
    pub(in crate::read) content: &'a Value,
    /// Calls that are listed beside the content.
    calls: &'a [Value],
}

pub(in crate::read) fn is_message(record: &Value) -> bool {
    if get(record, "role").is_string() {
        return !get(record, "tool").is_string() || record.get("content").is_some();
    }
    match field(record, "type") {
        Some("human" | "ai" | "tool") => record
            .get("content")
            .or_else(|| get(record, "data").get("content"))
            .is_some(),
        Some(kind) => items::is_item(kind) || langchain_class(record).is_some(),
        None => {
            let is_atif_step = get(record, "source").is_string()
                && !get(record, "step_id").is_null()
                && record.get("message").is_some();
            is_atif_step || is_pydantic_ai(record) || is_bare_parts(record)
        }
    }
}

pub(super) fn is_pydantic_ai(record: &Value) -> bool {
    get(record, "parts").is_array() && matches!(field(record, "kind"), Some("request" | "response"))
}

/// Gemini takes content without a role as the user's.
fn is_bare_parts(record: &Value) -> bool {
    get(record, "parts").is_array() && record.as_object().is_some_and(|fields| fields.len() == 1)
}

/// The `Human` of a `HumanMessage` that LangChain's `dumpd` wrote.
fn langchain_class(record: &Value) -> Option<&str> {
    get(record, "kwargs").as_object()?;
    list(get(record, "id"))
        .last()?
        .as_str()?
        .trim_end_matches("Chunk")
        .strip_suffix("Message")
}

pub(super) fn time(record: &Value) -> Option<SystemTime> {
    ["timestamp", "created_at", "created", "createdAt"]
        .iter()
        .find_map(|key| times::from_json(get(record, key)))
}

impl<'a> Message<'a> {
    pub(in crate::read) fn of(record: &'a Value) -> Self {
        let body = body_of(record);
        let speaker = match first_field(record, &["role", "type", "kind", "source"]) {
            Some(_) if langchain_class(record).is_some() => {
                field(body, "role").or_else(|| langchain_class(record))
            }
            None if is_bare_parts(record) => Some("user"),
            speaker => speaker,
        };
        let speaker = speaker
            .unwrap_or_default()
            .trim_matches(|c: char| !c.is_alphanumeric());
        let is_any = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(speaker));
        let role = if is_any(&["user", "human"]) {
            Role::User
        } else if is_any(&["assistant", "ai", "model", "agent", "response"]) {
            Role::Assistant
        } else if is_any(&["tool", "function", "toolResult", "request"]) {
            Role::Tool
        } else {
            Role::Other
        };
        Self::with_role(role, body)
    }

    pub(in crate::read) fn with_role(role: Role, body: &'a Value) -> Self {
        let calls = list(first(body, &CALL_LIST_KEYS));
        let content = first(body, &["content", "parts", "message"]);
        // Multi-agent frameworks put the agent's own name where the role should be.
        Self {
            role: if calls.is_empty() { role } else { Role::Assistant },
            body,
            content,
            calls,
        }
    }

    pub(in crate::read) fn parts(&self) -> impl Iterator<Item = Result<Part<'a>, String>> + use<'a> {
        // Vercel's older UI messages have their text as `content`, beside `parts`.
        let parts = if self.content.is_array() {
            self.content
        } else {
            get(self.body, "parts")
        };
        list(parts).iter().map(Part::of)
    }

    pub(in crate::read) fn add_to(&self, draft: &mut Draft) -> Result<(), String> {
        let awaits_results = std::mem::take(&mut draft.awaits_results);
        match self.role {
            Role::User => self.add_user(awaits_results, draft),
            Role::Assistant => return self.add_assistant(draft),
            Role::Tool => self.add_results(draft),
            Role::Other => {}
        }
        Ok(())
    }

    /// A user message holds either results or a request: text beside a result starts no turn.
    fn add_user(&self, awaits_results: bool, draft: &mut Draft) {
        let (mut has_results, is_log) = (false, !draft.is_live());
        for result in self
            .parts()
            .flatten()
            .filter(|part| matches!(part, Part::Result { .. }) || is_log && matches!(part, Part::Unknown(_)))
        {
            result.add_to(draft);
            has_results = true;
        }
        // goose hides the summaries that it writes in the user's name.
        if has_results || get(get(self.body, "metadata"), "userVisible") == false {
            return;
        }
        if awaits_results && is_log && text::request(self.content).is_some() {
            draft.doubt.get_or_insert_with(|| UNANSWERED.to_owned());
            draft.end_step();
        } else {
            text::ask(self.content, draft);
        }
    }

    fn add_assistant(&self, draft: &mut Draft) -> Result<(), String> {
        let old_call =
            Some(get(self.body, "function_call")).filter(|call| is_set(call) && self.calls.is_empty());
        let mut parts: Vec<Part> = self
            .calls
            .iter()
            .chain(old_call)
            .map(|call| listed_call(call).map(Part::Call))
            .collect::<Result<_, _>>()?;
        // Frameworks that list the calls repeat them in the content.
        if parts.is_empty()
            || get(self.body, "toolInvocations").is_array() && get(self.body, "parts").is_array()
        {
            parts = self.parts().collect::<Result<_, _>>()?;
        }
        // A Responses model can speak between the calls of one step, so plain text ends none.
        if parts.iter().any(|part| matches!(part, Part::Call(_))) {
            draft.end_step();
        }
        if !parts.iter().any(|part| matches!(part, Part::Text(_))) {
            draft.say(self.content);
        }
        // Anthropic's API takes nothing but results after such a block, so text in their place is no request.
        let last = list(self.content).last().filter(|_| self.calls.is_empty());
        draft.awaits_results =
            last.is_some_and(|part| get(part, "type") == "tool_use" && field(part, "id").is_some());
        for part in parts {
            match part {
                Part::Text(text) => draft.say(text),
                part => part.add_to(draft),
            }
        }
        // ATIF keeps the results with the calls.
        for result in list(get(get(self.body, "observation"), "results")) {
            if text::shows_failure(get(result, "content")) {
                draft.fail(field(result, "source_call_id"));
            }
        }
        Ok(())
    }

    fn add_results(&self, draft: &mut Draft) {
        draft.end_step();
        draft.instruct(get(self.body, "instructions"));
        let mut has_results = false;
        for part in self.parts().flatten() {
            match part {
                Part::SystemPrompt(content) => draft.instruct(content),
                // Beside a result, a list of content is a file that the tool returned.
                Part::Prompt(content) if content.is_string() || !has_results => text::ask(content, draft),
                Part::Result { .. } => {
                    part.add_to(draft);
                    has_results = true;
                }
                _ => {}
            }
        }
        let id = first_field(self.body, &["tool_call_id", "toolCallId", "name"]);
        if !has_results {
            draft.measure(id, self.content);
        }
        let flag = first(self.body, &["is_error", "isError"]).as_bool();
        let flag = flag.or_else(|| field(self.body, "status").map(|status| status == "error"));
        if flag.unwrap_or_else(|| text::shows_failure(self.content)) {
            draft.fail(id);
        }
    }
}

/// LangChain puts a message's fields under `data` or `kwargs`, and Cursor under `message`.
fn body_of(record: &Value) -> &Value {
    let has_content = |body: &Value| body.get("content").is_some();
    let (data, inner) = (get(record, "data"), first(record, &["kwargs", "message"]));
    if has_content(data) {
        data
    } else if has_content(inner) && !has_content(record) && get(record, "tool_calls").is_null() {
        inner
    } else {
        record
    }
}

/// Adds one message or Responses item. `at` stands in for a time of its own.
pub(in crate::read) fn take(record: &Value, at: Option<SystemTime>, draft: &mut Draft) -> Result<(), String> {
    if !record.is_object() {
        return Err("it is not an object".to_owned());
    }
    // ATIF repeats an earlier trajectory's steps in the one that continues it.
    if get(record, "is_copied_context") == true {
        return Ok(());
    }
    let message = Message::of(record);
    draft.now = time(message.body).or(at);
    if message.role == Role::Other {
        let kind = first_field(record, &["role", "type"])
            .unwrap_or_default()
            .trim()
            .to_lowercase();
        if matches!(kind.as_str(), "system" | "developer") || langchain_class(record) == Some("System") {
            draft.instruct(message.content);
        }
        if let Some(role) = field(record, "role").or_else(|| field(message.body, "role"))
            && !IGNORED_ROLES
                .iter()
                .any(|known| known.eq_ignore_ascii_case(role.trim()))
            && !items::is_item(&kind)
        {
            draft.doubt.get_or_insert_with(|| {
                format!(
                    "messages with the unknown role {:?} were left out; use user, assistant, tool or system",
                    excerpt(role)
                )
            });
        }
        return items::take(&kind, message.body, draft);
    }
    if message.role == Role::User && draft.cline.is_none() && cline::wrote(message.content) {
        draft.cline = Some(Box::default());
    }
    let Some(mut cline) = draft.cline.take() else {
        return message.add_to(draft);
    };
    let added = cline.add(&message, draft);
    draft.cline = Some(cline);
    added
}
