//! Scores on the starter set, held to a file, so that a change to ranking is never an accident.
//!
//! After a deliberate one, run this test with `TOOLCUE_WRITE_GOLDEN=1` and read the difference.

use std::fmt::Write;

use toolcue::{Limits, Transcript, Turn};

use crate::support::*;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden.tsv");
/// `exp` and `ln` may differ in their last bits between platforms, and a fit adds those up.
const TOLERANCE: f32 = 5e-4;

/// What is known before each step of the test sessions.
fn steps() -> Vec<Transcript> {
    let mut steps = Vec::new();
    for session in starter_sessions("test.jsonl") {
        let mut so_far = Transcript::default();
        for (at, turn) in session.turns.iter().enumerate() {
            so_far.turns.push(Turn::new(&turn.request));
            for step in turn.steps() {
                steps.push(so_far.clone());
                so_far.turns[at].calls.extend_from_slice(step);
            }
        }
    }
    steps
}

fn todays_scores() -> String {
    let mut text = String::new();
    for (label, weight, learns) in [
        ("text", "0", false),
        ("half", "0.5", true),
        ("cold", "auto", false),
        ("auto", "auto", true),
    ] {
        let router = router(starter_catalog(), weight);
        if learns {
            router.tracker().learn(starter_sessions("train.jsonl")).unwrap();
            router.refit();
        }
        for (step, so_far) in steps().iter().enumerate() {
            write!(text, "{label}\t{step}").unwrap();
            for hit in &router.route(so_far, &Limits::tools(3)).unwrap() {
                write!(text, "\t{}\t{:.4}", hit.name(), hit.score()).unwrap();
            }
            text.push('\n');
        }
    }
    text
}

#[test]
fn scores_on_the_starter_set_are_those_of_the_golden_file() {
    let today = todays_scores();
    if std::env::var_os("TOOLCUE_WRITE_GOLDEN").is_some() {
        std::fs::write(FILE, &today).unwrap();
    }
    let golden = std::fs::read_to_string(FILE).unwrap();
    let agree = |(a, b): (&str, &str)| match (a.parse::<f32>(), b.parse::<f32>()) {
        (Ok(a), Ok(b)) => (a - b).abs() <= TOLERANCE,
        _ => a == b,
    };
    assert_eq!(today.lines().count(), golden.lines().count());
    for (found, wanted) in today.lines().zip(golden.lines()) {
        let same_length = found.split('\t').count() == wanted.split('\t').count();
        assert!(
            same_length && found.split('\t').zip(wanted.split('\t')).all(agree),
            "{found}\nis not\n{wanted}"
        );
    }
}
