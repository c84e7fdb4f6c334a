use std::path::PathBuf;

use anyhow::anyhow;
use toolcue::{Audit, AuditRow, CoOccurrenceTracker, Router};

use super::export::open_to_read;
use crate::options::{CatalogOptions, FilterOptions};
use crate::output::{note, percent, print, print_json, table};

const EXAMPLES: &str = "\
Examples:
  toolcue audit --tools tools.json --store .toolcue
  toolcue audit --tools tools.json --store .toolcue --profiles >> toolcue.toml";

/// Weigh each tool's token cost against its use, and flag descriptions that hurt routing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("tools", |tools| tools.required(true)))]
pub(crate) struct Args {
    #[command(flatten)]
    catalog: CatalogOptions,

    /// The history. Without one, only costs and descriptions are audited
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,

    /// Print one line of JSON
    #[arg(long)]
    json: bool,

    /// Print the profiles that follow from the audit, for toolcue.toml
    #[arg(long, conflicts_with = "json")]
    profiles: bool,

    #[command(flatten)]
    filters: FilterOptions,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let settings = args.filters.settings()?;
    let tracker = open_to_read(CoOccurrenceTracker::builder(), args.store.as_deref())?;
    let router = Router::builder(args.catalog.load(&settings)?)
        .tracker(tracker)
        .build()?;
    let audit = router.audit(&args.filters.limits(&settings)?)?;
    let too_few = format!(
        "{} sessions are too few to judge by; learn at least 20",
        audit.sessions
    );
    if args.profiles {
        return Ok(print(audit.profiles().ok_or_else(|| anyhow!(too_few))?)?);
    }
    if audit.tokens_saved.is_none() {
        note(too_few);
    }
    Ok(if args.json {
        print_json(&audit)
    } else {
        print(text(&audit))
    }?)
}

fn text(audit: &Audit) -> String {
    let cells = |row: &AuditRow| {
        let tier = row.tier.map_or_else(|| "-".to_owned(), |tier| tier.to_string());
        vec![
            row.name.clone(),
            row.tokens.to_string(),
            percent(row.session_share),
            percent(row.failure_rate),
            tier,
        ]
    };
    let mut parts = Vec::new();
    for (kind, rows) in [("server", &audit.servers), ("tool", &audit.tools)]
        .into_iter()
        .filter(|(_, rows)| !rows.is_empty())
    {
        parts.push(table(
            &[kind, ">tokens", ">sessions %", ">failed %", "tier"],
            rows.iter().map(cells),
        ));
    }
    let flags: Vec<_> = audit
        .tools
        .iter()
        .flat_map(|row| row.flags.iter().map(|flag| vec![row.name.clone(), flag.clone()]))
        .collect();
    if !flags.is_empty() {
        parts.push(table(&["tool", "what hurts routing"], flags));
    }
    let saving = audit
        .tokens_saved
        .map(|saved| format!(" Loading only the core tools saves {saved} on every step."));
    parts.push(format!(
        "The catalog takes {} tokens.{}\n",
        audit.catalog_tokens,
        saving.unwrap_or_default()
    ));
    parts.join("\n")
}
