use std::path::PathBuf;

use anyhow::anyhow;
use toolcue::Provider;
use toolcue_traces::internal::json_line;

use super::serve::ServerOptions;
use crate::output::{note, print};

const EXAMPLES: &str = "\
Examples:
  toolcue catalog --config servers.json --output tools.json
  toolcue audit --tools tools.json --store .toolcue

If a server is down, the others' tools are still written, and the exit code is 1.";

/// Save the combined tool list of the servers in an MCP configuration
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    servers: ServerOptions,

    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let (catalog, down) = args.servers.gateway()?.catalog()?;
    let failure = anyhow!(
        "the list lacks the tools of {}; the reasons are above",
        down.join(", ")
    );
    // If servers are down and no tool was found, an earlier output file must not be replaced by an empty list.
    if catalog.is_empty() && !down.is_empty() {
        return Err(failure);
    }
    // One tool to a line, so that two lists can be compared with diff.
    let lines = catalog
        .tools()
        .iter()
        .map(|tool| json_line(&tool.definition_for(Provider::Mcp)));
    let text = format!("{{\"tools\":[\n{}\n]}}\n", lines.collect::<Vec<_>>().join(",\n"));
    match &args.output {
        Some(path) => {
            std::fs::write(path, text).map_err(|error| {
                anyhow!(
                    "{}: cannot write the list: {error}; check the path and its permissions",
                    path.display()
                )
            })?;
            note(format_args!(
                "Wrote {} tools to {}.",
                catalog.len(),
                path.display()
            ));
        }
        None => print(text)?,
    }
    if down.is_empty() { Ok(()) } else { Err(failure) }
}
