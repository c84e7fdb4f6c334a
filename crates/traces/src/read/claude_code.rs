//! Claude Code sessions: `user` and `assistant` lines around an Anthropic message, one block to a line.

use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;
use serde_json::Value;
use toolcue_cooccur::Transcript;
use xxhash_rust::xxh3::xxh3_64;

use super::draft::Draft;
use super::messages;
use super::text::{field, list};
use crate::times;

/// The name under which each session's first call was first read.
///
/// Resuming copies a session into a new file under a new id. With its old name, the copy counts once.
#[derive(Clone, Default)]
pub(super) struct Originals(Arc<Mutex<HashMap<u64, String>>>);

#[derive(Default)]
pub(super) struct ClaudeCode {
    sequences: Vec<Sequence>,
    by_name: HashMap<String, usize>,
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
}

pub(super) fn is_record(record: &Value) -> bool {
    let has = |key| record.get(key).is_some();
    match field(record, "type") {
        Some("user" | "assistant") => has("message"),
        Some("system") => has("subtype") || has("sessionId"),
        Some("summary" | "file-history-snapshot" | "queue-operation") => true,
        Some(_) => has("parentUuid") || (has("sessionId") && !has("role") && !has("tool")),
        None => false,
    }
}

impl ClaudeCode {
    pub(super) fn take(&mut self, line: &Value) -> Result<(), String> {
        let hash = |key| field(line, key).map(|uuid| xxh3_64(uuid.as_bytes()));
        let sequence_of = |key| hash(key).and_then(|uuid| self.by_line.get(&uuid).copied());
        let (repeated, parent) = (sequence_of("uuid"), sequence_of("parentUuid"));
        let position = self.sequence(line, repeated.or(parent));
        self.by_line.extend(hash("uuid").map(|uuid| (uuid, position)));

        let sequence = &mut self.sequences[position];
        sequence.draft.now = times::from_json(&line["timestamp"]);
        let content = &line["message"]["content"];
        let is_note = line["isMeta"] == true || line["isCompactSummary"] == true;
        match field(line, "type") {
            Some("user") if !is_note && repeated != Some(position) => {
                messages::user(content, &mut sequence.draft)
            }
            Some("assistant") => return sequence.reply(line),
            _ => {}
        }
        Ok(())
    }

    /// The sequence that a line belongs to. `linked` is that of its parent or of its earlier copy.
    fn sequence(&mut self, line: &Value, linked: Option<usize>) -> usize {
        let session = field(line, "sessionId").or_else(|| field(line, "session_id")).unwrap_or_default();
        let is_sidechain = line["isSidechain"] == true;
        let agent =
            field(line, "agentId").filter(|_| is_sidechain).or_else(|| field(line, "parent_tool_use_id"));
        let (name, continued) = match (agent, linked) {
            (Some(agent), _) => (format!("{session}/{agent}"), None),
            // Older builds give a subagent no id: it goes by its first line.
            (None, Some(linked)) if is_sidechain => return linked,
            (None, None) if is_sidechain => {
                (format!("{session}/{}", field(line, "uuid").unwrap_or("sidechain")), None)
            }
            (None, _) => (session.to_owned(), linked),
        };
        if let Some(&position) = self.by_name.get(&name) {
            return position;
        }
        let position = continued.unwrap_or_else(|| {
            let mut sequence = Sequence::default();
            sequence.draft.name = (!session.is_empty()).then(|| name.clone());
            self.sequences.push(sequence);
            self.sequences.len() - 1
        });
        self.by_name.insert(name, position);
        position
    }

    pub(super) fn finish(self, originals: &Originals) -> impl Iterator<Item = Transcript> {
        self.sequences.into_iter().map(|Sequence { mut draft, first_call, .. }| {
            if let (Some(call), Some(name)) = (first_call, &mut draft.name) {
                *name = originals.0.lock().entry(call).or_insert_with(|| name.clone()).clone();
            }
            draft.finish()
        })
    }
}

impl Sequence {
    fn reply(&mut self, line: &Value) -> Result<(), String> {
        let reply = field(&line["message"], "id").or_else(|| field(line, "requestId"));
        let mut continues = reply.is_some() && reply == self.reply.as_deref();
        for block in list(&line["message"]["content"]) {
            let id = field(block, "id");
            if id.is_some_and(|id| self.draft.knows(id)) {
                continue;
            }
            if block["type"] == "tool_use" && !continues {
                self.draft.end_step();
                self.reply = reply.map(str::to_owned);
                continues = true;
            }
            if let (None, Some(id), Some(uuid)) = (self.first_call, id, field(line, "uuid")) {
                self.first_call = Some(xxh3_64(format!("{id} {uuid} {}", line["timestamp"]).as_bytes()));
            }
            messages::block(block, &mut self.draft)?;
        }
        Ok(())
    }
}
