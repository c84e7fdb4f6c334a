use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::bail;
use toolcue_catalog::internal::printable;
use toolcue_mcp::{Edit, Setup};

use crate::output::{note, print};

const EXAMPLES: &str = "\
Examples:
  toolcue init --dry-run
  toolcue init --client opencode
  toolcue init --undo

It looks at your own configurations, and at those of the project in the current folder. Close the clients first.";

/// Put your MCP clients' servers behind the gateway, or undo that
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Only this client [default: Claude Desktop, Gemini CLI and opencode. The others would lose some controls]
    #[arg(long, value_name = "NAME", value_parser = Setup::CLIENTS)]
    client: Vec<String>,

    /// Give the clients their servers back
    #[arg(long)]
    undo: bool,

    /// Show the change, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Write without asking. It asks only on a terminal
    #[arg(short, long)]
    yes: bool,
}

pub(crate) fn run(args: Args, invoked_as: &Path) -> anyhow::Result<()> {
    let setup = Setup::new(args.client)?;
    let plan = || {
        if args.undo {
            setup.plan_undo()
        } else {
            setup.plan(&program(invoked_as))
        }
    };
    let mut edits = plan()?;
    let shown = describe(&edits);
    print(&shown)?;
    if edits.is_empty() && !args.undo {
        bail!("no client here lists an MCP server; to serve another file, use toolcue serve --config FILE");
    } else if !edits.iter().any(Edit::is_change) {
        note("There is nothing to change.");
    } else if args.dry_run {
        note("Nothing was written.");
    } else {
        if !args.yes && std::io::stdin().is_terminal() {
            if !is_confirmed("Apply this?")? {
                bail!("nothing was written");
            }
            // The edits are planned again, because a client may have written its file while the user read the plan.
            edits = plan()?;
            if describe(&edits) != shown {
                bail!("the servers have changed meanwhile, so nothing was written; run it again");
            }
        }
        edits.iter().try_for_each(Edit::apply)?;
        let undo = if args.undo {
            ""
        } else {
            " toolcue init --undo takes this back."
        };
        note(format_args!("Done. Restart the clients.{undo}"));
    }
    match edits.iter().filter(|edit| edit.failure.is_some()).count() {
        0 => Ok(()),
        count => bail!("{count} of the files could not be changed; the reasons are above"),
    }
}

fn describe(edits: &[Edit]) -> String {
    let mut lines = Vec::new();
    for edit in edits {
        lines.push(format!("{}: {}", edit.client, edit.file.display()));
        lines.extend(edit.summary.iter().map(|line| format!("  {line}")));
        lines.extend(
            edit.failure
                .iter()
                .map(|reason| format!("  It is left alone: {reason}")),
        );
        lines.push(String::new());
    }
    lines
        .iter()
        .map(|line| format!("{}\n", printable(line)))
        .collect()
}

pub(super) fn is_confirmed(question: &str) -> std::io::Result<bool> {
    note(format_args!("{question} [y/N]"));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// The absolute path of this command, because a desktop client has a short `PATH`. `current_exe` would give
/// Python's path when the command comes from the Python package.
fn program(invoked_as: &Path) -> PathBuf {
    let name = format!("toolcue{}", std::env::consts::EXE_SUFFIX);
    let beside = invoked_as
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .map(Path::to_owned);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = beside
        .into_iter()
        .chain(std::env::split_paths(&path))
        .map(|folder| folder.join(&name));
    let found = candidates
        .find(|file| file.is_file())
        .and_then(|file| std::path::absolute(file).ok());
    found.unwrap_or_else(|| name.into())
}
