//! A step's list, and the report of how it came to be.

use hashbrown::HashSet;
use toolcue_catalog::Tool;
use toolcue_cooccur::internal::{ShownList, record_list};

use super::view::{Source, View};
use super::{ChangeReason, Conversation, Session, StepInput, StepReport};
use crate::engine::Route;
use crate::limits::compiled::denying_rule;
use crate::working_set::Market;
use crate::{AdapterMode, Error, Limits, Shortlist};

impl Session {
    /// Why the latest list lacks the tool of this name, as [`Shortlist::why_not`] tells it. `None` if it has the tool.
    ///
    /// The tool is weighed for the conversation as it now stands, and nothing is changed.
    pub fn why_not(&self, name: &str, limits: &Limits) -> Result<Option<String>, Error> {
        let conversation = &mut *self.lock();
        let mut view = self.view(conversation, None, limits)?;
        if view.tool(name).is_some_and(|tool| {
            conversation
                .shown()
                .iter()
                .any(|shown| shown.name() == tool.name())
        }) {
            return Ok(None);
        }
        // An adapter's filters reach the engine only as a mask, which cannot say which rule it was.
        if let (Source::Run(run), None, Some(at)) =
            (&self.source, view.tool(name), view.snapshot.index.position(name))
        {
            let mut filters = [&*run.filters, &run.tenants.limits.filters].into_iter();
            if let Some(rule) = filters.find_map(|filters| denying_rule(filters, view.snapshot.tool(at))) {
                return Ok(Some(rule));
            }
        }
        let market = conversation.terms.map(|(delivery, market)| {
            view.limits.working_set = delivery;
            Market {
                opens_prompt: false,
                ..market
            }
        });
        let shortlist = view.engine.route(Route {
            shown: conversation.shown(),
            market,
            weighs_anyway: true,
            ..Route::new(&conversation.transcript, &view.limits, Some(conversation.key))
        })?;
        let by_now = || "it is worth listing by now, and comes when the list is next chosen".to_owned();
        Ok(Some(shortlist.why_not(name).unwrap_or_else(by_now)))
    }

    /// Routes, and records and reports how the list came to be.
    pub(super) fn list(
        &self,
        conversation: &mut Conversation,
        view: &View,
        input: &StepInput<'_>,
        market: Market,
    ) -> Result<(Shortlist, StepReport), Error> {
        let (shadow, is_working_set) = (
            self.options().mode == AdapterMode::Shadow,
            view.limits.working_set.is_some(),
        );
        let missed = std::mem::take(&mut conversation.missed);
        // In shadow mode, a tool that was missed is one that the model would have searched for. Taken in like a find,
        // a required tool changes a working set once, and not again when it is let go.
        let owed = missed
            .iter()
            .filter(|_| shadow)
            .chain(input.required.iter().filter(|_| is_working_set));
        owed.filter(|name| view.tool(name).is_some())
            .for_each(|name| conversation.take_in(name));
        let has_finds = conversation.new_finds().next().is_some();
        let (is_first, before) = (conversation.shown.is_none(), conversation.shown().to_vec());

        let shortlist = conversation.route(view, Some(market))?;

        let (tools, previous) = (shortlist.names(), Vec::from_iter(before.iter().map(Tool::name)));
        let reason = if is_first {
            ChangeReason::First
        } else if conversation.shown() == before {
            ChangeReason::Kept
        } else if before.iter().any(|tool| view.tool(tool.name()) != Some(tool)) {
            ChangeReason::Tools
        } else if has_finds {
            ChangeReason::Search
        } else if conversation
            .transcript
            .turns
            .last()
            .is_none_or(|turn| turn.calls.is_empty())
        {
            ChangeReason::Request
        } else {
            ChangeReason::Calls
        };
        let costs = shortlist.evidence.text.costs();
        let report = StepReport {
            conversation: match (&self.shared.name, input.subagent) {
                (Some(name), Some(subagent)) => Some(format!("{name}/{subagent}")),
                (name, _) => name.clone(),
            },
            number: conversation.position.model_calls.saturating_add(1),
            added: only_in(&tools, &previous),
            removed: only_in(&previous, &tools),
            tools: tools.into_iter().map(str::to_owned).collect(),
            reason,
            tokens: shortlist
                .hits()
                .iter()
                .map(|hit| costs.each[hit.id as usize])
                .sum(),
            catalog_tokens: costs.total,
            searches: std::mem::take(&mut conversation.searches),
            missed,
            shadow,
        };
        let list = ShownList {
            task: conversation.position.task,
            tools: report.tools.len() as u64,
            tokens: report.tokens as u64,
            catalog_tokens: report.catalog_tokens as u64,
            searches: report.searches.len() as u64 + u64::from(shadow && !report.missed.is_empty()),
            shadow,
        };
        self.store(|| record_list(&self.recorder(conversation), list))?;
        Ok((shortlist, report))
    }
}

impl Conversation {
    /// Lists the tools for a model call, and notes that the model was shown them.
    pub(super) fn route(&mut self, view: &View, market: Option<Market>) -> Result<Shortlist, Error> {
        // A working set holds the earlier finds already.
        let finds = self
            .finds
            .iter()
            .filter(|find| find.is_new || view.limits.working_set.is_none());
        let shortlist = view.engine.route(Route {
            shown: self.shown(),
            market,
            found: &Vec::from_iter(finds.map(|find| find.name.as_str())),
            ..Route::new(&self.transcript, &view.limits, Some(self.key))
        })?;
        self.show(&shortlist);
        self.terms = market.map(|market| (view.limits.working_set, market));
        Ok(shortlist)
    }
}

fn only_in(names: &[&str], others: &[&str]) -> Vec<String> {
    if names == others {
        return Vec::new();
    }
    let others: HashSet<&str> = others.iter().copied().collect();
    let own = names.iter().filter(|name| !others.contains(*name));
    own.map(|&name| name.to_owned()).collect()
}
