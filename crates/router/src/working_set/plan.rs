//! The decision itself: which tools to drop and to add, given what each is worth.

use super::costs::ExpectedCosts;
use crate::ToolId;

/// The most that a list may hold, pins aside.
#[derive(Debug, Clone, Copy)]
pub(super) struct Room {
    pub(super) tools: usize,
    pub(super) tokens: usize,
}

impl Room {
    /// Takes room for a tool if there is enough.
    pub(super) fn take(&mut self, tokens: usize) -> bool {
        let fits = self.tools > 0 && tokens <= self.tokens;
        if fits {
            self.tools -= 1;
            self.tokens -= tokens;
        }
        fits
    }

    pub(super) fn holds(mut self, tools: &[ToolId], tokens: &[usize]) -> bool {
        tools.iter().all(|&tool| self.take(tokens[tool as usize]))
    }
}

/// All that is decided on. Pins are in none of the lists.
pub(super) struct Problem<'a> {
    pub(super) costs: ExpectedCosts,
    pub(super) room: Room,
    /// For each tool of the catalog.
    pub(super) tokens: &'a [usize],
    pub(super) probabilities: &'a [f32],
    /// The previous list, in order.
    pub(super) held: &'a [ToolId],
    /// What a search has found. These are listed whatever they are worth.
    pub(super) found: &'a [ToolId],
    /// Every other tool that may be added, in the order that they would be listed in.
    pub(super) others: &'a [ToolId],
    /// How many of the first `others` are the core, which other conversations have put into the cache.
    pub(super) core: usize,
    pub(super) can_drop: bool,
    /// What the probability of a tool that may be added is multiplied by.
    pub(super) urgency: f64,
}

impl Problem<'_> {
    /// The best list, and by how much it beats the previous one, if the change itself were free.
    pub(super) fn best_list(&self) -> (Vec<ToolId>, f64) {
        let (mut list, saving) = self.after_drops();
        list.extend(self.found.iter().filter(|tool| !self.held.contains(tool)));
        // Tools tend to be missed together, and one search then finds them all.
        let (mut none_missed, mut price) = (1.0, 0.0);
        for (at, &tool) in self.others.iter().enumerate() {
            let cost = self.costs.add(self.tokens[tool as usize]);
            if at < self.core || self.benefit(tool) * self.urgency > cost {
                list.push(tool);
                none_missed *= 1.0 - f64::from(self.probabilities[tool as usize]);
                price += cost;
            }
        }
        let gain = saving + (1.0 - none_missed) * self.costs.miss() - price;
        if self.room.holds(&list, self.tokens) {
            (list, gain)
        } else {
            self.cut_to_fit(list)
        }
    }

    /// The expected cost of the misses that holding the tool avoids.
    fn benefit(&self, tool: ToolId) -> f64 {
        f64::from(self.probabilities[tool as usize]) * self.costs.miss()
    }

    /// Dropping a tool takes all that stand after it out of the cache. So this finds the place from which
    /// dropping the tools that are not worth keeping saves most. Returns what is left, and that saving.
    fn after_drops(&self) -> (Vec<ToolId>, f64) {
        let loss = |tool: ToolId| self.costs.keep(self.tokens[tool as usize]) - self.benefit(tool);
        let resend = |tool: ToolId| self.costs.resend(self.tokens[tool as usize] as f64);
        let is_dropped = |tool: ToolId| !self.found.contains(&tool) && loss(tool) + resend(tool) > 0.0;
        let (mut best_cut, mut best_saving, mut saving) = (self.held.len(), 0.0, 0.0);
        for (at, &tool) in self.held.iter().enumerate().rev() {
            saving += if is_dropped(tool) {
                loss(tool)
            } else {
                -resend(tool)
            };
            if self.can_drop && saving > best_saving {
                (best_cut, best_saving) = (at, saving);
            }
        }
        let (start, end) = self.held.split_at(best_cut);
        (
            start
                .iter()
                .chain(end.iter().filter(|&&tool| !is_dropped(tool)))
                .copied()
                .collect(),
            best_saving,
        )
    }

    /// The greedy answer to the knapsack problem: found tools, then the most benefit for the room taken.
    /// The order stays.
    fn cut_to_fit(&self, mut list: Vec<ToolId>) -> (Vec<ToolId>, f64) {
        let size = |tool: ToolId| {
            self.tokens[tool as usize] as f64 / (self.room.tokens as f64 + 1.0)
                + 1.0 / (self.room.tools as f64 + 1.0)
        };
        let mut by_worth: Vec<ToolId> = list
            .iter()
            .copied()
            .filter(|tool| !self.found.contains(tool))
            .collect();
        by_worth.sort_by(|&a, &b| (self.benefit(b) / size(b)).total_cmp(&(self.benefit(a) / size(a))));
        if !self.can_drop {
            by_worth.sort_by_key(|tool| !self.held.contains(tool));
        }
        let (mut room, mut is_kept) = (self.room, vec![false; self.tokens.len()]);
        for &tool in self.found.iter().chain(&by_worth) {
            is_kept[tool as usize] = room.take(self.tokens[tool as usize]);
        }
        list.retain(|&tool| is_kept[tool as usize]);

        let shared_start = list
            .iter()
            .zip(self.held)
            .take_while(|(new, old)| new == old)
            .count();
        let tokens = |tools: &[ToolId]| {
            tools[shared_start..]
                .iter()
                .map(|&tool| self.tokens[tool as usize])
                .sum()
        };
        let benefit = |tools: &[ToolId]| tools.iter().map(|&tool| self.benefit(tool)).sum::<f64>();
        let gain = benefit(&list) - benefit(self.held) - self.costs.add(tokens(&list))
            + self.costs.keep(tokens(self.held));
        (list, gain)
    }
}
