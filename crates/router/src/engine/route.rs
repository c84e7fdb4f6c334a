//! From a conversation to its list: the best tools for the next step, or a working set.

use std::sync::Arc;

use toolcue_bm25::internal::{Scored, best_first};
use toolcue_catalog::Tool;
use toolcue_cooccur::Transcript;

use super::Engine;
use super::state::{Needs, State};
use crate::embeddings::similarity::Similarity;
use crate::limits::Budget;
use crate::limits::budget::StepBudget;
use crate::model::facts::StepFacts;
use crate::model::signal;
use crate::rank::blend::{self, Scale};
use crate::rank::next_call::inputs::RankInputs;
use crate::rank::next_call::predict::Prediction;
use crate::rank::select::{Selection, select};
use crate::shortlist::{Basis, Change, Evidence};
use crate::snapshot::text::RequestMatch;
use crate::stats::context::SessionContext;
use crate::stats::health::Failing;
use crate::stats::transitions::{CountsAt, Transitions};
use crate::working_set::forecast::Forecast;
use crate::working_set::forecast::features::ForecastInputs;
use crate::working_set::{Market, WorkingSetStep};
use crate::{Delivery, Error, Limits, Shortlist, ToolId, Weight};

/// What a list is asked for.
#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    pub(crate) transcript: &'a Transcript,
    pub(crate) limits: &'a Limits,
    /// The key under which the conversation's own calls are recorded. They are left out of its history.
    pub(crate) session: Option<u64>,
    /// The previous list, with each tool as it was then.
    pub(crate) shown: &'a [Tool],
    /// What searches have turned up, the best first.
    pub(crate) found: &'a [&'a str],
    /// `None` where the model is not known.
    pub(crate) market: Option<Market>,
    /// Has a working set forecast even where it keeps its list, so that it can explain itself.
    pub(crate) weighs_anyway: bool,
}

impl<'a> Route<'a> {
    pub(crate) fn new(transcript: &'a Transcript, limits: &'a Limits, session: Option<u64>) -> Self {
        Self {
            transcript,
            limits,
            session,
            shown: &[],
            found: &[],
            market: None,
            weighs_anyway: false,
        }
    }

    /// The finds that are known and allowed.
    fn found_in(&self, text: &RequestMatch) -> impl Iterator<Item = ToolId> {
        let known = self
            .found
            .iter()
            .filter_map(|name| text.snapshot.index.resolve(name));
        known.filter(|&tool| text.filter.admits(tool))
    }
}

impl Engine {
    pub(crate) fn route(&self, route: Route) -> Result<Shortlist, Error> {
        route.limits.check()?;
        let mut shortlist = match route.limits.working_set {
            Some(delivery) => self.working_set(route, delivery)?,
            None => self.best_tools(route)?,
        };
        if self.weight != Weight::default() {
            let state = self.state.read();
            if Arc::ptr_eq(&state.snapshot, &shortlist.evidence.text.snapshot)
                && let Some(history) = state.history(&self.tracker)
            {
                shortlist.mark_failing(|tool| Failing::of(tool, &state.name_map, &history, &self.tracker));
            }
        }
        Ok(shortlist)
    }

    fn best_tools(&self, route: Route) -> Result<Shortlist, Error> {
        let evidence = match self.weight {
            Weight::Fixed(weight) => self.blend(route, weight as f32)?,
            Weight::Auto => self.next_call(route)?,
        };
        let budget = self.step_budget(route, &evidence.text);
        let found: Vec<ToolId> = route.found_in(&evidence.text).collect();
        let mut selection = select(
            &evidence.text,
            &evidence.scores,
            route.limits,
            budget.as_ref(),
            &found,
        )?;
        for (_, score) in &mut selection.tools {
            *score = evidence.scale.apply(*score);
        }
        Ok(Shortlist::new(evidence, selection, budget, None))
    }

    /// Every tool's score under a numeric weight.
    fn blend(&self, route: Route, weight: f32) -> Result<Evidence, Error> {
        let state = (weight > 0.0).then(|| self.state(Needs::Names));
        let snapshot = state
            .as_ref()
            .map_or_else(|| self.snapshot(), |state| Arc::clone(&state.snapshot));
        let follows = state
            .map(|state| self.transitions(route, &state))
            .unwrap_or_default();
        let text = RequestMatch::new(snapshot, route.transcript, route.limits)?;
        let mut scores = text.scores();
        let scale = blend::add_transitions(weight, &follows, &text.filter, &mut scores);
        Ok(Evidence {
            text,
            follows,
            basis: Basis::Blend(weight),
            scores,
            scale,
        })
    }

