use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use std::time::SystemTime;

use toolcue::internal::{Bills, LimitSpec};
use toolcue::{Catalog, CoOccurrenceTracker, Limits, Router, Settings, Transcript, Weight};
use toolcue_eval::Evaluation;
use toolcue_report::Report;

use super::eval::tasks::answer;
use super::export::{check_overwrite, empty_hint, open_to_read, write_whole};
use super::live::savings;
use super::replay::{CalledTools, newest_sessions};
use crate::options::{CatalogOptions, settings_path};
use crate::output::{note, progress};

const DEFAULT_FILE: &str = "toolcue-report.html";
/// Replaying is the slow part of a report. `toolcue eval` replays everything.
const MAX_REPLAYED_CALLS: usize = 10_000;

/// Write one HTML page about the history, which needs no network
///
/// It shows what routing would save, what follows what, the top chains, the tools that are never called and
/// the learning curve. Token costs need --tools, or the store of a gateway.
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
    let settings = settings_path(None, None)
        .map(Settings::from_path)
        .transpose()?
        .unwrap_or_default();
    let limits = LimitSpec::default().resolve(&settings, None)?;
    let catalog = args.catalog.load_or_saved(&settings, Some(&args.store))?;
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
            .audit(&limits)?;
        report = audit.tools.iter().fold(report, |report, row| {
            report.cost(&row.name, row.tokens, row.session_share)
        });
    }
    let measured = savings(&Bills::of(&tracker, SystemTime::UNIX_EPOCH)?);
    report = report.saving(measured.clone());
    let (sessions, all_calls) = newest_sessions(&tracker, MAX_REPLAYED_CALLS)?;
    if !sessions.is_empty() {
        report = with_replay(report, catalog, limits, sessions, measured)?;
        if all_calls > MAX_REPLAYED_CALLS {
            report = report.partly_replayed(MAX_REPLAYED_CALLS as u64, all_calls as u64);
        }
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

/// Adds what `eval` finds: what whole tasks would cost, and the learning curves.
fn with_replay(
    mut report: Report,
    mut catalog: Catalog,
    limits: Limits,
    sessions: Vec<Transcript>,
    measured: Vec<String>,
) -> anyhow::Result<Report> {
    let has_definitions = !catalog.is_empty();
    if !has_definitions {
        catalog = CalledTools::of(&sessions).catalog;
    }
    if catalog.is_empty() {
        return Ok(report);
    }
    let calls = sessions.iter().flat_map(Transcript::calls).count() as u64;
    let bar = progress("replaying", (1 + u64::from(has_definitions)) * calls);
    let found = Evaluation::new()
        .weights([Weight::Auto, Weight::fixed(0.0)?])
        .limits(limits)
        .whole_tasks(has_definitions)
        .progress(move |calls| bar.inc(calls))
        .on_history(&catalog, sessions)?;
    if let Some(tasks) = &found.whole_tasks {
        report = report.saving([measured, answer(tasks)].concat());
    }
    let text_only = if has_definitions {
        "text only"
    } else {
        "names only"
    };
    let report = report
        .curve_caption("How often the next tool was in the first five, predicted before it was learned.");
    Ok(["auto", text_only]
        .into_iter()
        .zip(found.rankers)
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
