use std::fmt;
use std::sync::Arc;

use hashbrown::HashSet;
use rayon::prelude::*;
use toolcue::internal::pause_refits;
use toolcue::{
    Call, Catalog, CoOccurrenceTracker, Embedder, Error, Limits, Recorder, RequestStorage, Router, Signal,
    SignalResult, Tool, Transcript, Turn, Weight,
};

use crate::metrics::{CalledTool, DEPTH, Question, scores};
use crate::ranker::{Ranker, Step};
use crate::{Dataset, EvalError, Report, verdicts};

/// The model that whole tasks are priced for, unless another is named.
pub const DEFAULT_MODEL: &str = "claude-sonnet-5-5";

const REQUEST_EXCERPT: usize = 100;

/// What to compare, and under which limits.
#[derive(Clone)]
#[must_use]
pub struct Evaluation {
    weights: Vec<Weight>,
    pub(crate) limits: Limits,
    pub(crate) requests: RequestStorage,
    verdicts: bool,
    pub(crate) whole_tasks: bool,
    pub(crate) is_headline_only: bool,
    pub(crate) model: String,
    pub(crate) progress: Arc<dyn Fn(u64) + Send + Sync>,
    embedder: Option<Arc<dyn Embedder>>,
    signals: Vec<SharedSignal>,
}

