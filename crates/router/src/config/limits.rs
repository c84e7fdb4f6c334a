use std::collections::BTreeMap;
use std::sync::Arc;

use toolcue_catalog::internal::{Matching, Pattern};
use toolcue_catalog::{Catalog, Provider};

use crate::snapshot::filter::CompiledFilter;
use crate::{Delivery, Error, Prices, TaskBudget};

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
    pub(crate) k: Option<usize>,
    pub(crate) budget: Option<Budget>,
    pub(crate) rules: Rules,
    pub(crate) distinct: bool,
    pub(crate) floor: Option<f64>,
    pub(crate) stable: bool,
    pub(crate) working_set: Option<Delivery>,
    pub(crate) prices: Prices,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Budget {
    Tokens(usize),
    Task(Box<TaskBudget>),
}

/// The limits whose meaning depends on the catalog alone.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Rules {
    pub(crate) pins: Vec<String>,
    pub(crate) allow: Option<Vec<String>>,
    pub(crate) deny: Vec<String>,
    pub(crate) read_only: bool,
    pub(crate) shares: Vec<(String, f64)>,
    pub(crate) provider: Provider,
    pub(crate) brief: bool,
    /// For `deny` alone: the server of each tool whose name does not tell it, by the tool's name.
    pub(crate) servers: Option<Arc<BTreeMap<String, String>>>,
    /// For each tool of one particular snapshot, whether it may be listed. An adapter's runs differ by this.
    pub(crate) only: Option<Arc<[bool]>>,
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
        self.k = Some(k);
        self
    }

    /// At most this many tokens, pins included. A tool that does not fit is passed over for the next.
    #[must_use]
    pub fn tokens(mut self, budget: usize) -> Self {
        self.budget = Some(Budget::Tokens(budget));
        self
    }

    /// A token budget that is worked out for each step.
    #[must_use]
    pub fn task_budget(mut self, budget: TaskBudget) -> Self {
        self.budget = Some(Budget::Task(Box::new(budget)));
        self
    }

    /// Always lists these tools, first, in the order of the pins.
    #[must_use]
    pub fn pin(mut self, pattern: impl Into<String>) -> Self {
        self.rules.pins.push(pattern.into());
        self
    }

    /// Allows only the tools that match one of these patterns. An empty list allows nothing.
    #[must_use]
    pub fn allow(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.allow = Some(patterns.into_iter().map(Into::into).collect());
        self
    }

    /// Never lists or names these tools, whatever else is set. Letter case and separators do not count,
    /// so `*delete*` denies `Delete_Repo`, and `delete_repo` denies `deleteRepo`.
    #[must_use]
    pub fn deny(mut self, pattern: impl Into<String>) -> Self {
        self.rules.deny.push(pattern.into());
        self
    }

    /// Allows only the tools that are marked read-only.
    #[must_use]
    pub fn read_only(mut self, only: bool) -> Self {
        self.rules.read_only = only;
        self
    }

    /// Sets a share of the budget, from 0 to 1, aside for these tools. What is unused goes to the rest.
    #[must_use]
    pub fn share(mut self, pattern: impl Into<String>, share: f64) -> Self {
        self.rules.shares.push((pattern.into(), share));
        self
    }

    /// The shape that definitions are counted and given in. The default is MCP.
    #[must_use]
    pub fn provider(mut self, provider: Provider) -> Self {
        self.rules.provider = provider;
        self
    }

    /// Counts and gives only each tool's name and first sentence.
    #[must_use]
    pub fn brief(mut self, brief: bool) -> Self {
        self.rules.brief = brief;
        self
    }

    /// Leaves out a tool whose words are nearly those of a better one.
    #[must_use]
    pub fn distinct(mut self, distinct: bool) -> Self {
        self.distinct = distinct;
        self
    }

    /// Leaves out tools that score below this share, from 0 to 1, of the best score.
    #[must_use]
    pub fn floor(mut self, share_of_best: f64) -> Self {
        self.floor = Some(share_of_best);
        self
    }

    /// In a [`Session`](crate::Session), keeps the tools shown so far in place and appends new ones. The
    /// list starts afresh when it would pass the budget, or without one four times `k` tools.
    ///
    /// An addition voids the prompt cache like any change, unless it is [revealed](crate::Shortlist::reveal)
    /// inside the conversation. A [working set](Limits::working_set) changes far less often.
    #[must_use]
    pub fn stable(mut self, stable: bool) -> Self {
        self.stable = stable;
        self
    }

    /// The filters that are likely to be slips for this catalog: a pattern that matches no tool, or filters
    /// that leave none. A router also gives each to the `log` crate as a warning, when it first meets them.
    pub fn warnings(&self, catalog: &Catalog) -> Result<Vec<String>, Error> {
        Ok(CompiledFilter::new(&self.filters_only().rules, catalog)?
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

    /// Checks all but the patterns, which are checked when they are applied to a catalog.
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.floor.is_some_and(|floor| !(0.0..=1.0).contains(&floor)) {
            return Err(Error::setting("floor", "must be from 0 to 1"));
        }
        if self.working_set.is_some() {
            self.check_for_working_set()?;
        }
        match &self.budget {
            Some(Budget::Task(budget)) => budget.check(),
            None if !self.rules.shares.is_empty() => {
                Err(Error::setting("shares", "there is no budget to share; set one"))
            }
            _ => Ok(()),
        }
    }

    fn check_for_working_set(&self) -> Result<(), Error> {
        let for_one_step = [
            ("stable", self.stable),
            ("floor", self.floor.is_some()),
            ("distinct", self.distinct),
            ("shares", !self.rules.shares.is_empty()),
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
        self.rules.share_patterns()?;
        self.rules.allow_patterns()?;
        self.rules.deny_patterns()?;
        for pin in &self.rules.pins {
            parse_pattern("pins", pin, Matching::Exact)?;
        }
        Ok(())
    }

    pub(crate) fn max_tools(&self) -> usize {
        match self.k {
            Some(k) => k,
            None if self.budget.is_some() => usize::MAX,
            None => DEFAULT_TOOLS,
        }
    }

    /// The same filters and form of definitions, and nothing else.
    pub(crate) fn filters_only(&self) -> Self {
        let rules = Rules {
            pins: Vec::new(),
            shares: Vec::new(),
            ..self.rules.clone()
        };
        Self {
            rules,
            ..Self::default()
        }
    }

    /// What applies to a search: the filters and pins, and how many tools to take and how good. Not the
    /// budget, and not what shapes a conversation's list.
    pub(crate) fn for_search(&self) -> Self {
        let mut limits = Self {
            k: self.k,
            floor: self.floor,
            distinct: self.distinct,
            ..self.filters_only()
        };
        limits.rules.pins.clone_from(&self.rules.pins);
        limits
    }
}

impl Rules {
    pub(crate) fn has_filters(&self) -> bool {
        self.allow.is_some() || !self.deny.is_empty() || self.read_only || self.only.is_some()
    }

    pub(crate) fn allow_patterns(&self) -> Result<Vec<Pattern>, Error> {
        self.allow
            .iter()
            .flatten()
            .map(|text| parse_pattern("allow", text, Matching::Exact))
            .collect()
    }

    /// A guard must not fail over a spelling, so only these ignore letter case and separators.
    pub(crate) fn deny_patterns(&self) -> Result<Vec<Pattern>, Error> {
        self.deny
            .iter()
            .map(|text| parse_pattern("deny", text, Matching::Loose))
            .collect()
    }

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

/// `key` is the setting that the pattern came from.
pub(crate) fn parse_pattern(key: &str, text: &str, matching: Matching) -> Result<Pattern, Error> {
    Pattern::parse(text, matching).map_err(|error| Error::setting(key, error.to_string()))
}
