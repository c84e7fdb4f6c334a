use std::fmt::Display;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::bail;
use serde_json::{Value, json};
use toolcue::internal::has_synced;
use toolcue::{CoOccurrenceTracker, Forget, Forgotten};

use crate::options::{duration, open_store};
use crate::output::{note, print, print_json, table};

const EXAMPLES: &str = "\
Examples:
  toolcue store stats --store .toolcue
  toolcue store live --store .toolcue
  toolcue store forget --store .toolcue --older-than 90d --dry-run
  toolcue store rename --store .toolcue search_mail search_emails";

/// Measure, check or prune a history
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Count the sessions, calls and bytes in a store
    Stats(Common),
    /// Measure the lists that models were really shown: searches, misses, tokens and the bill
    Live {
        #[command(flatten)]
        common: Common,

        /// Only from this time on: a date, an RFC 3339 time, or how long ago, as in 7d
        #[arg(long, value_name = "TIME", value_parser = super::export::moment)]
        since: Option<SystemTime>,
    },
    /// Check every byte against its checksum. Exits with 1 if any is damaged
    Verify(Common),
    /// Remove history for good, and with the next sync from the database and the other hosts too
    Forget {
        #[command(flatten)]
        common: Common,

        #[command(flatten)]
        target: Target,

        /// Only count what would go
        #[arg(long)]
        dry_run: bool,
    },
    /// Give a tool's history to its new name
    Rename {
        #[command(flatten)]
        common: Common,

        /// The tool, named as in the history
        old: String,

        /// Its name from now on
        new: String,
    },
}

#[derive(clap::Args)]
struct Common {
    /// The history
    #[arg(long, value_name = "DIR")]
    store: PathBuf,

    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Target {
    /// Every session with this name, or the one with this key in an export
    #[arg(long, value_name = "NAME")]
    session: Option<String>,

    /// Every call of this tool, named as in the history. Requests stay
    #[arg(long, value_name = "TOOL")]
    tool: Option<String>,

    /// Every request and call older than this, as in 90d or 12h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    older_than: Option<Duration>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    match args.action {
        Action::Stats(common) => stats(&common),
        Action::Live { common, since } => {
            let (fields, text) =
                super::live::figures(&common.open()?, since.unwrap_or(SystemTime::UNIX_EPOCH))?;
            common.report(fields, &text)
        }
        Action::Verify(common) => verify(&common),
        Action::Forget {
            common,
            target,
            dry_run,
            ..
        } => forget(&common, target, dry_run),
        Action::Rename { common, old, new } => {
            let calls = common.open()?.rename(&old, &new)?;
            common.report(
                json!({"calls": calls}),
                format_args!("Renamed {old:?} to {new:?} in {}.", count(calls, "call")),
            )
        }
    }
}

impl Common {
    fn open(&self) -> anyhow::Result<CoOccurrenceTracker> {
        if !self.store.exists() {
            note(format_args!("There is no store at {} yet.", self.store.display()));
        }
        open_store(CoOccurrenceTracker::builder(), Some(&self.store))
    }

    fn report(&self, json: Value, text: impl Display) -> anyhow::Result<()> {
        Ok(if self.json {
            print_json(&json)
        } else {
            print(format_args!("{text}\n"))
        }?)
    }
}

pub(super) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn stats(common: &Common) -> anyhow::Result<()> {
    let stats = common.open()?.stats()?;
    let time = |time: Option<SystemTime>| Some(format!("{:.0}", jiff::Timestamp::try_from(time?).ok()?));
    let fields = json!({
        "sessions": stats.sessions,
        "turns": stats.turns,
        "calls": stats.calls,
        "failed": stats.failed,
        "pairs": stats.pairs,
        "tools": stats.tools,
        "forgotten": stats.forgotten,
        "bytes": stats.bytes,
        "request_bytes": stats.request_bytes,
        "first": time(stats.first),
        "last": time(stats.last),
    });
    let rows = fields
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null());
    let rows = rows.map(|(name, value)| vec![name.replace('_', " "), value.to_string().replace('"', "")]);
    let text = table(&["measure", ">value"], rows);
    common.report(fields, text.trim_end())
}

fn verify(common: &Common) -> anyhow::Result<()> {
    let found = common.open()?.verify()?;
    if found.incomplete_bytes > 0 {
        note("The last record is incomplete. It was never acknowledged, and the next write replaces it.");
    }
    if found.unknown_records > 0 {
        note(format_args!(
            "{} from a later release: kept, and not counted.",
            count(found.unknown_records, "record")
        ));
    }
    let damage = found
        .damage
        .iter()
        .map(|damage| json!({"offset": damage.offset, "length": damage.length}));
    let fields = json!({
        "records": found.records,
        "unknown_records": found.unknown_records,
        "incomplete_bytes": found.incomplete_bytes,
        "damage": damage.collect::<Vec<_>>(),
    });
    let places: String = found.damage.iter().map(|damage| format!("{damage}\n")).collect();
    common.report(
        fields,
        format_args!("{places}{} whole.", count(found.records, "record")),
    )?;
    if !found.damage.is_empty() {
        bail!(
            "{} is damaged in {}. The other records still count; learn the original logs again to replace what is lost",
            common.store.join("events.log").display(),
            count(found.damage.len() as u64, "place"),
        );
    }
    Ok(())
}

fn forget(common: &Common, target: Target, dry_run: bool) -> anyhow::Result<()> {
    let what = match target {
        Target {
            session: Some(session),
            ..
        } => Forget::session(session),
        Target { tool: Some(tool), .. } => Forget::tool(tool),
        Target { older_than, .. } => Forget::older_than(older_than.unwrap_or(Duration::MAX)),
    };
    let tracker = common.open()?;
    let what = what.dry_run(dry_run);
    let mut gone = tracker.forget(&what)?;
    // A proxy makes these unasked, so whoever forgets may not know of them.
    for store in toolcue_proxy::stores_of_keys(&common.store) {
        let more = open_store(CoOccurrenceTracker::builder(), Some(&store))?.forget(&what)?;
        gone.sessions += more.sessions;
        gone.turns += more.turns;
        gone.calls += more.calls;
        gone.pairs += more.pairs;
        gone.damaged_bytes += more.damaged_bytes;
    }
    let Forgotten {
        sessions,
        turns,
        calls,
        pairs,
        damaged_bytes,
        ..
    } = gone;
    let verb = if dry_run { "Would forget" } else { "Forgot" };
    if damaged_bytes > 0 {
        note(format_args!(
            "{verb} {} too, since they may hold anything.",
            count(damaged_bytes, "damaged byte")
        ));
    }
    if turns + calls + pairs == 0 {
        note("Nothing in the store matches. `toolcue export --format sessions` shows its keys and times.");
    }
    if !dry_run && has_synced(&tracker) {
        note("The next `toolcue sync` removes the same from the database and the other hosts.");
    }
    let fields = json!({
        "dry_run": dry_run,
        "sessions": sessions,
        "turns": turns,
        "calls": calls,
        "pairs": pairs,
        "damaged_bytes": damaged_bytes,
    });
    let [turns, calls, pairs, sessions] = [
        (turns, "request"),
        (calls, "call"),
        (pairs, "pair"),
        (sessions, "session"),
    ]
    .map(|(n, noun)| count(n, noun));
    common.report(
        fields,
        format_args!("{verb} {turns} and {calls} of {sessions}, and {pairs}."),
    )
}
