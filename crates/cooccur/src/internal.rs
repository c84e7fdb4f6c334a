//! Shared with the other toolcue crates. Not part of the stable interface.

use std::borrow::Cow;
use std::ops::{ControlFlow, Deref};
use std::sync::Arc;

pub use crate::history::History;
pub use crate::history::tally::Tally;
use crate::log::by_request::{BY_REQUEST_PREFIX, RequestEntry, request_id};
pub use crate::log::folder::create_store_folder;
use crate::log::memory::Memory;
pub use crate::log::record::BilledCall;
use crate::log::side::CACHE_SUFFIX;
use crate::model::codec;
pub use crate::model::context::{CONTEXT_BYTES, SYSTEM_PROMPT_BYTES, head, tail};
pub use crate::model::episode::{EPISODE_STEPS, Episode, NameId, PastCall, PastTurn};
pub use crate::model::time::system_time;
use crate::privacy::pseudonym::pseudonym;
use crate::replay::tailer::SnapshotPolicy;
pub use crate::tracker::bills::{Bill, Bills, record_usage};
pub use crate::tracker::live::{LiveFigures, ShownList, misses, record_list};
pub use crate::tracker::notes::{expire_notes, read_note, write_note};
use crate::tracker::options::Options;
pub use crate::tracker::sync::{Event, Exchange, Outgoing, PeerPosition, Received};
use crate::{Call, CoOccurrenceTracker, Recorder, RequestStorage, StoreError, TrackerBuilder};

const DERIVED_PREFIX: &str = "derived-";

/// A text as a store keeps it by default. Only this may go into a hash that is stored.
pub fn redacted(text: &str) -> Cow<'_, str> {
    RequestStorage::Redacted.apply(text)
}

/// Picks up all that has been written, by this process or another. Costs one `stat` when nothing
/// has, and never fails. Do not call it while holding [`history`].
pub fn refresh(tracker: &CoOccurrenceTracker) {
    tracker.refresh();
}

/// The history as of the last [`refresh`]. This is a read lock: do not take it twice on one thread.
pub fn history(tracker: &CoOccurrenceTracker) -> impl Deref<Target = History> + '_ {
    tracker.shared.history.read()
}

/// Listing this many pairs takes about half a gigabyte.
const MAX_WIDE_PAIRS_LISTED: u64 = 4_000_000;

/// Refuses a history in which wide steps make more pairs than can be listed in memory.
pub fn check_pairs_can_be_listed(tracker: &CoOccurrenceTracker) -> Result<(), StoreError> {
    refresh(tracker);
    let pairs = history(tracker).counts.wide_pairs();
    if pairs <= MAX_WIDE_PAIRS_LISTED {
        return Ok(());
    }
    Err(StoreError::Invalid {
        name: "the pairs of tools to list",
        value: format!("{pairs}, which very wide parallel steps make (the limit is {MAX_WIDE_PAIRS_LISTED})"),
        expected: "`export --format sessions` to see those sessions, and `store forget --session` to remove them",
    })
}

/// Starts a session whose key is a number and not left to chance, so that a replay can be repeated.
pub fn numbered_session(tracker: &CoOccurrenceTracker, number: u64) -> Recorder {
    tracker.session_keyed(number.to_be_bytes())
}

/// [`Recorder::record`], unless that would wait for another writer or for `fsync`. Then it changes nothing, and
/// returns `None`.
pub fn try_record(recorder: &mut Recorder, call: &Call) -> Option<Result<(), StoreError>> {
    recorder.try_record(call)
}

/// A number that a tracker shares with its clones, and with no other tracker while one of them lives.
pub fn identity(tracker: &CoOccurrenceTracker) -> usize {
    Arc::as_ptr(&tracker.shared).addr()
}

/// Whether the store has ever synced.
pub fn has_synced(tracker: &CoOccurrenceTracker) -> bool {
    (tracker.shared.log.cursor_files()).is_ok_and(|files| !files.is_empty())
}

/// What a store keeps of a session's name.
pub fn stored_session_name(name: &str) -> Cow<'_, str> {
    pseudonym(name)
}

/// How much of a request the tracker stores.
pub fn request_storage(tracker: &CoOccurrenceTracker) -> RequestStorage {
    tracker.shared.options.requests
}

