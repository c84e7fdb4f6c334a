use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use toolcue::{
    Catalog, CoOccurrenceTracker, Delivery, Entry, Importer, Learned, Limits, RequestStorage, Router,
    Settings, Weight,
};
use toolcue_traces::{LogError, LogItem, LogReader, session_line};

use super::store::count;
use crate::options::{CatalogOptions, open_store};
use crate::output::{note, percent, print, print_json, progress, stdout};

const MAX_WARNINGS: u64 = 100;
/// Warnings are capped, because a folder of logs often has many sessions that call no tool.
const MAX_FILE_WARNINGS: u64 = 10;
const MAX_UNMATCHED_NAMES: usize = 5;

/// Add agent logs to a history
///
/// Reads the session files of Claude Code, Codex and other coding agents, the messages of model APIs and agent
/// frameworks, traces of spans, CSV call logs and toolcue's session lines, compressed or not. Learning a log
/// again adds only what is new.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Agent logs, and folders of them; - is standard input
    #[arg(value_name = "FILE", required = true)]
    paths: Vec<PathBuf>,

    /// The history
    #[arg(long, value_name = "DIR", required_unless_present = "dry_run")]
    store: Option<PathBuf>,

    #[command(flatten)]
    catalog: CatalogOptions,

    /// Print the sessions that were read, unredacted, and store nothing
    #[arg(long)]
    dry_run: bool,

    /// Refuse a file with a damaged line, instead of skipping the line
    #[arg(long)]
    strict: bool,

    /// How much of each request to store: redacted, off or full
    #[arg(long, value_name = "HOW", default_value_t)]
    requests: RequestStorage,

    /// Print the summary as one line of JSON
    #[arg(long, conflicts_with = "dry_run")]
    json: bool,
}

#[derive(Default, serde::Serialize)]
struct Summary {
    files: u64,
    sessions: u64,
    read_calls: u64,
    /// This and the next three are those of [`Learned`].
    calls: u64,
    known: u64,
    amended: u64,
    pairs: u64,
    skipped_lines: u64,
    skipped_files: u64,
    /// Only with a catalog.
    #[serde(skip_serializing_if = "Option::is_none")]
    unmatched_calls: Option<u64>,
}

/// Passes what the reader finds to the importer, or prints it if there is no importer.
struct Intake<'a> {
    importer: Option<Importer>,
    out: &'a mut dyn Write,
    catalog: Option<&'a Catalog>,
    bar: ProgressBar,
    summary: Summary,
    unmatched: HashMap<String, u64>,
    file_warnings: u64,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let catalog = (!args.catalog.tools.is_empty())
        .then(|| args.catalog.load(&Settings::default()))
        .transpose()?;
    let store = args.store.as_deref().filter(|_| !args.dry_run);
    let tracker = open_store(CoOccurrenceTracker::builder().requests(args.requests), store)?;
    let bar = if args.dry_run {
        ProgressBar::hidden()
    } else {
        progress("learning", args.paths.iter().map(LogReader::total_bytes).sum())
    };
    let advanced = bar.clone();
    let reader = LogReader::new()
        .strict(args.strict)
        .progress(move |bytes| advanced.inc(bytes));
    let mut intake = Intake {
        importer: store.map(|_| tracker.importer()),
        out: &mut stdout(),
        catalog: catalog.as_ref(),
        bar,
        summary: Summary::default(),
        unmatched: HashMap::new(),
        file_warnings: 0,
    };
    // A bad file does not stop the others from being learned, but it makes the exit code nonzero.
    let mut refusals = Vec::new();
    for path in &args.paths {
        refusals.extend(intake.read(&reader, path)?.err());
    }
    let last_refusal = refusals.pop();
    intake.finish(args.json, last_refusal.is_some())?;
    refusals
        .iter()
        .for_each(|refusal| note(format_args!("error: {refusal}")));
    if let Some(refusal) = last_refusal {
        return Err(refusal.into());
    }
    if let Some(catalog) = catalog.filter(|_| !args.dry_run) {
        // Opening a router fits and saves the weights of `auto`, and its first working set those of the forecast.
        Router::builder(catalog)
            .tracker(tracker)
            .co_occurrence_weight(Weight::Auto)
            .build()?
            .route(
                &toolcue::Transcript::default(),
                &Limits::new().working_set(Delivery::Inline),
            )?;
    }
    Ok(())
}

