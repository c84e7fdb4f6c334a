//! Codex rollouts: `{timestamp, type, payload}` lines that hold Responses items and the CLI's own events.

use serde_json::Value;
use toolcue_cooccur::Transcript;

use crate::read::draft::{Draft, ToolCall};
use crate::read::fields::{self, field, get, is_set, mcp_name, qualified, whole_number};
use crate::read::messages::{NAMELESS_CALL, items, text};
use crate::read::wrappers;
use crate::times;

#[derive(Default)]
pub(in crate::read) struct Codex {
    draft: Draft,
    /// The latest user item. It stands in for the request in rollouts that keep no events.
    unconfirmed: Option<String>,
    has_request_events: bool,
    /// A subagent's file starts with a copy of its parent's. This is the ordinal of its own first line.
    first_own_line: Option<u64>,
    /// So does the file of a fork, with no such mark. This is when the fork was made, in milliseconds.
    forked_at: Option<u64>,
    lines: u64,
    /// Whether the model calls tools from scripts, so that only their end events record them.
    has_scripts: bool,
}

pub(in crate::read) fn is_record(record: &Value) -> bool {
    let is_enveloped = get(record, "payload").is_object()
        && matches!(
            field(record, "type"),
            Some("session_meta" | "response_item" | "event_msg" | "turn_context" | "compacted")
        );
    // The earliest rollouts are bare items, between a header and state lines.
    let is_header = get(record, "id").is_string()
        && ["timestamp", "instructions"]
            .iter()
            .all(|key| record.get(key).is_some());
    is_enveloped
        || get(record, "record_type") == "state"
        || (is_header && record.get("output").is_none() && get(record, "parts").is_null())
}

impl Codex {
    pub(in crate::read) fn bytes(&self) -> usize {
        self.draft.bytes()
    }

    pub(in crate::read) fn take(&mut self, line: &Value) -> Result<(), String> {
        let payload = get(line, "payload");
        let kind = field(payload, "type").unwrap_or_default();
        self.draft.now = times::from_json(get(line, "timestamp"));
        self.draft.wrappers = wrappers::CODEX;
        let ordinal = whole_number(get(line, "ordinal")).unwrap_or(self.lines);
        self.lines += 1;
        if let Some(first_own_line) = self.first_own_line {
            self.draft.is_inherited &= ordinal < first_own_line;
        } else if let Some(forked_at) = self.forked_at
            && (kind == "task_started" || field(line, "type") == Some("turn_context"))
            && let Some(turn) = field(payload, "turn_id")
        {
            // The copied lines get new times, but a turn's id still tells when it began.
            self.draft.is_inherited = time_of_id(turn).is_some_and(|began| began < forked_at);
        }
        match field(line, "type") {
            // A fork repeats its parent's `session_meta` after its own.
            Some("session_meta") if self.draft.name.is_none() => {
                self.draft.name = fields::id(get(payload, "id"));
                self.first_own_line = whole_number(get(payload, "subagent_history_start_ordinal"));
                self.draft.is_inherited = self.first_own_line.is_some();
                self.forked_at =
                    field(payload, "forked_from_id").and(field(payload, "id").and_then(time_of_id));
            }
            Some("response_item") if get(payload, "role") == "user" => {
                let request = text::request(get(payload, "content")).filter(|_| !self.has_request_events);
                self.unconfirmed = request.or(self.unconfirmed.take());
            }
            Some("response_item") => {
                if let Some(request) = self.unconfirmed.take_if(|_| get(payload, "role") != "developer") {
                    text::ask_text(request, &mut self.draft);
                }
                self.has_scripts |= kind == "custom_tool_call" && get(payload, "name") == "exec";
                items::take(kind, payload, &mut self.draft)?;
            }
            Some("event_msg") => self.event(kind, payload)?,
            _ => {}
        }
        Ok(())
    }

    fn event(&mut self, kind: &str, event: &Value) -> Result<(), String> {
        let id = field(event, "call_id");
        match kind {
            "user_message" => self.ask(get(event, "message")),
            "mcp_tool_call_end" => {
                let result = get(event, "result");
                let failed = result.get("Err").is_some() || is_error(get(result, "Ok"));
                self.mcp_ended(id, get(event, "invocation"), failed)?;
            }
            "exec_command_end" if get(event, "source") != "user_shell" => {
                self.script_call_ended(id, "exec_command", is_set(get(event, "exit_code")));
            }
            "patch_apply_end" => self.script_call_ended(id, "apply_patch", get(event, "success") == false),
            "item_completed" => self.completed(get(event, "item"))?,
            _ => {}
        }
        Ok(())
    }

