use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::bail;
use toolcue_catalog::internal::printable;
use toolcue_mcp::{Setup, Unapproved};

use super::init::is_confirmed;
use crate::output::{note, print};

const EXAMPLES: &str = "\
Examples:
  toolcue approve
  toolcue approve --yes notes

Approvals are kept in ~/.config/toolcue/approvals. A running gateway takes them up by itself.";

/// Let the new or changed servers of this project's gateway run
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Only these servers [default: all that wait]
    #[arg(value_name = "SERVER")]
    names: Vec<String>,

    /// The servers file [default: those that toolcue init wrote in this project]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Approve without asking. It is needed without a terminal
    #[arg(short, long)]
    yes: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let mut waiting = match &args.config {
        Some(file) => Unapproved::all_in(file)?,
        None => Setup::new(Vec::new())?.unapproved()?,
    };
    waiting.retain(|server| args.names.is_empty() || args.names.contains(&server.name));
    if waiting.is_empty() {
        note("No server waits for approval.");
    }
    let mut has_refused = false;
    for server in waiting {
        let shown = format!(
            "{}, server {:?}:\n{:#}",
            server.file.display(),
            server.name,
            server.entry
        );
        shown
            .lines()
            .try_for_each(|line| print(format_args!("{}\n", printable(line))))?;
        if args.yes || (std::io::stdin().is_terminal() && is_confirmed("Let it run?")?) {
            server.approve()?;
            note("Approved.");
        } else {
            has_refused = true;
        }
    }
    if has_refused {
        bail!("some servers still wait; without a terminal, give --yes");
    }
    Ok(())
}
