//! How is the history written for other programs?

mod calls;
mod follows;
mod graphs;

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;

use strum::{Display, EnumString, IntoStaticStr, VariantArray};
use toolcue_cooccur::{CoOccurrenceTracker, StoreError};

use self::follows::Follows;
use crate::{Filter, session_line};

/// A form in which history can be written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = ExportError, parse_err_fn = unknown)]
#[non_exhaustive]
pub enum Format {
    /// `{"a":{"b":3}}`: b followed a three times.
    Counts,
    /// Session lines, which lose nothing.
    Sessions,
    /// A JSON line for each call, as ChainWeaver reads them.
    ChainWeaver,
    /// A row for each call, under the column names of process mining.
    Csv,
    /// pm4py's directly-follows graph.
    Dfg,
    /// A Graphviz graph.
    Dot,
    /// A Mermaid flowchart.
    Mermaid,
}

/// Why history could not be exported.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExportError {
    /// The store could not be read.
    #[error(transparent)]
    Store(#[from] StoreError),

    /// The output could not be written.
    #[error("cannot write the export: {0}")]
    Write(#[from] io::Error),

    /// A format's name is misspelt.
    #[error("unknown format {name:?}; use counts, sessions, chainweaver, csv, dfg, dot or mermaid")]
    #[non_exhaustive]
    UnknownFormat {
        /// The name that was given.
        name: String,
    },
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Whether it holds counts of pairs, to which [`Filter::min_count`] applies, and not single calls.
    #[doc(hidden)]
    pub fn is_counted(self) -> bool {
        !matches!(self, Self::Sessions | Self::ChainWeaver | Self::Csv)
    }
}

fn unknown(name: &str) -> ExportError {
    ExportError::UnknownFormat {
        name: name.to_owned(),
    }
}

/// Writes a tracker's history, and returns how many pairs, sessions or calls that was.
///
/// The same store always gives the same bytes. Formats that list sessions or calls are streamed.
///
/// ```
/// use toolcue_cooccur::CoOccurrenceTracker;
/// use toolcue_traces::{Filter, Format, export};
///
/// let tracker = CoOccurrenceTracker::new();
/// tracker.record("search", "fetch")?;
/// let mut json = Vec::new();
/// export(&tracker, Format::Counts, &Filter::new(), &mut json)?;
/// assert_eq!(json, b"{\"search\":{\"fetch\":1}}\n");
/// # Ok::<(), toolcue_traces::ExportError>(())
/// ```
pub fn export(
    tracker: &CoOccurrenceTracker,
    format: Format,
    filter: &Filter,
    output: impl Write,
) -> Result<u64, ExportError> {
    let mut output = BufWriter::with_capacity(1 << 16, output);
    let out: &mut dyn Write = &mut output;
    // The tracker has all counts at hand, but not where sessions start and end.
    let follows = || {
        toolcue_cooccur::internal::check_pairs_can_be_listed(tracker)?;
        if format != Format::Dfg && filter.keeps_every_call() {
            Ok(Follows::from_counts(tracker, filter))
        } else {
            Follows::from_scan(tracker, filter)
        }
    };
    let written = match format {
        Format::Sessions => streamed(
            |visit| filter.scan(tracker, visit),
            |entry| writeln!(out, "{}", session_line(&entry)).map(|()| 1),
        )?,
        Format::ChainWeaver => calls::chainweaver(tracker, filter, out)?,
        Format::Csv => calls::csv(tracker, filter, out)?,
        Format::Counts => graphs::counts(&follows()?, out)?,
        Format::Dfg => graphs::dfg(&follows()?, out)?,
        Format::Dot => graphs::dot(&follows()?, out)?,
        Format::Mermaid => graphs::mermaid(&follows()?, out)?,
    };
    output.flush()?;
    Ok(written)
}

/// Runs `write` on each item of `scan`, adds up what it returns, and stops at its first error.
fn streamed<T>(
    scan: impl FnOnce(&mut dyn FnMut(T) -> ControlFlow<()>) -> Result<(), StoreError>,
    mut write: impl FnMut(T) -> io::Result<u64>,
) -> Result<u64, ExportError> {
    let (mut written, mut fault) = (0, None);
    scan(&mut |item| {
        fault = write(item).map(|more| written += more).err();
        if fault.is_some() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    fault.map_or(Ok(written), |fault| Err(fault.into()))
}
