//! Steps of very many parallel calls are counted exactly, in memory that grows only with the calls.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use fastrand::Rng;
use toolcue_cooccur::{Call, CoOccurrenceTracker, Forget, Outcome, Transcript, Turn, internal};

use crate::support::{child_store, counts, session};

fn in_steps(steps: impl IntoIterator<Item = Vec<Call>>) -> Transcript {
    let mut turn = Turn::new("all at once");
    for step in steps {
        for (index, call) in step.into_iter().enumerate() {
            turn.calls.push(if index == 0 { call } else { call.together() });
        }
    }
    Transcript::new([turn]).named("wide")
}

#[test]
fn wide_and_narrow_steps_give_the_counts_of_every_two_calls() {
    let random = &mut Rng::with_seed(1);
    let mut step = |width| {
        (0..width)
            .map(|_| Call::from(format!("tool{}", random.u8(..80))))
            .collect()
    };
    let mut steps: Vec<Vec<Call>> = [3, 200, 60, 2, 2, 300, 40, 1].map(&mut step).into();
    steps.extend_from_within(1..4);

    let folder = tempfile::tempdir().unwrap();
    let tracker = CoOccurrenceTracker::open(&folder).unwrap();
    tracker.learn([in_steps(steps.clone())]).unwrap();
    // An amendment takes the session's counts back, and adds them again.
    steps[1][7].outcome = Outcome::Failed;
    tracker.learn([in_steps(steps.clone())]).unwrap();
    steps[1].remove(7);

    let mut expected: BTreeMap<String, BTreeMap<String, u64>> = BTreeMap::new();
    for [earlier, later] in steps.array_windows() {
        for before in earlier {
            for after in later {
                *expected
                    .entry(before.tool.clone())
                    .or_default()
                    .entry(after.tool.clone())
                    .or_default() += 1;
            }
        }
    }
    assert_eq!(tracker.export(), expected);
    internal::check_pairs_can_be_listed(&tracker).unwrap();

    let windowed = CoOccurrenceTracker::builder()
        .path(folder.path())
        .window(Duration::from_secs(86_400));
    let (before, after) = (&steps[1][0].tool, &steps[2][0].tool);
    let share = expected[before][after] as f64 / expected[before].values().sum::<u64>() as f64;
    assert_eq!(
        [tracker, windowed.build().unwrap()].map(|tracker| tracker.score(before, after)),
        [share; 2]
    );
}

#[cfg(unix)]
#[test]
fn a_store_with_129_million_pairs_is_learned_opened_and_repaired_within_2_gb() {
    let Some(store) = child_store() else {
        let folder = tempfile::tempdir().unwrap();
        let capped = Command::new("sh")
            .args(["-c", r#"ulimit -v 2000000 && exec "$0" --nocapture within_2_gb"#])
            .arg(std::env::current_exe().unwrap())
            .env("TOOLCUE_TEST_STORE", folder.path())
            .output()
            .unwrap();
        assert!(
            capped.status.success(),
            "{}",
            String::from_utf8_lossy(&capped.stderr)
        );
        return assert_eq!(counts(&CoOccurrenceTracker::open(&folder).unwrap()), "a>b:1");
    };
    let step = |step| {
        (0..1000)
            .map(|index| Call::from(format!("t{step}_{index}")))
            .collect()
    };
    let learner = CoOccurrenceTracker::open(&store).unwrap();
    learner
        .learn([in_steps((0..130).map(step)), session("kept", "go", "a b")])
        .unwrap();

    let from_snapshot = CoOccurrenceTracker::open(&store).unwrap();
    let by_replay = CoOccurrenceTracker::builder()
        .path(&store)
        .window(Duration::from_secs(86_400));
    for tracker in [&learner, &from_snapshot, &by_replay.build().unwrap()] {
        assert_eq!(tracker.score("t7_3", "t8_999"), 0.001);
    }
    let refusal = internal::check_pairs_can_be_listed(&learner)
        .unwrap_err()
        .to_string();
    assert!(
        refusal.contains("129000000") && refusal.contains("store forget"),
        "{refusal}"
    );
    assert_eq!(
        from_snapshot.forget(&Forget::session("wide")).unwrap().calls,
        130_000
    );
}
