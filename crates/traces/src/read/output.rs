//! Where a format's reader puts what it finds, and what a damaged line then means.

use std::fmt::{Display, Write};

use toolcue_cooccur::Entry;

use super::fingerprint::Fingerprints;
use super::{LogItem, MAX_HELD_BYTES, ReadSummary, Source, Visit};
use crate::{LogError, Skipped, Warning};

/// A file is given up on if this many records pass before the first that belongs to a log.
const MAX_FAULTS_BEFORE_A_RECORD: usize = 1_000;
/// Multi-agent frameworks can give every agent a role of its own.
const MAX_DOUBTS: usize = 5;

/// Why reading ended early.
pub(super) enum Halt {
    /// The caller has seen enough.
    Stopped,
    Failed(LogError),
}

impl Halt {
    pub(super) fn settle(outcome: Result<(), Self>) -> Result<(), LogError> {
        match outcome {
            Err(Self::Failed(error)) => Err(error),
            _ => Ok(()),
        }
    }
}

impl From<LogError> for Halt {
    fn from(error: LogError) -> Self {
        Self::Failed(error)
    }
}

pub(super) struct Output<'a> {
    pub(super) source: Source<'a>,
    strict: bool,
    summary: &'a mut ReadSummary,
    visit: Visit<'a>,
    /// What the first record that was understood looked like.
    format: Option<&'static str>,
    has_calls: bool,
    has_foreign_records: bool,
    doubts: Vec<String>,
    fingerprints: Fingerprints,
    /// Faults wait here until the file proves to be a log, so that any other file costs one message.
    held: Vec<(u64, String)>,
}

impl<'a> Output<'a> {
    pub(super) fn new(
        source: Source<'a>,
        strict: bool,
        summary: &'a mut ReadSummary,
        visit: Visit<'a>,
    ) -> Self {
        Self {
            source,
            strict,
            summary,
            visit,
            format: None,
            has_calls: false,
            has_foreign_records: false,
            doubts: Vec::new(),
            fingerprints: Fingerprints::default(),
            held: Vec::new(),
        }
    }

    /// Notes that the file is in a known format.
    pub(super) fn recognised(&mut self, format: &'static str) -> Result<(), Halt> {
        if self.format.is_some() {
            return Ok(());
        }
        self.format = Some(format);
        std::mem::take(&mut self.held)
            .into_iter()
            .try_for_each(|(line, reason)| self.damaged(line, reason))
    }

    /// Hands over an entry. `place` must stay the same when the file grows.
    pub(super) fn entry(&mut self, entry: impl Into<Entry>, place: impl Display) -> Result<(), Halt> {
        self.saved(entry.into(), place, None)
    }

    /// Like [`Self::entry`], for a conversation of so many `messages` that a later line may repeat.
    pub(super) fn saved(
        &mut self,
        mut entry: Entry,
        place: impl Display,
        messages: Option<usize>,
    ) -> Result<(), Halt> {
        let mut origin = String::with_capacity(self.source.identity.len() + 16);
        origin.push_str(self.source.identity);
        _ = write!(origin, ":{place}");
        let marks = (Some(origin), Some(self.fingerprints.next(&entry, messages)));
        match &mut entry {
            Entry::Session(transcript) => (transcript.origin, transcript.fingerprint) = marks,
            Entry::Pair(pair) => (pair.origin, pair.fingerprint) = marks,
            _ => {}
        }
        self.has_calls |=
            !matches!(&entry, Entry::Session(transcript) if transcript.calls().next().is_none());
        self.summary.entries += 1;
        self.hand_over(LogItem::Entry(entry))
    }

    pub(super) fn damaged(&mut self, line: u64, reason: String) -> Result<(), Halt> {
        if self.format.is_none() {
            self.held.push((line, reason));
            return if self.held.len() < MAX_FAULTS_BEFORE_A_RECORD {
                Ok(())
            } else {
                self.finish()
            };
        }
        let origin = self.source.shown.to_owned();
        if self.strict {
            return Err(LogError::Damaged { origin, line, reason }.into());
        }
        self.summary.skipped_lines += 1;
        self.fingerprints.skip();
        self.hand_over(LogItem::Skipped(Skipped {
            origin,
            line: Some(line),
            reason,
        }))
    }

    /// Reports a well-formed record that belongs to no known format.
    pub(super) fn foreign(&mut self, line: u64) -> Result<(), Halt> {
        self.has_foreign_records = true;
        self.damaged(line, "not a session, message, span or tool call".to_owned())
    }

    /// Notes a record that only says what kind it is. Agents add kinds of bookkeeping lines with every release.
    pub(super) fn bookkeeping(&mut self) {
        self.has_foreign_records = true;
    }

    /// Gives each warning once for a file.
    pub(super) fn doubt(&mut self, message: String) -> Result<(), Halt> {
        if self.doubts.len() == MAX_DOUBTS || self.doubts.contains(&message) {
            return Ok(());
        }
        self.doubts.push(message.clone());
        self.warn(message)
    }

    /// Refuses the file if its unfinished sessions take this much memory.
    pub(super) fn hold(&self, bytes: usize) -> Result<(), Halt> {
        if bytes <= MAX_HELD_BYTES {
            return Ok(());
        }
        Err(self.too_large(format!(
            "its sessions need more than the limit of {} MiB of memory",
            MAX_HELD_BYTES >> 20
        )))
    }

    pub(super) fn warn(&mut self, message: String) -> Result<(), Halt> {
        self.hand_over(LogItem::Warning(Warning {
            origin: self.source.shown.to_owned(),
            message,
        }))
    }

    pub(super) fn not_a_log(&self, reason: impl Into<String>) -> Halt {
        LogError::NotALog {
            origin: self.source.shown.to_owned(),
            reason: reason.into(),
        }
        .into()
    }

    pub(super) fn too_large(&self, reason: String) -> Halt {
        LogError::TooLarge {
            origin: self.source.shown.to_owned(),
            reason,
        }
        .into()
    }

    pub(super) fn finish(&mut self) -> Result<(), Halt> {
        if self.format.is_none() && self.has_foreign_records {
            return Err(self.not_a_log("its JSON holds no sessions, messages, spans or tool calls"));
        }
        let Some((line, reason)) = self.held.first().cloned() else {
            self.summary.files += 1;
            return match self.format {
                _ if self.has_calls => Ok(()),
                Some(format) => self.warn(format!("no tool call was found; it looks like {format}")),
                None => self.warn("no tool call was found; it is empty".to_owned()),
            };
        };
        let origin = self.source.shown.to_owned();
        Err(LogError::Damaged { origin, line, reason }.into())
    }

    fn hand_over(&mut self, item: LogItem) -> Result<(), Halt> {
        if (self.visit)(item).is_break() {
            Err(Halt::Stopped)
        } else {
            Ok(())
        }
    }
}
