//! Limits as a user writes them: in a profile, as flags, or as keyword arguments.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use crate::{Error, Limits, Settings, TaskBudget};

/// What one source says about the limits. Every front end fills one in, so all read them alike.
///
/// `pins`, `deny` and `shares` add to the limits that it is applied to. The rest replace, where they are set.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs, reason = "each field is the method of `Limits` of its name")]
pub struct LimitSpec {
    pub k: Option<usize>,
    pub budget: Option<BudgetSpec>,
    pub pins: Vec<String>,
    pub allow: Option<Vec<String>>,
    pub deny: Vec<String>,
    pub read_only: Option<bool>,
    /// In order, since a tool spends from the first share that it matches.
    #[serde(deserialize_with = "table_entries")]
    pub shares: Vec<(String, f64)>,
    pub provider: Option<String>,
    pub brief: Option<bool>,
    pub distinct: Option<bool>,
    pub floor: Option<f64>,
    pub working_set: Option<String>,
}

/// A token budget as a user writes it.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "toml::Value")]
pub enum BudgetSpec {
    /// The same for every step.
    Tokens(usize),
    /// Only `auto` means anything: the `[task_budget]` of the settings.
    Word(String),
    /// One that fits the task, with figures of its own.
    Task(TaskBudget),
}

impl LimitSpec {
    /// The limits that this gives, starting from a profile of `settings` if one is named.
    pub fn resolve(self, settings: &Settings, profile: Option<&str>) -> Result<Limits, Error> {
        let base = match profile {
            Some(name) => settings.profile(name)?,
            None => Limits {
                models: settings.models.clone(),
                ..Limits::new().prices(settings.prices())
            },
        };
        self.apply(base, settings)
    }

    /// Lays this over `limits`. Patterns and ranges are checked when the limits are used.
    pub fn apply(self, mut limits: Limits, settings: &Settings) -> Result<Limits, Error> {
        limits = match self.budget {
            None => limits,
            Some(BudgetSpec::Tokens(tokens)) => limits.tokens(tokens),
            Some(BudgetSpec::Task(budget)) => limits.task_budget(budget),
            Some(BudgetSpec::Word(word)) if word == "auto" => limits.task_budget(settings.task_budget()),
            Some(BudgetSpec::Word(_)) => {
                return Err(Error::setting(
                    "budget",
                    "must be a number of tokens, or \"auto\"",
                ));
            }
        };
        limits.size.k = self.k.or(limits.size.k);
        limits.size.floor = self.floor.or(limits.size.floor);
        limits.size.distinct = self.distinct.unwrap_or(limits.size.distinct);
        if let Some(delivery) = self.working_set {
            limits.working_set = Some(delivery.parse()?);
        }

        limits.size.pins.extend(self.pins);
        limits.filters.deny.extend(self.deny);
        limits.size.shares.extend(self.shares);
        limits.filters.allow = self.allow.or(limits.filters.allow.take());
        limits.filters.read_only = self.read_only.unwrap_or(limits.filters.read_only);
        limits.form.brief = self.brief.unwrap_or(limits.form.brief);
        if let Some(name) = self.provider {
            limits.form.provider = name
                .parse()
                .map_err(|error| Error::setting("provider", format!("{error}")))?;
        }
        Ok(limits)
    }
}

impl From<toml::Value> for BudgetSpec {
    fn from(value: toml::Value) -> Self {
        match value {
            toml::Value::Integer(tokens @ 0..) => Self::Tokens(usize::try_from(tokens).unwrap_or(usize::MAX)),
            toml::Value::String(word) => Self::Word(word),
            other => Self::Word(other.to_string()),
        }
    }
}

fn table_entries<'de, D: Deserializer<'de>>(table: D) -> Result<Vec<(String, f64)>, D::Error> {
    Ok(BTreeMap::deserialize(table)?.into_iter().collect())
}
