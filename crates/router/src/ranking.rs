//! Scores every tool for one step.

use std::sync::Arc;
use std::time::SystemTime;

use toolcue_bm25::internal::{Query, highest};
use toolcue_cooccur::Transcript;
use toolcue_cooccur::internal::history;

use crate::auto::{self, Judgement, Moment, Sources};
use crate::binding::ToolId;
use crate::budget::Allowance;
use crate::follows::Follows;
use crate::health::Failing;
use crate::limits::Budget;
use crate::plan::Plan;
use crate::shelf::Shelf;
use crate::{Error, Limits, Router, Weight, signal};

/// What a shortlist keeps, so that its hits can explain themselves when asked.
pub(crate) struct Evidence {
    pub(crate) router: Router,
    pub(crate) shelf: Arc<Shelf>,
    pub(crate) plan: Arc<Plan>,
    pub(crate) query: Query,
    /// Whether the request has words, and no call has been made for it yet.
    pub(crate) is_new_request: bool,
    pub(crate) follows: Follows,
    pub(crate) judgement: Option<Judgement>,
}

pub(crate) struct Ranking {
    pub(crate) evidence: Evidence,
    /// For each tool. Zero for one that is no candidate or is not allowed.
    pub(crate) scores: Vec<f32>,
    pub(crate) scale: Scale,
    pub(crate) allowance: Option<Allowance>,
}

/// Brings scores into the range from 0 to 1, which only the few that are listed need.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    best_text: f32,
    text_weight: f32,
}

impl Scale {
    const NONE: Self = Self { best_text: 1.0, text_weight: 1.0 };

    pub(crate) fn apply(self, score: f32) -> f32 {
        (score / self.best_text * self.text_weight).min(1.0)
    }
}

impl Router {
    /// `session` is the key under which this session's own calls are being recorded.
    pub(crate) fn rank(
        &self,
        transcript: &Transcript,
        limits: &Limits,
        session: Option<u64>,
    ) -> Result<Ranking, Error> {
        limits.check()?;
        let (tracker, weight) = (&self.0.tracker, self.0.weight);
        // The user's code runs with no lock held.
        let custom = self.0.signals.iter().map(|own| signal::ask(&**own, transcript, self.shelf().catalog()));
        let custom = custom.collect::<Result<Vec<_>, _>>()?;
        let needs_memory = weight == Weight::Auto || matches!(limits.budget, Some(Budget::Task(_)));
        let uses_history = needs_memory || weight != Weight::default();
        let state = if uses_history { self.state(needs_memory) } else { self.text_state() };

        let (shelf, binding) = (Arc::clone(&state.shelf), &state.binding);
        let (index, plan) = (&shelf.index, shelf.plan(&limits.rules)?);
        let query = Query::new(transcript.turns.last().map_or("", |turn| &turn.request), index);
        let mut scores = index.scores(&query);
        if plan.filters() {
            (0..)
                .zip(&mut scores)
                .filter(|(tool, _)| !plan.admits(*tool))
                .for_each(|(_, score)| *score = 0.0);
        }
        // Between the two locks the history may have been rewritten. It is then passed over for one step.
        let history = || Some(history(tracker)).filter(|history| state.understands(history));
        let mut follows = Follows::default();
        if let Some(history) = (weight != Weight::default()).then(history).flatten() {
            let now = if history.is_timed() { tracker.now() } else { SystemTime::UNIX_EPOCH };
            follows = Follows::new(transcript, index, binding, &history, now);
        }

        let (mut judgement, mut likenesses) = (None, Vec::new());
        if let Some(memory) = state.memory.as_ref().filter(|_| needs_memory) {
            let recall = memory.without(session.and_then(|key| memory.latest_of(key)).as_slice());
            let name_id = |name: &str| history()?.name_id(name);
            let moment = Moment::new(transcript, &query, index, binding, name_id);
            let neighbours = recall.neighbours(&moment);
            likenesses.extend(neighbours.iter().map(|&(_, likeness)| likeness));
            if weight == Weight::Auto {
                let sources = Sources {
                    index,
                    query: &query,
                    text: &scores,
                    moment: &moment,
                    binding,
                    recall: &recall,
                    neighbours: &neighbours,
                    follows: &follows.shares(),
                    follows_seen: follows.seen(),
                    custom: &custom.iter().map(|own| signal::bind(own, shelf.catalog())).collect::<Vec<_>>(),
                    admits: &|tool| plan.admits(tool),
                };
                judgement = auto::judge(sources, self.0.refitter.network());
            }
        }
        let mut scale = Scale::NONE;
        match (weight, &judgement) {
            (Weight::Fixed(weight), _) => scale = blend(weight as f32, &follows, &plan, &mut scores),
            (_, Some(judgement)) => {
                let history = history();
                let failing = |tool: ToolId| Failing::of(tool, binding, history.as_ref()?);
                judgement.write_scores(
                    &query,
                    |tool| failing(tool).map_or(1.0, Failing::penalty),
                    &mut scores,
                );
            }
            _ => {}
        }
        drop(state);
        if weight == Weight::Auto {
            self.0.refitter.start_if_due(|| self.job());
        }

        let allowance = limits.budget.as_ref().map(|budget| match budget {
            Budget::Tokens(tokens) => Allowance { tokens: *tokens, floor_factor: 1.0, working: None },
            Budget::Task(budget) => budget.allowance(transcript, &query, &likenesses),
        });
        let is_new_request =
            !query.words.is_empty() && transcript.turns.last().is_some_and(|turn| turn.calls.is_empty());
        let evidence =
            Evidence { router: self.clone(), shelf, plan, query, is_new_request, follows, judgement };
        Ok(Ranking { evidence, scores, scale, allowance })
    }
}

/// Adds to the text scores what makes them `(1 - weight) * text / best text + weight * follows`, once scaled.
fn blend(weight: f32, follows: &Follows, plan: &Plan, scores: &mut [f32]) -> Scale {
    let mut scale = Scale { best_text: highest(scores), text_weight: 1.0 - weight };
    if scale.best_text == 0.0 || scale.text_weight == 0.0 {
        scores.fill(0.0);
        scale = Scale::NONE;
    }
    let whole_share = weight / scale.text_weight * scale.best_text;
    let allowed = follows.parts().filter(|&(tool, _)| plan.admits(tool));
    allowed.for_each(|(tool, share)| scores[tool as usize] += whole_share * share);
    scale
}
