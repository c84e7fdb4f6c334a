//! The working set: the tools that one conversation holds, chosen to make its expected cost least.
//!
//! The `forecast` says how likely each tool is to be used. `costs` prices holding and missing it, and `plan`
//! decides. The result depends on the conversation, its previous list, the catalog and the history alone,
//! but for an adapter's `core`, which stays until a change pays.

mod core;
mod costs;
pub(crate) mod forecast;
mod plan;

use hashbrown::HashSet;

use self::core::Core;
pub(crate) use self::core::CoresInUse;
use self::costs::ExpectedCosts;
pub(crate) use self::costs::Market;
use self::forecast::Forecast;
use self::plan::{Problem, Room};
use crate::ToolId;
use crate::model::layout::Part;
use crate::snapshot::text::RequestMatch;
use crate::{Call, Delivery, Error, Limits, Transcript};

/// A miss in the middle of a turn shows that the forecast knows this task badly, so other tools count as this many
/// times likelier. On training folds of long runs, that saved a sixth of the searches at the same bill.
const SURPRISE_OF_MISS: f64 = 2.0;

/// Why a working set holds what it does.
#[derive(Default)]
pub(crate) struct Reasons {
    /// `None` on a step that kept the list without weighing it.
    pub(crate) forecast: Option<Forecast>,
    /// Whether routing could not have saved the price of one miss.
    pub(crate) is_small_catalog: bool,
    /// The probability from which a tool is worth adding, for each of its tokens. `None` without a forecast.
    pub(crate) threshold_per_token: Option<f64>,
    /// Whether a better list was not worth the change.
    pub(crate) is_held_back: bool,
    pub(crate) core: Vec<ToolId>,
    pub(crate) found: Vec<ToolId>,
}

impl Reasons {
    pub(crate) fn probability(&self, tool: ToolId) -> f32 {
        self.forecast
            .as_ref()
            .map_or(0.0, |forecast| forecast.probabilities[tool as usize])
    }

    pub(crate) fn parts(&self, tool: ToolId) -> Vec<Part> {
        let reason = if self.is_small_catalog {
            "the catalog is too small to be worth routing"
        } else if self.found.contains(&tool) {
            "a search found it"
        } else if self.core.contains(&tool) {
            "is in the core that all conversations share"
        } else if self.forecast.is_none() {
            "is kept, so that the prompt cache holds"
        } else {
            "is worth its tokens for the rest of the conversation"
        };
        let mut parts = vec![Part::new("working_set", 0.0, reason.to_owned())];
        parts.extend(self.forecast.iter().flat_map(|forecast| forecast.parts(tool)));
        parts
    }
}

/// One step of one conversation. Names that are unknown or not allowed have been dropped.
pub(crate) struct WorkingSetStep<'a> {
    transcript: &'a Transcript,
    limits: &'a Limits,
    delivery: Delivery,
    market: Market,
    text: &'a RequestMatch,
    tokens: &'a [usize],
    /// The previous list and what a search has found since, both without the pins.
    held: Vec<ToolId>,
    found: Vec<ToolId>,
    room: Room,
    /// Whether this model call's list cannot be the previous one, so that its cache is lost anyway.
    must_change: bool,
    is_first: bool,
}

impl<'a> WorkingSetStep<'a> {
    /// `shown` is the previous list, where a tool that the catalog has lost is `None`.
    pub(crate) fn new(
        transcript: &'a Transcript,
        limits: &'a Limits,
        (delivery, budget, market): (Delivery, Option<usize>, Market),
        text: &'a RequestMatch,
        shown: &[Option<ToolId>],
        found: impl Iterator<Item = ToolId>,
    ) -> Result<Self, Error> {
        let (snapshot, filter) = (&text.snapshot, &text.filter);
        let tokens = &snapshot.costs(filter).each;
        let usable = |tools: &mut dyn Iterator<Item = ToolId>| {
            let mut seen: HashSet<ToolId> = filter.pins.iter().copied().collect();
            tools
                .filter(|&tool| filter.admits(tool) && seen.insert(tool))
                .collect::<Vec<_>>()
        };
        let (held, found) = (
            usable(&mut shown.iter().flatten().copied()),
            usable(&mut { found }),
        );
        let room = room(limits, (budget, market.max_listed), &filter.pins, tokens)?;
        let is_same = filter
            .pins
            .iter()
            .chain(&held)
            .map(|&tool| Some(tool))
            .eq(shown.iter().copied());
        let must_change =
            !is_same || !room.holds(&held, tokens) || found.iter().any(|tool| !held.contains(tool));
        Ok(Self {
            transcript,
            limits,
            delivery,
            market,
            text,
            tokens,
            held,
            found,
            room,
            must_change,
            is_first: shown.is_empty() || market.opens_prompt,
        })
    }

    /// The list, and why it holds what it does. Without a forecast it is the previous one.
    pub(crate) fn choose(self, forecast: Option<Forecast>, cores: &CoresInUse) -> (Vec<ToolId>, Reasons) {
        let mut reasons = Reasons {
            found: self.found.clone(),
            ..Reasons::default()
        };
        let list = match &forecast {
            Some(forecast) => self.decide(forecast, cores, &mut reasons),
            None => self.held,
        };
        (
            [&self.text.filter.pins[..], &list].concat(),
            Reasons { forecast, ..reasons },
        )
    }

    /// The best of what a search has just found.
    pub(crate) fn about_to_call(&self) -> Option<ToolId> {
        self.found.first().copied()
    }

