//! Would this help me? Replays a user's own sessions in the order in which they happened.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use hashbrown::HashMap;
use toolcue::{Call, Catalog, CoOccurrenceTracker, Entry, Recorder, Tool, Transcript, Turn};
use toolcue_cooccur::internal::numbered_session;

use crate::evaluation::Contest;
use crate::{EvalError, Evaluation, Report};

/// Weights are refitted when the history has grown by a sixth, within these bounds.
const STEPS_BETWEEN_FITS: (usize, usize) = (20, 20_000);

struct Moment<'a> {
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
        let ticks = AtomicU64::new(0);
        let clock = move || SystemTime::UNIX_EPOCH + Duration::from_micros(ticks.fetch_add(1, Relaxed));
        let tracker = CoOccurrenceTracker::builder().requests(self.requests).clock(clock).build()?;
        let mut contest = Contest::new(self, by_name.as_ref().unwrap_or(catalog), &tracker)?;
        let mut open: HashMap<usize, (Recorder, Transcript)> = HashMap::new();
        let mut next_fit = STEPS_BETWEEN_FITS.0;
        for (done, moment) in in_time_order(&sessions).into_iter().enumerate() {
            if done == next_fit {
                contest
                    .contestants
                    .iter()
                    .flat_map(|contestant| &contestant.router)
                    .for_each(|router| router.refit());
                next_fit += (done / 6).clamp(STEPS_BETWEEN_FITS.0, STEPS_BETWEEN_FITS.1);
            }
            let start = || (numbered_session(&tracker, moment.session as u64), Transcript::default());
            let (recorder, so_far) = open.entry(moment.session).or_insert_with(start);
            for turn in &sessions[moment.session].turns[so_far.turns.len()..=moment.turn] {
                recorder.ask(&turn.request);
                so_far.turns.push(Turn::new(&turn.request));
            }
            contest.ask((moment.session, moment.turn), so_far, moment.calls, Some(recorder))?;
            for call in moment.calls {
                let mut untimed = call.clone();
                untimed.at = None;
                recorder.record(untimed)?;
                contest.remember(call);
            }
            so_far.turns[moment.turn].calls.extend_from_slice(moment.calls);
            if moment.is_last {
                open.remove(&moment.session);
                contest.end_session(moment.session);
            }
        }
        Ok(contest.report("history", sessions.len(), true))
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

fn in_time_order(sessions: &[Transcript]) -> Vec<Moment<'_>> {
    let mut moments: Vec<Moment> = Vec::new();
    for (session, transcript) in sessions.iter().enumerate() {
        let (first, mut at) = (moments.len(), None);
        for (turn, calls) in transcript
            .turns
            .iter()
            .enumerate()
            .flat_map(|(at, turn)| turn.steps().map(move |step| (at, step)))
        {
            // A clock that jumps back must not reorder a session.
            at = at.max(calls[0].at);
            moments.push(Moment { at, session, turn, calls, is_last: false });
        }
        if let Some(last) = moments[first..].last_mut() {
            last.is_last = true;
        }
    }
    moments.sort_by_key(|moment| moment.at);
    moments
}

fn called_tools(sessions: &[Transcript]) -> Catalog {
    let names: hashbrown::HashSet<&str> =
        sessions.iter().flat_map(Transcript::calls).map(|call| &*call.tool).collect();
    names.into_iter().map(|name| Tool::new(name, "")).collect()
}
