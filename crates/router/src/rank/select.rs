//! Takes the best tools that the limits leave room for.

use toolcue_bm25::internal::{IndexSnapshot, Scored, best_first, highest, top};

use crate::ToolId;
use crate::limits::budget::StepBudget;
use crate::limits::compiled::Costs;
use crate::snapshot::text::RequestMatch;
use crate::{Error, Limits};

const MAX_NEAR_MISSES: usize = 5;
/// The ranking is read in batches that double, since most lists are full after the first.
const FIRST_BATCH: usize = 16;
/// A batch has this many more tools than are wanted, so that there are near misses to report.
const SPARE: usize = 2;
/// If fewer than one tool in this many still fits the budget, it is faster to scan only those that fit.
const FEW_FIT: usize = 4;
/// The share of their words that two tools have in common when they are near-duplicates.
pub(crate) const NEAR_DUPLICATE: f32 = 0.8;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Miss {
    TooLarge { tokens: usize, left: usize },
    NearDuplicateOf(ToolId),
    BelowFloor,
    Outranked,
}

#[derive(Debug, Default)]
pub(crate) struct Selection {
    /// Pins, then tools that were asked for, then the rest from the best down.
    pub(crate) tools: Vec<Scored>,
    pub(crate) near_misses: Vec<(ToolId, Miss)>,
    /// The best candidate, whether or not there was room for it.
    pub(crate) best: Option<Scored>,
    pub(crate) cutoff: Cutoff,
}

/// What a further tool has to get past.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cutoff {
    pub(crate) floor: f32,
    tools_left: usize,
    tokens_left: usize,
    distinct: bool,
}

impl Cutoff {
    /// What keeps this tool, of this many tokens, off a list.
    pub(crate) fn obstacle(
        &self,
        (tool, score): Scored,
        tokens: usize,
        mut listed: impl Iterator<Item = ToolId>,
        index: &IndexSnapshot,
    ) -> Option<Miss> {
        if self.tools_left == 0 {
            Some(Miss::Outranked)
        } else if score < self.floor {
            Some(Miss::BelowFloor)
        } else if tokens > self.tokens_left {
            Some(Miss::TooLarge {
                tokens,
                left: self.tokens_left,
            })
        } else if self.distinct {
            let duplicate = listed.find(|&other| shared_words(index, tool, other) >= NEAR_DUPLICATE);
            duplicate.map(Miss::NearDuplicateOf)
        } else {
            None
        }
    }
}

struct Selector<'a> {
    index: &'a IndexSnapshot,
    /// A tool's score is set to zero once it has been dealt with.
    scores: Vec<f32>,
    costs: Option<&'a Costs>,
    cutoff: Cutoff,
    selection: Selection,
}

/// `scores` has one for each tool. `asked_for` come after the pins, as far as the budget goes, and do not count
/// toward k either.
pub(crate) fn select(
    text: &RequestMatch,
    scores: &[f32],
    limits: &Limits,
    step_budget: Option<&StepBudget>,
    asked_for: &[ToolId],
) -> Result<Selection, Error> {
    let (snapshot, filter) = (&text.snapshot, &*text.filter);
    let plain = step_budget.is_none() && limits.size.floor.is_none() && !limits.size.distinct;
    if plain && filter.pins.is_empty() && asked_for.is_empty() {
        let mut tools = top(scores, limits.max_tools().max(1), |_| true);
        let best = tools.first().copied();
        tools.truncate(limits.max_tools());
        return Ok(Selection {
            tools,
            best,
            ..Selection::default()
        });
    }
    let (budget, easing) = step_budget.map_or((usize::MAX, 1.0), |given| (given.tokens, given.floor_factor));
    let mut selector = Selector {
        index: &snapshot.index,
        scores: scores.to_vec(),
        costs: step_budget.map(|_| snapshot.costs(filter)),
        cutoff: Cutoff {
            floor: limits
                .size
                .floor
                .map_or(0.0, |floor| (floor * easing) as f32 * highest(scores)),
            tools_left: limits.max_tools(),
            tokens_left: budget,
            distinct: limits.size.distinct,
        },
        selection: Selection::default(),
    };
    let tokens = filter.pins.iter().map(|&pin| selector.cost(pin)).sum();
    if tokens > budget {
        return Err(Error::PinsOverBudget { tokens, budget });
    }
    for &pin in &filter.pins {
        selector.take_first(pin);
    }
    for &tool in asked_for {
        let listed = selector.selection.tools.iter().any(|entry| entry.0 == tool);
        if !listed && selector.cost(tool) <= selector.cutoff.tokens_left {
            selector.take_first(tool);
        }
    }
    let ranked_from = selector.selection.tools.len();
    if !filter.groups.is_empty() {
        selector.fill_shares(&filter.groups, &limits.size.shares);
    }
    selector.fill(&mut |_, _| true);
    let mut selection = Selection {
        cutoff: selector.cutoff,
        ..selector.selection
    };
    selection.tools[ranked_from..].sort_unstable_by(best_first);
    if plain {
        selection.near_misses.clear();
    }
    Ok(selection)
}

