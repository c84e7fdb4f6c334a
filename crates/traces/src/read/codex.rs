//! Codex rollouts: `{timestamp, type, payload}` lines that hold Responses items and the CLI's own events.

use serde_json::Value;
use toolcue_cooccur::Transcript;

use super::draft::Draft;
use super::messages::{self, NAMELESS_CALL};
use super::text::{self, field, is_set, qualified};
use crate::times;

#[derive(Default)]
pub(super) struct Codex {
    draft: Draft,
    /// The latest user item. It stands in for the request in rollouts that keep no events.
    unconfirmed: Option<String>,
    has_request_events: bool,
}

pub(super) fn is_record(record: &Value) -> bool {
    let is_enveloped = record["payload"].is_object()
        && matches!(
            field(record, "type"),
            Some("session_meta" | "response_item" | "event_msg" | "turn_context" | "compacted")
        );
    // The earliest rollouts are bare items, between a header and state lines.
    let is_header = ["id", "timestamp", "instructions"].iter().all(|key| record.get(key).is_some());
    is_enveloped || record["record_type"] == "state" || (is_header && record.get("output").is_none())
}

impl Codex {
    pub(super) fn take(&mut self, line: &Value) -> Result<(), String> {
        let payload = &line["payload"];
        let kind = field(payload, "type").unwrap_or_default();
        self.draft.now = times::from_json(&line["timestamp"]);
        match field(line, "type") {
            // A fork repeats its parent's `session_meta` after its own.
            Some("session_meta") if self.draft.name.is_none() => self.draft.name = text::id(&payload["id"]),
            Some("response_item") if payload["role"] == "user" => {
                let request = text::request(&payload["content"]).filter(|_| !self.has_request_events);
                self.unconfirmed = request.or(self.unconfirmed.take());
            }
            Some("response_item") => {
                if let Some(request) = self.unconfirmed.take_if(|_| payload["role"] != "developer") {
                    self.draft.ask(request);
                }
                messages::item(kind, payload, &mut self.draft)?;
            }
            Some("event_msg") => self.event(kind, payload)?,
            _ => {}
        }
        Ok(())
    }

    fn event(&mut self, kind: &str, event: &Value) -> Result<(), String> {
        let id = field(event, "call_id");
        match kind {
            "user_message" => self.ask(&event["message"]),
            "mcp_tool_call_end" => {
                let result = &event["result"];
                let failed = result.get("Err").is_some() || is_error(&result["Ok"]);
                self.ended(id, Some(mcp_name(&event["invocation"])), failed)?;
            }
            "exec_command_end" => self.ended(id, None, is_set(&event["exit_code"]))?,
            "patch_apply_end" => self.ended(id, None, event["success"] == false)?,
            "item_completed" => self.completed(&event["item"])?,
            _ => {}
        }
        Ok(())
    }

    fn completed(&mut self, item: &Value) -> Result<(), String> {
        let tool = match field(item, "type").unwrap_or_default() {
            "UserMessage" => {
                self.ask(&item["content"]);
                return Ok(());
            }
            "McpToolCall" => mcp_name(item),
            "DynamicToolCall" => field(item, "tool").map(|tool| qualified(field(item, "namespace"), tool)),
            // The user's own `!command` is no call of the model's.
            "CommandExecution" if item["source"] != "user_shell" => Some("exec_command".to_owned()),
            "FileChange" => Some("apply_patch".to_owned()),
            _ => return Ok(()),
        };
        let failed = matches!(field(item, "status"), Some("failed" | "declined"))
            || item["success"] == false
            || is_set(&item["error"])
            || is_set(&item["exit_code"])
            || is_error(&item["result"]);
        self.ended(field(item, "id"), Some(tool), failed)
    }

    fn ask(&mut self, content: &Value) {
        self.has_request_events = true;
        self.unconfirmed = None;
        // Some builds write both the old event and the new one.
        if let Some(request) = text::request(content).filter(|request| !self.draft.just_asked(request)) {
            self.draft.ask(request);
        }
    }

    /// Takes in the end of a call. With a `name`, the event may be the call's only record.
    fn ended(&mut self, id: Option<&str>, name: Option<Option<String>>, failed: bool) -> Result<(), String> {
        match name {
            Some(name) if !id.is_some_and(|id| self.draft.knows(id)) => {
                self.draft.lone_call(name.ok_or(NAMELESS_CALL)?, id, failed);
            }
            _ if failed => self.draft.fail(id),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Transcript {
        if let Some(request) = self.unconfirmed {
            self.draft.ask(request);
        }
        self.draft.finish()
    }
}

fn mcp_name(call: &Value) -> Option<String> {
    Some(format!("mcp__{}", qualified(field(call, "server"), field(call, "tool")?)))
}

fn is_error(result: &Value) -> bool {
    result["isError"] == true || result["is_error"] == true
}