    /// Every tool's probability of being called next, with those that keep failing sunk.
    fn next_call(&self, route: Route) -> Result<Evidence, Error> {
        // The user's code runs with no lock held.
        let custom = signal::ask_all(&self.signals, route.transcript, || self.snapshot())?;
        let embedded = self.snapshot().embed(route.transcript);
        let state = self.state(Needs::Stats);
        let text = RequestMatch::new(Arc::clone(&state.snapshot), route.transcript, route.limits)?;
        let (mut scores, follows) = (text.scores(), self.transitions(route, &state));
        let prediction = state.stats.as_ref().and_then(|stats| {
            let custom = signal::bind_all(&custom, text.snapshot.catalog());
            let similarity = embedded.and_then(|requests| text.snapshot.similarity(&requests));
            let model = self.models.next_call.model().for_step(similarity.is_some());
            let admits = |tool| text.filter.admits(tool);
            let step = facts(
                route,
                &state,
                (&text, &scores),
                similarity.as_ref(),
                &custom,
                &admits,
            );
            let stats = stats.without(route.session.and_then(|key| stats.latest_of(key)).as_slice());
            let name_id = |name: &str| state.history(&self.tracker)?.name_id(name);
            let inputs = RankInputs::new(step, &stats, &follows, model.past.as_ref(), name_id);
            Prediction::new(&inputs, model)
        });
        if let Some(prediction) = &prediction {
            let history = state.history(&self.tracker);
            let failing = |tool| Failing::of(tool, &state.name_map, history.as_ref()?, &self.tracker);
            scores = prediction.scores(&text.query, scores, |tool| {
                failing(tool).map_or(1.0, Failing::penalty)
            });
        }
        drop(state);
        self.models.next_call.start_if_due(|| self.next_call_job());
        let basis = Basis::NextCall(prediction, Arc::clone(&self.signals));
        Ok(Evidence {
            text,
            follows,
            basis,
            scores,
            scale: Scale::NONE,
        })
    }

    fn working_set(&self, route: Route, delivery: Delivery) -> Result<Shortlist, Error> {
        let text = RequestMatch::new(self.snapshot(), route.transcript, route.limits)?;
        let (scores, budget) = (text.scores(), self.step_budget(route, &text));
        let position = |tool: &Tool| text.snapshot.index.position(tool.name());
        let mut shown: Vec<Option<ToolId>> = route.shown.iter().map(position).collect();
        let bounds = (
            delivery,
            budget.as_ref().map(|budget| budget.tokens),
            route.market.unwrap_or_else(|| Market::unknown(route.limits)),
        );
        let step = WorkingSetStep::new(
            route.transcript,
            route.limits,
            bounds,
            &text,
            &shown,
            route.found_in(&text),
        )?;
        let mut forecast = None;
        if route.weighs_anyway || step.is_worth_weighing() {
            forecast = self.forecast(route, (&text, &scores), step.about_to_call());
            if forecast.is_none() {
                // The catalog was edited in between, so the tools' numbers are no longer valid.
                return self.working_set(route, delivery);
            }
        }
        let (list, reasons) = step.choose(forecast, &self.cores);

        // A tool whose definition has changed stays on the list, and has to be sent again.
        for (place, then) in shown.iter_mut().zip(route.shown) {
            place.take_if(|tool| text.snapshot.tool(*tool) != then);
        }
        // The verdict goes by the best text match on the list.
        let best = list
            .iter()
            .map(|&tool| (tool, scores[tool as usize]))
            .min_by(best_first);
        let selection = Selection {
            tools: list
                .iter()
                .map(|&tool| (tool, reasons.probability(tool)))
                .collect(),
            best: best.filter(|&(_, score)| score > 0.0 || list.len() > text.filter.pins.len()),
            ..Selection::default()
        };
        let (follows, basis) = (Transitions::default(), Basis::WorkingSet(Box::new(reasons)));
        Ok(Shortlist::new(
            Evidence {
                text,
                follows,
                basis,
                scores,
                scale: Scale::NONE,
            },
            selection,
            budget,
            Some(Change::between(&shown, &list)),
        ))
    }

