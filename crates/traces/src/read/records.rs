//! Which format is this JSON record in? Each is judged alone, so a damaged first line costs nothing.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;
use toolcue_cooccur::Transcript;

use super::draft::Draft;
use super::fields::{field, first, get, list};
use super::hosts::claude_code::{self, ClaudeCode, Originals};
use super::hosts::codex::{self, Codex};
use super::hosts::events::Events;
use super::messages;
use super::output::{Halt, Output};
use super::spans::{self, Spans};
use super::streams::{self, Streams};
use super::table::phases::names_a_tool;
use super::table::rows::{self, Rows};
use crate::error::{excerpt, json_fault};
use crate::line::Line;

pub(super) const SESSION_LINES: &str = "toolcue's session lines";
/// Where a saved run or a page of an API holds a stream's events.
const EVENT_LIST_KEYS: [&str; 5] = ["events", "items", "history", "messages", "trajectory"];
/// Adding up the memory takes a look at every session, and this much text cannot add much to it.
const BYTES_BETWEEN_CHECKS: usize = 4 << 20;
const MESSAGES: &str = "a list of chat messages";

/// Where a record is. `position` tells apart the records that start on one line.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) line: u64,
    pub(super) position: u64,
}

impl Place {
    /// The place of an item of the list that is here, counted from 1.
    fn item(self, number: u64) -> Self {
        Self {
            position: self.position.wrapping_mul(1 << 32).wrapping_add(number),
            ..self
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            0 => write!(f, "{}", self.line),
            position => write!(f, "{}#{position}", self.line),
        }
    }
}

/// The sessions of one file that are still being put together.
#[derive(Default)]
pub(super) struct Records {
    claude_code: ClaudeCode,
    codex: Codex,
    events: Events,
    streams: Streams,
    spans: Spans,
    rows: Rows,
    /// Messages that stand one to a line.
    loose: Draft,
    has_session_lines: bool,
    has_host: bool,
    /// The first type of record that seems to be a call or a result, in a format that is not known.
    unknown_call: Option<String>,
    unchecked_bytes: usize,
}

impl Records {
    /// `session` is the id of events that name none.
    pub(super) fn new(session: Option<&str>) -> Self {
        let mut records = Self::default();
        records.streams.name(session.map(str::to_owned));
        records
    }

    pub(super) fn has_session_lines(&self) -> bool {
        self.has_session_lines
    }

    pub(super) fn take(&mut self, record: &Value, place: Place, output: &mut Output) -> Result<(), Halt> {
        if let Some((format, outcome)) = self.take_part_of_session(record) {
            output.recognised(format)?;
            return outcome.or_else(|reason| output.damaged(place.line, reason));
        }
        if is_session_line(record) {
            output.recognised(SESSION_LINES)?;
            self.has_session_lines = true;
            return match Line::deserialize(record)
                .map_err(|error| json_fault(&error))
                .and_then(Line::into_entry)
            {
                Ok(entry) => output.entry(entry, place),
                Err(reason) => output.damaged(place.line, reason),
            };
        }
        if let Some(threads) = streams::autogen_threads(record) {
            output.recognised("AutoGen's state")?;
            return (1..)
                .zip(threads)
                .try_for_each(|(number, thread)| Self::take_thread(thread, place.item(number), output));
        }
        let events = list(if record.is_array() {
            record
        } else {
            first(record, &EVENT_LIST_KEYS)
        });
        if let Some((format, _)) = events
            .first()
            .filter(|first| !messages::is_message(first))
            .and_then(streams::event)
        {
            output.recognised(format)?;
            // The pages of one conversation belong together.
            return if record.get("next_page_id").is_some() || events.iter().any(streams::holds_events) {
                self.take_all(events, 0, place, output)
            } else {
                Self::take_thread(events, place, output)
            };
        }
        if let Some(conversation) = messages::conversation(record, Draft::default()) {
            let is_atif = get(record, "schema_version")
                .as_str()
                .is_some_and(|version| version.starts_with("ATIF"));
            output.recognised(if is_atif { "an ATIF trajectory" } else { MESSAGES })?;
            match conversation {
                Ok(draft) => emit_messages(draft, place, output)?,
                Err(reason) => output.damaged(place.line, reason)?,
            }
            return self.take_all(list(get(record, "subagent_trajectories")), 0, place, output);
        }
        let kind = field(record, "type");
        if self.has_host && kind.is_some() {
            // A host's progress reports and requests for approval name a tool too.
            Ok(())
        } else if rows::is_record(record) {
            output.recognised("records of one call each")?;
            self.rows
                .take(record, place.line)
                .or_else(|reason| output.damaged(place.line, reason))
        } else if let Some(records) = record.as_array() {
            self.take_all(records, 0, place, output)
        } else if let Some(kind) = kind.filter(|_| !self.has_session_lines) {
            if names_a_tool(kind) && !messages::items::is_about_calls(kind) {
                self.unknown_call.get_or_insert_with(|| excerpt(kind).to_owned());
            }
            output.bookkeeping();
            Ok(())
        } else {
            output.foreign(place.line)
        }
    }

