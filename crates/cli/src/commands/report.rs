use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use toolcue::internal::LimitSpec;
use toolcue::{Catalog, CoOccurrenceTracker, Router, Settings, Transcript, Weight};
use toolcue_eval::{Evaluation, Policy, TaskCosts, WholeTasks};
use toolcue_report::{Replay, ReplayedCosts, Report};

use super::eval::tasks::WORTHWHILE_BILL;
use super::export::{check_overwrite, empty_hint, open_to_read, write_whole};
use super::replay::{CalledTools, newest_sessions};
use crate::options::{CatalogOptions, settings_path};
use crate::output::{note, progress};

const DEFAULT_FILE: &str = "toolcue-report.html";
/// Replaying is the slow part of a report. `toolcue eval` replays everything.
const MAX_REPLAYED_CALLS: usize = 10_000;

/// Write one HTML page about the history, which needs no network
///
/// It shows what routing has saved or would save, what follows what, the top chains, the tools that are never called and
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

    /// The model whose provider's prices and cache rules the estimate goes by
    #[arg(long, value_name = "NAME", default_value = toolcue_eval::DEFAULT_MODEL)]
    model: String,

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
    let (sessions, all_calls) = newest_sessions(&tracker, MAX_REPLAYED_CALLS)?;
    if all_calls > 0 {
        let evaluation = Evaluation::new().limits(limits).model(args.model);
        report = with_replay(report, evaluation, catalog, sessions)?;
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
    evaluation: Evaluation,
    mut catalog: Catalog,
    sessions: Vec<Transcript>,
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
    let found = evaluation
        .weights([Weight::Auto, Weight::fixed(0.0)?])
        .whole_tasks(has_definitions)
        .headline_only()
        .progress(move |calls| bar.inc(calls))
        .on_history(&catalog, sessions)?;
    if let Some(replay) = found.whole_tasks.as_ref().and_then(replay_of) {
        report = report.replay(replay);
    }
    let text_only = if has_definitions {
        "by the request's words alone"
    } else {
        "by the tools' names alone"
    };
    Ok(["with the history", text_only]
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

/// `None` if there was no task to play.
fn replay_of(tasks: &WholeTasks) -> Option<Replay> {
    let costs = |all: &[TaskCosts], policy| {
        let &TaskCosts { bill, searches, .. } = all.iter().find(|costs| costs.policy == policy)?;
        Some(ReplayedCosts { bill, searches })
    };
    let routed = costs(&tasks.policies, Policy::WorkingSetInline).filter(|_| tasks.tasks > 0)?;
    let of_new_tasks = (tasks.new_tasks.as_ref()).and_then(|all| costs(all, Policy::WorkingSetInline));
    Some(Replay {
        model: tasks.model.clone(),
        tasks: tasks.tasks as u64,
        routed,
        search_alone: costs(&tasks.policies, Policy::SearchAlone)?,
        without_repeats: of_new_tasks.map(|costs| (tasks.repeats as u64, costs)),
        is_worthwhile: routed.bill <= WORTHWHILE_BILL,
    })
}
