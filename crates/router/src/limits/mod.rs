//! What a list may hold: which tools may run ([`Filters`]), how many are listed ([`Size`]), and in what [`Form`].

pub(crate) mod budget;
pub(crate) mod compiled;
mod filters;
mod name_lookup;
mod prices;
mod settings;
mod spec;

use std::sync::Arc;

use serde_json::Value;
use toolcue_catalog::internal::{Matching, Pattern};
use toolcue_catalog::{Catalog, Provider, Tool};

pub use self::budget::TaskBudget;
use self::compiled::CompiledFilter;
pub(crate) use self::filters::Filters;
use self::filters::parse_pattern;
pub use self::prices::{Delivery, Prices};
pub use self::settings::Settings;
pub use self::spec::{BudgetSpec, LimitSpec};
use crate::providers::Overrides;
use crate::{Error, ModelRules};

/// How many tools a shortlist holds when nothing else limits it.
pub(crate) const DEFAULT_TOOLS: usize = 5;
/// Shares such as 0.1, 0.2 and 0.7 add up to a little over 1.
const ROUNDING_ERROR: f64 = 1e-9;

/// What a shortlist may hold.
///
/// Pins, filters and shares take patterns: a name with or without its server, with `*` and `?` as
/// wildcards, or a server's name, or `server:NAME`, or `tag:NAME`.
///
/// ```
/// let limits = toolcue::Limits::tools(5).tokens(2_000).pin("read_file").deny("delete_*");
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Limits {
    pub(crate) filters: Filters,
    pub(crate) size: Size,
    pub(crate) form: Form,
    pub(crate) working_set: Option<Delivery>,
    pub(crate) prices: Prices,
    /// What the settings say of models.
    pub(crate) models: Arc<[Overrides]>,
}

/// How much of what is allowed goes on a list.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Size {
    pub(crate) pins: Vec<String>,
    pub(crate) k: Option<usize>,
    pub(crate) budget: Option<Budget>,
    pub(crate) shares: Vec<(String, f64)>,
    pub(crate) floor: Option<f64>,
    pub(crate) distinct: bool,
}

/// What the model is shown of a tool.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Form {
    pub(crate) provider: Provider,
    pub(crate) brief: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Budget {
    Tokens(usize),
    Task(Box<TaskBudget>),
}

impl Limits {
    /// Five tools, or with a budget as many as fit.
    pub fn new() -> Self {
        Self::default()
    }

    /// At most `k` tools, pins aside.
    pub fn tools(k: usize) -> Self {
        Self::new().k(k)
    }

    /// At most `k` tools, pins aside.
    #[must_use]
    pub fn k(mut self, k: usize) -> Self {
        self.size.k = Some(k);
        self
    }

    /// At most this many tokens, pins included. A tool that does not fit is passed over for the next.
    #[must_use]
    pub fn tokens(mut self, budget: usize) -> Self {
        self.size.budget = Some(Budget::Tokens(budget));
        self
    }

    /// A token budget that is worked out for each step.
    #[must_use]
    pub fn task_budget(mut self, budget: TaskBudget) -> Self {
        self.size.budget = Some(Budget::Task(Box::new(budget)));
        self
    }

    /// Always lists these tools, first, in the order of the pins.
    #[must_use]
    pub fn pin(mut self, pattern: impl Into<String>) -> Self {
        self.size.pins.push(pattern.into());
        self
    }

    /// Allows only the tools that match one of these patterns. An empty list allows nothing.
    #[must_use]
    pub fn allow(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.filters.allow = Some(patterns.into_iter().map(Into::into).collect());
        self
    }

    /// Never lists or names these tools, whatever else is set. Letter case and separators do not count,
    /// so `*delete*` denies `Delete_Repo`, and `delete_repo` denies `deleteRepo`.
    #[must_use]
    pub fn deny(mut self, pattern: impl Into<String>) -> Self {
        self.filters.deny.push(pattern.into());
        self
    }

    /// Allows only the tools that are marked read-only.
    #[must_use]
    pub fn read_only(mut self, only: bool) -> Self {
        self.filters.read_only = only;
        self
    }

    /// Sets a share of the budget, from 0 to 1, aside for these tools. What is unused goes to the rest.
    #[must_use]
    pub fn share(mut self, pattern: impl Into<String>, share: f64) -> Self {
        self.size.shares.push((pattern.into(), share));
        self
    }

    /// The shape that definitions are counted and given in. The default is MCP.
    #[must_use]
    pub fn provider(mut self, provider: Provider) -> Self {
        self.form.provider = provider;
        self
    }

    /// Counts and gives only each tool's name and first sentence.
    #[must_use]
    pub fn brief(mut self, brief: bool) -> Self {
        self.form.brief = brief;
        self
    }

    /// Leaves out a tool whose words are nearly those of a better one.
    #[must_use]
    pub fn distinct(mut self, distinct: bool) -> Self {
        self.size.distinct = distinct;
        self
    }

