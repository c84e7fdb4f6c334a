//! Which sequences of tools could become one fixed flow?

mod failures;
mod frequent;
mod loops;
mod steps;

use std::ops::ControlFlow;

use serde::Serialize;
use toolcue_cooccur::{CoOccurrenceTracker, StoreError};

use self::failures::Failures;
use self::steps::Steps;
use crate::Filter;

/// The most tools that a chain holds.
const MAX_TOOLS: usize = 6;
/// A sequence that was seen only once is not a pattern.
const DEFAULT_MIN_COUNT: u64 = 2;

/// What [`mine_chains`] found. It serializes to the JSON of `toolcue chains --json`.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Patterns {
    /// How many sessions were looked at. A bare pair counts as a session of two calls.
    pub sessions: u64,
    /// How many calls they made.
    pub calls: u64,
    /// The frequent sequences, those that would save the most first.
    pub chains: Vec<Chain>,
    /// The steps that repeat, those with the most laps first.
    pub loops: Vec<Loop>,
    /// The tools that failed, those that did so most first.
    pub failures: Vec<Failure>,
}

/// A sequence of two to six tools, in two or more steps.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Chain {
    /// In order. The tools of one step are sorted by name.
    pub tools: Vec<String>,
    /// The step of each tool, counted from 0. Equal numbers were called together.
    pub steps: Vec<usize>,
    /// How often it occurred, with or without failures.
    pub count: u64,
    /// In how many sessions.
    pub sessions: u64,
    /// How often its first step led to the whole, from 0 to 1.
    pub determinism: f64,
    /// The share of occurrences in which no call failed.
    pub success_rate: f64,
    /// One for each step after the first, in every occurrence that overlaps no earlier one.
    pub round_trips_saved: u64,
}

/// One to three steps that were made at least twice in a row.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Loop {
    /// The tools of one lap, starting from the step that sorts first.
    pub tools: Vec<String>,
    /// The step of each tool, counted from 0.
    pub steps: Vec<usize>,
    /// How often an agent entered it.
    pub count: u64,
    /// In how many sessions.
    pub sessions: u64,
    /// The laps of all those times together.
    pub laps: u64,
    /// The most laps in a row.
    pub longest: u64,
}

/// What agents did after one tool failed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// The tool.
    pub tool: String,
    /// How often it was called.
    pub calls: u64,
    /// How often it failed.
    pub failures: u64,
    /// How often the next step called it again.
    pub retried: u64,
    /// How often such a retry worked.
    pub recovered: u64,
    /// How often no step followed.
    pub stopped: u64,
    /// The five other tools that the next step called most, with their counts.
    pub next: Vec<(String, u64)>,
}

/// Finds the `top` chains, loops and failing tools in a tracker's history.
///
/// A sequence is left out if four in five of its occurrences lie inside one that is a step longer, or if it
/// only repeats a shorter one, which makes it a loop. [`Filter::min_count`] defaults to 2 here.
///
/// ```
/// use toolcue_cooccur::{CoOccurrenceTracker, Transcript, Turn};
/// use toolcue_traces::{Filter, mine_chains};
///
/// let tracker = CoOccurrenceTracker::new();
/// let run = Transcript::new([Turn::new("ship it").with_calls(["test", "tag", "publish"])]);
/// tracker.learn(vec![run; 3])?;
/// let chains = mine_chains(&tracker, &Filter::new(), 10)?.chains;
/// assert_eq!(chains.len(), 1);
/// assert_eq!((chains[0].tools.join(" "), chains[0].round_trips_saved), ("test tag publish".into(), 6));
/// # Ok::<(), toolcue_cooccur::StoreError>(())
/// ```
pub fn mine_chains(
    tracker: &CoOccurrenceTracker,
    filter: &Filter,
    top: usize,
) -> Result<Patterns, StoreError> {
    mine_patterns(tracker, filter, top, top)
}

/// [`mine_chains`], with another limit for the failing tools.
pub fn mine_patterns(
    tracker: &CoOccurrenceTracker,
    filter: &Filter,
    top: usize,
    top_failures: usize,
) -> Result<Patterns, StoreError> {
    let (mut patterns, mut steps, mut failures) =
        (Patterns::default(), Steps::default(), Failures::default());
    filter.scan_sessions(tracker, |session| {
        patterns.sessions += 1;
        patterns.calls += session.calls().count() as u64;
        steps.add(&session);
        failures.add(&session);
        ControlFlow::Continue(())
    })?;
    steps.seal();
    let min_count = filter.min_count.unwrap_or(DEFAULT_MIN_COUNT).max(1);
    patterns.chains = frequent::chains(&steps, min_count, top);
    patterns.loops = loops::loops(&steps, min_count, top);
    patterns.failures = failures.most(top_failures);
    Ok(patterns)
}

/// A chain or loop on one line, as in `a + b → c`.
pub fn chain_text(tools: &[String], steps: &[usize]) -> String {
    let joints = steps
        .windows(2)
        .map(|pair| if pair[0] == pair[1] { " + " } else { " → " });
    [""].into_iter()
        .chain(joints)
        .zip(tools)
        .flat_map(|(joint, tool)| [joint, tool])
        .collect()
}
