//! Would this help me? Replays a user's own sessions in the order in which they happened.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use hashbrown::{HashMap, HashSet};
use toolcue::{Call, Catalog, CoOccurrenceTracker, Entry, Recorder, Tool, Transcript};
use toolcue_cooccur::internal::numbered_session;

use crate::evaluation::{Comparison, before_its_calls, before_its_turns};
use crate::{EvalError, Evaluation, Report};

/// Weights are refitted when the history has grown by one step in this many, within these bounds.
const GROWTH_BETWEEN_FITS: usize = 6;
const MIN_STEPS_BETWEEN_FITS: usize = 20;
const MAX_STEPS_BETWEEN_FITS: usize = 20_000;

struct TimedStep<'a> {
    at: Option<SystemTime>,
    session: usize,
    turn: usize,
    calls: &'a [Call],
    is_last: bool,
}

impl Evaluation {
    /// Starts from no history, and predicts each step before learning it. Untimed sessions come first,
    /// in the order given. An empty catalog stands for the tools that were called, by name alone.
    pub fn on_history(&self, catalog: &Catalog, sessions: Vec<Transcript>) -> Result<Report, EvalError> {
        let by_name = catalog.is_empty().then(|| called_tools(&sessions));
        let tracker = self.replay_tracker()?;
        let mut comparison = Comparison::new(self, by_name.as_ref().unwrap_or(catalog), &tracker)?;
        let mut open: HashMap<usize, (Recorder, Transcript)> = HashMap::new();
        comparison.repeats = repeats_a_task(&sessions);
        let mut fit_at = next_fit(0);
        for (done, step) in in_time_order(&sessions).into_iter().enumerate() {
            if done == fit_at {
                for router in comparison.rankers.iter().flat_map(|ranker| &ranker.router) {
                    router.refit();
                }
                fit_at = next_fit(done);
            }
            let start = || {
                (
                    numbered_session(&tracker, step.session as u64),
                    before_its_turns(&sessions[step.session]),
                )
            };
            let (recorder, so_far) = open.entry(step.session).or_insert_with(start);
            for turn in &sessions[step.session].turns[so_far.turns.len()..=step.turn] {
                recorder.ask(&turn.request);
                so_far.turns.push(before_its_calls(turn));
            }
            comparison.ask((step.session, step.turn), so_far, step.calls, Some(recorder))?;
            for call in step.calls {
                recorder.record(untimed(call))?;
                comparison.remember(call);
            }
            so_far.turns[step.turn].calls.extend_from_slice(step.calls);
            if step.is_last {
                open.remove(&step.session);
                comparison.end_session(step.session);
            }
        }
        let mut report = comparison.report("history", sessions.len(), true);
        // Without definitions there are no tokens to count.
        if self.whole_tasks && !catalog.is_empty() {
            report.whole_tasks = Some(self.tasks_of_history(catalog, &sessions)?);
        }
        Ok(report)
    }

    /// An empty history whose clock only counts, so that a replay can be repeated.
    pub(crate) fn replay_tracker(&self) -> Result<CoOccurrenceTracker, EvalError> {
        let ticks = AtomicU64::new(0);
        let clock = move || SystemTime::UNIX_EPOCH + Duration::from_micros(ticks.fetch_add(1, Relaxed));
        Ok(CoOccurrenceTracker::builder()
            .requests(self.requests)
            .clock(clock)
            .build()?)
    }

    /// The same for the sessions in a store, which is only read.
    pub fn on_store(&self, catalog: &Catalog, tracker: &CoOccurrenceTracker) -> Result<Report, EvalError> {
        let mut sessions = Vec::new();
        tracker.for_each_entry(|entry| {
            if let Entry::Session(transcript) = entry {
                sessions.push(transcript);
            }
            ControlFlow::Continue(())
        })?;
        self.on_history(catalog, sessions)
    }
}

/// The number of steps at which to fit next.
pub(crate) fn next_fit(steps: usize) -> usize {
    steps + (steps / GROWTH_BETWEEN_FITS).clamp(MIN_STEPS_BETWEEN_FITS, MAX_STEPS_BETWEEN_FITS)
}

pub(crate) fn untimed(call: &Call) -> Call {
    let mut untimed = call.clone();
    untimed.at = None;
    untimed
}

/// The sessions' numbers, in the order of their first calls.
pub(crate) fn by_start(sessions: &[Transcript]) -> Vec<usize> {
    let mut numbers: Vec<usize> = (0..sessions.len()).collect();
    numbers.sort_by_key(|&number| sessions[number].calls().next().and_then(|call| call.at));
    numbers
}

/// For each session, whether one that began earlier had the same requests. One with no words never does.
pub(crate) fn repeats_a_task(sessions: &[Transcript]) -> Vec<bool> {
    let (mut seen, mut repeats) = (HashSet::new(), vec![false; sessions.len()]);
    for number in by_start(sessions) {
        let words: Vec<&str> = sessions[number]
            .turns
            .iter()
            .flat_map(|turn| turn.request.split_whitespace())
            .collect();
        repeats[number] = !words.is_empty() && !seen.insert(words);
    }
    repeats
}

fn in_time_order(sessions: &[Transcript]) -> Vec<TimedStep<'_>> {
    let mut steps: Vec<TimedStep> = Vec::new();
    for (session, transcript) in sessions.iter().enumerate() {
        let (first, mut at) = (steps.len(), None);
        for (turn, calls) in transcript
            .turns
            .iter()
            .enumerate()
            .flat_map(|(at, turn)| turn.steps().map(move |step| (at, step)))
        {
            // A clock that jumps back must not reorder a session.
            at = at.max(calls[0].at);
            steps.push(TimedStep {
                at,
                session,
                turn,
                calls,
                is_last: false,
            });
        }
        if let Some(last) = steps[first..].last_mut() {
            last.is_last = true;
        }
    }
    steps.sort_by_key(|step| step.at);
    steps
}

fn called_tools(sessions: &[Transcript]) -> Catalog {
    let names: HashSet<&str> = sessions
        .iter()
        .flat_map(Transcript::calls)
        .map(|call| &*call.tool)
        .collect();
    names.into_iter().map(|name| Tool::new(name, "")).collect()
}
