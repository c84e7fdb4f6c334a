//! Sums up what one ranker did at every step.

use std::collections::BTreeMap;

use crate::{Calibration, CurvePoint, Estimate, Miss, Scores, Shown, Slice};

pub(crate) const DEPTH: usize = 10;
const RESAMPLES: usize = 1_000;
const CURVE_POINTS: usize = 10;
const WORST_MISSES: usize = 10;

/// A step to predict.
#[derive(Debug)]
pub(crate) struct Question {
    pub(crate) session: usize,
    pub(crate) turn: usize,
    /// The start of the request.
    pub(crate) request: String,
    pub(crate) repeats_a_task: bool,
    pub(crate) tools: Vec<CalledTool>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CalledTool {
    pub(crate) name: String,
    /// Whether the history had it by then.
    pub(crate) is_seen: bool,
    /// Whether its session had not called it.
    pub(crate) is_first_use: bool,
}

/// What a ranker said to a [`Question`].
#[derive(Debug, Default)]
pub(crate) struct Answer {
    /// For each called tool, counted from 0.
    pub(crate) ranks: Vec<Option<usize>>,
    /// Set where scores are probabilities.
    pub(crate) probabilities: Vec<f32>,
    pub(crate) shown: List,
}

#[derive(Debug, Default)]
pub(crate) struct List {
    /// How many of the called tools it had.
    pub(crate) hits: usize,
    pub(crate) tools: usize,
    pub(crate) tokens: usize,
    pub(crate) budget: Option<usize>,
    /// `None` on a session's first step.
    pub(crate) changed_prefix: Option<bool>,
}

struct Call<'a> {
    question: &'a Question,
    tool: &'a CalledTool,
    rank: Option<usize>,
}

impl Call<'_> {
    fn within(&self, k: usize) -> bool {
        self.rank.is_some_and(|rank| rank < k)
    }
}

pub(crate) fn scores(ranker: String, questions: &[Question], answers: &[Answer], with_curve: bool) -> Scores {
    let calls = questions.iter().zip(answers).flat_map(|(question, answer)| {
        question
            .tools
            .iter()
            .zip(&answer.ranks)
            .map(move |(tool, &rank)| Call { question, tool, rank })
    });
    let calls: Vec<Call> = calls.collect();
    let [hit_at_1, hit_at_5, hit_at_10] = estimates(&calls, [1, 5, DEPTH]);
    let slice = |has: fn(&Call) -> bool| {
        let calls = calls.iter().filter(|call| has(call));
        Slice {
            calls: calls.clone().count(),
            hit_at_5: mean(calls.map(|call| call.within(5))),
        }
    };
    let part = calls.len().div_ceil(CURVE_POINTS).max(1);
    let point = |(at, calls): (usize, &[Call])| CurvePoint {
        calls: at * part + calls.len(),
        hit_at_5: mean(calls.iter().map(|call| call.within(5))),
    };
    Scores {
        ranker,
        hit_at_1,
        hit_at_5,
        hit_at_10,
        mrr: mean(
            calls
                .iter()
                .map(|call| call.rank.map_or(0.0, |rank| 1.0 / (rank + 1) as f64)),
        ),
        ndcg_at_10: mean(answers.iter().map(ndcg)),
        seen: slice(|call| call.tool.is_seen),
        unseen: slice(|call| !call.tool.is_seen),
        first_uses: slice(|call| call.tool.is_first_use),
        later_uses: slice(|call| !call.tool.is_first_use),
        new_tasks: slice(|call| !call.question.repeats_a_task),
        shown: shown(
            questions,
            &answers.iter().map(|answer| &answer.shown).collect::<Vec<_>>(),
        ),
        curve: calls
            .chunks(part)
            .enumerate()
            .map(point)
            .filter(|_| with_curve)
            .collect(),
        calibration: calibration(answers),
        worst_misses: worst_misses(&calls),
        verdict_errors: None,
    }
}

pub(crate) fn mean(values: impl Iterator<Item = impl Into<f64>>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0_f64), |(sum, count), value| {
        (sum + value.into(), count + 1.0)
    });
    sum / count.max(1.0)
}