/// Overrides that for the later requests of one session.
pub fn set_request_storage(recorder: &mut Recorder, storage: RequestStorage) {
    recorder.requests = storage;
}

/// What would be stored of this request.
pub fn stored_request(storage: RequestStorage, request: &str) -> Cow<'_, str> {
    storage.apply(request)
}

/// A tracker that has not touched its folder yet. Each use tries to read it, until one succeeds.
pub fn unread(builder: TrackerBuilder) -> Result<CoOccurrenceTracker, StoreError> {
    builder.build_unread()
}

/// [`refresh`], with its error.
pub fn load(tracker: &CoOccurrenceTracker) -> Result<(), StoreError> {
    tracker.catch_up(SnapshotPolicy::Eager)
}

/// Frees the history's memory until the next [`refresh`]. Recorders go on. No other thread may be reading it.
pub fn unload(tracker: &CoOccurrenceTracker) {
    tracker.unload();
}

/// What [`write_cache`] saved under this name, if it is still there and whole.
pub fn read_cache(tracker: &CoOccurrenceTracker, name: &str) -> Option<Vec<u8>> {
    tracker
        .shared
        .log
        .read_side(&cache_file(tracker, DERIVED_PREFIX, name)?)
}

/// Saves a small disposable file in the store's folder, where that is possible. `epoch` is that of the history
/// which it was derived from, since a `forget` after that must not be undone. Do not call it while holding
/// [`history`].
pub fn write_cache(tracker: &CoOccurrenceTracker, epoch: u64, name: &str, content: &[u8]) {
    if let Some(file) = cache_file(tracker, DERIVED_PREFIX, name) {
        save(tracker, epoch, &file, content);
    }
}

/// What [`write_by_request`] saved under this name, for the requests that have not been forgotten since.
pub fn read_by_request(tracker: &CoOccurrenceTracker, name: &str) -> Vec<Vec<u8>> {
    let file = cache_file(tracker, BY_REQUEST_PREFIX, name);
    let entries: Option<Vec<RequestEntry>> = file.and_then(|file| tracker.shared.log.decode_side(&file));
    entries
        .into_iter()
        .flatten()
        .map(|(_, content)| content)
        .collect()
}

/// Like [`write_cache`], for what was derived from each of these stored requests alone. A `forget` removes only
/// the entries of the requests that it removes.
pub fn write_by_request<'a>(
    tracker: &CoOccurrenceTracker,
    epoch: u64,
    name: &str,
    entries: impl Iterator<Item = (&'a str, Vec<u8>)>,
) {
    let Some(file) = cache_file(tracker, BY_REQUEST_PREFIX, name) else {
        return;
    };
    let entries = entries.map(|(request, content)| (request_id(request), content));
    let mut bytes = Vec::new();
    codec::encode(&Vec::from_iter(entries), &mut bytes);
    if tracker.shared.log.read_side(&file).as_ref() != Some(&bytes) {
        save(tracker, epoch, &file, &bytes);
    }
}

fn save(tracker: &CoOccurrenceTracker, epoch: u64, file: &str, content: &[u8]) {
    // The mark is read before the epoch, so that a concurrent `forget` either changes the epoch or outdates the
    // mark.
    let mark = tracker.shared.tailer.lock().mark();
    if history(tracker).epoch() != epoch {
        return;
    }
    if let Some(mark) = mark {
        // A failed write is harmless, because a missing cache is computed again.
        let _ = tracker.shared.log.write_cache(file, content, &mark);
    }
}

fn cache_file(tracker: &CoOccurrenceTracker, prefix: &str, name: &str) -> Option<String> {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    tracker.path().map(|_| format!("{prefix}{name}{CACHE_SUFFIX}"))
}

/// Opens these bytes as a log in memory and reads all of it, for fuzzing.
pub fn decode_log(bytes: &[u8]) -> Result<CoOccurrenceTracker, StoreError> {
    let tracker = CoOccurrenceTracker::open_on(Arc::new(Memory::with_log(bytes)), Options::default())?;
    tracker.verify()?;
    tracker.for_each_entry(|_| ControlFlow::Continue(()))?;
    Ok(tracker)
}
