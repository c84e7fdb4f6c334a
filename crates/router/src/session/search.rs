//! The search tool: what a model finds with its own words, within a budget.

use std::borrow::Cow;

use serde_json::json;
use toolcue_catalog::Tool;
use toolcue_cooccur::{Transcript, Turn};

use super::conversation::{KEPT_CALLS, KEPT_FINDS};
use super::{Conversation, Session};
use crate::config::limits::Budget;
use crate::{Error, Hit, Limits, Router, Shortlist, Verdict};

/// The most tools that one search of a [`Session`] finds. Its `k` is about the list, not about searches.
const TOOLS_PER_SEARCH: usize = 5;
/// A tool that has none of the query's words must score this much. The router fills its list with
/// whatever is popular, and the model would pay for each schema.
const MIN_WORDLESS_SCORE: f32 = 0.1;
/// A budget that every list fits. Under it, hits still know their tokens.
pub(super) const AMPLE_BUDGET: usize = usize::MAX / 2;
/// How much of a description the search tool's answer quotes.
const MAX_SUMMARY_CHARS: usize = 200;

/// What a search found.
#[derive(Debug, Default)]
pub struct SearchResult {
    /// How well the words of each query match.
    pub verdicts: Vec<Verdict>,
    /// Query by query and the best first, with no repeats and no pins.
    pub hits: Vec<Hit>,
    /// What each query found, in its own order.
    pub by_query: Vec<Vec<Tool>>,
    /// Tools that match as well or better, for which there was no room.
    pub left_out: Vec<LeftOut>,
}

/// A match that is not among a search's hits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LeftOut {
    /// Its name in the catalog.
    pub name: String,
    /// It would not fit even if it were the only find.
    pub is_too_large: bool,
}

/// One query of a search that matches something.
struct Query<'a> {
    /// Its place among the search's queries.
    at: usize,
    text: &'a str,
    /// Of the whole search.
    budget: Option<usize>,
    /// What it would find with no budget.
    best: Shortlist,
    /// The tokens that are set aside for its best tool.
    reserved: usize,
}

impl Query<'_> {
    fn room(&self) -> usize {
        let pinned = self
            .best
            .hits()
            .iter()
            .filter(|hit| hit.pinned())
            .map(tokens)
            .sum();
        self.budget.unwrap_or(AMPLE_BUDGET).saturating_sub(pinned)
    }
}

impl Conversation {
    /// Finds up to `k` tools for each query. The queries share the token budget, less the pins. A tool
    /// whose schema the model holds takes none of it. Nothing is noted in the conversation.
    pub fn search(
        &self,
        router: &Router,
        queries: &[impl AsRef<str>],
        limits: &Limits,
    ) -> Result<SearchResult, Error> {
        self.search_up_to(router, queries, limits, usize::MAX)
    }

    /// Ranks with the model's words in place of the request. It says what it wants now, so only the
    /// calls so far count, and not the old words.
    pub(super) fn rank_query(
        &self,
        router: &Router,
        query: &str,
        limits: &Limits,
    ) -> Result<Shortlist, Error> {
        let mut calls: Vec<_> = self
            .transcript()
            .calls()
            .rev()
            .take(KEPT_CALLS)
            .cloned()
            .collect();
        calls.reverse();
        let mut transcript = Transcript::new([Turn::new(query)]);
        if !calls.is_empty() {
            transcript.turns.insert(0, Turn::new("").with_calls(calls));
        }
        router
            .rank(&transcript, limits, self.key())?
            .shortlist(limits, &[])
    }

