use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use toolcue::{Catalog, CoOccurrenceTracker, Entry, Limits, Router, Settings, Transcript, Weight};
use toolcue_eval::Evaluation;
use toolcue_report::Report;

use super::export::{check_overwrite, empty_hint, open_to_read, write_whole};
use crate::options::CatalogOptions;
use crate::output::{note, progress};

const DEFAULT_FILE: &str = "toolcue-report.html";
/// Replaying is the slow part of a report. `toolcue eval` replays everything.
const MAX_REPLAYED_CALLS: usize = 5_000;

/// Write one HTML page about the history, which needs no network
///
/// It shows what follows what, the top chains, token cost against use, the learning curve and the live hit
/// rate. Token costs need --tools.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The history
    #[arg(long, value_name = "DIR")]
    store: PathBuf,

    #[command(flatten)]
    catalog: CatalogOptions,

    /// Write to this file [default: stdout, or toolcue-report.html if that is a terminal]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Show a few stored requests with each tool
    #[arg(long)]
    requests: bool,

    /// The page's heading
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let catalog = args.catalog.load(&Settings::default())?;
    let default = (args.output.is_none() && io::stdout().is_terminal()).then_some(Path::new(DEFAULT_FILE));
    let output = args.output.as_deref().or(default);
    check_overwrite(&args.store, output)?;
    let tracker = open_to_read(CoOccurrenceTracker::builder(), Some(&args.store))?;
    let mut report = Report::new().requests(args.requests);
    if let Some(title) = args.title {
        report = report.title(title);
    }
    if !catalog.is_empty() {
        let audit = Router::builder(catalog.clone())
            .tracker(tracker.clone())
            .build()?
            .audit(&Limits::default())?;
        report = audit.tools.iter().fold(report, |report, row| {
            report.cost(&row.name, row.tokens, row.session_share)
        });
    }
    let sessions = first_sessions(&tracker)?;
    if !sessions.is_empty() {
        report = with_curves(report, &catalog, sessions)?;
    } else if tracker.export().is_empty() {
        empty_hint(&args.store);
    }
    let page = report.render(&tracker)?;
    write_whole(output, |out| Ok(out.write_all(page.as_bytes())?))?;
    if let Some(file) = default {
        note(format_args!("Wrote {}.", file.display()));
    }
    Ok(())
}

fn first_sessions(tracker: &CoOccurrenceTracker) -> anyhow::Result<Vec<Transcript>> {
    let (mut sessions, mut room) = (Vec::new(), MAX_REPLAYED_CALLS);
    tracker.for_each_entry(|entry| {
        if let Entry::Session(mut session) = entry {
            for turn in &mut session.turns {
                turn.calls.truncate(room);
                room -= turn.calls.len();
            }
            sessions.push(session);
        }
        if room == 0 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    Ok(sessions)
}

fn with_curves(report: Report, catalog: &Catalog, sessions: Vec<Transcript>) -> anyhow::Result<Report> {
    let bar = progress(
        "replaying",
        sessions.iter().flat_map(Transcript::calls).count() as u64,
    );
    let evaluation = Evaluation::new()
        .weights([Weight::Auto, Weight::fixed(0.0)?])
        .progress(move |calls| bar.inc(calls));
    let rankers = evaluation.on_history(catalog, sessions)?.rankers;
    let text_only = if catalog.is_empty() {
        "names only"
    } else {
        "text only"
    };
    let report = report
        .curve_caption("How often the next tool was in the first five, predicted before it was learned.");
    Ok(["auto", text_only]
        .into_iter()
        .zip(rankers)
        .fold(report, |report, (name, scores)| {
            report.curve(
                name,
                scores
                    .curve
                    .iter()
                    .map(|point| (point.calls as u64, point.hit_at_5)),
            )
        }))
}
