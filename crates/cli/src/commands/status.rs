use std::path::PathBuf;

use anyhow::bail;
use serde_json::json;
use toolcue_catalog::internal::printable;
use toolcue_mcp::{Gateway, GatewayStatus, Servers, Setup, Status, Usage};

use crate::output::{print, print_json, table};

const EXAMPLES: &str = "\
Examples:
  toolcue status
  toolcue status --store .toolcue --config servers.json";

const NO_BILL: &str = "\
These are tokens of tool definitions, counted once for each conversation. They are not the bill: a provider reads
most of them from its cache, and each search is a model call. toolcue eval estimates the bill.";

/// Show the health of the gateway's servers, and the tool definitions that it has sent
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The gateway's store [default: .toolcue, and those of toolcue init]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,

    /// Start these servers to see how they are now, in place of what a gateway last reported
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,

    /// Print one JSON object for each store
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let is_tried_now = !args.config.is_empty();
    let mut stores = vec![std::path::absolute(
        args.store.as_deref().unwrap_or(".toolcue".as_ref()),
    )?];
    if args.store.is_none() && !is_tried_now {
        for (_, store) in Setup::new(Vec::new())?.gateways()? {
            if !stores.contains(&store) {
                stores.push(store);
            }
        }
    }
    let mut reports = Vec::new();
    for store in &stores {
        let mut status = Status::read(store)?;
        if is_tried_now {
            status.get_or_insert_default().gateways =
                vec![Gateway::new(Servers::from_paths(&args.config)?).health()?];
        }
        reports.extend(status.map(|status| (store.display().to_string(), status)));
    }
    if reports.is_empty() {
        bail!(
            "no gateway has run with the store {}; give its --store, or --config to try the servers now",
            stores[0].display()
        );
    }
    for (store, status) in reports {
        if args.json {
            let gateways: Vec<_> = status
                .gateways
                .iter()
                .map(|one| json!({"config": one.config, "running": one.running, "servers": one.servers}))
                .collect();
            print_json(&json!({"store": store, "gateways": gateways, "usage": status.usage}))?;
        } else {
            let gateways: String = status
                .gateways
                .iter()
                .map(|gateway| health(gateway, is_tried_now))
                .collect();
            print(format_args!(
                "{gateways}Store {}\n{}{NO_BILL}\n\n",
                printable(&store),
                usage(&status.usage)
            ))?;
        }
    }
    Ok(())
}

fn health(gateway: &GatewayStatus, is_tried_now: bool) -> String {
    let when = if is_tried_now {
        "tried just now"
    } else if gateway.running {
        "running"
    } else {
        "not running; as it was last"
    };
    let rows = gateway.servers.iter().map(|server| {
        vec![
            server.name.clone(),
            server.state.clone(),
            server.tools.to_string(),
            server.reason.clone().unwrap_or_default(),
        ]
    });
    format!(
        "{} ({when})\n{}\n",
        printable(&gateway.config.join(", ")),
        table(&["server", "state", ">tools", ""], rows)
    )
}

fn usage(usage: &Usage) -> String {
    let counts = [
        usage.conversations,
        usage.searches,
        usage.calls,
        usage.tokens_spent,
        usage.tokens_without_gateway,
    ];
    let row = counts.iter().map(u64::to_string).collect();
    table(
        &[
            ">conversations",
            ">searches",
            ">calls",
            ">definition tokens sent",
            ">with every tool listed",
        ],
        [row],
    )
}