    /// The next list must hold all that is found before it, so a search may spend only what the searches
    /// since the last list have left. A tool that they found costs nothing more.
    fn search_up_to(
        &self,
        router: &Router,
        queries: &[impl AsRef<str>],
        limits: &Limits,
        max_new_tools: usize,
    ) -> Result<SearchResult, Error> {
        let unbudgeted = limits.for_search();
        let k = unbudgeted.max_tools();
        let rank = |query: &str, k: usize, budget: Option<usize>| {
            let limits = unbudgeted.clone().k(k);
            self.rank_query(
                router,
                query,
                &match budget {
                    Some(tokens) => limits.tokens(tokens),
                    None => limits,
                },
            )
        };
        let (mut result, mut wanted) = (SearchResult::default(), Vec::new());
        for (at, query) in queries.iter().map(AsRef::as_ref).enumerate() {
            let verdict = verdict_on_words(router, query, &unbudgeted)?;
            result.verdicts.push(verdict);
            if verdict != Verdict::None {
                let budget = self.search_budget(router, query, limits)?;
                let best = rank(query, k, budget.map(|_| AMPLE_BUDGET))?;
                wanted.push(Query {
                    at,
                    text: query,
                    budget,
                    best,
                    reserved: 0,
                });
            }
        }

        let is_paid_for =
            |hit: &Hit| self.holds(hit.tool()) || self.new_finds().any(|find| find.name == hit.name());
        let cost = |hit: &Hit| if is_paid_for(hit) { 0 } else { tokens(hit) };
        let mut spent: usize = self.new_finds().map(|find| find.tokens).sum();
        // Every query's best tool comes before any query's second.
        wanted.sort_by_key(|query| matches(&query.best).next().map(cost));
        for query in &mut wanted {
            let first = matches(&query.best).next().map_or(0, cost);
            if spent + first <= query.room() {
                query.reserved = first;
                spent += first;
            }
        }
        // Max-min fairness: the query that wants least goes first, and what it leaves goes to the others.
        wanted.sort_by_key(|query| matches(&query.best).map(cost).sum::<usize>() - query.reserved);
        let mut by_query = vec![Vec::<Hit>::new(); queries.len()];
        for (done, query) in wanted.iter().enumerate() {
            let is_free = |hit: &Hit| {
                is_paid_for(hit) || by_query.iter().flatten().any(|known| known.name() == hit.name())
            };
            let share = query.reserved + query.room().saturating_sub(spent) / (wanted.len() - done);
            let is_held = |hit: &&Hit| hit.pinned() || self.holds(hit.tool());
            let allowance = share
                + query
                    .best
                    .hits()
                    .iter()
                    .filter(is_held)
                    .map(tokens)
                    .sum::<usize>();
            let fitting = if k <= max_new_tools && query.best.tokens().unwrap_or(0) <= allowance {
                query.best.clone()
            } else {
                rank(query.text, k.min(max_new_tools), query.budget.map(|_| allowance))?
            };
            let (mut hits, mut unspent) = (Vec::<Hit>::new(), share);
            for hit in matches(&fitting).chain(matches(&query.best).filter(|hit| is_free(hit))) {
                let price = if is_free(hit) { 0 } else { tokens(hit) };
                if price <= unspent && hits.iter().all(|known| known.name() != hit.name()) {
                    unspent -= price;
                    hits.push(hit.clone());
                }
            }
            hits.sort_by_key(|hit| {
                query
                    .best
                    .hits()
                    .iter()
                    .position(|best| best.name() == hit.name())
                    .unwrap_or(usize::MAX)
            });
            spent = spent - query.reserved + (share - unspent);
            by_query[query.at] = hits;
        }

        for hit in by_query.iter().flatten() {
            if !result.has(hit.name()) {
                result.hits.push(hit.clone());
            }
        }
        wanted.sort_by_key(|query| query.at);
        for query in &wanted {
            for hit in matches(&query.best) {
                if !result.has(hit.name()) && result.left_out.iter().all(|known| known.name != hit.name()) {
                    result.left_out.push(LeftOut {
                        name: hit.name().to_owned(),
                        is_too_large: tokens(hit) > query.room(),
                    });
                }
            }
        }
        let tools_of = |hits: &Vec<Hit>| hits.iter().map(|hit| hit.tool().clone()).collect();
        Ok(SearchResult {
            by_query: by_query.iter().map(tools_of).collect(),
            ..result
        })
    }

    /// A budget that fits the task is that of the step that searched, if there has been one.
    fn search_budget(&self, router: &Router, query: &str, limits: &Limits) -> Result<Option<usize>, Error> {
        match (&limits.budget, self.budget()) {
            (None, _) => Ok(None),
            (Some(Budget::Tokens(tokens)), _) => Ok(Some(*tokens)),
            (Some(Budget::Task(_)), Some(tokens)) => Ok(Some(tokens)),
            (Some(Budget::Task(_)), None) => Ok(self.rank_query(router, query, limits)?.budget()),
        }
    }
}

impl SearchResult {
    fn has(&self, name: &str) -> bool {
        self.hits.iter().any(|hit| hit.name() == name)
    }
}

/// The `k` of a working set bounds a whole conversation's list, which is far more than a search should find.
pub(super) fn limits_of_search(limits: &Limits) -> Cow<'_, Limits> {
    if limits.working_set.is_none() {
        return Cow::Borrowed(limits);
    }
    let k = limits.k.map_or(TOOLS_PER_SEARCH, |k| k.min(TOOLS_PER_SEARCH));
    Cow::Owned(
        Limits {
            working_set: None,
            ..limits.clone()
        }
        .k(k),
    )
}

