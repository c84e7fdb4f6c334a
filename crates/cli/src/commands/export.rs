use std::io::Write;
use std::path::PathBuf;

use toolcue::CoOccurrenceTracker;
use toolcue_traces::{Filter, Format};

use crate::options::open_store;
use crate::output::stdout;

/// Write the history in a format that other tools read
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The history
    #[arg(long, value_name = "DIR")]
    store: PathBuf,

    /// counts, sessions, chainweaver, csv, dfg, dot or mermaid
    #[arg(long)]
    format: Format,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let mut out = stdout();
    toolcue_traces::export(
        &open_store(CoOccurrenceTracker::builder(), Some(&args.store))?,
        args.format,
        &Filter::new(),
        &mut out,
    )?;
    Ok(out.flush()?)
}
