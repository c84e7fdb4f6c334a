//! One policy, as it is asked for a list before every model call.

use std::sync::Arc;

use toolcue::internal::{per_step_limits, working_set_limits};
use toolcue::{
    Adapter, AdapterOptions, Delivery, Error, Limits, Prices, Router, Scope, Session, StepInput, Transcript,
};

use super::bill::{Played, SEARCH_TOKENS, Script, ScriptStep};
use super::report::Policy;
use super::search::{ToolNumber, ToolTable};
use crate::evaluation::{before_its_calls, before_its_turns};

/// A second search may be needed, since the first may have displaced some tools. If a budget cannot hold all of a
/// step's tools, a third would not help.
const MAX_SEARCHES_OF_STEP: usize = 2;

pub(super) struct Player {
    pub(super) policy: Policy,
    adapter: Adapter,
}

impl Player {
    pub(super) fn new(policy: Policy, router: &Router, limits: &Limits) -> Result<Self, Error> {
        let limits = match policy {
            Policy::WorkingSetList => working_set_limits(limits, Delivery::List),
            Policy::WorkingSetInline => working_set_limits(limits, Delivery::Inline),
            Policy::SearchAlone => per_step_limits(limits).k(0),
            Policy::EveryTool | Policy::PerStep => per_step_limits(limits),
        };
        let options = AdapterOptions {
            records: false,
            ..AdapterOptions::default()
        };
        Ok(Self {
            policy,
            adapter: Adapter::new(router, limits, options)?,
        })
    }

    pub(super) fn play(&self, script: &Script, table: &ToolTable, prices: &Prices) -> Result<Played, Error> {
        let session = self.adapter.session(None, None, Scope::default());
        let mut played = Played::new(prices, self.policy == Policy::WorkingSetInline);
        let (mut so_far, mut list) = (before_its_turns(script.session), Arc::default());
        for step in &script.steps {
            advance(&mut so_far, script.session, step);
            list = self.list(&session, &so_far, &list, &[], table)?;
            for _ in 0..MAX_SEARCHES_OF_STEP {
                let missing = Vec::from_iter(step.tools.iter().copied().filter(|tool| !list.contains(tool)));
                if missing.is_empty() {
                    break;
                }
                played.model_call(&list, SEARCH_TOKENS, table, prices);
                played.searches += 1;
                list = self.list(&session, &so_far, &list, &missing, table)?;
            }
            played.model_call(&list, step.growth, table, prices);
        }
        Ok(played)
    }

    /// The next model call's list, after a search for the `missing` tools.
    fn list(
        &self,
        session: &Session,
        so_far: &Transcript,
        shown: &Arc<[ToolNumber]>,
        missing: &[ToolNumber],
        table: &ToolTable,
    ) -> Result<Arc<[ToolNumber]>, Error> {
        match self.policy {
            Policy::EveryTool => return Ok(table.all().into()),
            Policy::SearchAlone if !shown.is_empty() || !missing.is_empty() => {
                let mut list = shown.to_vec();
                table.extend_distinct(&mut list, table.search(missing));
                return Ok(list.into());
            }
            _ => {}
        }
        let limits = session.limits();
        for name in table.names(missing) {
            session.search(name, &limits)?;
        }
        let input = StepInput {
            other_tools: 1,
            can_reveal: true,
            records_calls: true,
            ..StepInput::new(so_far)
        };
        Ok(session
            .step(input, &limits)?
            .send
            .iter()
            .filter_map(|name| table.number(name))
            .collect())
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
