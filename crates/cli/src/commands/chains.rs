use std::path::PathBuf;

use toolcue::CoOccurrenceTracker;
use toolcue_traces::internal::chain_text;
use toolcue_traces::{Patterns, mine_chains};

use super::export::{Selection, open_to_read};
use super::store::count;
use crate::output::{percent, print, print_json, table};

/// List the sequences of tools that could become one fixed flow
///
/// Also lists loops, and what agents do after each tool fails. Determinism is how often a chain's first step
/// led to the whole. "Saves" is the model round trips that a fixed flow would have saved.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The history
    #[arg(long, value_name = "DIR")]
    store: PathBuf,

    /// The most rows in each list
    #[arg(short = 'k', long, value_name = "N", default_value_t = 20)]
    top: usize,

    /// Print one line of JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    selection: Selection,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let filter = args.selection.filter()?;
    let tracker = open_to_read(CoOccurrenceTracker::builder(), Some(&args.store))?;
    let patterns = mine_chains(&tracker, &filter, args.top)?;
    if patterns.calls == 0 {
        args.selection.hint(&args.store);
    }
    Ok(if args.json {
        print_json(&patterns)
    } else {
        print(text(&patterns))
    }?)
}

/// Names come last in each row, since they can be of any length.
fn text(patterns: &Patterns) -> String {
    let share = |rate| percent(rate) + "%";
    let chains = patterns.chains.iter().map(|chain| {
        let counts = [chain.round_trips_saved, chain.count, chain.sessions].map(|count| count.to_string());
        let rest = [
            share(chain.determinism),
            share(chain.success_rate),
            chain_text(&chain.tools, &chain.steps),
        ];
        [counts, rest].concat()
    });
    let loops = patterns.loops.iter().map(|found| {
        let counts = [found.laps, found.count, found.sessions, found.longest].map(|count| count.to_string());
        counts
            .into_iter()
            .chain([chain_text(&found.tools, &found.steps)])
            .collect()
    });
    let failures = patterns.failures.iter().map(|failure| {
        let counts = [
            failure.failures,
            failure.calls,
            failure.retried,
            failure.recovered,
            failure.stopped,
        ];
        let next: Vec<_> = failure
            .next
            .iter()
            .take(3)
            .map(|(tool, count)| format!("{tool} ({count})"))
            .collect();
        counts
            .iter()
            .map(u64::to_string)
            .chain([failure.tool.clone(), next.join(", ")])
            .collect()
    });

    let mut text = format!(
        "{} in {}.\n",
        count(patterns.calls, "call"),
        count(patterns.sessions, "session")
    );
    let mut section = |title: &str, headings: &[&str], rows: Vec<Vec<String>>| {
        text += &if rows.is_empty() {
            format!("\n{title}: none\n")
        } else {
            format!("\n{title}\n{}", table(headings, rows))
        };
    };
    section(
        "Chains",
        &[
            ">saves",
            ">count",
            ">sessions",
            ">determinism",
            ">success",
            "chain",
        ],
        chains.collect(),
    );
    section(
        "Loops",
        &[">laps", ">count", ">sessions", ">longest", "one lap"],
        loops.collect(),
    );
    let headings = [
        ">failed",
        ">calls",
        ">retried",
        ">recovered",
        ">stopped",
        "tool",
        "then",
    ];
    section("After a failure", &headings, failures.collect());
    text
}
