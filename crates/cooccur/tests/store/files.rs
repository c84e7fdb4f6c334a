//! Permissions, locks, and folders that are not what they should be.

use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::time::Duration;

use toolcue_cooccur::{CoOccurrenceTracker, Forget, StoreError};

use crate::support::{child_store, counts, rerun, save_weights, session};

#[test]
fn a_store_is_readable_by_its_owner_alone() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("store");
    let tracker = CoOccurrenceTracker::open(&folder).unwrap();
    tracker
        .learn((0..5000).map(|number| session(&number.to_string(), "go", "a b")))
        .unwrap();
    tracker.forget(&Forget::session("7")).unwrap();
    let mut files: Vec<_> = fs::read_dir(&folder).unwrap().map(Result::unwrap).collect();
    files.sort_by_key(fs::DirEntry::file_name);
    let modes = files.iter().map(|file| {
        format!(
            "{} {:o}",
            file.file_name().display(),
            file.metadata().unwrap().mode() & 0o777
        )
    });
    assert_eq!(
        modes.collect::<Vec<_>>(),
        [
            ".gitignore 600",
            "cutoffs 600",
            "events.log 600",
            "lock 600",
            "snapshot.cache 600"
        ]
    );
    assert_eq!(folder.metadata().unwrap().mode() & 0o777, 0o700);
}

#[test]
fn forgetting_keeps_the_permissions_that_the_log_was_given() {
    let folder = tempfile::tempdir().unwrap();
    let (tracker, log) = (
        CoOccurrenceTracker::open(&folder).unwrap(),
        folder.path().join("events.log"),
    );
    tracker.record("a", "b").unwrap();
    fs::set_permissions(&log, Permissions::from_mode(0o640)).unwrap();
    assert_eq!(tracker.forget(&Forget::tool("a")).unwrap().pairs, 1);
    assert_eq!(log.metadata().unwrap().mode() & 0o777, 0o640);
}

#[test]
fn a_read_only_store_can_be_routed_from() {
    if let Some(store) = child_store() {
        let tracker = CoOccurrenceTracker::open(store).unwrap();
        save_weights(&tracker, b"1");
        let error = tracker.record("a", "c").unwrap_err();
        assert!(
            matches!(&error, StoreError::Io { cause, .. } if cause.kind() == ErrorKind::PermissionDenied),
            "{error}"
        );
        assert_eq!(
            tracker.forget(&Forget::tool("a").dry_run(true)).unwrap().calls,
            5000
        );
        return println!("counts are {}", counts(&tracker));
    }
    let scratch = tempfile::tempdir().unwrap();
    let (store, program) = (scratch.path().join("store"), scratch.path().join("test"));
    let tracker = CoOccurrenceTracker::open(&store).unwrap();
    tracker
        .learn((0..5000).map(|number| session(&number.to_string(), "go", "a b")))
        .unwrap();
    for name in ["snapshot.cache", "lock"] {
        fs::remove_file(store.join(name)).unwrap();
    }
    // Permissions do not bind root, so root runs a copy of this test as `nobody`. Another process
    // makes the copy: a file that a forking thread has open for writing cannot be run.
    let copied = std::process::Command::new("cp")
        .arg(std::env::current_exe().unwrap())
        .arg(&program)
        .status();
    assert!(copied.unwrap().success());
    for (path, mode) in [
        (scratch.path(), 0o755),
        (&program, 0o755),
        (&store.join("events.log"), 0o444),
        (&store, 0o555),
    ] {
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    }
    let mut command = rerun(&program, "files::a_read_only_store_can_be_routed_from", &store);
    if store.metadata().unwrap().uid() == 0 {
        command.uid(65534).gid(65534);
    }
    let output = command.current_dir(&scratch).output().unwrap();
    fs::set_permissions(&store, Permissions::from_mode(0o700)).unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("counts are a>b:5000"),
        "{output:?}"
    );
    // It has the log and `.gitignore`, and no cache.
    assert_eq!(fs::read_dir(&store).unwrap().count(), 2);
}

#[test]
fn a_held_lock_times_out_a_write_and_does_not_hold_up_a_read() {
    let folder = tempfile::tempdir().unwrap();
    let builder = CoOccurrenceTracker::builder()
        .path(folder.path())
        .lock_timeout(Duration::from_millis(10));
    let mut recorder = builder.clone().build().unwrap().session();
    ["a", "b"]
        .into_iter()
        .for_each(|tool| recorder.record(tool.into()).unwrap());

    let lock = File::open(folder.path().join("lock")).unwrap();
    lock.lock().unwrap();
    assert!(matches!(
        recorder.record("lost".into()),
        Err(StoreError::LockTimeout { .. })
    ));
    let reader = builder.build().unwrap();
    assert_eq!(counts(&reader), "a>b:1");
    lock.unlock().unwrap();
    ["c", "d"]
        .into_iter()
        .for_each(|tool| recorder.record(tool.into()).unwrap());
    assert_eq!(counts(&reader), "a>b:1 c>d:1");
}

#[test]
fn a_folder_that_is_deleted_starts_again_empty() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("store");
    let tracker = CoOccurrenceTracker::open(&folder).unwrap();
    tracker.record("a", "b").unwrap();
    assert_eq!(counts(&tracker), "a>b:1");
    fs::remove_dir_all(&folder).unwrap();
    assert_eq!(counts(&tracker), "");
    std::thread::sleep(Duration::from_millis(1));
    tracker.record("c", "d").unwrap();
    assert_eq!(
        (counts(&tracker).as_str(), folder.join("lock").exists()),
        ("c>d:1", true)
    );
}

#[test]
fn a_file_in_place_of_the_folder_is_named_and_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let message = CoOccurrenceTracker::open(file.path()).unwrap_err().to_string();
    assert!(
        message.contains(file.path().to_str().unwrap()) && message.contains("a store is a folder"),
        "{message}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn many_stores_hold_few_files_open_and_see_what_was_written_while_theirs_were_closed() {
    let folder = tempfile::tempdir().unwrap();
    let open = |at: usize| CoOccurrenceTracker::open(folder.path().join(at.to_string())).unwrap();
    let trackers = Vec::from_iter((0..300).map(open));
    for tracker in &trackers {
        tracker.record("a", "b").unwrap();
        assert_eq!(tracker.score("a", "b"), 1.0);
    }
    let files = std::fs::read_dir("/proc/self/fd").unwrap();
    let paths = files.filter_map(|file| std::fs::read_link(file.ok()?.path()).ok());
    assert!(paths.filter(|path| path.starts_with(folder.path())).count() < 300);

    // The new log has the old one's length, and may get its inode.
    std::fs::remove_dir_all(folder.path().join("0")).unwrap();
    open(0).record("a", "c").unwrap();
    trackers[0].record("a", "d").unwrap();
    assert_eq!(
        trackers[0].top_k("a", 5),
        [("c".to_owned(), 0.5), ("d".to_owned(), 0.5)]
    );
}
