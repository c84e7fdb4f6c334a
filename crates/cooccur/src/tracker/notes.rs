//! Notes: private files that a session keeps for its later requests. Each expires, and goes when its session is
//! forgotten.
//!
//! A note's first line has its session's key, its time in microseconds, and the session's pseudonym if it has one.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::model::ids::Key;
use crate::model::time::{Micros, micros};
use crate::{CoOccurrenceTracker, Recorder, StoreError};

const FOLDER: &str = "notes";
/// From a note's last use. People take a conversation up again after a weekend, and seldom after a week.
const LIFE: Duration = Duration::from_secs(7 * 24 * 3600);
/// A note that is read is marked as used only this often, since that is a write.
const TOUCH_PAUSE: Duration = Duration::from_secs(3600);

pub(super) struct Note<'a> {
    pub(super) session: Key,
    pub(super) at: Micros,
    pub(super) name: &'a str,
    pub(super) content: &'a str,
}

impl<'a> Note<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (head, content) = text.split_once('\n')?;
        let mut words = head.split(' ');
        Some(Self {
            session: u64::from_str_radix(words.next()?, 16).ok()?.to_be_bytes(),
            at: words.next()?.parse().ok()?,
            name: words.next()?,
            content,
        })
    }
}

fn path_of(store: &Path, id: u128) -> PathBuf {
    store.join(FOLDER).join(format!("{id:032x}"))
}

fn idle_time(file: &File) -> Option<Duration> {
    Some(
        file.metadata()
            .ok()?
            .modified()
            .ok()?
            .elapsed()
            .unwrap_or_default(),
    )
}

fn files_in(store: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(store.join(FOLDER)).into_iter().flatten();
    entries.flatten().map(|entry| entry.path())
}

/// Saves a note in the recorder's store, in place of any other with this id. A store in memory keeps none.
pub fn write_note(recorder: &Recorder, id: u128, content: &str) -> Result<(), StoreError> {
    let Some(store) = recorder.tracker.path() else {
        return Ok(());
    };
    let (session, path) = (recorder.key(), path_of(store, id));
    let (at, name) = (
        micros(recorder.tracker.now()),
        recorder.name.as_deref().unwrap_or_default(),
    );
    let draft = path.with_extension(format!("{session}-{at}"));
    let (mut folder, mut file) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    }
    let written = (folder.recursive(true).create(store.join(FOLDER)))
        .and_then(|()| file.write(true).create(true).truncate(true).open(&draft))
        .and_then(|mut file| file.write_all(format!("{session} {at} {name}\n{content}").as_bytes()))
        .and_then(|()| fs::rename(&draft, &path));
    written.map_err(|error| {
        _ = fs::remove_file(&draft);
        recorder.tracker.shared.log.failure("write", FOLDER)(error)
    })
}

/// What [`write_note`] saved, unless it has expired or been forgotten.
pub fn read_note(tracker: &CoOccurrenceTracker, id: u128) -> Option<String> {
    let path = path_of(tracker.path()?, id);
    let (mut file, mut text) = (File::open(&path).ok()?, String::new());
    if idle_time(&file).filter(|&idle| idle < LIFE)? > TOUCH_PAUSE {
        // If this fails, the note only expires sooner.
        _ = (OpenOptions::new().write(true).open(&path))
            .and_then(|file| file.set_modified(SystemTime::now()));
    }
    file.read_to_string(&mut text).ok()?;
    Some(Note::parse(&text)?.content.to_owned())
}

/// Removes the expired notes of the store in this folder. One that cannot be removed is left for the next time.
pub fn expire_notes(store: &Path) {
    for path in files_in(store) {
        if File::open(&path).is_ok_and(|file| idle_time(&file) >= Some(LIFE)) {
            _ = fs::remove_file(path);
        }
    }
}

impl CoOccurrenceTracker {
    /// Removes the notes that are taken, and the damaged ones, which may hold anything.
    pub(super) fn remove_notes(&self, takes: impl Fn(&Note<'_>) -> bool) -> Result<(), StoreError> {
        for path in self.path().into_iter().flat_map(files_in) {
            let text = fs::read_to_string(&path).unwrap_or_default();
            if Note::parse(&text).is_none_or(|note| takes(&note))
                && let Err(error) = fs::remove_file(&path)
                && error.kind() != io::ErrorKind::NotFound
            {
                return Err(self.shared.log.failure("remove", FOLDER)(error));
            }
        }
        Ok(())
    }
}