    /// Takes a list of a stream's events that is a whole session, with no id.
    fn take_thread(events: &[Value], place: Place, output: &mut Output) -> Result<(), Halt> {
        let mut streams = Streams::default();
        for event in events {
            if let Err(reason) = streams.take_record(event) {
                output.damaged(place.line, reason)?;
            }
        }
        let mut drafts = streams.sessions.drafts.into_iter();
        drafts.try_for_each(|draft| emit_messages(draft, place, output))
    }

    /// Refuses the file once its sessions take too much memory. `bytes` more of it have been read.
    pub(super) fn check_size(&mut self, bytes: usize, output: &Output) -> Result<(), Halt> {
        self.unchecked_bytes += bytes;
        if self.unchecked_bytes < BYTES_BETWEEN_CHECKS {
            return Ok(());
        }
        self.unchecked_bytes = 0;
        let hosts = self.claude_code.bytes() + self.codex.bytes() + self.events.bytes();
        let others =
            self.streams.sessions.bytes() + self.loose.bytes() + self.spans.bytes() + self.rows.bytes();
        output.hold(hosts + others)
    }

    /// Takes each item of a list as a record. `items_before` came in earlier parts of the same list.
    pub(super) fn take_all(
        &mut self,
        records: &[Value],
        items_before: u64,
        place: Place,
        output: &mut Output,
    ) -> Result<(), Halt> {
        (items_before + 1..)
            .zip(records)
            .try_for_each(|(number, record)| self.take(record, place.item(number), output))
    }

    /// Takes a record of a format in which a session is spread over many, and names that format.
    fn take_part_of_session(&mut self, record: &Value) -> Option<(&'static str, Result<(), String>)> {
        if !record.is_object() || is_session_line(record) {
            return None;
        }
        if let Some(format) = spans::Format::of(record) {
            return Some((format.name(), self.spans.take(record)));
        }
        // A plain message is a stream's only once that stream has started.
        let is_loose = self.streams.sessions.drafts.is_empty() && messages::is_message(record);
        let taken = if let Some((format, event)) = streams::event(record).filter(|_| !is_loose) {
            (format, self.streams.take(event))
        } else if let Some(host) = self.events.host_of(record) {
            (host.format(), self.events.take(host, record))
        } else if claude_code::is_record(record) {
            (
                "a Claude Code or Qwen Code session",
                self.claude_code.take(record),
            )
        } else if codex::is_record(record) {
            ("a Codex rollout", self.codex.take(record))
        } else if messages::is_message(record) {
            self.loose.name = self.loose.name.take().or_else(|| messages::session_name(record));
            return Some((MESSAGES, messages::take(record, None, &mut self.loose)));
        } else if messages::is_goose_header(record) && get(record, "conversation").is_null() {
            self.loose.name = self.loose.name.take().or_else(|| messages::session_name(record));
            return Some(("a goose session", Ok(())));
        } else {
            return None;
        };
        self.has_host = true;
        Some(taken)
    }

    pub(super) fn finish(self, originals: &Originals, output: &mut Output) -> Result<(), Halt> {
        if let Some(kind) = self.unknown_call.filter(|_| !self.has_host) {
            return Err(output.not_a_log(format!("its records of the type {kind:?} are in no known format")));
        }
        for (number, transcript) in self.claude_code.finish(originals).enumerate() {
            emit(transcript, format_args!("sequence {number}"), output)?;
        }
        emit(self.codex.finish(), "rollout", output)?;
        for (number, draft) in self
            .events
            .sessions
            .drafts
            .into_iter()
            .chain(self.streams.sessions.drafts)
            .enumerate()
        {
            emit_messages(draft, format_args!("events {number}"), output)?;
        }
        emit_messages(self.loose, "messages", output)?;
        self.spans.finish(output)?;
        self.rows.finish(output)
    }
}

fn is_session_line(record: &Value) -> bool {
    record
        .as_object()
        .is_some_and(|fields| fields.keys().any(|key| key == "turns" || key == "pair"))
}

fn emit_messages(mut draft: Draft, place: impl fmt::Display, output: &mut Output) -> Result<(), Halt> {
    if let Some(doubt) = draft.doubt.take() {
        output.doubt(doubt)?;
    }
    if draft.messages > 0 && draft.has_call_id && draft.name.is_none() {
        let messages = Some(draft.messages);
        return output.saved(draft.finish().into(), place, messages);
    }
    emit(draft.finish(), place, output)
}

fn emit(transcript: Transcript, place: impl fmt::Display, output: &mut Output) -> Result<(), Halt> {
    if transcript.turns.is_empty() {
        Ok(())
    } else {
        output.entry(transcript, place)
    }
}
