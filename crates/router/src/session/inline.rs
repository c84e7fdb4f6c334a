//! Where schemas reach the model inside the conversation, as through a gateway: which does it hold, and which
//! are worth sending unasked?

use std::collections::VecDeque;

use toolcue_catalog::Tool;
use toolcue_cooccur::internal::history;
use toolcue_cooccur::{Call, Outcome, Transcript};

use super::{Conversation, SearchResult};
use crate::{Delivery, Error, Hit, Limits, Router};

/// A model is trusted to remember this many schemas.
const KEPT_SCHEMAS: usize = 256;

#[derive(Debug, Clone, Default)]
pub(super) struct Inline {
    /// The tools whose schemas were sent, the latest first.
    held: VecDeque<Tool>,
    /// The queries of the latest search, each with what it found.
    queries: Vec<(String, Vec<Tool>)>,
    /// The one that the current turn stands for.
    current: Option<usize>,
}

impl Conversation {
    /// Whether the model was sent this tool's schema, as it is now.
    pub fn holds(&self, tool: &Tool) -> bool {
        self.inline.held.contains(tool)
    }

    /// Notes that a tool's schema goes to the model.
    pub fn add_schema(&mut self, tool: &Tool) {
        let held = &mut self.inline.held;
        held.retain(|known| known.name() != tool.name());
        held.truncate(KEPT_SCHEMAS - 1);
        held.push_front(tool.clone());
    }

    /// For a model that may no longer have them.
    pub fn forget_schemas(&mut self) {
        self.inline.held.clear();
    }

    /// Takes a search's queries, each with what it found, where the user's words are not known.
    /// [`ask_for`](Self::ask_for) makes turns of them.
    pub fn set_queries(&mut self, queries: Vec<(String, Vec<Tool>)>) {
        (self.inline.queries, self.inline.current) = (queries, None);
    }

    /// Starts a turn with the query that ranked this tool highest, unless that is the current turn, and
    /// returns the query. The first query stands in if none found it.
    pub fn ask_for(&mut self, tool: &str) -> Option<String> {
        let Inline { queries, current, .. } = &self.inline;
        let rank_in = |at: usize| queries[at].1.iter().position(|found| found.name() == tool);
        let best = (0..queries.len())
            .filter_map(|at| Some((rank_in(at)?, Some(at) != *current, at)))
            .min();
        let at = best.map(|(.., at)| at).or(*current).unwrap_or(0);
        let (query, found) = queries.get(at).filter(|_| Some(at) != *current)?.clone();
        self.inline.current = Some(at);
        self.ask_by_search(&query, found);
        Some(query)
    }

    /// The tools that a search's answer should bring along, the likeliest first, within `tokens`.
    ///
    /// They are what an `inline` working set would add, and have all been called before. Words alone make a
    /// tool likely too, but the search has answered those. Only the filters and prices of `limits` count.
    pub fn bring_along(
        &self,
        router: &Router,
        (query, found): (&str, &SearchResult),
        limits: &Limits,
        mut tokens: usize,
    ) -> Result<Vec<Hit>, Error> {
        if found.hits.is_empty() || history(router.tracker()).name_count() == 0 {
            return Ok(Vec::new());
        }
        let mut after = self.clone();
        after.ask(query);
        let mut added = self.worth_adding(router, after.transcript(), &found.hits, limits)?;
        let history = history(router.tracker());
        added.retain(|hit| {
            history
                .name_id(hit.name())
                .is_some_and(|tool| history.tally(tool).ok > 0)
        });
        drop(history);
        added.sort_by(|a, b| b.score().total_cmp(&a.score()));
        added.retain(|hit| {
            let left = tokens.checked_sub(hit.tokens().unwrap_or(0));
            tokens = left.unwrap_or(tokens);
            left.is_some()
        });
        Ok(added)
    }

    /// Whether sending `next` with the result of `called` is expected to save more than it costs, and takes
    /// no more than `tokens`.
    pub fn is_worth_sending(
        &self,
        router: &Router,
        (called, next): (&str, &Tool),
        limits: &Limits,
        tokens: usize,
    ) -> Result<bool, Error> {
        let mut after = self.clone();
        after.add_call(Call::new(called, Outcome::Ok));
        // As a new request, since a working set weighs nothing after a call that it has seen before.
        after.ask("");
        let added = self.worth_adding(router, after.transcript(), &[], limits)?;
        Ok(added
            .iter()
            .any(|hit| hit.name() == next.name() && hit.tokens().unwrap_or(0) <= tokens))
    }

    fn worth_adding(
        &self,
        router: &Router,
        transcript: &Transcript,
        found: &[Hit],
        limits: &Limits,
    ) -> Result<Vec<Hit>, Error> {
        let limits = Limits {
            k: None,
            prices: limits.prices,
            ..limits.filters_only()
        };
        let limits = limits
            .tokens(super::search::AMPLE_BUDGET)
            .working_set(Delivery::Inline);
        let (held, found) = (
            self.inline.held.iter().rev().map(Tool::name),
            found.iter().map(Hit::name),
        );
        let list = router.working_set(
            transcript,
            (&limits, Delivery::Inline),
            self.key(),
            held,
            found.clone(),
        )?;
        let is_new = |hit: &&Hit| !self.holds(hit.tool()) && found.clone().all(|name| name != hit.name());
        Ok(list.hits().iter().filter(is_new).cloned().collect())
    }
}