    /// Leaves out tools that score below this share, from 0 to 1, of the best score.
    #[must_use]
    pub fn floor(mut self, share_of_best: f64) -> Self {
        self.size.floor = Some(share_of_best);
        self
    }

    /// The filters that are likely to be slips for this catalog: a pattern that matches no tool, or filters
    /// that leave none. A router also gives each to the `log` crate as a warning, when it first meets them.
    pub fn warnings(&self, catalog: &Catalog) -> Result<Vec<String>, Error> {
        Ok(CompiledFilter::new(&self.filters_only(), catalog)?
            .warnings(catalog)
            .to_vec())
    }

    /// Lists the tools that the rest of the conversation is likely to use, and changes that list only when
    /// it pays. This makes a whole task cheapest, and needs no `k`.
    ///
    /// Each list depends on the one before, so route in a [`Session`](crate::Session), or with
    /// [`Router::route_from`](crate::Router::route_from). It uses the history whatever the router's weight.
    #[must_use]
    pub fn working_set(mut self, delivery: Delivery) -> Self {
        self.working_set = Some(delivery);
        self
    }

    /// What a working set takes tokens and misses to cost.
    #[must_use]
    pub fn prices(mut self, prices: Prices) -> Self {
        self.prices = prices;
        self
    }

    /// The rules of the model of this name, with what the settings and these limits' prices say of it.
    pub fn rules_of(&self, model: &str) -> ModelRules {
        let rules = ModelRules::of(model, &self.models);
        let fresh = self.prices.fresh.unwrap_or(rules.fresh);
        ModelRules {
            cached: self.prices.cached.unwrap_or(rules.cached).min(fresh),
            fresh,
            ..rules
        }
    }

    /// The same with a working set that only appends, unless they say how a list is to be chosen. A `k` or a budget
    /// alone is for each step, and must not become a bound on a whole conversation.
    pub(crate) fn for_adapter(mut self) -> Self {
        if self.size
            == (Size {
                pins: self.size.pins.clone(),
                ..Size::default()
            })
        {
            self.working_set.get_or_insert(Delivery::Inline);
        }
        self
    }

    /// Checks all but the patterns, which are checked when they are applied to a catalog.
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.size.floor.is_some_and(|floor| !(0.0..=1.0).contains(&floor)) {
            return Err(Error::setting("floor", "must be from 0 to 1"));
        }
        if self.working_set.is_some() {
            self.check_for_working_set()?;
        }
        match &self.size.budget {
            Some(Budget::Task(budget)) => budget.check(),
            None if !self.size.shares.is_empty() => {
                Err(Error::setting("shares", "there is no budget to share; set one"))
            }
            _ => Ok(()),
        }
    }

    fn check_for_working_set(&self) -> Result<(), Error> {
        let for_one_step = [
            ("floor", self.size.floor.is_some()),
            ("distinct", self.size.distinct),
            ("shares", !self.size.shares.is_empty()),
        ];
        match for_one_step.into_iter().find(|&(_, is_set)| is_set) {
            Some((key, _)) => Err(Error::setting(
                key,
                "does not go with a working set, which chooses by cost; remove one of the two",
            )),
            None => self.prices.check(),
        }
    }

    /// Checks all that can be checked without a catalog.
    pub(crate) fn check_with_patterns(&self) -> Result<(), Error> {
        self.check()?;
        self.size.share_patterns()?;
        self.filters.allow_patterns()?;
        self.filters.deny_patterns()?;
        for pin in &self.size.pins {
            parse_pattern("pins", pin, Matching::Exact)?;
        }
        Ok(())
    }

    pub(crate) fn max_tools(&self) -> usize {
        match self.size.k {
            Some(k) => k,
            None if self.size.budget.is_some() => usize::MAX,
            None => DEFAULT_TOOLS,
        }
    }

    /// The same filters, form and prices, with no pins and no other size.
    pub(crate) fn filters_only(&self) -> Self {
        Self {
            filters: self.filters.clone(),
            size: Size::default(),
            working_set: None,
            models: Arc::clone(&self.models),
            ..*self
        }
    }
}

impl Form {
    pub(crate) fn definition(self, tool: &Tool) -> Value {
        if !self.brief {
            return tool.definition_for(self.provider);
        }
        let mut brief = tool.brief();
        brief["name"] = tool.name_for(self.provider).into();
        brief
    }
}

impl Size {
    /// Also checks the shares themselves.
    pub(crate) fn share_patterns(&self) -> Result<Vec<Pattern>, Error> {
        let total: f64 = self.shares.iter().map(|(_, share)| share).sum();
        if total > 1.0 + ROUNDING_ERROR || self.shares.iter().any(|(_, share)| !(0.0..=1.0).contains(share)) {
            return Err(Error::setting(
                "shares",
                "each share must be from 0 to 1, and all together at most 1",
            ));
        }
        self.shares
            .iter()
            .map(|(text, _)| parse_pattern("shares", text, Matching::Exact))
            .collect()
    }
}
