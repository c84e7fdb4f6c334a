//! Copilot CLI, Gemini CLI and pi: a header that names the session, and then its messages as events.

use std::time::SystemTime;

use hashbrown::HashSet;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::sessions::Sessions;
use crate::read::draft::{Draft, ToolCall};
use crate::read::fields::{field, first, get, list};
use crate::read::messages::parts::listed_call;
use crate::read::messages::{self, Message, Role};
use crate::read::table::rows;
use crate::times;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::read) enum Host {
    CopilotCli,
    GeminiCli,
    Pi,
}

impl Host {
    pub(in crate::read) fn format(self) -> &'static str {
        match self {
            Self::CopilotCli => "a Copilot CLI session",
            Self::GeminiCli => "a Gemini CLI session",
            Self::Pi => "a pi or OpenClaw session",
        }
    }
}

#[derive(Default)]
pub(in crate::read) struct Events {
    host: Option<Host>,
    /// From the latest header.
    session: Option<String>,
    /// When that session was forked from another, whose events it starts with.
    forked_at: Option<SystemTime>,
    pub(in crate::read) sessions: Sessions,
    /// The hashes of Gemini CLI's message ids. It writes a message again each time that it changes.
    seen: HashSet<u64>,
}

impl Events {
    /// The host that wrote this record, if it is one of these.
    pub(in crate::read) fn host_of(&self, record: &Value) -> Option<Host> {
        if !get(record, "role").is_null() {
            return None;
        }
        match field(record, "type") {
            Some("session") if get(record, "id").is_string() && get(record, "cwd").is_string() => {
                Some(Host::Pi)
            }
            Some(kind) if is_pi_entry(kind, record) => Some(Host::Pi),
            Some("user" | "gemini") if get(record, "id").is_string() && get(record, "message").is_null() => {
                record.get("content").map(|_| Host::GeminiCli)
            }
            Some(kind) if get(record, "data").is_object() && !rows::is_record(record) => {
                let is_copilot = matches!(kind, "session.start" | "user.message" | "assistant.message")
                    || kind.starts_with("tool.execution_");
                is_copilot.then_some(Host::CopilotCli)
            }
            Some(_) => None,
            None if get(record, "projectHash").is_string() => Some(Host::GeminiCli),
            None => self
                .host
                .filter(|_| !first(record, &["$set", "$rewindTo"]).is_null()),
        }
    }

    pub(in crate::read) fn bytes(&self) -> usize {
        self.sessions.bytes() + 32 * self.seen.len()
    }

    pub(in crate::read) fn take(&mut self, host: Host, record: &Value) -> Result<(), String> {
        self.host = Some(host);
        match host {
            Host::CopilotCli => self.take_copilot(record),
            Host::GeminiCli => self.take_gemini(record),
            Host::Pi => self.take_pi(record),
        }
    }

    fn take_pi(&mut self, record: &Value) -> Result<(), String> {
        let at = time(record);
        if get(record, "type") == "session" {
            self.session = field(record, "id").map(str::to_owned);
            self.forked_at = at.filter(|_| field(record, "parentSession").is_some());
            return Ok(());
        }
        if at.is_some() && at < self.forked_at {
            return Ok(());
        }
        messages::take(get(record, "message"), at, self.draft(None, at))
    }

    fn take_copilot(&mut self, record: &Value) -> Result<(), String> {
        let (kind, data) = (field(record, "type").unwrap_or_default(), get(record, "data"));
        if kind == "session.start" {
            self.session = field(data, "sessionId").map(str::to_owned);
        }
        let agent = field(record, "agentId").or_else(|| field(data, "parentToolCallId"));
        let (draft, id) = (self.draft(agent, time(record)), field(data, "toolCallId"));
        let is_injected = get(data, "isAutopilotContinuation") == true
            || field(data, "source").is_some_and(|source| source.starts_with("skill") || source == "system");
        match kind {
            "user.message" if !is_injected => Message::with_role(Role::User, data).add_to(draft)?,
            "assistant.message" => Message::with_role(Role::Assistant, data).add_to(draft)?,
            "tool.execution_start" if !id.is_some_and(|id| draft.knows(id)) => draft.call(listed_call(data)?),
            "tool.execution_start" if field(data, "mcpToolName").is_some() => {
                draft.respell(listed_call(data)?)
            }
            "tool.execution_complete" => {
                draft.end_step();
                if get(data, "success") == false {
                    draft.fail(id);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn take_gemini(&mut self, record: &Value) -> Result<(), String> {
        if get(record, "projectHash").is_string() {
            self.session = field(record, "sessionId").map(str::to_owned);
            // Older builds keep the whole session in one document.
            return list(get(record, "messages"))
                .iter()
                .try_for_each(|message| self.take_gemini(message));
        }
        let message_id = format!("{:?} {}", self.session, field(record, "id").unwrap_or_default());
        let is_new = self.seen.insert(xxh3_64(message_id.as_bytes())) || field(record, "id").is_none();
        let draft = self.draft(None, time(record));
        if is_new {
            draft.end_step();
        }
        if is_new && get(record, "type") == "user" {
            let mut message = Message::with_role(Role::User, record);
            // `content` has the text of the files that the user named as well.
            message.content = first(record, &["displayContent", "content"]);
            return message.add_to(draft);
        }
        for (position, entry) in list(get(record, "toolCalls")).iter().enumerate() {
            let call = listed_call(entry)?;
            let id = format!(
                "{message_id} {position} {}",
                field(entry, "id").unwrap_or_default()
            );
            if !draft.knows(&id) {
                draft.call(ToolCall {
                    id: Some(&id),
                    ..call
                });
            } else if call.failed {
                draft.fail(Some(&id));
            }
        }
        Ok(())
    }

    /// The draft of the current session, or of one of its subagents.
    fn draft(&mut self, agent: Option<&str>, now: Option<SystemTime>) -> &mut Draft {
        self.sessions.draft(self.session.as_deref(), agent, now)
    }
}

/// Claude Code's lines wrap a message too, but each names its session.
fn is_pi_entry(kind: &str, record: &Value) -> bool {
    get(record, "sessionId").is_null()
        && get(get(record, "message"), "role").is_string()
        && (kind == "message" || record.get("parentId").is_some())
}

fn time(record: &Value) -> Option<SystemTime> {
    times::from_json(get(record, "timestamp"))
}
