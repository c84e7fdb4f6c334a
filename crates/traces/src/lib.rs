//! Agent logs in, chain formats out.
//!
//! A [`LogReader`] turns files and folders of agent logs into sessions, detecting each file's format.
//! [`read_messages`] does the same for a message list in memory. [`parse_session`] and [`session_line`]
//! read and write toolcue's own one-line form of a session.
//!
//! [`export`] writes a tracker's history in a [`Format`] that chain analyzers and graph tools read, and
//! [`mine_chains`] finds its frequent sequences. Both take a [`Filter`].
//!
//! ```
//! use std::ops::ControlFlow;
//! use toolcue_traces::{LogItem, LogReader, session_line};
//!
//! let log = "session,tool\n7,search\n7,fetch\n";
//! let mut lines = Vec::new();
//! LogReader::new().read(log.as_bytes(), "calls.csv", |item| {
//!     if let LogItem::Entry(entry) = item {
//!         lines.push(session_line(&entry));
//!     }
//!     ControlFlow::Continue(())
//! })?;
//! assert_eq!(lines, [r#"{"session":"7","turns":[{"query":"","calls":["search","fetch"]}]}"#]);
//! # Ok::<(), toolcue_traces::LogError>(())
//! ```

mod chains;
mod error;
mod export;
mod filter;
mod line;
mod names;
mod read;
mod spreadsheet;
mod times;

pub use chains::{Chain, Failure, Loop, Patterns, mine_chains};
pub use error::{LogError, Skipped, Warning};
pub use export::{ExportError, Format, export};
pub use filter::Filter;
pub use line::{parse_session, session_line};
pub use read::{LogItem, LogReader, ReadSummary, read_messages};

/// Shared with the other toolcue crates. Not part of the stable interface.
#[doc(hidden)]
pub mod internal {
    pub use toolcue_cooccur::internal::check_pairs_can_be_listed;

    pub use crate::chains::{chain_text, mine_patterns};
    pub use crate::line::json_line;
    pub use crate::read::read_messages_and_warning;
    pub use crate::times::{format as format_time, parse as parse_time};

    /// A filter that leaves out the tools of exactly these names.
    pub fn without_tools(names: std::collections::BTreeSet<String>) -> crate::Filter {
        let mut filter = crate::Filter::new();
        filter.left_out = names;
        filter
    }

    /// Visits what `filter` leaves of each session. A bare pair stands as a session of two calls.
    pub fn scan_sessions(
        tracker: &toolcue_cooccur::CoOccurrenceTracker,
        filter: &crate::Filter,
        mut visit: impl FnMut(toolcue_cooccur::Transcript),
    ) -> Result<(), toolcue_cooccur::StoreError> {
        filter.scan_sessions(tracker, |session| {
            visit(session);
            std::ops::ControlFlow::Continue(())
        })
    }
}
