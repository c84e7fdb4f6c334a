//! Scores every tool for one step: by a fixed blend of text and transitions, or by `auto`.

mod blend;
pub(crate) mod health;
pub(crate) mod inputs;
pub(crate) mod signal;
pub(crate) mod transitions;

use std::sync::Arc;

use toolcue_bm25::internal::Query;
use toolcue_cooccur::Transcript;

pub(crate) use self::blend::Scale;
use self::health::Failing;
use self::inputs::{RankInputs, Step};
use self::transitions::Transitions;
use crate::auto::predict::Prediction;
use crate::config::budget::StepBudget;
use crate::config::limits::Budget;
use crate::router::state::{Needs, State};
use crate::select::working_set::Reasons;
use crate::snapshot::CatalogSnapshot;
use crate::snapshot::filter::CompiledFilter;
use crate::{Error, Limits, Router, Weight};

/// What a shortlist keeps, so that its hits can explain themselves when asked.
pub(crate) struct Evidence {
    pub(crate) router: Router,
    pub(crate) snapshot: Arc<CatalogSnapshot>,
    pub(crate) filter: Arc<CompiledFilter>,
    pub(crate) query: Query,
    /// Whether the request has words, and no call has been made for it yet.
    pub(crate) is_new_request: bool,
    pub(crate) follows: Transitions,
    pub(crate) prediction: Option<Prediction>,
    pub(crate) working_set: Option<Box<Reasons>>,
}

pub(crate) struct Ranking {
    pub(crate) evidence: Evidence,
    /// For each tool. Zero for one that is no candidate or is not allowed.
    pub(crate) scores: Vec<f32>,
    pub(crate) scale: Scale,
    pub(crate) step_budget: Option<StepBudget>,
}

impl Router {
    /// `session` is the key under which this session's own calls are being recorded.
    pub(crate) fn rank(
        &self,
        transcript: &Transcript,
        limits: &Limits,
        session: Option<u64>,
    ) -> Result<Ranking, Error> {
        self.rank_with(self.0.weight, transcript, limits, session)
    }

    pub(crate) fn rank_with(
        &self,
        weight: Weight,
        transcript: &Transcript,
        limits: &Limits,
        session: Option<u64>,
    ) -> Result<Ranking, Error> {
        limits.check()?;
        let tracker = &self.0.tracker;
        let signals = if weight == Weight::Auto {
            &self.0.signals[..]
        } else {
            &[]
        };
        // The user's code runs with no lock held.
        let custom = signal::ask_all(signals, transcript, || self.snapshot())?;
        let embedded = if weight == Weight::Auto {
            self.snapshot().embed(transcript)
        } else {
            None
        };
        let needs_stats = weight == Weight::Auto || matches!(limits.budget, Some(Budget::Task(_)));
        let is_text_alone = weight == Weight::default();
        let state = if needs_stats {
            self.state(Needs::Stats)
        } else if is_text_alone {
            self.text_state()
        } else {
            self.state(Needs::Names)
        };

        let snapshot = Arc::clone(&state.snapshot);
        let (index, filter) = (&snapshot.index, snapshot.filter(&limits.rules)?);
        let query = Query::new(transcript.turns.last().map_or("", |turn| &turn.request), index);
        let mut scores = text_scores(&snapshot, &query, &filter);
        let follows = if is_text_alone {
            Transitions::default()
        } else {
            Transitions::live(transcript, &state, tracker)
        };

        let (mut prediction, mut similarities) = (None, Vec::new());
        if needs_stats && let Some(stats) = &state.stats {
            let custom = signal::bind_all(&custom, snapshot.catalog());
            let admits = |tool| filter.admits(tool);
            let name_map = &state.name_map;
            let similarity = embedded.and_then(|requests| snapshot.similarity(&requests, &query));
            let model = self.0.models.next_call.model().for_step(similarity.is_some());
            let step = Step {
                index,
                profile: snapshot.profile(),
                similarity: similarity.as_ref(),
                name_map,
                transcript,
                query: &query,
                text: &scores,
                custom: &custom,
                admits: &admits,
            };
            let stats = stats.without(session.and_then(|key| stats.latest_of(key)).as_slice());
            let inputs = RankInputs::new(step, &stats, &follows, model.past.as_ref(), |name| {
                state.history(tracker)?.name_id(name)
            });
            similarities.extend(inputs.neighbours.iter().map(|neighbour| neighbour.similarity));
            if weight == Weight::Auto {
                prediction = Prediction::new(&inputs, model);
            }
        }
        let mut scale = Scale::NONE;
        if let Weight::Fixed(weight) = weight {
            scale = blend::add_transitions(weight as f32, &follows, &filter, &mut scores);
        } else if let Some(prediction) = &prediction {
            scores = self.probabilities(prediction, &query, scores, &state);
        }
        drop(state);
        if weight == Weight::Auto {
            self.0.models.next_call.start_if_due(|| self.job());
        }

        let step_budget = limits.budget.as_ref().map(|budget| match budget {
            Budget::Tokens(tokens) => StepBudget {
                tokens: *tokens,
                floor_factor: 1.0,
                breakdown: None,
            },
            Budget::Task(budget) => budget.step_budget(transcript, &query, &similarities),
        });
        let is_new_request =
            !query.words.is_empty() && transcript.turns.last().is_some_and(|turn| turn.calls.is_empty());
        let evidence = Evidence {
            router: self.clone(),
            snapshot,
            filter,
            query,
            is_new_request,
            follows,
            prediction,
            working_set: None,
        };
        Ok(Ranking {
            evidence,
            scores,
            scale,
            step_budget,
        })
    }

    /// Every tool's probability, with those that keep failing sunk.
    fn probabilities(
        &self,
        prediction: &Prediction,
        query: &Query,
        text: Vec<f32>,
        state: &State,
    ) -> Vec<f32> {
        let history = state.history(&self.0.tracker);
        let failing = |tool| Failing::of(tool, &state.name_map, history.as_ref()?, &self.0.tracker);
        prediction.scores(query, text, |tool| failing(tool).map_or(1.0, Failing::penalty))
    }
}

/// Every tool's BM25 score, or zero if the filter does not allow it.
fn text_scores(snapshot: &CatalogSnapshot, query: &Query, filter: &CompiledFilter) -> Vec<f32> {
    let mut scores = snapshot.index.scores(query);
    if filter.filters() {
        for (tool, score) in (0..).zip(&mut scores) {
            if !filter.admits(tool) {
                *score = 0.0;
            }
        }
    }
    scores
}