impl Intake<'_> {
    /// The outer error is the store's or stdout's, and ends the run.
    fn read(&mut self, reader: &LogReader, path: &Path) -> anyhow::Result<Result<(), LogError>> {
        let mut taken = Ok(());
        let visit = |item| {
            taken = self.take(item);
            if taken.is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let read = if path == Path::new("-") {
            reader.read(io::stdin().lock(), "stdin", visit)
        } else {
            reader.read_path(path, visit)
        };
        taken.map(|()| read.map(|read| self.summary.files += read.files))
    }

    fn take(&mut self, item: LogItem) -> anyhow::Result<()> {
        let summary = &mut self.summary;
        match item {
            LogItem::Entry(entry) => {
                if let Entry::Session(session) = &entry {
                    summary.sessions += 1;
                    for call in session.calls() {
                        summary.read_calls += 1;
                        if self
                            .catalog
                            .is_some_and(|catalog| catalog.resolve(&call.tool).is_none())
                        {
                            *self.unmatched.entry(call.tool.clone()).or_default() += 1;
                        }
                    }
                }
                match &mut self.importer {
                    Some(importer) => importer.add(entry)?,
                    None => writeln!(self.out, "{}", session_line(&entry))?,
                }
            }
            LogItem::Skipped(skipped) => {
                summary.skipped_lines += u64::from(skipped.line().is_some());
                summary.skipped_files += u64::from(skipped.line().is_none());
                if summary.skipped_lines + summary.skipped_files <= MAX_WARNINGS {
                    self.bar.suspend(|| note(format_args!("warning: {skipped}")));
                }
            }
            LogItem::Warning(warning) => {
                self.file_warnings += 1;
                if self.file_warnings <= MAX_FILE_WARNINGS {
                    self.bar.suspend(|| note(format_args!("warning: {warning}")));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(self, as_json: bool, was_refused: bool) -> anyhow::Result<()> {
        let Self {
            importer,
            out,
            catalog,
            bar,
            mut summary,
            unmatched,
            file_warnings,
        } = self;
        out.flush()?;
        let learned = importer.map(Importer::finish).transpose()?;
        bar.finish_and_clear();
        let more = (summary.skipped_lines + summary.skipped_files).saturating_sub(MAX_WARNINGS)
            + file_warnings.saturating_sub(MAX_FILE_WARNINGS);
        if more > 0 {
            note(format_args!("warning: and {more} more"));
        }
        if was_refused && summary.files == 0 && summary.sessions == 0 {
            return Ok(());
        }
        summary.unmatched_calls = catalog.map(|_| unmatched.values().sum());
        let unmatched = summary
            .unmatched_calls
            .map(|calls| unmatched_text(calls, summary.read_calls, unmatched));
        match learned {
            None => note(format_args!("{} Nothing was stored.", summary.read_text())),
            Some(learned) => summary.print(learned, as_json)?,
        }
        if let Some(text) = unmatched {
            note(text);
        }
        if summary.files == 0 {
            note(
                "No log was found. In a folder, logs end in .json, .jsonl, .ndjson, .csv, .tsv or .log, which .gz or .zst may follow.",
            );
        }
        Ok(())
    }
}

impl Summary {
    fn read_text(&self) -> String {
        let (sessions, calls) = (count(self.sessions, "session"), count(self.read_calls, "call"));
        let (lines, files) = (
            count(self.skipped_lines, "line"),
            count(self.skipped_files, "file"),
        );
        format!(
            "Read {sessions} with {calls} from {}; skipped {lines} and {files}.",
            count(self.files, "file")
        )
    }

    fn print(&mut self, learned: Learned, as_json: bool) -> io::Result<()> {
        (self.calls, self.known) = (learned.calls, learned.known);
        (self.amended, self.pairs) = (learned.amended, learned.pairs);
        if as_json {
            return print_json(self);
        }
        let mut text = format!(
            "{}\nLearned {}",
            self.read_text(),
            count(learned.calls, "new call")
        );
        if learned.pairs > 0 {
            text += &format!(" and {}", count(learned.pairs, "pair"));
        }
        text += &format!("; {} already known", learned.known);
        if learned.amended > 0 {
            text += &format!(", of which {} turned out to have failed", learned.amended);
        }
        print(text + ".\n")
    }
}

fn unmatched_text(unmatched: u64, calls: u64, by_name: HashMap<String, u64>) -> String {
    let mut names = Vec::from_iter(by_name);
    names.sort_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0)));
    let most: Vec<_> = names
        .iter()
        .take(MAX_UNMATCHED_NAMES)
        .map(|(name, count)| format!("{name} ({count})"))
        .collect();
    let share = percent(unmatched as f64 / calls.max(1) as f64);
    let text = format!("{share}% of the calls ({unmatched} of {calls}) match no tool in the catalog");
    if most.is_empty() {
        text + "."
    } else {
        format!("{text}, and are kept. Most often: {}.", most.join(", "))
    }
}
