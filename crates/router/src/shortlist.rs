use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use toolcue_bm25::internal::Scored;
use toolcue_catalog::Tool;
use toolcue_cooccur::internal::history;

use crate::binding::ToolId;
use crate::budget::Allowance;
use crate::health::Failing;
use crate::ranking::{Evidence, Ranking};
use crate::selection::{Miss, Selection};
use crate::shelf::definition;
use crate::{Error, Explanation, Limits, Verdict, Weight};

/// The tools for one step.
#[derive(Clone)]
pub struct Shortlist {
    pub(crate) evidence: Arc<Evidence>,
    hits: Vec<Hit>,
    /// The best candidates, for the verdict.
    leading: [Option<ToolId>; 2],
    near_misses: Vec<(ToolId, Miss)>,
    allowance: Option<Allowance>,
    pub(crate) prefix: Option<Prefix>,
}

/// How a stable list stands to the one before it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Prefix {
    pub(crate) kept: usize,
    pub(crate) changed: bool,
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

impl Ranking {
    pub(crate) fn shortlist(mut self, limits: &Limits, asked_for: &[ToolId]) -> Result<Shortlist, Error> {
        let selection = self.select(limits, asked_for)?;
        Ok(self.into_shortlist(selection))
    }

    pub(crate) fn into_shortlist(self, selection: Selection) -> Shortlist {
        let evidence = Arc::new(self.evidence);
        let costs = self.allowance.as_ref().map(|_| evidence.shelf.costs(&evidence.plan));
        let hit = |(place, &(id, score)): (usize, &Scored)| Hit {
            evidence: Arc::clone(&evidence),
            id,
            score: self.scale.apply(score),
            pinned: place < evidence.plan.pins.len(),
            tokens: costs.map(|costs| costs.each[id as usize]),
            failing: None,
        };
        let mut hits: Vec<Hit> = selection.tools.iter().enumerate().map(hit).collect();
        let router = &evidence.router;
        if router.0.weight != Weight::default() {
            let (state, history) = (router.text_state(), history(router.tracker()));
            if Arc::ptr_eq(&state.shelf, &evidence.shelf) && state.understands(&history) {
                hits.iter_mut().for_each(|hit| hit.failing = Failing::of(hit.id, &state.binding, &history));
            }
        }
        let best = selection.best.map(|(tool, _)| tool);
        let others = selection.tools.iter().filter(|&&(tool, score)| score > 0.0 && Some(tool) != best);
        let leading =
            [best, others.copied().min_by(toolcue_bm25::internal::best_first).map(|(tool, _)| tool)];
        Shortlist {
            evidence,
            hits,
            leading,
            near_misses: selection.near_misses,
            allowance: self.allowance,
            prefix: None,
        }
    }
}

impl Shortlist {
    /// Pins first, then the best first. A stable list is in the order of first showing instead.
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
        self.evidence.query.truncated
    }

    /// The token budget, if there is one.
    pub fn budget(&self) -> Option<usize> {
        self.allowance.as_ref().map(|allowance| allowance.tokens)
    }

    /// How a [`TaskBudget`](crate::TaskBudget) came to that figure.
    pub fn budget_arithmetic(&self) -> Option<String> {
        let allowance = self.allowance.as_ref()?;
        Some(format!("{} = {}", allowance.working.as_ref()?, allowance.tokens))
    }

    /// Under a budget, the tokens that the hits take.
    pub fn tokens(&self) -> Option<usize> {
        self.allowance.as_ref().map(|_| self.hits.iter().filter_map(Hit::tokens).sum())
    }

    /// Under a budget, the tokens that all allowed tools would take.
    pub fn catalog_tokens(&self) -> Option<usize> {
        self.allowance.as_ref().map(|_| self.evidence.shelf.costs(&self.evidence.plan).total)
    }

    /// Under a budget, a floor or `distinct`, the best few tools that were left out.
    pub fn near_misses(&self) -> Vec<NearMiss> {
        let name = |tool: ToolId| self.evidence.shelf.tool(tool).name();
        let near_miss = |&(tool, miss): &(ToolId, Miss)| {
            let reason = match miss {
                Miss::TooLarge { tokens, left } => format!("takes {tokens} tokens, and {left} were left"),
                Miss::NearDuplicateOf(other) => format!("nearly the same as {}", name(other)),
                Miss::BelowFloor => "scores below the floor".to_owned(),
                Miss::Outranked => "the list was full".to_owned(),
            };
            NearMiss { name: name(tool).to_owned(), reason }
        };
        self.near_misses.iter().map(near_miss).collect()
    }

    /// The hits that the session's last stable list lacked. For any other list, all of them.
    pub fn added(&self) -> &[Hit] {
        &self.hits[self.prefix.map_or(0, |prefix| prefix.kept)..]
    }

    /// Whether a stable list had to start afresh, which voids the provider's prompt cache.
    pub fn evicted(&self) -> bool {
        self.prefix.is_some_and(|prefix| prefix.changed)
    }
}

impl Hit {
    /// The tool.
    pub fn tool(&self) -> &Tool {
        self.evidence.shelf.tool(self.id)
    }

    /// Its name in the catalog.
    pub fn name(&self) -> &str {
        self.tool().name()
    }

    /// From 0 to 1. Under [`Weight::Auto`] it is the probability that this tool is called next.
    pub fn score(&self) -> f32 {
        self.score
    }

    /// Whether a pin put it on the list.
    pub fn pinned(&self) -> bool {
        self.pinned
    }

    /// Under a budget, the tokens that it takes.
    pub fn tokens(&self) -> Option<usize> {
        self.tokens
    }

    /// Set if history is used and the tool keeps failing.
    pub fn warning(&self) -> Option<String> {
        self.failing.map(|failing| failing.to_string())
    }

    /// Its definition in the shape that the limits name.
    pub fn definition(&self) -> Value {
        definition(self.tool(), &self.evidence.plan.rules)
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
        f.debug_struct("Shortlist").field("verdict", &self.verdict()).field("hits", &self.hits).finish()
    }
}

impl fmt::Debug for Hit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hit").field("name", &self.name()).field("score", &self.score).finish()
    }
}
