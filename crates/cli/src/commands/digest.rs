use std::path::PathBuf;

use toolcue::{CoOccurrenceTracker, Router};

use super::export::open_to_read;
use crate::options::{CatalogOptions, FilterOptions};
use crate::output::print;

/// Print a few lines on the most used tools, for the start of a conversation
///
/// Tools that the catalog lacks are taken to be built in, and left out. Without a catalog, those are the
/// names in the history that have no server.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolcue digest --store .toolcue --max-chars 800")]
pub(crate) struct Args {
    /// The history
    #[arg(long, value_name = "DIR")]
    store: PathBuf,

    #[command(flatten)]
    catalog: CatalogOptions,

    /// The most characters to print
    #[arg(long, value_name = "N", default_value_t = 500)]
    max_chars: usize,

    #[command(flatten)]
    filters: FilterOptions,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let settings = args.filters.settings()?;
    let tracker = open_to_read(CoOccurrenceTracker::builder(), Some(&args.store))?;
    let router = Router::builder(args.catalog.load(&settings)?)
        .tracker(tracker)
        .build()?;
    Ok(print(
        router.digest(args.max_chars, &args.filters.limits(&settings)?)?,
    )?)
}
