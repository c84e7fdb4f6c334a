use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::anyhow;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use toolcue::{CoOccurrenceTracker, TrackerBuilder};
use toolcue_traces::internal::parse_time;
use toolcue_traces::{Filter, Format, export};

use crate::Usage;
use crate::options::{duration, open_store};
use crate::output::{note, stdout};

/// Write the history in a format that other tools read
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The history
    #[arg(long, value_name = "DIR")]
    store: PathBuf,

    /// What to write. Only sessions loses nothing
    #[arg(long, value_parser = formats())]
    format: Format,

    /// Write to this file instead of stdout. It is replaced only once the export is whole
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    selection: Selection,
}

/// Which part of the history to look at.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct Selection {
    /// Only calls from this time on: a date, an RFC 3339 time, or how long ago, as in 7d
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<SystemTime>,

    /// Only calls before this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<SystemTime>,

    /// Only these tools: a name with * and ?, or server:NAME. Repeat for several
    #[arg(long, value_name = "PATTERN")]
    tool: Vec<String>,

    /// Only what was seen at least this often
    #[arg(long, value_name = "N")]
    min_count: Option<u64>,
}

impl Selection {
    pub(super) fn filter(&self) -> Result<Filter, Usage> {
        if self
            .since
            .zip(self.until)
            .is_some_and(|(since, until)| since >= until)
        {
            return Err(Usage("--since must be earlier than --until".to_owned()));
        }
        let filter = Filter::new()
            .since(self.since)
            .until(self.until)
            .min_count(self.min_count);
        Ok(self
            .tool
            .iter()
            .fold(filter, |filter, pattern| filter.tool(pattern)))
    }

    /// Says why there was nothing to show.
    pub(super) fn hint(&self, store: &Path) {
        if self.since.is_some() || self.until.is_some() || !self.tool.is_empty() || self.min_count.is_some() {
            note("Nothing in the history passes these filters.");
        } else {
            empty_hint(store);
        }
    }
}

pub(super) fn empty_hint(store: &Path) {
    note(format_args!(
        "Nothing to show yet. Add logs with: toolcue learn --store {} FILE",
        toolcue_catalog::internal::shell_word(&store.to_string_lossy())
    ));
}

/// Opens a store that a command only reads. One that does not exist reads as empty, and is likely a typo.
pub(super) fn open_to_read(
    builder: TrackerBuilder,
    store: Option<&Path>,
) -> anyhow::Result<CoOccurrenceTracker> {
    if let Some(store) = store.filter(|store| !store.exists()) {
        note(format_args!("There is no store at {} yet.", store.display()));
    }
    open_store(builder, store)
}

/// Keeps the empty output of a store that does not exist from replacing a file.
pub(super) fn check_overwrite(store: &Path, output: Option<&Path>) -> anyhow::Result<()> {
    if let Some(file) = output.filter(|file| file.is_file() && !store.exists()) {
        anyhow::bail!(
            "there is no store at {}, so {} is left as it is; check --store",
            store.display(),
            file.display()
        );
    }
    Ok(())
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    if args.selection.min_count.is_some() && !args.format.is_counted() {
        let message = format!(
            "--min-count is for counts, dfg, dot and mermaid; {} lists every call",
            args.format
        );
        return Err(Usage(message).into());
    }
    let filter = args.selection.filter()?;
    check_overwrite(&args.store, args.output.as_deref())?;
    let tracker = open_to_read(CoOccurrenceTracker::builder(), Some(&args.store))?;
    if write_whole(args.output.as_deref(), |out| {
        Ok(export(&tracker, args.format, &filter, out)?)
    })? == 0
    {
        args.selection.hint(&args.store);
    }
    Ok(())
}

/// Lets `write` fill stdout, or a file that takes the place of `path` only if all went well.
pub(super) fn write_whole<T>(
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else {
        let mut out = stdout();
        let written = write(&mut out)?;
        return Ok(out.flush().map(|()| written)?);
    };
    replace(path, write).map_err(|error| anyhow!("{} was not written: {error}", path.display()))
}

fn replace<T>(path: &Path, write: impl FnOnce(&mut dyn Write) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|found| !found.is_file()) {
        // A pipe or a device is written to, never replaced.
        return write(&mut File::create(path)?);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().unwrap_or(&target);
    let draft = tempfile::Builder::new().prefix(".toolcue-").tempfile_in(folder);
    let mut draft = draft.map_err(|error| anyhow!("{} in {}", error.kind(), folder.display()))?;
    let written = write(draft.as_file_mut())?;
    if let Some(found) = existing {
        draft.as_file().set_permissions(found.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&target).map_err(|refused| refused.error)?;
    Ok(written)
}

fn formats() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.iter().map(<&str>::from)).try_map(|name| name.parse::<Format>())
}

pub(super) fn moment(text: &str) -> Result<SystemTime, &'static str> {
    // A log may count seconds, but here "7" or "2026" is more likely a slip.
    let dated = parse_time(text).filter(|_| text.len() >= 8);
    let time = dated.or_else(|| SystemTime::now().checked_sub(duration(text).ok()?));
    time.ok_or("use a date such as 2026-03-02, a time such as 2026-03-02T09:00:00Z, or an age such as 7d")
}
