//! Which logs does a folder hold?

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::compression;

const LOG_EXTENSIONS: [&str; 6] = ["json", "jsonl", "ndjson", "csv", "tsv", "log"];

/// One log, which is nearly always one file.
pub(super) struct Log {
    pub(super) path: PathBuf,
    /// OpenHands keeps each event in a file of its own. These are those in the folder at `path`, in order.
    events: Vec<PathBuf>,
}

impl Log {
    pub(super) fn file(path: PathBuf) -> Self {
        Self {
            path,
            events: Vec::new(),
        }
    }

    /// The id of a conversation whose events are files, which is the name of the folder above them.
    pub(super) fn session(&self) -> Option<String> {
        let folder = fs::canonicalize(self.events.first()?.parent()?).ok()?;
        Some(folder.parent()?.file_name()?.to_string_lossy().into_owned())
    }

    /// What cannot be read counts as 0.
    pub(super) fn bytes(&self) -> u64 {
        let size = |file: &PathBuf| fs::metadata(file).map_or(0, |found| found.len());
        match &self.events[..] {
            [] => size(&self.path),
            events => events.iter().map(size).sum(),
        }
    }

    pub(super) fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match &self.events[..] {
            [] => Box::new(File::open(&self.path)?),
            events => Box::new(Joined {
                files: events.iter(),
                open: None,
            }),
        })
    }
}

/// Files one after another, with a line break after each.
struct Joined<'a> {
    files: std::slice::Iter<'a, PathBuf>,
    open: Option<io::Chain<File, &'static [u8]>>,
}

impl Read for Joined<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let bytes = self.open.as_mut().map_or(Ok(0), |file| file.read(buffer))?;
            if bytes > 0 || buffer.is_empty() {
                return Ok(bytes);
            }
            let Some(next) = self.files.next() else {
                return Ok(0);
            };
            self.open = Some(File::open(next)?.chain(b"\n"));
        }
    }
}

/// The number of a file such as `event-00012-<id>.json`, or `12.json`.
fn event_number(path: &Path) -> Option<u64> {
    let stem = path.file_name()?.to_str()?.strip_suffix(".json")?;
    let number = stem
        .strip_prefix("event-")
        .and_then(|rest| rest.split('-').next());
    number.unwrap_or(stem).parse().ok()
}

/// The folder as one log, if it is named `events` and every log in it is a numbered OpenHands event.
fn event_folder(folder: &Path) -> Option<Log> {
    if fs::canonicalize(folder).ok()?.file_name()? != "events" {
        return None;
    }
    let files = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    let numbered = files
        .filter(|path| is_log(path) || path.is_dir())
        .map(|path| Some((event_number(&path)?, path)));
    let mut events: Vec<_> = numbered.collect::<Option<_>>()?;
    events.sort();
    let first = File::open(&events.first()?.1).ok()?.take(super::HEAD_BYTES * 16);
    let first: serde_json::Value = serde_json::from_reader(io::BufReader::new(first)).ok()?;
    first.get("source")?;
    Some(Log {
        path: folder.to_owned(),
        events: events.into_iter().map(|(_, path)| path).collect(),
    })
}

/// The logs under a folder, in the order of their names.
pub(super) fn logs(folder: &Path) -> impl Iterator<Item = Result<Log, walkdir::Error>> {
    let mut entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    std::iter::from_fn(move || {
        loop {
            let entry = match entries.next()? {
                Ok(entry) => entry,
                Err(error) => return Some(Err(error)),
            };
            if is_log(entry.path()) {
                return Some(Ok(Log::file(entry.into_path())));
            }
            if entry.file_type().is_dir()
                && let Some(log) = event_folder(entry.path())
            {
                entries.skip_current_dir();
                return Some(Ok(log));
            }
        }
    })
}

fn is_log(path: &Path) -> bool {
    has_extension(&unpacked_name(path), &LOG_EXTENSIONS) && path.is_file()
}

/// The path without a compressor's extension.
pub(super) fn unpacked_name(path: &Path) -> PathBuf {
    if has_extension(path, &compression::EXTENSIONS) {
        path.with_extension("")
    } else {
        path.to_owned()
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
}
