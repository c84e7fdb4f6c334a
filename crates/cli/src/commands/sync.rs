use std::path::PathBuf;

use serde_json::json;
use toolcue::CoOccurrenceTracker;
use toolcue_postgres::{Fleet, Synced};

use super::store::count;
use crate::Usage;
use crate::options::open_store;
use crate::output::{note, print, print_json};

const EXAMPLE: &str = "\
Example:
  export TOOLCUE_POSTGRES_URL='postgres://agent@db.example.com/tools'
  toolcue sync --store .toolcue --scope support";

/// Share a history with other hosts through PostgreSQL
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(crate) struct Args {
    /// The database. Without it, TOOLCUE_POSTGRES_URL, which keeps a password off the command line
    // A list, because clap would repeat a surplus argument in its message, password and all.
    #[arg(value_name = "POSTGRES_URL")]
    url: Vec<String>,

    /// The history
    #[arg(long, value_name = "DIR")]
    store: PathBuf,

    /// Share only with hosts that name the same scope
    #[arg(long, value_name = "NAME", default_value = Fleet::DEFAULT_SCOPE)]
    scope: String,

    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let fleet = match &args.url[..] {
        [] => Fleet::from_env(),
        [url] => Fleet::new(url),
        _ => return Err(Usage("give one PostgreSQL URL, in quotes if it has spaces".into()).into()),
    };
    let fleet = fleet.map_err(|error| Usage(error.to_string()))?.scope(args.scope);
    let tracker = open_store(CoOccurrenceTracker::builder(), Some(&args.store))?;
    let Synced {
        pushed,
        pulled,
        erased,
        unreadable,
        ..
    } = fleet.sync(&tracker)?;
    if unreadable > 0 {
        note(format_args!(
            "warning: passed over {} with no valid record",
            count(unreadable, "row")
        ));
    }
    if args.json {
        print_json(&json!({"pushed": pushed, "pulled": pulled, "erased": erased, "unreadable": unreadable}))?;
    } else {
        print(format_args!(
            "Pushed {}, pulled {pulled} and erased {erased}.\n",
            count(pushed, "event")
        ))?;
    }
    Ok(())
}