    fn completed(&mut self, item: &Value) -> Result<(), String> {
        let id = field(item, "id");
        let failed = matches!(field(item, "status"), Some("failed" | "declined"))
            || get(item, "success") == false
            || is_set(get(item, "error"))
            || is_set(get(item, "exit_code"))
            || is_error(get(item, "result"));
        // The calls that a script makes have ids of this form.
        let is_from_script = id.is_some_and(|id| id.starts_with("exec-"));
        match field(item, "type").unwrap_or_default() {
            "UserMessage" => self.ask(get(item, "content")),
            "McpToolCall" => self.mcp_ended(id, item, failed)?,
            "DynamicToolCall" => {
                self.ended(
                    id,
                    field(item, "tool").map(|tool| qualified(field(item, "namespace"), tool)),
                    &Value::Null,
                    failed,
                )?;
            }
            // The user's own `!command` is no call of the model's.
            "CommandExecution" if get(item, "source") != "user_shell" => {
                self.ended(id, Some("exec_command".to_owned()), &Value::Null, failed)?;
            }
            "FileChange" => self.ended(id, Some("apply_patch".to_owned()), &Value::Null, failed)?,
            "ImageView" if is_from_script => self.script_call_ended(id, "view_image", failed),
            "WebSearch" if is_from_script => self.script_call_ended(id, "web_search", failed),
            _ => {}
        }
        Ok(())
    }

    fn ask(&mut self, content: &Value) {
        self.has_request_events = true;
        self.unconfirmed = None;
        // Some builds write both the old event and the new one.
        let is_repeat =
            |request: &str| text::typed(request).is_some_and(|typed| self.draft.just_asked(typed));
        if let Some(request) = text::request(content).filter(|request| !is_repeat(request)) {
            text::ask_text(request, &mut self.draft);
        }
    }

    fn mcp_ended(&mut self, id: Option<&str>, call: &Value, failed: bool) -> Result<(), String> {
        let name = field(call, "tool").map(|tool| mcp_name(field(call, "server"), tool));
        let arguments = get(call, "arguments");
        // The model's item has the name as Codex respelt it for the API. Codex's own tools for MCP
        // resources end with this event too, and keep their names.
        let is_respelt = id
            .and_then(|id| self.draft.tool_of(id))
            .is_some_and(|logged| logged.contains("__"));
        if let Some(name) = name.clone().filter(|_| is_respelt) {
            self.draft.respell(ToolCall {
                arguments,
                ..ToolCall::new(name, id)
            });
        }
        self.ended(id, name, arguments, failed)
    }

    /// Takes in the end of a call, which may be its only record.
    fn ended(
        &mut self,
        id: Option<&str>,
        name: Option<String>,
        arguments: &Value,
        failed: bool,
    ) -> Result<(), String> {
        if !id.is_some_and(|id| self.draft.knows(id)) {
            self.draft.call(ToolCall {
                arguments,
                failed,
                is_alone: true,
                ..ToolCall::new(name.ok_or(NAMELESS_CALL)?, id)
            });
        } else if failed {
            self.draft.fail(id);
        }
        Ok(())
    }

    /// Like [`Self::ended`], for an event that is a call's only record when a script made the call.
    fn script_call_ended(&mut self, id: Option<&str>, name: &str, failed: bool) {
        if self.has_scripts && !id.is_some_and(|id| self.draft.knows(id)) {
            self.draft.call(ToolCall {
                failed,
                is_alone: true,
                ..ToolCall::new(name, id)
            });
        } else if failed {
            self.draft.fail(id);
        }
    }

    pub(in crate::read) fn finish(mut self) -> Transcript {
        if let Some(request) = self.unconfirmed {
            text::ask_text(request, &mut self.draft);
        }
        self.draft.finish()
    }
}

/// The milliseconds since 1970 with which a UUID of version 7 starts.
fn time_of_id(id: &str) -> Option<u64> {
    let (high, rest) = id.split_once('-')?;
    let (low, _) = rest
        .split_once("-7")
        .filter(|(low, _)| (high.len(), low.len()) == (8, 4))?;
    Some(u64::from_str_radix(high, 16).ok()? << 16 | u64::from_str_radix(low, 16).ok()?)
}

fn is_error(result: &Value) -> bool {
    get(result, "isError") == true || get(result, "is_error") == true
}
