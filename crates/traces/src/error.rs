use std::{fmt, io};

use toolcue_catalog::internal::printable;

/// Why a log could not be read. `origin` is the file, or a word for where the text came from.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields hold")]
pub enum LogError {
    /// The file could not be opened or read.
    #[error(
        "{}: cannot read the log: {source}; check the path and its permissions",
        printable(origin)
    )]
    #[non_exhaustive]
    Io { origin: String, source: io::Error },

    /// A gzip or Zstandard file cannot be unpacked to its end.
    #[error(
        "{}: the compressed data is damaged or cut short; copy the file again",
        printable(origin)
    )]
    #[non_exhaustive]
    Corrupt { origin: String },

    /// A line is damaged, and either reading is strict or nothing else in the file can be read.
    #[error(
        "{}:{line}: {}; correct or remove the line",
        printable(origin),
        printable(reason)
    )]
    #[non_exhaustive]
    Damaged {
        origin: String,
        line: u64,
        reason: String,
    },

    /// The text is in no format that toolcue reads.
    #[error(
        "{}: {}; expected session lines, a coding agent's session file, a list of messages, \
         a trace of spans, ChainWeaver records, or a table with session and tool columns",
        printable(origin),
        printable(reason)
    )]
    #[non_exhaustive]
    NotALog { origin: String, reason: String },

    /// A table's dates can be read day first or month first.
    #[error(
        "{}:{line}: the date {value:?} is ambiguous, and no other row shows whether the day or the month \
         comes first; write dates as YYYY-MM-DD",
        printable(origin)
    )]
    #[non_exhaustive]
    AmbiguousDate {
        origin: String,
        line: u64,
        value: String,
    },

    /// The input is past one of the documented limits.
    #[error("{}: {reason}; save it as JSON Lines, or split it", printable(origin))]
    #[non_exhaustive]
    TooLarge { origin: String, reason: String },

    /// A session line or message list that was handed over directly is malformed.
    #[error("{}", printable(reason))]
    #[non_exhaustive]
    Invalid { reason: String },
}

/// A line or a whole file that was left out while the rest was read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skipped {
    pub(crate) origin: String,
    pub(crate) line: Option<u64>,
    pub(crate) reason: String,
}

impl Skipped {
    /// The line, counted from 1, or `None` for a whole file.
    pub fn line(&self) -> Option<u64> {
        self.line
    }

    pub(crate) fn file(origin: &str, error: LogError) -> Self {
        let reason = match error {
            LogError::NotALog { reason, .. } => format!("not an agent log: {reason}"),
            other => {
                let (message, prefix) = (other.to_string(), format!("{}:", printable(origin)));
                match message.strip_prefix(&prefix) {
                    Some(rest) if rest.starts_with(' ') => rest.trim_start().to_owned(),
                    Some(rest) => format!("line {rest}"),
                    None => message,
                }
            }
        };
        Self {
            origin: origin.to_owned(),
            line: None,
            reason,
        }
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (origin, reason) = (printable(&self.origin), printable(&self.reason));
        match self.line {
            Some(line) => write!(f, "{origin}:{line}: skipped: {reason}"),
            None => write!(f, "{origin}: skipped: {reason}"),
        }
    }
}

/// Something to know about a file that was read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Warning {
    pub(crate) origin: String,
    pub(crate) message: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", printable(&self.origin), printable(&self.message))
    }
}

/// The start of a value, short enough to quote in a message.
pub(crate) fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(60)]
}

/// A JSON error without serde's line number, which counts from the start of the record.
pub(crate) fn json_fault(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let cause = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(cause, _)| cause);
    if error.is_eof() {
        "the JSON is cut short".to_owned()
    } else if cause.starts_with("recursion limit") {
        "the JSON is nested deeper than the limit of 127 levels".to_owned()
    } else if error.is_syntax() {
        format!("not valid JSON: {cause} at column {}", error.column())
    } else {
        cause[..cause.floor_char_boundary(200)].to_owned()
    }
}
