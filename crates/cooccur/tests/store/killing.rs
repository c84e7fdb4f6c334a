//! Eight processes write while others route, and are killed at random.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use toolcue_cooccur::{Call, CoOccurrenceTracker, Forget, Placement};

use crate::support::{child_store, rerun, sessions};

const TEST: &str = "killing::every_acknowledged_call_is_there_exactly_once";
const NAME: &str = "TOOLCUE_TEST_WRITER";
const TOOLS: [&str; 3] = ["a", "b", "c"];

/// Records numbered calls, and prints each number once it is acknowledged.
fn write_until_killed(store: &Path) -> ! {
    let (tracker, name) = (
        CoOccurrenceTracker::open(store).unwrap(),
        std::env::var(NAME).unwrap(),
    );
    let mut recorder = tracker.session_named(&name);
    for number in 1.. {
        // A write of several pages can be cut short by a kill.
        if number % 40 == 1 {
            (0..4).for_each(|_| recorder.ask(&"go on ".repeat(300)));
        }
        let mut call = Call::from(TOOLS[number as usize % 3]);
        call.placement = Placement::Rank(number);
        recorder.record(call).unwrap();
        println!("\nacknowledged {number}");
        if number == 20 && name.ends_with("50") {
            tracker
                .record("gone", "gone")
                .and_then(|()| tracker.forget(&Forget::tool("gone")))
                .unwrap();
        }
        if number % 4 == 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    unreachable!("the writer is killed long before its numbers run out")
}

struct Writer {
    name: String,
    child: Child,
}

impl Writer {
    fn start(store: &Path, number: usize) -> Self {
        let (name, mut command) = (
            number.to_string(),
            rerun(std::env::current_exe().unwrap(), TEST, store),
        );
        let child = command.env(NAME, &name).stdout(Stdio::piped()).spawn().unwrap();
        Self { name, child }
    }

    /// Waits until it is writing, kills it after `delay`, and returns its last acknowledged call.
    fn kill(mut self, delay: Duration) -> (String, u32) {
        let lines = BufReader::new(self.child.stdout.take().unwrap())
            .lines()
            .map(Result::unwrap);
        let mut numbers = lines.filter_map(|line| line.strip_prefix("acknowledged ")?.parse().ok());
        let first = numbers.next().expect("the writer records");
        std::thread::sleep(delay);
        self.child.kill().unwrap();
        assert_eq!(
            self.child.wait().unwrap().code(),
            None,
            "it did not end by itself"
        );
        (
            toolcue_cooccur::internal::stored_session_name(&self.name).into_owned(),
            numbers.last().unwrap_or(first),
        )
    }
}

/// `TOOLCUE_KILLS=1000` gives the full run.
#[test]
fn every_acknowledged_call_is_there_exactly_once() {
    if let Some(store) = child_store() {
        write_until_killed(&store);
    }
    let kills: usize = std::env::var("TOOLCUE_KILLS").map_or(64, |kills| kills.parse().unwrap());
    let (folder, done, mut random) = (
        tempfile::tempdir().unwrap(),
        AtomicBool::new(false),
        fastrand::Rng::with_seed(7),
    );
    let route = || {
        let (tracker, mut seen) = (CoOccurrenceTracker::open(&folder).unwrap(), 0);
        while !done.load(Ordering::SeqCst) {
            let now = tracker.export().get("a").map_or(0, |row| row["b"]);
            assert!(now >= seen && tracker.score("a", "c") == 0.0 && tracker.damage().is_empty());
            seen = now;
            std::thread::sleep(Duration::from_millis(2));
        }
        tracker
    };
    let kill_all = || {
        let mut writers: Vec<Writer> = (0..8)
            .map(|number| Writer::start(folder.path(), number))
            .collect();
        let kill = |number| {
            let killed = writers
                .swap_remove(random.usize(..writers.len()))
                .kill(Duration::from_micros(random.u64(..5000)));
            writers.extend((number + 8 < kills).then(|| Writer::start(folder.path(), number + 8)));
            killed
        };
        (0..kills).map(kill).collect::<BTreeMap<String, u32>>()
    };
    let (acknowledged, routers) = std::thread::scope(|scope| {
        let (routers, acknowledged) = ([(); 2].map(|()| scope.spawn(route)), scope.spawn(kill_all).join());
        done.store(true, Ordering::SeqCst);
        (
            acknowledged.unwrap(),
            routers.map(|router| router.join().unwrap()),
        )
    });

    let from_snapshot = CoOccurrenceTracker::open(&folder).unwrap();
    let (mut calls, mut a_then_b) = (0, 0);
    let stored = sessions(&from_snapshot);
    assert_eq!(stored.len(), kills);
    for session in &stored {
        let (count, last) = (
            session.calls().count() as u32,
            acknowledged[session.name.as_ref().unwrap()],
        );
        assert!(
            session
                .calls()
                .map(|call| call.placement)
                .eq((1..=count).map(Placement::Rank))
        );
        assert!(
            count == last || count == last + 1,
            "{count} calls stored, {last} acknowledged"
        );
        calls += u64::from(count);
        a_then_b += u64::from((count - 1) / 3);
    }
    assert_eq!(
        (
            from_snapshot.stats().unwrap().calls,
            from_snapshot.verify().unwrap().damage
        ),
        (calls, Vec::new())
    );
    let _ = fs::remove_file(folder.path().join("snapshot.cache"));
    let replayed = CoOccurrenceTracker::open(&folder).unwrap().export();
    assert_eq!(replayed["a"]["b"], a_then_b);
    assert!(
        routers
            .iter()
            .chain([&from_snapshot])
            .all(|tracker| tracker.export() == replayed)
    );
    println!("{kills} kills, {calls} calls");
}
