use std::path::PathBuf;

use anyhow::anyhow;
use toolcue::{Audit, AuditRow, CoOccurrenceTracker, Router};

use super::export::open_to_read;
use crate::Usage;
use crate::options::{CatalogOptions, FilterOptions};
use crate::output::{note, percent, print, print_json, table};

const EXAMPLES: &str = "\
Examples:
  toolcue audit --store .toolcue                         with the tools that the gateway saved there
  toolcue audit --tools tools.json --store .toolcue
  toolcue audit --tools tools.json --store .toolcue --profiles >> toolcue.toml";

/// Weigh each tool's token cost against its use, and flag descriptions that hurt routing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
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
    let catalog = args.catalog.load_or_saved(&settings, args.store.as_deref())?;
    if catalog.is_empty() && args.catalog.tools.is_empty() {
        return Err(Usage("give --tools FILE, or the --store of a gateway that has run".to_owned()).into());
    }
    let router = Router::builder(catalog).tracker(tracker).build()?;
    let audit = router.audit(&args.filters.limits(&settings)?)?;
    if args.profiles {
        return Ok(print(
            audit.profiles().ok_or_else(|| anyhow!(why_no_tiers(&audit)))?,
        )?);
    }
    if audit.tools.iter().all(|row| row.tier.is_none()) {
        note(why_no_tiers(&audit));
    } else if audit.calls_not_in_catalog > 0 {
        note(format_args!(
            "{} calls are to tools outside the catalog",
            audit.calls_not_in_catalog
        ));
    }
    Ok(if args.json {
        print_json(&audit)
    } else {
        print(text(&audit))
    }?)
}

fn why_no_tiers(audit: &Audit) -> String {
    if audit.tools.is_empty() {
        "no tool is allowed, so there is nothing to judge".to_owned()
    } else if audit.calls_not_in_catalog > 0 && audit.tools.iter().all(|row| row.calls == 0) {
        format!(
            "none of the history's {} calls is to a tool of the catalog; check --tools and --store",
            audit.calls_not_in_catalog
        )
    } else {
        format!(
            "{} sessions are too few to judge by; learn at least 20",
            audit.sessions
        )
    }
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
    let advice = match audit.tokens_saved {
        Some(saved) => format!(" Loading only the core tools saves {saved} on every step, and the model searches for the others."),
        None if audit.tools.iter().any(|row| row.tier.is_some()) => {
            " No tool is used in most sessions, so no fixed list will do. `toolcue eval` shows what routing would save.".to_owned()
        }
        None => String::new(),
    };
    parts.push(format!(
        "The catalog takes {} tokens.{advice}\n",
        audit.catalog_tokens
    ));
    parts.join("\n")
}
