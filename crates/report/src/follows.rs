//! Which tool came after which. The counts are the store's own, so they are those of `toolcue next`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use toolcue_cooccur::{Call, Link, Transcript, Turn};

/// Gathers what the store's counts do not tell, a session at a time.
#[derive(Default)]
pub(crate) struct Tally {
    numbers: HashMap<String, usize>,
    /// In how many sessions each pair of tools occurs.
    sessions: HashMap<(usize, usize), u64>,
    /// For a tool and another, how many failed calls of the first had the second in the step before, and after.
    around_failures: HashMap<(usize, usize), [u64; 2]>,
}

pub(crate) struct Follows {
    /// Sorted by their number of sessions. Sorting by count would let a few wide parallel steps outweigh all else.
    pub(crate) pairs: Vec<Pair>,
    /// For each tool that has failed, the tools before and after its failed calls, the most frequent first.
    pub(crate) around_failures: HashMap<String, [Vec<(String, u64)>; 2]>,
}

pub(crate) struct Pair {
    pub(crate) before: String,
    pub(crate) after: String,
    /// Pairs of calls that worked.
    pub(crate) count: u64,
    pub(crate) sessions: u64,
}

impl Tally {
    pub(crate) fn add(&mut self, session: &Transcript) {
        let mut pairs = HashSet::new();
        // As in the store, a pair passes over a step in which every call failed.
        let (mut last_worked, mut previous) = (HashSet::new(), Step::default());
        for calls in session.turns.iter().flat_map(Turn::steps) {
            if calls[0].link == Link::AfterGap {
                (last_worked, previous) = Default::default();
            }
            let step = self.step(calls);
            for (side, own, other) in [(0, &step, &previous), (1, &previous, &step)] {
                for (&tool, &failures) in &own.failures {
                    for &neighbour in &other.tools {
                        self.around_failures.entry((tool, neighbour)).or_default()[side] += failures;
                    }
                }
            }
            for &after in &step.worked {
                pairs.extend(last_worked.iter().map(|&before| (before, after)));
            }
            if !step.worked.is_empty() {
                last_worked.clone_from(&step.worked);
            }
            previous = step;
        }
        for pair in pairs {
            *self.sessions.entry(pair).or_default() += 1;
        }
    }

    fn step(&mut self, calls: &[Call]) -> Step {
        let mut step = Step::default();
        for call in calls {
            let tool = self.numbers.get(&call.tool).copied().unwrap_or_else(|| {
                self.numbers.insert(call.tool.clone(), self.numbers.len());
                self.numbers.len() - 1
            });
            step.tools.insert(tool);
            if call.succeeded() {
                step.worked.insert(tool);
            } else {
                *step.failures.entry(tool).or_default() += 1;
            }
        }
        step
    }

    /// `counts` is the tracker's export.
    pub(crate) fn finish(self, counts: BTreeMap<String, BTreeMap<String, u64>>) -> Follows {
        let sessions = |before: &str, after: &str| {
            let pair = (*self.numbers.get(before)?, *self.numbers.get(after)?);
            self.sessions.get(&pair).copied()
        };
        let mut pairs = Vec::new();
        for (before, followers) in counts {
            pairs.extend(followers.into_iter().map(|(after, count)| Pair {
                // A session that was recorded since the tally has at least one.
                sessions: sessions(&before, &after).unwrap_or(1),
                before: before.clone(),
                after,
                count,
            }));
        }
        pairs.sort_by_key(|pair| Reverse((pair.sessions, pair.count)));

        let names: HashMap<usize, &String> = self.numbers.iter().map(|(name, &at)| (at, name)).collect();
        let mut around_failures = HashMap::<String, [Vec<_>; 2]>::new();
        for ((tool, neighbour), counts) in &self.around_failures {
            let sides = around_failures.entry(names[tool].clone()).or_default();
            for (side, &count) in sides.iter_mut().zip(counts).filter(|(_, count)| **count > 0) {
                side.push((names[neighbour].clone(), count));
            }
        }
        for side in around_failures.values_mut().flatten() {
            side.sort_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0)));
        }
        Follows {
            pairs,
            around_failures,
        }
    }
}

/// The distinct tools of a step.
#[derive(Default)]
struct Step {
    tools: HashSet<usize>,
    worked: HashSet<usize>,
    failures: HashMap<usize, u64>,
}
