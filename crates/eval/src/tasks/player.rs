//! One policy, as it is asked for a list before every model call.

use std::sync::Arc;

use toolcue::internal::{KEPT_FINDS, per_step_limits, working_set_limits};
use toolcue::{Delivery, Error, Limits, Prices, Router, Shortlist, Transcript};

use super::bill::{Played, SEARCH_TOKENS, Script, ScriptStep};
use super::report::Policy;
use super::search::{ToolNumber, ToolTable};
use crate::evaluation::{before_its_calls, before_its_turns};

/// The second search is for all of a step's tools, since the first may have displaced some. If a budget
/// cannot hold them all, a third would not help.
const MAX_SEARCHES_OF_STEP: usize = 2;

pub(super) struct Player {
    pub(super) policy: Policy,
    router: Router,
    limits: Limits,
    /// For [`Policy::PerStep`], the latest first.
    finds: Vec<ToolNumber>,
}

impl Player {
    pub(super) fn new(policy: Policy, router: Router, limits: &Limits) -> Self {
        let limits = match policy {
            Policy::WorkingSetList => working_set_limits(limits, Delivery::List),
            Policy::WorkingSetInline => working_set_limits(limits, Delivery::Inline),
            Policy::SearchAlone => per_step_limits(limits).k(0),
            Policy::EveryTool | Policy::PerStep => per_step_limits(limits),
        };
        Self {
            policy,
            router,
            limits,
            finds: Vec::new(),
        }
    }

    pub(super) fn play(
        &mut self,
        script: &Script,
        table: &ToolTable,
        prices: &Prices,
    ) -> Result<Played, Error> {
        let mut played = Played::new(prices, self.policy == Policy::WorkingSetInline);
        let (mut so_far, mut list) = (before_its_turns(script.session), Arc::default());
        for step in &script.steps {
            advance(&mut so_far, script.session, step);
            list = self.list(&so_far, &list, &[], table)?;
            for attempt in 0..MAX_SEARCHES_OF_STEP {
                let missing: Vec<_> = step
                    .tools
                    .iter()
                    .copied()
                    .filter(|tool| !list.contains(tool))
                    .collect();
                if missing.is_empty() {
                    break;
                }
                played.model_call(&list, SEARCH_TOKENS, table, prices);
                played.searches += 1;
                let found = table.search(if attempt == 0 { &missing } else { &step.tools });
                list = self.list(&so_far, &list, &found, table)?;
            }
            played.model_call(&list, step.growth, table, prices);
        }
        Ok(played)
    }

    fn list(
        &mut self,
        so_far: &Transcript,
        shown: &Arc<[ToolNumber]>,
        found: &[ToolNumber],
        table: &ToolTable,
    ) -> Result<Arc<[ToolNumber]>, Error> {
        let numbers = |shortlist: Shortlist| {
            shortlist
                .names()
                .into_iter()
                .filter_map(|name| table.number(name))
                .collect::<Vec<_>>()
        };
        let list = match self.policy {
            Policy::EveryTool if !shown.is_empty() => return Ok(Arc::clone(shown)),
            Policy::EveryTool => table.all(),
            Policy::SearchAlone => {
                let mut list = shown.to_vec();
                if shown.is_empty() {
                    list = numbers(self.router.route(so_far, &self.limits)?);
                }
                table.extend_distinct(&mut list, found.iter().copied());
                list
            }
            Policy::PerStep => {
                let earlier = std::mem::replace(&mut self.finds, found.to_vec());
                let starts_turn =
                    found.is_empty() && so_far.turns.last().is_none_or(|turn| turn.calls.is_empty());
                if !starts_turn {
                    table.extend_distinct(&mut self.finds, earlier);
                }
                self.finds.truncate(KEPT_FINDS.max(found.len()));
                numbers(self.router.route_from(
                    so_far,
                    &self.limits,
                    &[] as &[&str],
                    &table.names(&self.finds),
                )?)
            }
            Policy::WorkingSetList | Policy::WorkingSetInline => numbers(self.router.route_from(
                so_far,
                &self.limits,
                &table.names(shown),
                &table.names(found),
            )?),
        };
        Ok(list.into())
    }
}

/// Brings the transcript to where it stood before this step.
fn advance(so_far: &mut Transcript, session: &Transcript, step: &ScriptStep) {
    let turn = &session.turns[step.turn];
    if so_far.turns.len() <= step.turn {
        so_far.turns.push(before_its_calls(turn));
    }
    let calls = &mut so_far.turns[step.turn].calls;
    calls.extend_from_slice(&turn.calls[calls.len()..step.calls_before]);
}
