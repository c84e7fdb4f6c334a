//! The result of a route, and the forms that it is given in.

pub(crate) mod deferred;
mod explanation;
mod json;
mod verdict;
mod why_not;

use std::fmt;
use std::sync::Arc;

use hashbrown::HashSet;
use serde_json::Value;
use toolcue_bm25::internal::{Scored, best_first};
use toolcue_catalog::Tool;

use crate::ToolId;
use crate::limits::budget::StepBudget;
use crate::model::signal::Signals;
use crate::rank::blend::Scale;
use crate::rank::next_call::predict::Prediction;
use crate::rank::select::{Cutoff, Miss, Selection};
use crate::snapshot::text::RequestMatch;
use crate::stats::health::Failing;
use crate::stats::transitions::Transitions;
use crate::working_set::Reasons;

pub use explanation::{Explanation, FollowCount};
pub use verdict::Verdict;

/// The tools for one step.
#[derive(Clone)]
pub struct Shortlist {
    pub(crate) evidence: Arc<Evidence>,
    hits: Vec<Hit>,
    /// The best candidates, for the verdict.
    leading: [Option<ToolId>; 2],
    near_misses: Vec<(ToolId, Miss)>,
    cutoff: Cutoff,
    step_budget: Option<StepBudget>,
    change: Option<Change>,
}

/// What a shortlist keeps, so that its hits can explain themselves when asked.
pub(crate) struct Evidence {
    pub(crate) text: RequestMatch,
    pub(crate) follows: Transitions,
    pub(crate) basis: Basis,
    /// Each tool's score, and what brings it to the range from 0 to 1. For a working set it is that of the text.
    pub(crate) scores: Vec<f32>,
    pub(crate) scale: Scale,
}

/// What the scores come from.
pub(crate) enum Basis {
    /// With the weight of the transitions.
    Blend(f32),
    /// There is no prediction if nothing speaks for any tool.
    NextCall(Option<Prediction>, Signals),
    WorkingSet(Box<Reasons>),
}

impl Evidence {
    pub(crate) fn prediction(&self) -> Option<&Prediction> {
        match &self.basis {
            Basis::NextCall(prediction, _) => prediction.as_ref(),
            _ => None,
        }
    }

    fn is_working_set(&self) -> bool {
        matches!(self.basis, Basis::WorkingSet(_))
    }
}

/// How a working set stands to the one before it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Change {
    /// How many of the first tools were on that list.
    pub(crate) kept: usize,
    /// Whether this one does not begin with all of that one.
    pub(crate) evicted: bool,
}

impl Change {
    /// A tool that has left the catalog, or whose definition has changed, is `None`.
    pub(crate) fn between(before: &[Option<ToolId>], now: &[ToolId]) -> Self {
        let in_place = before
            .iter()
            .zip(now)
            .take_while(|&(&before, &now)| before == Some(now))
            .count();
        let moved: HashSet<_> = before[in_place..].iter().flatten().collect();
        let kept = in_place
            + now[in_place..]
                .iter()
                .take_while(|tool| moved.contains(tool))
                .count();
        Self {
            kept,
            evicted: in_place < before.len(),
        }
    }
}

/// One tool on a shortlist.
#[derive(Clone)]
pub struct Hit {
    evidence: Arc<Evidence>,
    pub(crate) id: ToolId,
    score: f32,
    pinned: bool,
    tokens: Option<usize>,
    failing: Option<Failing>,
}

/// A tool that nearly made a shortlist.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct NearMiss {
    /// The tool's name.
    pub name: String,
    /// Why it was left out, in plain words.
    pub reason: String,
}

impl Shortlist {
    pub(crate) fn new(
        evidence: Evidence,
        selection: Selection,
        step_budget: Option<StepBudget>,
        change: Option<Change>,
    ) -> Self {
        let evidence = Arc::new(evidence);
        let costs = (step_budget.is_some() || evidence.is_working_set()).then(|| evidence.text.costs());
        let hit = |(place, &(id, score)): (usize, &Scored)| Hit {
            evidence: Arc::clone(&evidence),
            id,
            score,
            pinned: place < evidence.text.filter.pins.len(),
            tokens: costs.map(|costs| costs.each[id as usize]),
            failing: None,
        };
        let best = selection.best.map(|(tool, _)| tool);
        let others = selection
            .tools
            .iter()
            .filter(|&&(tool, score)| score > 0.0 && Some(tool) != best);
        Self {
            hits: selection.tools.iter().enumerate().map(hit).collect(),
            leading: [best, others.copied().min_by(best_first).map(|(tool, _)| tool)],
            near_misses: selection.near_misses,
            cutoff: selection.cutoff,
            evidence,
            step_budget,
            change,
        }
    }

    pub(crate) fn mark_failing(&mut self, failing: impl Fn(ToolId) -> Option<Failing>) {
        for hit in &mut self.hits {
            hit.failing = failing(hit.id);
        }
    }

    /// Pins first, then the best first. A working set is in the order that it must be sent in.
    pub fn hits(&self) -> &[Hit] {
        &self.hits
    }

    /// The names of the hits.
    pub fn names(&self) -> Vec<&str> {
        self.hits.iter().map(Hit::name).collect()
    }

