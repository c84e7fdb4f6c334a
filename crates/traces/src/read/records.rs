//! Which format is this JSON record in? Each is judged alone, so a damaged first line costs nothing.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;
use toolcue_cooccur::Transcript;

use super::claude_code::{self, ClaudeCode, Originals};
use super::codex::{self, Codex};
use super::draft::Draft;
use super::messages;
use super::otel::{self, Spans};
use super::output::{Halt, Output};
use super::rows::{self, Rows};
use crate::error::json_fault;
use crate::line::Line;

/// Where a record is. `position` tells apart the records that start on one line.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) line: u64,
    pub(super) position: u64,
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
    spans: Spans,
    rows: Rows,
    /// Messages that stand one to a line.
    loose: Draft,
    has_session_lines: bool,
    has_events: bool,
}

impl Records {
    pub(super) fn has_session_lines(&self) -> bool {
        self.has_session_lines
    }

    pub(super) fn take(&mut self, record: &Value, place: Place, output: &mut Output) -> Result<(), Halt> {
        let outcome = if record.get("turns").is_some() || record.get("pair").is_some() {
            output.recognised()?;
            self.has_session_lines = true;
            match Line::deserialize(record).map_err(|error| json_fault(&error)).and_then(Line::into_entry) {
                Ok(entry) => return output.entry(entry, place),
                Err(reason) => Err(reason),
            }
        } else if claude_code::is_record(record) {
            self.has_events = true;
            self.claude_code.take(record)
        } else if codex::is_record(record) {
            self.has_events = true;
            self.codex.take(record)
        } else if otel::is_record(record) {
            self.spans.take(record)
        } else if messages::is_message(record) {
            self.has_events = true;
            self.loose.name = self.loose.name.take().or_else(|| messages::session_name(record));
            messages::take(record, None, &mut self.loose)
        } else if let Some(conversation) = messages::conversation(record) {
            output.recognised()?;
            match conversation {
                Ok(transcript) => return emit(transcript, place, output),
                Err(reason) => Err(reason),
            }
        } else if rows::is_record(record) {
            self.rows.take(record, place.line)
        } else if let Some(list) = record.as_array() {
            return (1..).zip(list).try_for_each(|(index, record): (u64, _)| {
                let position = place.position.wrapping_mul(1 << 32).wrapping_add(index);
                self.take(record, Place { position, ..place }, output)
            });
        } else if self.has_events && record["type"].is_string() {
            // Agents add kinds of bookkeeping lines with every release.
            Ok(())
        } else {
            return output.foreign(place.line);
        };
        output.recognised()?;
        outcome.or_else(|reason| output.damaged(place.line, reason))
    }

    pub(super) fn finish(self, originals: &Originals, output: &mut Output) -> Result<(), Halt> {
        for (number, transcript) in self.claude_code.finish(originals).enumerate() {
            emit(transcript, format_args!("sequence {number}"), output)?;
        }
        emit(self.codex.finish(), "rollout", output)?;
        emit(self.loose.finish(), "messages", output)?;
        self.spans.finish(|transcript| output.entry(transcript, "spans"))?;
        self.rows.finish(output)
    }
}

fn emit(transcript: Transcript, place: impl fmt::Display, output: &mut Output) -> Result<(), Halt> {
    if transcript.turns.is_empty() { Ok(()) } else { output.entry(transcript, place) }
}
