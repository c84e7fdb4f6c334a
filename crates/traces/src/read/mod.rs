//! Which sessions do these files hold?
//!
//! Bytes are unpacked and decoded, cut into JSON records or table rows, and sorted by [`records`] into one of
//! five families: [`messages`], [`hosts`], [`streams`], [`spans`] and [`table`]. Each of them builds a [`draft::Draft`].

mod compression;
mod context;
mod draft;
mod fields;
mod fingerprint;
mod folders;
mod hosts;
mod json;
mod messages;
mod output;
mod records;
mod running;
mod size;
mod spans;
mod streams;
mod table;
mod wrappers;

use std::fmt;
use std::fs;
use std::io::{self, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use toolcue_catalog::internal::decoded;
use toolcue_cooccur::Entry;

use self::folders::{Log, unpacked_name};
use self::hosts::claude_code::Originals;
pub use self::messages::{read_messages, read_messages_and_warning};
use self::output::{Halt, Output};
use crate::{LogError, Skipped, Warning};

/// The most that one line may hold.
const MAX_LINE_BYTES: usize = 128 << 20;
/// The most that JSON spread over several lines may hold, since it cannot be streamed.
const MAX_DOCUMENT_BYTES: usize = 256 << 20;
/// How much of a file its syntax is judged by.
const HEAD_BYTES: u64 = 256 << 10;
/// The most memory that the unfinished sessions of one file may take, with what storing them adds.
const MAX_HELD_BYTES: usize = 1 << 30;

/// What a [`LogReader`] finds.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum LogItem {
    /// A session or a pair.
    Entry(Entry),
    /// A line or file that was left out.
    Skipped(Skipped),
    /// Something to know about a file that was read, such as that it held no call.
    Warning(Warning),
}

/// How much a [`LogReader`] found.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadSummary {
    /// Files read as logs.
    pub files: u64,
    /// Sessions and pairs.
    pub entries: u64,
    /// Damaged lines that were left out.
    pub skipped_lines: u64,
    /// Files of a folder that were left out.
    pub skipped_files: u64,
}

/// Reads agent logs, detecting the format, encoding and compression of each file.
///
/// Use one reader for all the logs of a run: it knows a resumed Claude Code session by the files that it
/// has read before.
#[derive(Clone, Default)]
pub struct LogReader {
    strict: bool,
    progress: Option<Arc<dyn Fn(u64) + Send + Sync>>,
    originals: Originals,
}

type Visit<'a> = &'a mut dyn FnMut(LogItem) -> ControlFlow<()>;

impl LogReader {
    /// A reader that skips and reports damaged lines.
    pub fn new() -> Self {
        Self::default()
    }

    /// Refuses a file with a damaged line, before any entry of that file is handed over.
    #[must_use]
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Calls `advance` with the size of each further piece of input. See [`LogReader::total_bytes`].
    #[must_use]
    pub fn progress(mut self, advance: impl Fn(u64) + Send + Sync + 'static) -> Self {
        self.progress = Some(Arc::new(advance));
        self
    }

    /// The size of the files that [`LogReader::read_path`] would read. What cannot be read counts as 0.
    #[doc(hidden)]
    pub fn total_bytes(path: impl AsRef<Path>) -> u64 {
        let path = path.as_ref();
        if path.is_dir() {
            folders::logs(path).flatten().map(|log| log.bytes()).sum()
        } else {
            Log::file(path.to_owned()).bytes()
        }
    }

    /// Reads a file, or every log under a folder in the order of their names, until `visit` breaks.
    ///
    /// In a folder, a file that is no log is skipped and reported. So is one that cannot be read, unless
    /// the reader is strict.
    pub fn read_path(
        &self,
        path: impl AsRef<Path>,
        mut visit: impl FnMut(LogItem) -> ControlFlow<()>,
    ) -> Result<ReadSummary, LogError> {
        let (path, mut summary) = (path.as_ref(), ReadSummary::default());
        if !path.is_dir() {
            return Halt::settle(self.file(&Log::file(path.to_owned()), &mut summary, &mut visit))
                .map(|()| summary);
        }
        for found in folders::logs(path) {
            let (file, outcome) = match found {
                Ok(log) => (log.path.clone(), self.file(&log, &mut summary, &mut visit)),
                Err(error) => {
                    let file = error.path().unwrap_or(path).to_owned();
                    let origin = file.display().to_string();
                    (
                        file,
                        Err(LogError::Io {
                            origin,
                            source: error.into(),
                        }
                        .into()),
                    )
                }
            };
            match outcome {
                Ok(()) => {}
                Err(Halt::Stopped) => break,
                Err(Halt::Failed(error)) if self.strict && !matches!(error, LogError::NotALog { .. }) => {
                    return Err(error);
                }
                Err(Halt::Failed(error)) => {
                    summary.skipped_files += 1;
                    if visit(LogItem::Skipped(Skipped::file(
                        &file.display().to_string(),
                        error,
                    )))
                    .is_break()
                    {
                        break;
                    }
                }
            }
        }
        Ok(summary)
    }