    /// What to send the model: each hit's definition in the shape that the limits name.
    pub fn definitions(&self) -> Vec<Value> {
        self.hits.iter().map(Hit::definition).collect()
    }

    /// Whether the match is good, weak or none.
    pub fn verdict(&self) -> Verdict {
        Verdict::of(&self.evidence, self.leading.into_iter().flatten())
    }

    /// Whether the request was past [`MAX_QUERY_BYTES`](crate::MAX_QUERY_BYTES), and its middle was cut.
    pub fn truncated(&self) -> bool {
        self.evidence.text.query.truncated
    }

    /// The token budget, if there is one.
    pub fn budget(&self) -> Option<usize> {
        self.step_budget.as_ref().map(|step_budget| step_budget.tokens)
    }

    /// How a [`TaskBudget`](crate::TaskBudget) came to that figure.
    pub fn budget_arithmetic(&self) -> Option<String> {
        let step_budget = self.step_budget.as_ref()?;
        Some(format!(
            "{} = {}",
            step_budget.breakdown.as_ref()?,
            step_budget.tokens
        ))
    }

    /// Under a budget or in a working set, the tokens that the hits take.
    pub fn tokens(&self) -> Option<usize> {
        self.counts_tokens()
            .then(|| self.hits.iter().filter_map(Hit::tokens).sum())
    }

    /// Under a budget or in a working set, the tokens that all allowed tools would take.
    pub fn catalog_tokens(&self) -> Option<usize> {
        self.counts_tokens().then(|| self.evidence.text.costs().total)
    }

    /// Under a budget, a floor or `distinct`, the best few tools that were left out.
    pub fn near_misses(&self) -> Vec<NearMiss> {
        let near_miss = |&(tool, miss): &(ToolId, Miss)| NearMiss {
            name: self.evidence.text.snapshot.tool(tool).name().to_owned(),
            reason: self.in_words(miss),
        };
        self.near_misses.iter().map(near_miss).collect()
    }

    /// The hits that the previous working set lacked. For any other list, all of them.
    pub fn added(&self) -> &[Hit] {
        &self.hits[self.change.map_or(0, |change| change.kept)..]
    }

    /// Whether a working set lost or moved a tool of the previous one. Revealing the
    /// [added](Shortlist::added) tools is then not enough, and the list must be sent afresh.
    pub fn evicted(&self) -> bool {
        self.change.is_some_and(|change| change.evicted)
    }

    /// Whether a working set holds every allowed tool, as it does when routing would not pay.
    pub fn sends_everything(&self) -> bool {
        let costs = || self.evidence.text.costs();
        self.evidence.is_working_set() && self.hits.len() == costs().cheapest_first.len()
    }

    /// Whether it is one of the tools with which every conversation begins.
    pub(crate) fn is_shared(&self, hit: &Hit) -> bool {
        hit.pinned
            || matches!(&self.evidence.basis, Basis::WorkingSet(why) if why.is_small_catalog || why.core.contains(&hit.id))
    }

    fn counts_tokens(&self) -> bool {
        self.step_budget.is_some() || self.evidence.is_working_set()
    }
}

impl Hit {
    /// The tool.
    pub fn tool(&self) -> &Tool {
        self.evidence.text.snapshot.tool(self.id)
    }

    /// Its name in the catalog.
    pub fn name(&self) -> &str {
        self.tool().name()
    }

    /// From 0 to 1. Under [`Weight::Auto`](crate::Weight::Auto) it is the probability that this tool is called next.
    ///
    /// In a working set it is the probability that the rest of the conversation uses the tool, or 0 on a
    /// step that keeps the list without weighing it again.
    pub fn score(&self) -> f32 {
        self.score
    }

    /// Whether a pin put it on the list.
    pub fn pinned(&self) -> bool {
        self.pinned
    }

    /// Under a budget or in a working set, the tokens that it takes. Without a budget they are an estimate.
    pub fn tokens(&self) -> Option<usize> {
        self.tokens
    }

    /// Set if history is used and the tool keeps failing.
    pub fn warning(&self) -> Option<String> {
        self.failing.map(|failing| failing.to_string())
    }

    /// Its definition in the shape that the limits name.
    pub fn definition(&self) -> Value {
        self.evidence.text.filter.form().definition(self.tool())
    }

    /// For each parameter that [`Self::definition`] respells, its name there and the tool's own.
    #[doc(hidden)]
    pub fn original_names(&self) -> std::collections::BTreeMap<String, String> {
        toolcue_catalog::internal::original_names(self.tool(), self.evidence.text.filter.form().provider)
    }

    /// Why it is on the list.
    pub fn explanation(&self) -> Explanation {
        Explanation::new(&self.evidence, self.id, self.score, self.failing)
    }
}

impl<'a> IntoIterator for &'a Shortlist {
    type Item = &'a Hit;
    type IntoIter = std::slice::Iter<'a, Hit>;

    fn into_iter(self) -> Self::IntoIter {
        self.hits.iter()
    }
}

impl fmt::Debug for Shortlist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shortlist")
            .field("verdict", &self.verdict())
            .field("hits", &self.hits)
            .finish()
    }
}

impl fmt::Debug for Hit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hit")
            .field("name", &self.name())
            .field("score", &self.score)
            .finish()
    }
}
