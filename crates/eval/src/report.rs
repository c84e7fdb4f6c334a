//! What an evaluation finds. Rates are from 0 to 1.

use serde::Serialize;

use crate::WholeTasks;

/// Several rankers on the same sessions. Serializes as `toolcue eval --json` prints it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The dataset's name, or `history`.
    pub name: String,
    /// The number of tools in the catalog.
    pub tools: usize,
    /// The sessions that were replayed.
    pub sessions: usize,
    /// The calls that were scored: the successful ones, to tools of the catalog.
    pub calls: usize,
    /// The successful calls to other tools, which no router could have listed.
    pub calls_not_in_catalog: usize,
    /// One for each weight, then the baseline.
    pub rankers: Vec<Scores>,
    /// Set if [they were asked for](crate::Evaluation::whole_tasks).
    pub whole_tasks: Option<WholeTasks>,
}

impl Report {
    /// The scores of `auto`, of a weight such as `0.5`, or of `recent`.
    pub fn ranker(&self, name: &str) -> Option<&Scores> {
        self.rankers.iter().find(|scores| scores.ranker == name)
    }
}

/// How one ranker did.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// The weight, or `recent` for the baseline that offers the most recently used tools.
    pub ranker: String,
    /// The share of calls whose tool was ranked first.
    pub hit_at_1: Estimate,
    /// The share of calls whose tool was in the first five.
    pub hit_at_5: Estimate,
    /// The share of calls whose tool was in the first ten.
    pub hit_at_10: Estimate,
    /// The mean of 1 over the called tool's rank, or of 0 past the tenth.
    pub mrr: f64,
    /// The mean nDCG of a step's first ten.
    pub ndcg_at_10: f64,
    /// The calls to tools that the history had by then.
    pub seen: Slice,
    /// The calls to tools that it had not.
    pub unseen: Slice,
    /// The calls to a tool that their session had not called yet.
    pub first_uses: Slice,
    /// The other calls, which are much easier.
    pub later_uses: Slice,
    /// The calls of sessions whose requests no earlier session of a history had. On a dataset, all calls.
    pub new_tasks: Slice,
    /// The shortlists within the evaluation's limits.
    pub shown: Shown,
    /// The replay in up to ten consecutive parts. Empty for a dataset.
    pub curve: Vec<CurvePoint>,
    /// For `auto`: whether its probabilities come true.
    pub calibration: Vec<Calibration>,
    /// The tools most often outside the first five.
    pub worst_misses: Vec<Miss>,
    /// Set if they were asked for.
    pub verdict_errors: Option<VerdictErrors>,
}

/// A rate with its 95% interval, from resampling sessions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The rate.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

/// Some of the calls.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Slice {
    /// How many.
    pub calls: usize,
    /// The share whose tool was in the first five.
    pub hit_at_5: f64,
}

/// What the model would have been shown.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Shown {
    /// The share of calls whose tool was shown.
    pub hit_rate: f64,
    /// The share of turns in which every call's tool was shown.
    pub whole_turns: f64,
    /// The mean number of tools on a list.
    pub tools: f64,
    /// The mean tokens of a list.
    pub tokens: f64,
    /// The mean budget, if there is one.
    pub budget: Option<f64>,
    /// Of the steps after a session's first, the share whose list differed from the one before, even by an
    /// addition. Each of those voids the prompt cache.
    pub prefix_changes: f64,
}

/// One part of a replay.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CurvePoint {
    /// The calls scored by the end of this part.
    pub calls: usize,
    /// The share of this part's calls whose tool was in the first five.
    pub hit_at_5: f64,
}

/// The listed tools whose scores fell in one tenth of the range.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Calibration {
    /// How many there were.
    pub count: usize,
    /// Their mean score.
    pub predicted: f64,
    /// The share that were called. Each tool of a parallel step counts as its share of one call.
    pub observed: f64,
}

/// A tool that was often missed.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Miss {
    /// Its name.
    pub tool: String,
    /// The times that it was outside the first five.
    pub missed: usize,
    /// The times that it was called.
    pub calls: usize,
    /// The start of one request for which it was missed.
    pub request: String,
}

/// How often `good` and `weak` mislead, at the start of a turn.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct VerdictErrors {
    /// The turns that were tried.
    pub turns: usize,
    /// Of the lists that had the right tool in their first five, the share not called `good`.
    pub false_weak: f64,
    /// With the turn's tools removed from the catalog, the share of lists still called `good`.
    pub false_good: f64,
}
