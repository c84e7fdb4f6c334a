//! Time and memory of exports and chain mining, from opening a generated store to the last byte.
//!
//! `cargo bench -p toolcue-traces --bench chains [-- MILLIONS_OF_CALLS...]`

#[path = "logs_support.rs"]
mod support;

use std::io;
use std::path::Path;

use support::Outcome;
use toolcue_cooccur::{Call, CoOccurrenceTracker, Outcome as CallOutcome, Transcript, Turn};
use toolcue_traces::{Filter, Format, export, mine_chains};

const TOOLS: u32 = 500;
const CALLS_PER_SESSION: u64 = 8;

fn main() -> Outcome {
    if let Some([label, job, store]) = support::child_arguments().as_deref() {
        return support::measure(label, || {
            let tracker = CoOccurrenceTracker::open(store)?;
            Ok(match job.parse() {
                Ok(format) => export(&tracker, format, &Filter::new(), io::sink())?,
                Err(_) => mine_chains(&tracker, &Filter::new(), 20)?.calls,
            })
        });
    }
    println!("| Job | Calls in the store | Items | Time | Peak memory |\n|---|---|---|---|---|");
    for millions in support::sizes(&[1, 10]) {
        let store = tempfile::tempdir()?;
        fill(store.path(), millions * 1_000_000)?;
        for job in Format::ALL.iter().map(|format| format.into()).chain(["chains"]) {
            support::in_child(&[
                &format!("{job} | {millions} million"),
                job,
                &store.path().to_string_lossy(),
            ])?;
        }
    }
    Ok(())
}

/// Half of the calls follow a habit and half are random, which makes for many distinct sequences.
fn fill(store: &Path, calls: u64) -> Outcome {
    let mut random = fastrand::Rng::with_seed(7);
    let sessions = (0..calls / CALLS_PER_SESSION).map(|number| {
        let mut tool = random.u32(..TOOLS);
        let calls = (0..CALLS_PER_SESSION).map(|_| {
            tool = if random.bool() {
                (tool + 1) % TOOLS
            } else {
                random.u32(..TOOLS)
            };
            let outcome = if random.u8(..20) == 0 {
                CallOutcome::Failed
            } else {
                CallOutcome::Ok
            };
            let call = Call::new(format!("shop__tool_{tool}"), outcome);
            if random.u8(..10) == 0 {
                call.together()
            } else {
                call
            }
        });
        Transcript::new([Turn::new("check the stock").with_calls(calls)]).named(format!("session-{number}"))
    });
    CoOccurrenceTracker::open(store)?.learn(sessions)?;
    Ok(())
}
