//! The search tool: what a model finds with its own words, within a budget.

use toolcue_catalog::{Provider, Tool};
use toolcue_cooccur::{Transcript, Turn};

use super::conversation::{Conversation, KEPT_CALLS};
use super::view::View;
use crate::engine::{Engine, Route};
use crate::limits::{Budget, Size};
use crate::{Error, Hit, Limits, Shortlist, Verdict};

/// A tool that has none of the query's words must score this much. The router fills its list with
/// whatever is popular, and the model would pay for each schema.
const MIN_WORDLESS_SCORE: f32 = 0.1;
/// A budget that every list fits. Under it, hits still know their tokens.
const AMPLE_BUDGET: usize = usize::MAX / 2;

/// What a search found. It displays as the answer for the model.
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
    pub(super) provider: Provider,
    /// The answer to a search for a server's list, which finds nothing by itself.
    pub(super) listing: Option<String>,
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
    /// Ranks with the model's words in place of the request. It says what it wants now, so only the
    /// calls so far count, and not the old words.
    pub(super) fn rank_query(
        &self,
        engine: &Engine,
        query: &str,
        limits: &Limits,
    ) -> Result<Shortlist, Error> {
        let mut calls: Vec<_> = self.transcript.calls().rev().take(KEPT_CALLS).cloned().collect();
        calls.reverse();
        let mut transcript = Transcript::new([Turn::new(query)]);
        if !calls.is_empty() {
            transcript.turns.insert(0, Turn::new("").with_calls(calls));
        }
        let limits = Limits {
            working_set: None,
            ..limits.clone()
        };
        engine.route(Route::new(&transcript, &limits, Some(self.key)))
    }

    /// Finds up to `k` tools for each query. The queries share the token budget, less the pins. A tool whose schema
    /// the model holds takes none of it.
    ///
    /// The next list must hold all that is found before it, so a search may spend only what the searches
    /// since the last list have left. A tool that they found costs nothing more.
    pub(super) fn search(
        &self,
        View { engine, limits, .. }: &View,
        queries: &[impl AsRef<str>],
        max_new_tools: usize,
    ) -> Result<SearchResult, Error> {
        let size = Size {
            budget: None,
            shares: Vec::new(),
            ..limits.size.clone()
        };
        let unbudgeted = Limits {
            size,
            ..limits.filters_only()
        };
        let k = unbudgeted.max_tools();
        let rank = |query: &str, k: usize, budget: Option<usize>| {
            let limits = unbudgeted.clone().k(k);
            self.rank_query(
                engine,
                query,
                &match budget {
                    Some(tokens) => limits.tokens(tokens),
                    None => limits,
                },
            )
        };
        let (mut result, mut wanted) = (SearchResult::default(), Vec::new());
        for (at, query) in queries.iter().map(AsRef::as_ref).enumerate() {
            let verdict = verdict_on_words(engine, query, &unbudgeted)?;
            result.verdicts.push(verdict);
            if verdict != Verdict::None {
                let budget = self.search_budget(engine, query, limits)?;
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
            |hit: &Hit| self.relay.holds(hit.tool()) || self.new_finds().any(|find| find.name == hit.name());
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
            let is_held = |hit: &&Hit| hit.pinned() || self.relay.holds(hit.tool());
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
            provider: limits.form.provider,
            ..result
        })
    }

    /// A budget that fits the task is that of the step that searched, if there has been one.
    fn search_budget(&self, engine: &Engine, query: &str, limits: &Limits) -> Result<Option<usize>, Error> {
        match (&limits.size.budget, self.budget) {
            (None, _) => Ok(None),
            (Some(Budget::Tokens(tokens)), _) => Ok(Some(*tokens)),
            (Some(Budget::Task(_)), Some(tokens)) => Ok(Some(tokens)),
            (Some(Budget::Task(_)), None) => Ok(self.rank_query(engine, query, limits)?.budget()),
        }
    }
}

impl SearchResult {
    fn has(&self, name: &str) -> bool {
        self.hits.iter().any(|hit| hit.name() == name)
    }
}

/// Earlier calls always suggest something, so whether the words match is judged without them.
fn verdict_on_words(engine: &Engine, query: &str, limits: &Limits) -> Result<Verdict, Error> {
    let alone = engine.route(Route::new(&Transcript::new([Turn::new(query)]), limits, None))?;
    let goes_by_meaning = engine.snapshot().embeddings().is_some();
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