impl Default for Evaluation {
    fn default() -> Self {
        Self {
            weights: [0.0, 0.5]
                .into_iter()
                .flat_map(Weight::fixed)
                .chain([Weight::Auto])
                .collect(),
            limits: Limits::new(),
            requests: RequestStorage::default(),
            verdicts: false,
            whole_tasks: false,
            is_headline_only: false,
            model: DEFAULT_MODEL.to_owned(),
            progress: Arc::new(|_| {}),
            embedder: None,
            signals: Vec::new(),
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

    /// Gives `auto` and the working sets this embedding model.
    pub fn embeddings(mut self, embedder: Arc<dyn Embedder>) -> Self {
        self.embedder = Some(embedder);
        self
    }

    /// Gives `auto` a signal of your own.
    pub fn signal(mut self, signal: impl Signal) -> Self {
        self.signals.push(SharedSignal(Arc::new(signal)));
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

    /// Also measures what whole tasks would cost under each [`Policy`](crate::Policy), at the limits' prices.
    pub fn whole_tasks(mut self, measure: bool) -> Self {
        self.whole_tasks = measure;
        self
    }

    /// Plays those tasks only in busy traffic, and of toolcue's policies only under the adapters' default.
    #[doc(hidden)]
    pub fn headline_only(mut self) -> Self {
        self.is_headline_only = true;
        self
    }

    /// The model whose provider's rules price those tasks. By default [`DEFAULT_MODEL`].
    pub fn model(mut self, name: impl Into<String>) -> Self {
        self.model = name.into();
        self
    }

    /// Is told of each further number of calls that have been replayed. Whole tasks replay them again.
    pub fn progress(mut self, advance: impl Fn(u64) + Send + Sync + 'static) -> Self {
        self.progress = Arc::new(advance);
        self
    }

    /// Learns the training sessions, then predicts each step of the test sessions.
    pub fn on_dataset(&self, dataset: &Dataset) -> Result<Report, EvalError> {
        let tracker = CoOccurrenceTracker::builder().requests(self.requests).build()?;
        tracker.learn(dataset.train.iter().cloned())?;
        let mut comparison = Comparison::new(self, &dataset.catalog, &tracker)?;
        dataset
            .train
            .iter()
            .flat_map(Transcript::calls)
            .for_each(|call| comparison.remember(call));
        for (session, transcript) in dataset.test.iter().enumerate() {
            let mut so_far = before_its_turns(transcript);
            for (at, turn) in transcript.turns.iter().enumerate() {
                so_far.turns.push(before_its_calls(turn));
                for step in turn.steps() {
                    comparison.ask((session, at), &so_far, step, None)?;
                    so_far.turns[at].calls.extend_from_slice(step);
                }
            }
            comparison.end_session(session);
        }
        let mut report = comparison.report(&dataset.name, dataset.test.len(), false);
        for (ranker, scores) in comparison
            .rankers
            .iter()
            .zip(&mut report.rankers)
            .filter(|_| self.verdicts)
        {
            scores.verdict_errors = ranker
                .router
                .as_ref()
                .map(|router| verdicts::measure(router, dataset))
                .transpose()?;
        }
        if self.whole_tasks {
            report.whole_tasks = Some(self.tasks_of_dataset(dataset, &tracker)?);
        }
        Ok(report)
    }

    /// A router that is fitted only when it is told to, so that a replay does not depend on timing.
    pub(crate) fn router(
        &self,
        weight: Weight,
        catalog: &Catalog,
        tracker: &CoOccurrenceTracker,
    ) -> Result<Router, Error> {
        let mut builder = Router::builder(catalog.clone())
            .tracker(tracker.clone())
            .co_occurrence_weight(weight);
        if weight == Weight::Auto {
            for signal in &self.signals {
                builder = builder.signal(signal.clone());
            }
            if let Some(embedder) = &self.embedder {
                builder = builder.embeddings(Arc::clone(embedder));
            }
        }
        builder.build().inspect(pause_refits)
    }
}

/// One signal, for each of the routers that an evaluation builds.
#[derive(Clone)]
struct SharedSignal(Arc<dyn Signal>);

impl Signal for SharedSignal {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn scores(&self, transcript: &Transcript, catalog: &Catalog) -> SignalResult {
        self.0.scores(transcript, catalog)
    }
}

/// What is known of a session when it starts.
pub(crate) fn before_its_turns(session: &Transcript) -> Transcript {
    let mut start = Transcript::default();
    start.system_prompt.clone_from(&session.system_prompt);
    start
}

/// What is known of a turn when it starts.
pub(crate) fn before_its_calls(turn: &Turn) -> Turn {
    let mut start = Turn::new(&turn.request);
    start.before.clone_from(&turn.before);
    start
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
pub(crate) struct Comparison<'a> {
    evaluation: &'a Evaluation,
    catalog: &'a Catalog,
    pub(crate) rankers: Vec<Ranker<'a>>,
    questions: Vec<Question>,
    seen: HashSet<&'a str>,
    recent: Vec<Tool>,
    not_in_catalog: usize,
    /// For each session of a history, whether an earlier one had its requests.
    pub(crate) repeats: Vec<bool>,
}

impl<'a> Comparison<'a> {
    pub(crate) fn new(
        evaluation: &'a Evaluation,
        catalog: &'a Catalog,
        tracker: &CoOccurrenceTracker,
    ) -> Result<Self, EvalError> {
        let weights: Vec<_> = evaluation
            .weights
            .iter()
            .copied()
            .map(Some)
            .chain([None])
            .collect();
        let rankers = weights
            .into_par_iter()
            .map(|weight| Ranker::new(weight, catalog, tracker, evaluation));
        let rankers = rankers.collect::<Result<_, _>>()?;
        let (questions, seen, recent) = Default::default();
        Ok(Self {
            evaluation,
            catalog,
            rankers,
            questions,
            seen,
            recent,
            not_in_catalog: 0,
            repeats: Vec::new(),
        })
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
        let found = calls
            .iter()
            .filter(|call| call.succeeded())
            .map(|call| self.catalog.resolve(&call.tool));
        self.not_in_catalog += found.clone().filter(Option::is_none).count();
        let was_called = |tool: &Tool| {
            so_far
                .calls()
                .rev()
                .any(|call| self.catalog.resolve(&call.tool) == Some(tool))
        };
        let called = |tool: &Tool| CalledTool {
            name: tool.name().to_owned(),
            is_seen: self.seen.contains(tool.name()),
            is_first_use: !was_called(tool),
        };
        let mut tools: Vec<_> = found.flatten().map(called).collect();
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
        let repeats_a_task = self.repeats.get(session) == Some(&true);
        let question = Question {
            session,
            turn,
            request,
            repeats_a_task,
            tools,
        };
        let step = Step {
            question: &question,
            so_far,
            recorder,
            recent: &self.recent,
        };
        self.rankers
            .iter_mut()
            .try_for_each(|ranker| ranker.answer(&step))?;
        self.questions.push(question);
        Ok(())
    }

    pub(crate) fn end_session(&mut self, session: usize) {
        self.rankers
            .iter_mut()
            .for_each(|ranker| ranker.end_session(session));
    }

    pub(crate) fn report(&self, name: &str, sessions: usize, with_curve: bool) -> Report {
        let sum_up = |ranker: &Ranker| scores(ranker.name(), &self.questions, &ranker.answers, with_curve);
        Report {
            name: name.to_owned(),
            tools: self.catalog.len(),
            sessions,
            calls: self.questions.iter().map(|question| question.tools.len()).sum(),
            calls_not_in_catalog: self.not_in_catalog,
            rankers: self.rankers.par_iter().map(sum_up).collect(),
            whole_tasks: None,
        }
    }
}