    /// Whether the list may change now. Most steps keep it, and those cost little more than a text search.
    pub(crate) fn is_worth_weighing(&self) -> bool {
        let prices = self.market.rules;
        let change_is_free = self.delivery == Delivery::Inline || prices.cached == prices.fresh;
        self.is_first
            || self.must_change
            || self.is_new_request()
            || (change_is_free && self.has_reached_new_server())
    }

    /// What a tool's probability is multiplied by when deciding whether to add it now.
    fn urgency(&self, forecast: &Forecast) -> f64 {
        let surprise = if self.found.is_empty() || self.is_new_request() {
            1.0
        } else {
            SURPRISE_OF_MISS
        };
        // The forecast is for all the turns to come. Where adding is free, a later turn's tools can wait for its request.
        let turns = if self.delivery == Delivery::Inline {
            forecast.model.turns
        } else {
            1.0
        };
        surprise / f64::from(turns)
    }

    fn is_new_request(&self) -> bool {
        self.transcript
            .turns
            .last()
            .is_none_or(|turn| turn.calls.is_empty())
    }

    /// Whether the last step called a server for the first time. Other calls hardly move a forecast.
    fn has_reached_new_server(&self) -> bool {
        let snapshot = &self.text.snapshot;
        let server_of =
            |call: &Call| Some(snapshot.profile().server_of[snapshot.index.resolve(&call.tool)? as usize]);
        let last_step = self
            .transcript
            .turns
            .last()
            .and_then(|turn| turn.steps().next_back())
            .unwrap_or_default();
        let earlier = self.transcript.calls().rev().skip(last_step.len());
        let earlier: HashSet<usize> = earlier.filter_map(server_of).collect();
        last_step
            .iter()
            .filter_map(server_of)
            .any(|server| !earlier.contains(&server))
    }

    /// The new list, without the pins.
    fn decide(&self, forecast: &Forecast, cores: &CoresInUse, reasons: &mut Reasons) -> Vec<ToolId> {
        let (snapshot, filter) = (&self.text.snapshot, &self.text.filter);
        let mut is_listed = vec![false; self.tokens.len()];
        for &tool in filter.pins.iter().chain(&self.held) {
            is_listed[tool as usize] = true;
        }
        let unlisted = filter
            .allowed(snapshot.catalog())
            .map(|(tool, _)| tool)
            .filter(|&tool| !is_listed[tool as usize]);
        let mut others: Vec<ToolId> = unlisted.collect();

        // These costs are the same in every conversation, and so is all that is decided by them.
        let prices = self.limits.prices;
        let at_start = ExpectedCosts {
            rules: self.market.rules,
            prices,
            delivery: self.delivery,
            calls_left: forecast.model.model_calls.into(),
            conversation: prices.system_tokens as f64,
        };
        let plan = Core::new(self.text, &forecast.model, &at_start, self.market);
        let everything = [&self.held[..], &others].concat();
        if plan.is_everything && self.room.holds(&everything, self.tokens) {
            reasons.is_small_catalog = true;
            return everything;
        }

        others.retain(|tool| !self.found.contains(tool));
        if self.is_first {
            reasons.core = cores.settle(plan, self.text, &at_start, self.market);
        }
        // The core first, and in one order, so that conversations share as much of their start as they can.
        let mut ordered = reasons.core.clone();
        ordered
            .retain(|&tool| filter.admits(tool) && !is_listed[tool as usize] && !self.found.contains(&tool));
        ordered.iter().for_each(|&tool| is_listed[tool as usize] = true);
        let (core, probability) = (ordered.len(), |tool: ToolId| {
            forecast.probabilities[tool as usize]
        });
        others.retain(|&tool| !is_listed[tool as usize] && probability(tool) > 0.0);
        others.sort_by(|&a, &b| probability(b).total_cmp(&probability(a)));
        ordered.extend(others);
        let others = ordered;

        let steps: usize = self
            .transcript
            .turns
            .iter()
            .map(|turn| turn.steps().count())
            .sum();
        let assumed = prices.system_tokens + steps * prices.step_tokens;
        let costs = ExpectedCosts {
            calls_left: forecast.calls_left.into(),
            conversation: self.market.conversation_tokens.unwrap_or(assumed) as f64,
            ..at_start
        };
        let problem = Problem {
            costs,
            room: self.room,
            tokens: self.tokens,
            probabilities: &forecast.probabilities,
            held: &self.held,
            found: &self.found,
            others: &others,
            core,
            urgency: self.urgency(forecast),
            can_drop: self.delivery == Delivery::List,
        };
        let (list, gain) = problem.best_list();
        reasons.threshold_per_token = Some(costs.add(1) / (costs.miss() * problem.urgency));
        reasons.is_held_back = !self.is_first && !self.must_change && gain <= costs.change();
        if reasons.is_held_back {
            self.held.clone()
        } else {
            list
        }
    }
}

/// What the limits and the provider leave after the pins.
fn room(
    limits: &Limits,
    (budget, max_listed): (Option<usize>, usize),
    pins: &[ToolId],
    tokens: &[usize],
) -> Result<Room, Error> {
    let mut room = Room {
        tools: limits.size.k.unwrap_or(usize::MAX),
        tokens: usize::MAX,
    };
    if let Some(budget) = budget {
        let tokens = pins.iter().map(|&pin| tokens[pin as usize]).sum();
        room.tokens = budget
            .checked_sub(tokens)
            .ok_or(Error::PinsOverBudget { tokens, budget })?;
    }
    let too_many = || {
        Error::setting(
            "pins",
            format!(
                "{} tools are pinned, and the request has room for {max_listed}",
                pins.len()
            ),
        )
    };
    room.tools = room
        .tools
        .min(max_listed.checked_sub(pins.len()).ok_or_else(too_many)?);
    Ok(room)
}
