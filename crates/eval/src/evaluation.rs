use std::fmt;
use std::sync::Arc;

use hashbrown::HashSet;
use rayon::prelude::*;
use toolcue::{
    Call, Catalog, CoOccurrenceTracker, Limits, Recorder, RequestStorage, Tool, Transcript, Turn, Weight,
};

use crate::contestant::{Contestant, Step};
use crate::metrics::{DEPTH, Question, scores};
use crate::{Dataset, EvalError, Report, verdicts};

const REQUEST_EXCERPT: usize = 100;

/// What to compare, and under which limits.
#[derive(Clone)]
#[must_use]
pub struct Evaluation {
    weights: Vec<Weight>,
    limits: Limits,
    pub(crate) requests: RequestStorage,
    verdicts: bool,
    progress: Arc<dyn Fn(u64) + Send + Sync>,
}

impl Default for Evaluation {
    fn default() -> Self {
        Self {
            weights: [0.0, 0.5].into_iter().flat_map(Weight::fixed).chain([Weight::Auto]).collect(),
            limits: Limits::new(),
            requests: RequestStorage::default(),
            verdicts: false,
            progress: Arc::new(|_| {}),
        }
    }
}

impl Evaluation {
    /// Compares text alone, the weight 0.5 and `auto`, beside a baseline of the most recently used tools.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compares these weights instead.
    pub fn weights(mut self, weights: impl IntoIterator<Item = Weight>) -> Self {
        self.weights = weights.into_iter().collect();
        self
    }

    /// What the model would be shown. The default is five tools.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// How much of past requests the history keeps.
    pub fn requests(mut self, storage: RequestStorage) -> Self {
        self.requests = storage;
        self
    }

    /// On a dataset, also measures how often the verdict misleads.
    pub fn verdicts(mut self, measure: bool) -> Self {
        self.verdicts = measure;
        self
    }

    /// Is told of each further number of calls that have been replayed.
    pub fn progress(mut self, advance: impl Fn(u64) + Send + Sync + 'static) -> Self {
        self.progress = Arc::new(advance);
        self
    }

    /// Learns the training sessions, then predicts each step of the test sessions.
    pub fn on_dataset(&self, dataset: &Dataset) -> Result<Report, EvalError> {
        let tracker = CoOccurrenceTracker::builder().requests(self.requests).build()?;
        tracker.learn(dataset.train.iter().cloned())?;
        let mut contest = Contest::new(self, &dataset.catalog, &tracker)?;
        dataset.train.iter().flat_map(Transcript::calls).for_each(|call| contest.remember(call));
        for (session, transcript) in dataset.test.iter().enumerate() {
            let mut so_far = Transcript::default();
            for (at, turn) in transcript.turns.iter().enumerate() {
                so_far.turns.push(Turn::new(&turn.request));
                for step in turn.steps() {
                    contest.ask((session, at), &so_far, step, None)?;
                    so_far.turns[at].calls.extend_from_slice(step);
                }
            }
            contest.end_session(session);
        }
        let mut report = contest.report(&dataset.name, dataset.test.len(), false);
        for (contestant, scores) in
            contest.contestants.iter().zip(&mut report.rankers).filter(|_| self.verdicts)
        {
            scores.verdict_errors =
                contestant.router.as_ref().map(|router| verdicts::measure(router, dataset)).transpose()?;
        }
        Ok(report)
    }
}

impl fmt::Debug for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evaluation")
            .field("weights", &self.weights)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}

/// All the rankers, and the steps that they have been asked about.
pub(crate) struct Contest<'a> {
    evaluation: &'a Evaluation,
    catalog: &'a Catalog,
    pub(crate) contestants: Vec<Contestant<'a>>,
    questions: Vec<Question>,
    seen: HashSet<&'a str>,
    recent: Vec<Tool>,
    not_in_catalog: usize,
}

impl<'a> Contest<'a> {
    pub(crate) fn new(
        evaluation: &'a Evaluation,
        catalog: &'a Catalog,
        tracker: &CoOccurrenceTracker,
    ) -> Result<Self, EvalError> {
        let weights: Vec<_> = evaluation.weights.iter().copied().map(Some).chain([None]).collect();
        let contestants = weights
            .into_par_iter()
            .map(|weight| Contestant::new(weight, catalog, tracker, &evaluation.limits));
        let contestants = contestants.collect::<Result<_, _>>()?;
        let (questions, seen, recent) = Default::default();
        Ok(Self { evaluation, catalog, contestants, questions, seen, recent, not_in_catalog: 0 })
    }

    /// Notes that the history now has this call.
    pub(crate) fn remember(&mut self, call: &Call) {
        if let Some(tool) = self.catalog.resolve(&call.tool).filter(|_| call.succeeded()) {
            self.seen.insert(tool.name());
            self.recent.retain(|other| other != tool);
            self.recent.insert(0, tool.clone());
            self.recent.truncate(DEPTH);
        }
    }

    pub(crate) fn ask(
        &mut self,
        (session, turn): (usize, usize),
        so_far: &Transcript,
        calls: &[Call],
        recorder: Option<&Recorder>,
    ) -> Result<(), EvalError> {
        (self.evaluation.progress)(calls.len() as u64);
        let found = calls.iter().filter(|call| call.succeeded()).map(|call| self.catalog.resolve(&call.tool));
        self.not_in_catalog += found.clone().filter(Option::is_none).count();
        let mut tools: Vec<_> =
            found.flatten().map(|tool| (tool.name().to_owned(), self.seen.contains(tool.name()))).collect();
        tools.sort();
        tools.dedup();
        if tools.is_empty() {
            return Ok(());
        }
        let request = so_far
            .turns
            .last()
            .into_iter()
            .flat_map(|turn| turn.request.chars().take(REQUEST_EXCERPT))
            .collect();
        let question = Question { session, turn, request, tools };
        let step = Step { question: &question, so_far, recorder, recent: &self.recent };
        self.contestants.iter_mut().try_for_each(|contestant| contestant.answer(&step))?;
        self.questions.push(question);
        Ok(())
    }

    pub(crate) fn end_session(&mut self, session: usize) {
        self.contestants.iter_mut().for_each(|contestant| contestant.end_session(session));
    }

    pub(crate) fn report(&self, name: &str, sessions: usize, with_curve: bool) -> Report {
        let sum_up = |contestant: &Contestant| {
            scores(contestant.name(), &self.questions, &contestant.answers, with_curve)
        };
        Report {
            name: name.to_owned(),
            tools: self.catalog.len(),
            sessions,
            calls: self.questions.iter().map(|question| question.tools.len()).sum(),
            calls_not_in_catalog: self.not_in_catalog,
            rankers: self.contestants.par_iter().map(sum_up).collect(),
        }
    }
}
