//! Claude Code sessions: `user` and `assistant` lines around an Anthropic message, one block to a line.
//!
//! Qwen Code writes the same lines around Gemini's messages.

use std::sync::Arc;
use std::time::SystemTime;

use hashbrown::HashMap;
use parking_lot::Mutex;
use serde_json::Value;
use toolcue_cooccur::Transcript;
use xxhash_rust::xxh3::xxh3_64;

use crate::read::draft::Draft;
use crate::read::fields::{field, get, list};
use crate::read::messages::parts::{Part, has_failed_status};
use crate::read::messages::{Message, Role, text};
use crate::read::wrappers;
use crate::times;

/// The name under which each session's first call was first read.
///
/// Resuming copies a session into a new file under a new id. With its old name, the copy counts once.
#[derive(Clone, Default)]
pub(in crate::read) struct Originals(Arc<Mutex<HashMap<u64, String>>>);

#[derive(Default)]
pub(in crate::read) struct ClaudeCode {
    sequences: Vec<Sequence>,
    by_name: HashMap<String, usize>,
    name_bytes: usize,
    /// By the hash of a line's `uuid`.
    by_line: HashMap<u64, usize>,
}

/// The main conversation of a session, or one subagent's.
#[derive(Default)]
struct Sequence {
    draft: Draft,
    /// The model reply that the open step came from.
    reply: Option<String>,
    first_call: Option<u64>,
    /// A slash command and its time. It starts a turn only if the model answers it, and not the host.
    command: Option<Box<(String, Option<SystemTime>)>>,
}

pub(in crate::read) fn is_record(record: &Value) -> bool {
    let has = |key| !get(record, key).is_null();
    match field(record, "type") {
        Some("user" | "assistant") => has("message"),
        Some("system") => has("subtype") || has("sessionId"),
        Some("summary" | "file-history-snapshot" | "queue-operation") => true,
        Some(_) => record.get("parentUuid").is_some(),
        None => false,
    }
}

impl ClaudeCode {
    pub(in crate::read) fn bytes(&self) -> usize {
        let of = |sequence: &Sequence| {
            let command = sequence.command.as_ref().map_or(0, |command| command.0.len());
            sequence.draft.bytes() + command + sequence.reply.as_ref().map_or(0, String::len)
        };
        self.sequences.iter().map(of).sum::<usize>() + self.name_bytes + 48 * self.by_line.len()
    }

    pub(in crate::read) fn take(&mut self, line: &Value) -> Result<(), String> {
        let hash = |key| field(line, key).map(|uuid| xxh3_64(uuid.as_bytes()));
        let sequence_of = |key| hash(key).and_then(|uuid| self.by_line.get(&uuid).copied());
        let (repeated, parent) = (sequence_of("uuid"), sequence_of("parentUuid"));
        let position = self.sequence(line, repeated.or(parent));
        self.by_line.extend(hash("uuid").map(|uuid| (uuid, position)));

        let sequence = &mut self.sequences[position];
        sequence.draft.now = times::from_json(get(line, "timestamp"));
        let is_new = repeated != Some(position);
        if get(get(line, "message"), "parts").is_array() {
            return if is_new { sequence.take_qwen(line) } else { Ok(()) };
        }
        match field(line, "type") {
            Some("user") if is_new => sequence.user(line)?,
            Some("attachment") if is_new => sequence.attachment(get(line, "attachment")),
            Some("system") if text::is_local_output(get(line, "content")) => sequence.command = None,
            Some("assistant") => sequence.reply(line)?,
            _ => {}
        }
        Ok(())
    }

    /// The sequence that a line belongs to. `linked` is that of its parent or of its earlier copy.
    fn sequence(&mut self, line: &Value, linked: Option<usize>) -> usize {
        let session = field(line, "sessionId")
            .or_else(|| field(line, "session_id"))
            .unwrap_or_default();
        let is_sidechain = get(line, "isSidechain") == true;
        let agent = field(line, "agentId")
            .filter(|_| is_sidechain)
            .or_else(|| field(line, "parent_tool_use_id"));
        let (name, continued) = match (agent, linked) {
            (Some(agent), _) => (format!("{session}/{agent}"), None),
            // Older builds give a subagent no id: it goes by its first line.
            (None, Some(linked)) if is_sidechain => return linked,
            (None, None) if is_sidechain => (
                format!("{session}/{}", field(line, "uuid").unwrap_or("sidechain")),
                None,
            ),
            (None, _) => (session.to_owned(), linked),
        };
        if let Some(&position) = self.by_name.get(&name) {
            return position;
        }
        let position = continued.unwrap_or_else(|| {
            let mut sequence = Sequence::default();
            sequence.draft.wrappers = wrappers::CLAUDE_CODE;
            sequence.draft.name = (!session.is_empty()).then(|| name.clone());
            self.sequences.push(sequence);
            self.sequences.len() - 1
        });
        self.name_bytes += 96 + name.len();
        self.by_name.insert(name, position);
        position
    }

