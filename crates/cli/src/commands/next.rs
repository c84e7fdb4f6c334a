use std::path::PathBuf;

use serde_json::json;
use toolcue_catalog::internal::nearest;

use super::export::open_to_read;
use crate::options::FadingOptions;
use crate::output::{note, print, print_json, table};

/// List what followed a tool, the most frequent first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolcue next --store .toolcue --window 7d search_emails")]
pub(crate) struct Args {
    /// The tool, named as in the history
    tool: String,

    /// The history
    #[arg(long, value_name = "DIR")]
    store: PathBuf,

    /// The most tools to list
    #[arg(short, value_name = "N", default_value_t = 5)]
    k: usize,

    /// Print one line of JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    fading: FadingOptions,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let tracker = open_to_read(args.fading.tracker(), Some(&args.store))?;
    let followers = tracker.top_k(&args.tool, args.k);
    if followers.is_empty() && args.k > 0 {
        let can_list = toolcue_traces::internal::check_pairs_can_be_listed(&tracker).is_ok();
        let counts = if can_list {
            tracker.export()
        } else {
            Default::default()
        };
        let others = counts
            .keys()
            .map(String::as_str)
            .filter(|name| *name != args.tool);
        let hint = nearest(&args.tool, others, 1)
            .first()
            .map(|name| format!(" Did you mean {name:?}?"));
        note(format_args!(
            "Nothing has followed {:?}.{}",
            args.tool,
            hint.unwrap_or_default()
        ));
    }
    if args.json {
        let tools: Vec<_> = followers
            .iter()
            .map(|(name, score)| json!({"name": name, "score": score}))
            .collect();
        print_json(&json!({"tools": tools}))?;
    } else if !followers.is_empty() {
        print(table(
            &["tool", ">score"],
            followers
                .into_iter()
                .map(|(name, score)| vec![name, format!("{score:.3}")]),
        ))?;
    }
    Ok(())
}
