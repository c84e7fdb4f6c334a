//! The formats that list single calls. Each returns how many calls it wrote.

use std::borrow::Cow;
use std::io::{self, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use hashbrown::HashSet;
use serde::Serialize;
use toolcue_catalog::internal::printable;
use toolcue_cooccur::{CoOccurrenceTracker, Link, Transcript};
use xxhash_rust::xxh3::xxh3_64;

use super::{ExportError, streamed};
use crate::line::json_line;
use crate::spreadsheet::guarded;
use crate::{Filter, times};

/// One call, under ChainWeaver's names for its fields.
#[derive(Serialize)]
struct Row<'a> {
    /// The case, which is an unbroken stretch of a session. No two have the same name.
    trace_id: &'a str,
    /// The case again. `chainweaver record` groups by the first id, and `chainweaver traces mine` by this one.
    session_id: &'a str,
    tool: &'a str,
    result_status: &'static str,
    timestamp: &'a str,
    turn_id: usize,
    step: usize,
}

fn rows(
    tracker: &CoOccurrenceTracker,
    filter: &Filter,
    mut write: impl FnMut(Row) -> io::Result<()>,
) -> Result<u64, ExportError> {
    let mut cases = Cases::default();
    let write_session = |session: Transcript| {
        let steps = session
            .turns
            .iter()
            .enumerate()
            .flat_map(|(number, turn)| turn.steps().map(move |step| (number, step)));
        let (mut case, mut part, mut written) = (String::new(), 0, 0);
        let mut latest: (SystemTime, String) = (UNIX_EPOCH, String::new());
        for (step, (turn, calls)) in steps.enumerate() {
            if step == 0 || calls[0].link == Link::AfterGap {
                part += 1;
                case = cases.name(&session, part);
            }
            for call in calls {
                // Analyzers sort by time, so a clock that was set back must not reorder a session.
                let at = call.at.unwrap_or(latest.0);
                if latest.1.is_empty() || at > latest.0 {
                    latest = (at, times::format(at));
                }
                write(Row {
                    trace_id: &case,
                    session_id: &case,
                    tool: &call.tool,
                    result_status: if call.succeeded() { "ok" } else { "error" },
                    timestamp: &latest.1,
                    turn_id: turn,
                    step,
                })?;
                written += 1;
            }
        }
        Ok(written)
    };
    streamed(|visit| filter.scan_sessions(tracker, visit), write_session)
}

/// The hashes of the case names so far.
#[derive(Default)]
struct Cases(HashSet<u64>);

impl Cases {
    /// The session's own name where that is free. Analyzers merge the cases of one name.
    fn name(&mut self, session: &Transcript, part: u32) -> String {
        let key = || session.key.map(|key| key.to_string()).unwrap_or_default();
        let mut name = session
            .name
            .clone()
            .filter(|name| !name.is_empty())
            .unwrap_or_else(key);
        if part > 1 {
            name += &format!("~{part}");
        }
        while !self.0.insert(xxh3_64(name.as_bytes())) {
            name += &format!("~{}", key());
        }
        name
    }
}

pub(super) fn chainweaver(
    tracker: &CoOccurrenceTracker,
    filter: &Filter,
    out: &mut dyn Write,
) -> Result<u64, ExportError> {
    rows(tracker, filter, |row| writeln!(out, "{}", json_line(&row)))
}

pub(super) fn csv(
    tracker: &CoOccurrenceTracker,
    filter: &Filter,
    out: &mut dyn Write,
) -> Result<u64, ExportError> {
    // The csv crate wraps the error, which would hide a closed pipe from the caller.
    let unwrapped = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut table = csv::Writer::from_writer(out);
    table
        .write_record([
            "case:concept:name",
            "concept:name",
            "time:timestamp",
            "status",
            "turn",
            "step",
        ])
        .map_err(unwrapped)?;
    let written = rows(tracker, filter, |row| {
        table
            .serialize((
                cell(row.trace_id),
                cell(row.tool),
                row.timestamp,
                row.result_status,
                row.turn_id,
                row.step,
            ))
            .map_err(unwrapped)
    })?;
    table.flush()?;
    Ok(written)
}

/// A name as a cell. Quoting takes care of line breaks and tabs; other control characters are spelt out.
fn cell(name: &str) -> Cow<'_, str> {
    let name = guarded(name);
    if matches!(printable(&name), Cow::Borrowed(_)) {
        return name;
    }
    let spelt = |c: char| {
        if "\n\t".contains(c) {
            c.to_string()
        } else {
            printable(&c.to_string()).into_owned()
        }
    };
    name.chars().map(spelt).collect::<String>().into()
}
