//! Short ways to write sessions and counts.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Command;

use toolcue_cooccur::{Call, CoOccurrenceTracker, Entry, Link, Outcome, Transcript, Turn, internal};

/// Calls such as `a +b !c ~d`: `+` joins the step before, `!` fails, and `~` comes after a gap.
pub(crate) fn calls(text: &str) -> Vec<Call> {
    let call = |word: &str| {
        let outcome = if word.contains('!') {
            Outcome::Failed
        } else {
            Outcome::Ok
        };
        let mut call = Call::new(word.trim_start_matches(['+', '!', '~']), outcome);
        call.link = match word.chars().next() {
            Some('+') => Link::Together,
            Some('~') => Link::AfterGap,
            _ => Link::Next,
        };
        call
    };
    text.split_whitespace().map(call).collect()
}

pub(crate) fn session(name: &str, request: &str, text: &str) -> Transcript {
    Transcript::new([Turn::new(request).with_calls(calls(text))]).named(name)
}

/// The counts, as in `a>b:2 b>c:1`.
pub(crate) fn counts(tracker: &CoOccurrenceTracker) -> String {
    let rows = tracker.export().into_iter();
    let pairs = rows.flat_map(|(a, row)| row.into_iter().map(move |(b, count)| format!("{a}>{b}:{count}")));
    pairs.collect::<Vec<_>>().join(" ")
}

pub(crate) fn entries(tracker: &CoOccurrenceTracker) -> Vec<Entry> {
    let mut entries = Vec::new();
    let collect = |entry| {
        entries.push(entry);
        ControlFlow::Continue(())
    };
    tracker.for_each_entry(collect).unwrap();
    entries
}

pub(crate) fn sessions(tracker: &CoOccurrenceTracker) -> Vec<Transcript> {
    let session = |entry| {
        if let Entry::Session(session) = entry {
            Some(session)
        } else {
            None
        }
    };
    entries(tracker).into_iter().filter_map(session).collect()
}

/// Whether any file in the folder holds this text.
pub(crate) fn is_on_disk(folder: impl AsRef<Path>, text: &str) -> bool {
    let mut files = fs::read_dir(folder)
        .unwrap()
        .map(|entry| fs::read(entry.unwrap().path()).unwrap());
    files.any(|bytes| bytes.windows(text.len()).any(|window| window == text.as_bytes()))
}

/// Runs one test again in a process of its own, where [`child_store`] gives it `store`.
pub(crate) fn rerun(program: impl AsRef<Path>, test: &str, store: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command
        .args(["--exact", test, "--nocapture"])
        .env("TOOLCUE_TEST_STORE", store);
    command
}

pub(crate) fn child_store() -> Option<PathBuf> {
    std::env::var_os("TOOLCUE_TEST_STORE").map(PathBuf::from)
}

/// Saves a file as if it were derived from the history that the tracker has now.
pub(crate) fn save_weights(tracker: &CoOccurrenceTracker, content: &[u8]) {
    let epoch = internal::history(tracker).epoch();
    internal::write_cache(tracker, epoch, "weights", content);
}