    /// The tools that the rest of the conversation uses with at least this probability, the likeliest first, each
    /// with its tokens. Only tools that have been called before qualify.
    pub(crate) fn likely_tools(&self, route: Route, least: f32) -> Result<Vec<(Tool, f32, usize)>, Error> {
        let text = RequestMatch::new(self.snapshot(), route.transcript, route.limits)?;
        let Some(forecast) = self.forecast(route, (&text, &text.scores()), route.found_in(&text).next())
        else {
            return Ok(Vec::new());
        };
        let state = self.state(Needs::Names);
        let (mut probabilities, follows) = (forecast.probabilities, self.transitions(route, &state));
        let Some(history) = state
            .history(&self.tracker)
            .filter(|_| Arc::ptr_eq(&state.snapshot, &text.snapshot))
        else {
            return Ok(Vec::new());
        };
        // The forecast needs several runs to trust a chain. The plain count lets a job's second run gain already.
        for row in follows.0.iter().filter(|_| !text.is_new_request) {
            for &(tool, count) in &row.counts {
                probabilities[tool as usize] = probabilities[tool as usize].max(count / (row.total + 1.0));
            }
        }
        let was_called = |tool| state.name_map.names(tool).any(|name| history.tally(name).ok > 0);
        let mut likely: Vec<Scored> = (0..).zip(probabilities).collect();
        likely.retain(|&(tool, probability)| {
            probability >= least && text.filter.admits(tool) && was_called(tool)
        });
        drop(history);
        drop(state);
        likely.sort_unstable_by(best_first);
        let entry = |(tool, probability): Scored| {
            (
                text.snapshot.tool(tool).clone(),
                probability,
                text.costs().each[tool as usize],
            )
        };
        Ok(likely.into_iter().map(entry).collect())
    }

    /// `None` if the catalog has changed since the text was matched.
    fn forecast(
        &self,
        route: Route,
        (text, scores): (&RequestMatch, &[f32]),
        about_to_call: Option<ToolId>,
    ) -> Option<Forecast> {
        // The first one waits for its weights, so that it does not depend on timing.
        self.models.forecast_is_used.get_or_init(|| self.refit_forecast());
        let embedded = text.snapshot.embed(route.transcript);
        let similarity = embedded.and_then(|requests| text.snapshot.similarity(&requests));
        let state = self.state(Needs::Tasks);
        let tasks = state
            .tasks
            .as_ref()
            .filter(|_| Arc::ptr_eq(&state.snapshot, &text.snapshot))?;
        let tasks = route
            .session
            .map_or_else(|| tasks.all(), |session| tasks.without_session(session));
        let admits = |tool| text.filter.admits(tool);
        let step = facts(route, &state, (text, scores), similarity.as_ref(), &[], &admits);
        let forecast = Forecast::new(
            &ForecastInputs::new(step, &tasks, about_to_call),
            self.models.forecast.model(),
        );
        drop(state);
        self.models.forecast.start_if_due(|| self.forecast_job());
        Some(forecast)
    }

    fn transitions(&self, route: Route, state: &State) -> Transitions {
        let Some(history) = state.history(&self.tracker) else {
            return Transitions::default();
        };
        let counts = CountsAt::now(&history, &self.tracker);
        Transitions::new(route.transcript, &state.snapshot.index, &state.name_map, &counts)
    }

    fn step_budget(&self, route: Route, text: &RequestMatch) -> Option<StepBudget> {
        Some(match route.limits.size.budget.as_ref()? {
            Budget::Tokens(tokens) => StepBudget {
                tokens: *tokens,
                floor_factor: 1.0,
                breakdown: None,
            },
            Budget::Task(budget) => {
                budget.step_budget(route.transcript, &text.query, &self.likenesses(route, text))
            }
        })
    }

    /// How like the request the nearest past ones are.
    fn likenesses(&self, route: Route, text: &RequestMatch) -> Vec<f32> {
        let state = self.state(Needs::Stats);
        let Some(stats) = state
            .stats
            .as_ref()
            .filter(|_| Arc::ptr_eq(&state.snapshot, &text.snapshot))
        else {
            return Vec::new();
        };
        let stats = stats.without(route.session.and_then(|key| stats.latest_of(key)).as_slice());
        let name_id = |name: &str| state.history(&self.tracker)?.name_id(name);
        let context = SessionContext::new(
            route.transcript,
            &text.query,
            &text.snapshot.index,
            &state.name_map,
            name_id,
        );
        let neighbours = stats.neighbours(&context, &stats.open_words(&context));
        neighbours.iter().map(|neighbour| neighbour.similarity).collect()
    }
}

fn facts<'a>(
    route: Route<'a>,
    state: &'a State,
    (text, scores): (&'a RequestMatch, &'a [f32]),
    similarity: Option<&'a Similarity>,
    custom: &'a [Vec<Scored>],
    admits: &'a dyn Fn(ToolId) -> bool,
) -> StepFacts<'a> {
    StepFacts {
        index: &text.snapshot.index,
        profile: text.snapshot.profile(),
        name_map: &state.name_map,
        transcript: route.transcript,
        query: &text.query,
        text: scores,
        similarity,
        custom,
        admits,
    }
}