    /// Reads one log from a stream, until `visit` breaks.
    ///
    /// `origin` names it in messages. With the line number, it also identifies sessions that have no id.
    pub fn read(
        &self,
        input: impl Read,
        origin: &str,
        mut visit: impl FnMut(LogItem) -> ControlFlow<()>,
    ) -> Result<ReadSummary, LogError> {
        let mut summary = ReadSummary::default();
        let source = Source {
            shown: origin,
            identity: origin,
            session: None,
        };
        Halt::settle(self.stream(input, source, &mut summary, &mut visit)).map(|()| summary)
    }

    fn file(&self, log: &Log, summary: &mut ReadSummary, visit: Visit) -> Result<(), Halt> {
        let (path, session) = (&log.path, log.session());
        let shown = path.display().to_string();
        // A log that has been compressed since it was learned is still the same log.
        let identity = fs::canonicalize(path).map_or_else(
            |_| shown.clone(),
            |path| unpacked_name(&path).display().to_string(),
        );
        let source = Source {
            shown: &shown,
            identity: &identity,
            session: session.as_deref(),
        };
        let open = || log.open().map_err(|error| source.io(error));
        if !(self.strict && path.is_file()) {
            return self.stream(open()?, source, summary, visit);
        }
        // Two passes keep memory flat. The second stops where the first did, in case the file is live.
        let mut checked = 0;
        let mut first = Counted {
            input: open()?,
            advance: |bytes| checked += bytes,
        };
        self.pass(&mut first, source, &mut ReadSummary::default(), &mut |_| {
            ControlFlow::Continue(())
        })?;
        self.pass(&mut self.followed(open()?.take(checked)), source, summary, visit)
    }

    fn stream(
        &self,
        input: impl Read,
        source: Source,
        summary: &mut ReadSummary,
        visit: Visit,
    ) -> Result<(), Halt> {
        let mut input = self.followed(input);
        if !self.strict {
            return self.pass(&mut input, source, summary, visit);
        }
        let mut held = Vec::new();
        self.pass(&mut input, source, summary, &mut |item| {
            held.push(item);
            ControlFlow::Continue(())
        })?;
        if held.into_iter().try_for_each(visit).is_break() {
            Err(Halt::Stopped)
        } else {
            Ok(())
        }
    }

    fn followed(&self, input: impl Read) -> impl Read {
        let advance = |bytes| {
            if let Some(advance) = &self.progress {
                advance(bytes);
            }
        };
        Counted { input, advance }
    }

    fn pass(
        &self,
        input: &mut dyn Read,
        source: Source,
        summary: &mut ReadSummary,
        visit: Visit,
    ) -> Result<(), Halt> {
        let mut text = compression::unpacked(input)
            .and_then(decoded)
            .map_err(|error| source.io(error))?;
        let mut head = Vec::new();
        text.by_ref()
            .take(HEAD_BYTES)
            .read_to_end(&mut head)
            .map_err(|error| source.io(error))?;
        let mut whole = BufReader::with_capacity(1 << 16, head.as_slice().chain(text));
        let mut output = Output::new(source, self.strict, summary, visit);
        match json::layout(&head) {
            _ if head.trim_ascii().is_empty() && (head.len() as u64) < HEAD_BYTES => {}
            Some(layout) => json::read(&mut whole, layout, &self.originals, &mut output)?,
            None => table::read(&mut whole, &mut output)?,
        }
        output.finish()
    }
}

impl fmt::Debug for LogReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LogReader")
            .field("strict", &self.strict)
            .finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
struct Source<'a> {
    /// The path as the user spelt it, for messages.
    shown: &'a str,
    /// A name for the source that is the same from every working directory.
    identity: &'a str,
    /// The session's id, where only the path gives it.
    session: Option<&'a str>,
}

impl Source<'_> {
    fn io(self, source: io::Error) -> Halt {
        let origin = self.shown.to_owned();
        match source.downcast::<compression::Corrupt>() {
            Ok(_) => LogError::Corrupt { origin }.into(),
            Err(source) => LogError::Io { origin, source }.into(),
        }
    }
}

struct Counted<R, F> {
    input: R,
    advance: F,
}

impl<R: Read, F: FnMut(u64)> Read for Counted<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.input.read(buffer)?;
        (self.advance)(bytes as u64);
        Ok(bytes)
    }
}
