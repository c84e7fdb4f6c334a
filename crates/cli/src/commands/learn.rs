use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;

use toolcue::{CoOccurrenceTracker, Config, Router, Weight};
use toolcue_traces::{LogItem, LogReader, session_line};

use crate::options::{CatalogOptions, open_store};
use crate::output::{note, stdout};

/// Add agent logs to a history
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Agent logs, and folders of them
    #[arg(value_name = "FILE", required = true)]
    paths: Vec<PathBuf>,

    /// The history
    #[arg(long, value_name = "DIR", required_unless_present = "dry_run")]
    store: Option<PathBuf>,

    #[command(flatten)]
    catalog: CatalogOptions,

    /// Print the sessions that were read, and store nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let catalog = args.catalog.load(&Config::default())?;
    let tracker = open_store(CoOccurrenceTracker::builder(), args.store.as_deref())?;
    let (mut importer, mut out, mut result) = (tracker.importer(), stdout(), anyhow::Ok(()));
    for path in &args.paths {
        LogReader::new().read_path(path, |item| {
            match item {
                LogItem::Entry(entry) if args.dry_run => {
                    result = writeln!(out, "{}", session_line(&entry)).map_err(Into::into)
                }
                LogItem::Entry(entry) => result = importer.add(entry).map_err(Into::into),
                LogItem::Skipped(skipped) => note(format_args!("warning: {skipped}")),
                _ => {}
            }
            if result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        std::mem::replace(&mut result, Ok(()))?;
    }
    importer.finish()?;
    if !catalog.is_empty() {
        // Opening a router fits its weights and saves them, so that the next one starts at once.
        Router::builder(catalog).tracker(tracker).co_occurrence_weight(Weight::Auto).build()?;
    }
    Ok(out.flush()?)
}