    pub(in crate::read) fn finish(self, originals: &Originals) -> impl Iterator<Item = Transcript> {
        self.sequences.into_iter().map(
            |Sequence {
                 mut draft,
                 first_call,
                 ..
             }| {
                if let (Some(call), Some(name)) = (first_call, &mut draft.name) {
                    *name = originals
                        .0
                        .lock()
                        .entry(call)
                        .or_insert_with(|| name.clone())
                        .clone();
                }
                let mut session = draft.finish();
                session.may_be_copy = first_call.is_some();
                session
            },
        )
    }
}

impl Sequence {
    fn user(&mut self, line: &Value) -> Result<(), String> {
        if get(line, "isMeta") == true || get(line, "isCompactSummary") == true {
            return Ok(());
        }
        let message = Message::with_role(Role::User, get(line, "message"));
        if let Some(command) =
            text::slash_command(message.content).filter(|_| text::request(message.content).is_none())
        {
            self.command = Some(Box::new((command, self.draft.now)));
        } else if self.command.is_some()
            && (text::is_local_output(message.content)
                || text::request(message.content).is_some_and(|request| !request.is_empty()))
        {
            self.command = None;
        }
        message.add_to(&mut self.draft)
    }

    /// A prompt that is typed while a call runs reaches the model as an attachment.
    fn attachment(&mut self, attachment: &Value) {
        let is_typed = get(attachment, "type") == "queued_command"
            && field(attachment, "commandMode").is_none_or(|mode| mode == "prompt")
            && field(get(attachment, "origin"), "kind").is_none_or(|origin| origin == "human")
            && get(attachment, "isMeta") != true;
        let prompt = get(attachment, "prompt");
        if is_typed
            && let Some(request) = text::request(prompt).or_else(|| text::slash_command(prompt))
            && let Some(typed) =
                text::typed(&request).filter(|typed| !typed.is_empty() && !self.draft.just_asked(typed))
        {
            self.draft.ask_queued(typed);
        }
    }

    fn take_qwen(&mut self, line: &Value) -> Result<(), String> {
        self.draft.wrappers = wrappers::QWEN_CODE;
        let role = match (field(line, "type"), field(line, "subtype")) {
            // A branch starts with a copy of the session that it came from.
            _ if get(line, "forkedFrom").is_object() => Role::Other,
            (Some("user"), None | Some("mid_turn_user_message" | "cron")) => Role::User,
            (Some("assistant"), _) => Role::Assistant,
            (Some("tool_result"), _) => Role::Tool,
            _ => Role::Other,
        };
        let (mut message, result) = (
            Message::with_role(role, get(line, "message")),
            get(line, "toolCallResult"),
        );
        let displayed = get(get(line, "systemPayload"), "displayText");
        if role == Role::User && displayed.as_str().is_some_and(|text| !text.is_empty()) {
            message.content = displayed;
        }
        if has_failed_status(result) {
            self.draft.fail(field(result, "callId"));
        }
        message.add_to(&mut self.draft)
    }

    fn reply(&mut self, line: &Value) -> Result<(), String> {
        if let Some((command, typed_at)) = self.command.take().map(|command| *command) {
            let now = std::mem::replace(&mut self.draft.now, typed_at);
            self.draft.ask_queued(&command);
            self.draft.now = now;
        }
        let reply = field(get(line, "message"), "id").or_else(|| field(line, "requestId"));
        let mut continues = reply.is_some() && reply == self.reply.as_deref();
        for block in list(get(get(line, "message"), "content")) {
            let id = field(block, "id");
            if id.is_some_and(|id| self.draft.knows(id)) {
                continue;
            }
            if get(block, "type") == "tool_use" && !continues {
                self.draft.end_step();
                self.reply = reply.map(str::to_owned);
                continues = true;
            }
            if let (None, Some(id), Some(uuid)) = (self.first_call, id, field(line, "uuid")) {
                self.first_call = Some(xxh3_64(
                    format!("{id} {uuid} {}", get(line, "timestamp")).as_bytes(),
                ));
            }
            Part::of(block)?.add_to(&mut self.draft);
        }
        Ok(())
    }
}
