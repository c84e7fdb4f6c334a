//! A list that only grows, for callers who reveal its additions inside the conversation.

use toolcue_catalog::Tool;

use crate::rank::Ranking;
use crate::shortlist::Change;
use crate::snapshot::name_map::ToolId;
use crate::{Error, Limits, Shortlist};

/// Without a budget, a stable list grows to this many times k.
const GROWTH: usize = 4;

impl Ranking {
    /// The tools in `shown`, then those of this step that are new. If that is too much, or a shown tool
    /// has changed or gone, only the tools of this step.
    pub(super) fn stable_shortlist(
        mut self,
        limits: &Limits,
        asked_for: &[ToolId],
        shown: &[Tool],
    ) -> Result<Shortlist, Error> {
        let scores = self.scores.clone();
        let mut selection = self.select(limits, asked_for)?;
        let (snapshot, filter) = (&self.evidence.snapshot, &self.evidence.filter);
        let unchanged = |tool: &Tool| {
            snapshot
                .index
                .position(tool.name())
                .filter(|&at| snapshot.tool(at) == tool && filter.admits(at))
        };
        let grown = shown
            .iter()
            .map(unchanged)
            .collect::<Option<Vec<ToolId>>>()
            .map(|mut tools| {
                let new: Vec<_> = selection
                    .tools
                    .iter()
                    .map(|entry| entry.0)
                    .filter(|tool| !tools.contains(tool))
                    .collect();
                tools.extend(new);
                tools
            });
        let fits = |tools: &Vec<ToolId>| match &self.step_budget {
            Some(step_budget) => {
                tools
                    .iter()
                    .map(|&tool| snapshot.costs(filter).each[tool as usize])
                    .sum::<usize>()
                    <= step_budget.tokens
            }
            None => {
                tools.len() - filter.pins.len()
                    <= limits
                        .max_tools()
                        .saturating_mul(GROWTH)
                        .saturating_add(asked_for.len())
            }
        };
        let mut change = Change {
            kept: 0,
            evicted: !shown.is_empty(),
        };
        if let Some(tools) = grown.filter(|tools| tools.starts_with(&filter.pins) && fits(tools)) {
            selection
                .near_misses
                .retain(|(missed, _)| !tools.contains(missed));
            selection.tools = tools
                .into_iter()
                .map(|tool| (tool, scores[tool as usize]))
                .collect();
            change = Change {
                kept: shown.len(),
                evicted: false,
            };
        }
        let mut shortlist = self.into_shortlist(selection);
        shortlist.change = Some(change);
        Ok(shortlist)
    }
}