/// Earlier calls always suggest something, so whether the words match is judged without them.
fn verdict_on_words(router: &Router, query: &str, limits: &Limits) -> Result<Verdict, Error> {
    let alone = router.route(&Transcript::new([Turn::new(query)]), limits)?;
    let goes_by_meaning = router.snapshot().embeddings().is_some();
    let is_match = |hit: &Hit| has_query_words(hit) || (goes_by_meaning && hit.score() >= MIN_WORDLESS_SCORE);
    Ok(match alone.verdict() {
        Verdict::Weak if !alone.hits().iter().any(is_match) => Verdict::None,
        verdict => verdict,
    })
}

/// The hits that are worth their tokens to the model.
fn matches(shortlist: &Shortlist) -> impl Iterator<Item = &Hit> {
    let is_match = |hit: &&Hit| !hit.pinned() && (hit.score() >= MIN_WORDLESS_SCORE || has_query_words(hit));
    shortlist.hits().iter().filter(is_match)
}

fn has_query_words(hit: &Hit) -> bool {
    !hit.explanation().words.is_empty()
}

fn tokens(hit: &Hit) -> usize {
    hit.tokens().unwrap_or(0)
}

impl Session {
    /// The definition of `search_tools`, which takes a `query`. List it at the same place in every request,
    /// and answer its calls with [`Session::answer_search`].
    pub fn search_tool() -> Tool {
        let query = json!({"type": "string", "description": "What the tool should do, or its name"});
        Tool::with_schema(
            "search_tools",
            "Find more tools when none of the listed ones fits. What it finds can be called next.",
            json!({
                "type": "object",
                "properties": {"query": query},
                "required": ["query"],
                "additionalProperties": false,
            }),
        )
    }

    /// Runs the search tool, and returns the text for the model. `limits` are those of the routes.
    ///
    /// The next route lists every tool that the answer says can be called. The answer also names each
    /// match that the budget has no room for.
    pub fn answer_search(&mut self, query: &str, limits: &Limits) -> Result<String, Error> {
        let result = self.find(query, limits)?;
        let mut lines = Vec::new();
        if !result.hits.is_empty() {
            lines.push("These tools can now be called:".to_owned());
        }
        lines.extend(
            result
                .hits
                .iter()
                .map(|hit| format!("- {}: {}", hit.name(), summary(hit.tool()))),
        );
        lines.extend(result.left_out.iter().map(why_left_out));
        if lines.is_empty() {
            return Ok("No tool matches. Try other words.".to_owned());
        }
        Ok(lines.join("\n"))
    }

    /// The text for a model that called a tool that it was not shown, which the next route then lists if
    /// there is room. `None` if the catalog lacks the tool or the filters do not allow it.
    pub fn answer_unlisted(&mut self, name: &str, limits: &Limits) -> Result<Option<String>, Error> {
        if !self.router.allows(name, limits)? {
            return Ok(None);
        }
        let result = self.find(name, limits)?;
        if result.has(name) {
            return Ok(Some(
                "The tool was not loaded, and is now. Call it again.".to_owned(),
            ));
        }
        Ok(result
            .left_out
            .iter()
            .find(|tool| tool.name == name)
            .map(why_left_out))
    }

    fn find(&mut self, query: &str, limits: &Limits) -> Result<SearchResult, Error> {
        // Finds come on top of a shortlist's `k`, but count toward a working set's.
        let max_finds = match (limits.working_set, limits.k) {
            (Some(_), Some(k)) => k.min(KEPT_FINDS),
            _ => KEPT_FINDS,
        };
        let max_new_tools = max_finds.saturating_sub(self.conversation.new_finds().count());
        let limits = limits.clone().k(TOOLS_PER_SEARCH);
        let result = self
            .conversation
            .search_up_to(&self.router, &[query], &limits, max_new_tools)?;
        self.conversation.add_finds(result.hits.iter());
        Ok(result)
    }
}

fn summary(tool: &Tool) -> String {
    let words: Vec<_> = tool
        .description()
        .split_whitespace()
        .take(MAX_SUMMARY_CHARS)
        .collect();
    words.join(" ").chars().take(MAX_SUMMARY_CHARS).collect()
}

fn why_left_out(tool: &LeftOut) -> String {
    if tool.is_too_large {
        format!(
            "{} is too large for the tool budget, and cannot be shown.",
            tool.name
        )
    } else {
        format!(
            "There is no room for {} now. Search for it by name in a later step.",
            tool.name
        )
    }
}