/// Calls of one session go together, so whole sessions are resampled.
fn estimates(calls: &[Call], cuts: [usize; 3]) -> [Estimate; 3] {
    let mut sessions: BTreeMap<usize, [usize; 4]> = BTreeMap::new();
    for call in calls {
        let sums = sessions.entry(call.question.session).or_default();
        (0..3).for_each(|at| sums[at] += usize::from(call.within(cuts[at])));
        sums[3] += 1;
    }
    let sessions: Vec<_> = sessions.into_values().collect();
    let mut random = fastrand::Rng::with_seed(0);
    let mut resample = || {
        let drawn = sessions.iter().map(|_| sessions[random.usize(..sessions.len())]);
        drawn.fold([0; 4], |sums, session| {
            std::array::from_fn(|at| sums[at] + session[at])
        })
    };
    let samples: Vec<[usize; 4]> = (0..RESAMPLES).map(|_| resample()).collect();
    std::array::from_fn(|at| {
        let mut rates: Vec<f64> = samples
            .iter()
            .map(|sums| sums[at] as f64 / sums[3].max(1) as f64)
            .collect();
        rates.sort_by(f64::total_cmp);
        let value = mean(calls.iter().map(|call| call.within(cuts[at])));
        Estimate {
            value,
            low: rates[RESAMPLES / 40],
            high: rates[RESAMPLES - 1 - RESAMPLES / 40],
        }
    })
}

fn ndcg(answer: &Answer) -> f64 {
    let gain = |rank: usize| 1.0 / (rank as f64 + 2.0).log2();
    let ideal: f64 = (0..answer.ranks.len().min(DEPTH)).map(gain).sum();
    answer
        .ranks
        .iter()
        .flatten()
        .fold(0.0, |sum, &rank| sum + gain(rank))
        / ideal
}

fn shown(questions: &[Question], lists: &[&List]) -> Shown {
    let mut turns: BTreeMap<(usize, usize), bool> = BTreeMap::new();
    for (question, list) in questions.iter().zip(lists) {
        *turns.entry((question.session, question.turn)).or_insert(true) &= list.hits == question.tools.len();
    }
    let calls: usize = questions.iter().map(|question| question.tools.len()).sum();
    let budgets = lists
        .iter()
        .filter_map(|list| list.budget)
        .map(|budget| budget as f64);
    Shown {
        hit_rate: lists.iter().map(|list| list.hits).sum::<usize>() as f64 / calls.max(1) as f64,
        whole_turns: mean(turns.into_values()),
        tools: mean(lists.iter().map(|list| list.tools as f64)),
        tokens: mean(lists.iter().map(|list| list.tokens as f64)),
        budget: budgets.clone().next().map(|_| mean(budgets)),
        prefix_changes: mean(lists.iter().filter_map(|list| list.changed_prefix)),
    }
}

fn calibration(answers: &[Answer]) -> Vec<Calibration> {
    let mut bins = [(0, 0.0, 0.0); 10];
    for answer in answers {
        for (rank, &probability) in answer.probabilities.iter().enumerate() {
            let called = f64::from(answer.ranks.contains(&Some(rank))) / answer.ranks.len() as f64;
            let bin = &mut bins[((probability * 10.0) as usize).min(9)];
            *bin = (bin.0 + 1, bin.1 + f64::from(probability), bin.2 + called);
        }
    }
    let bins = bins.into_iter().filter(|bin| bin.0 > 0);
    bins.map(|(count, scores, calls)| Calibration {
        count,
        predicted: scores / count as f64,
        observed: calls / count as f64,
    })
    .collect()
}

fn worst_misses(calls: &[Call]) -> Vec<Miss> {
    let mut tools: BTreeMap<&str, Miss> = BTreeMap::new();
    for call in calls {
        let unmissed = || Miss {
            tool: call.tool.name.clone(),
            missed: 0,
            calls: 0,
            request: String::new(),
        };
        let miss = tools.entry(&call.tool.name).or_insert_with(unmissed);
        miss.calls += 1;
        if !call.within(5) {
            miss.missed += 1;
            miss.request.clone_from(&call.question.request);
        }
    }
    let mut misses: Vec<_> = tools.into_values().filter(|miss| miss.missed > 0).collect();
    misses.sort_by_key(|miss| std::cmp::Reverse(miss.missed));
    misses.truncate(WORST_MISSES);
    misses
}