impl Selector<'_> {
    fn cost(&self, tool: ToolId) -> usize {
        self.costs.map_or(0, |costs| costs.each[tool as usize])
    }

    fn visit(&mut self, tool: ToolId) -> Scored {
        let entry = (tool, std::mem::take(&mut self.scores[tool as usize]));
        if entry.1 > 0.0
            && self
                .selection
                .best
                .is_none_or(|best| best_first(&entry, &best).is_lt())
        {
            self.selection.best = Some(entry);
        }
        entry
    }

    fn take_first(&mut self, tool: ToolId) {
        let entry = self.visit(tool);
        self.cutoff.tokens_left -= self.cost(tool);
        self.selection.tools.push(entry);
    }

    /// A first round in which each group spends only its own share.
    fn fill_shares(&mut self, groups: &[usize], shares: &[(String, f64)]) {
        let mut left: Vec<usize> = shares
            .iter()
            .map(|(_, share)| (share * self.cutoff.tokens_left as f64) as usize)
            .collect();
        let set_aside = left.iter().copied().fold(0, usize::saturating_add);
        left.push(self.cutoff.tokens_left.saturating_sub(set_aside));
        let mut put_off = Vec::new();
        self.fill(&mut |entry, cost| {
            let left = &mut left[groups[entry.0 as usize]];
            if cost > *left {
                put_off.push(entry);
                return false;
            }
            *left -= cost;
            true
        });
        for (tool, score) in put_off {
            self.scores[tool as usize] = score;
        }
    }

    /// Walks the whole ranking, a batch at a time. `accepts` has the last word on a tool that fits.
    fn fill(&mut self, accepts: &mut dyn FnMut(Scored, usize) -> bool) {
        let mut wanted = self.cutoff.tools_left.min(FIRST_BATCH) + SPARE;
        let mut batch = top(&self.scores, wanted, |_| true);
        loop {
            for &(tool, _) in &batch {
                let (entry, cost) = (self.visit(tool), self.cost(tool));
                let listed = self.selection.tools.iter().map(|entry| entry.0);
                if let Some(miss) = self.cutoff.obstacle(entry, cost, listed, self.index) {
                    if self.selection.near_misses.len() < MAX_NEAR_MISSES {
                        self.selection.near_misses.push((tool, miss));
                    }
                } else if accepts(entry, cost) {
                    self.cutoff.tools_left -= 1;
                    self.cutoff.tokens_left -= cost;
                    self.selection.tools.push(entry);
                }
            }
            if batch.len() < wanted || self.cutoff.tools_left == 0 || batch[wanted - 1].1 < self.cutoff.floor
            {
                return;
            }
            (wanted, batch) = self.next_batch(2 * wanted);
        }
    }

    /// Up to `wanted` more tools that could still fit, and how many a full batch would hold.
    fn next_batch(&self, wanted: usize) -> (usize, Vec<Scored>) {
        let Some(costs) = self.costs else {
            return (wanted, top(&self.scores, wanted, |_| true));
        };
        let fits = |tool: ToolId| costs.each[tool as usize] <= self.cutoff.tokens_left;
        let affordable = &costs.cheapest_first[..costs.cheapest_first.partition_point(|&tool| fits(tool))];
        let Some(&cheapest) = affordable.first() else {
            return (1, Vec::new());
        };
        let wanted = wanted.min(self.cutoff.tokens_left / costs.each[cheapest as usize].max(1) + 1);
        if affordable.len() > self.scores.len() / FEW_FIT {
            return (wanted, top(&self.scores, wanted, fits));
        }
        let scores: Vec<f32> = affordable
            .iter()
            .map(|&tool| self.scores[tool as usize])
            .collect();
        let Some(&(_, least)) = top(&scores, wanted, |_| true).last() else {
            return (1, Vec::new());
        };
        let mut batch: Vec<Scored> = affordable
            .iter()
            .copied()
            .zip(scores)
            .filter(|entry| entry.1 >= least)
            .collect();
        batch.sort_unstable_by(best_first);
        batch.truncate(wanted);
        (wanted, batch)
    }
}

/// The Jaccard index: the words that two tools share, over those that either has.
pub(crate) fn shared_words(index: &IndexSnapshot, a: ToolId, b: ToolId) -> f32 {
    let (a, b) = (index.terms(a), index.terms(b));
    let shared = a
        .iter()
        .filter(|own| b.binary_search_by_key(&own.term, |other| other.term).is_ok())
        .count();
    shared as f32 / (a.len() + b.len() - shared).max(1) as f32
}
