//! Keyword arguments as [`Limits`]. The keys are those of a profile in `toolcue.toml`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use toolcue::internal::{BudgetSpec, LimitSpec, filter_warnings, has_filters, prices_of};
use toolcue::{Limits, Prices, TaskBudget};

use crate::failure::{Failure, warn};
use crate::gate::inside;
use crate::values::{Names, count};

const KEYS: [&str; 14] = [
    "working_set",
    "prices",
    "k",
    "budget",
    "pins",
    "allow",
    "deny",
    "read_only",
    "shares",
    "provider",
    "brief",
    "distinct",
    "floor",
    "profile",
];

/// The contents of a `toolcue.toml`, if one was named.
#[pyclass(frozen, module = "toolcue._native")]
#[derive(Clone)]
pub(crate) struct Settings {
    /// Empty if none was named.
    file: toolcue::Settings,
    was_named: bool,
}

#[pymethods]
impl Settings {
    #[new]
    fn new(py: Python<'_>, path: Option<PathBuf>) -> PyResult<Self> {
        let file = inside(py, || Ok(path.map(toolcue::Settings::from_path).transpose()?))?;
        Ok(Self {
            was_named: file.is_some(),
            file: file.unwrap_or_default(),
        })
    }
}

impl Settings {
    pub(crate) fn annotate(&self, catalog: toolcue::Catalog) -> toolcue::Catalog {
        self.file.annotate(catalog)
    }

    /// The limits for a call of `router`. A filter that matches none of its tools gets a warning.
    pub(crate) fn limits_for(
        &self,
        router: &toolcue::Router,
        base: Option<Limits>,
        keywords: &Bound<'_, PyDict>,
    ) -> PyResult<Limits> {
        let (py, limits) = (keywords.py(), self.limits_over(base, keywords)?);
        if has_filters(&limits) {
            warn(py, inside(py, || Ok(filter_warnings(router, &limits)))?)?;
        }
        Ok(limits)
    }

    /// Starts from the profile, if one is named. A value of `None` is the same as leaving the key out.
    pub(crate) fn limits(&self, keywords: &Bound<'_, PyDict>) -> PyResult<Limits> {
        self.limits_over(None, keywords)
    }

    fn limits_over(&self, base: Option<Limits>, keywords: &Bound<'_, PyDict>) -> PyResult<Limits> {
        let mut spec = LimitSpec::default();
        let mut profile: Option<String> = None;
        let mut prices = base.as_ref().map_or(self.file.prices(), prices_of);
        for (key, value) in keywords {
            let key = key.cast::<PyString>()?.to_str()?;
            let flag = || typed(key, "True or False", &value).map(Some);
            let name = || typed(key, "a name", &value).map(Some);
            let patterns = || typed::<Names>(key, "a list of names or patterns", &value).map(|names| names.0);
            match key {
                _ if value.is_none() && KEYS.contains(&key) => {}
                "working_set" => spec.working_set = typed(key, "\"list\" or \"inline\"", &value)?,
                "prices" => set_prices(&mut prices, &value)?,
                "k" => spec.k = Some(count(key, &value)?),
                "budget" => spec.budget = Some(self.budget(&value)?),
                "pins" => spec.pins = patterns()?,
                "allow" => spec.allow = Some(patterns()?),
                "deny" => spec.deny = patterns()?,
                "read_only" => spec.read_only = flag()?,
                "shares" => {
                    let shares: BTreeMap<_, _> = typed(key, "a dict of patterns and shares", &value)?;
                    spec.shares = shares.into_iter().collect();
                }
                "provider" => spec.provider = name()?,
                "brief" => spec.brief = flag()?,
                "distinct" => spec.distinct = flag()?,
                "floor" => spec.floor = Some(typed(key, "a number", &value)?),
                "profile" => profile = name()?,
                _ => {
                    let message = format!(
                        "unexpected keyword argument '{key}'; the limits are {}",
                        KEYS.join(", ")
                    );
                    return Err(PyTypeError::new_err(message));
                }
            }
        }
        if profile.is_some() && !self.was_named {
            return Err(
                Failure::setting("profile: no settings were read; pass settings=\"toolcue.toml\"").into(),
            );
        }
        let limits = match base.filter(|_| profile.is_none()) {
            Some(base) => spec.apply(base, &self.file),
            None => spec.resolve(&self.file, profile.as_deref()),
        };
        Ok(limits.map_err(Failure::from)?.prices(prices))
    }

    fn budget(&self, value: &Bound<'_, PyAny>) -> PyResult<BudgetSpec> {
        if let Ok(word) = value.cast::<PyString>() {
            return Ok(BudgetSpec::Word(word.to_string()));
        }
        match value.cast::<PyDict>() {
            Ok(figures) => Ok(BudgetSpec::Task(task_budget(self.file.task_budget(), figures)?)),
            Err(_) => Ok(BudgetSpec::Tokens(count("budget", value)?)),
        }
    }
}

fn set_prices(prices: &mut Prices, figures: &Bound<'_, PyAny>) -> PyResult<()> {
    let wrong_type = |_| PyTypeError::new_err(format!("prices must be a dict, not {figures:?}"));
    for (key, value) in figures.cast::<PyDict>().map_err(wrong_type)? {
        let key = key.extract::<String>()?;
        match key.as_str() {
            "cached" => prices.cached = typed(&key, "a number", &value)?,
            "fresh" => prices.fresh = typed(&key, "a number", &value)?,
            "system_tokens" => prices.system_tokens = count(&key, &value)?,
            "step_tokens" => prices.step_tokens = count(&key, &value)?,
            "miss" => prices.miss = typed(&key, "a number", &value)?,
            _ => return Err(Failure::setting(format!("prices: there is no key {key:?}")).into()),
        }
    }
    Ok(())
}

fn task_budget(mut budget: TaskBudget, figures: &Bound<'_, PyDict>) -> PyResult<TaskBudget> {
    for (key, value) in figures {
        let key = key.extract::<String>()?;
        let percent = || count(&key, &value).map(|percent| u32::try_from(percent).unwrap_or(u32::MAX));
        match key.as_str() {
            "complexity" => budget.complexity = Some(u8::try_from(count(&key, &value)?).unwrap_or(u8::MAX)),
            "base" => budget.base = typed(&key, "three numbers of tokens", &value)?,
            "new_percent" => budget.new_percent = percent()?,
            "rare_percent" => budget.rare_percent = percent()?,
            "rare_below" => budget.rare_below = count(&key, &value)?,
            "likeness" => budget.likeness = typed(&key, "a number", &value)?,
            "retry_percent" => budget.retry_percent = percent()?,
            "later_turn_percent" => budget.later_turn_percent = percent()?,
            "has_calls_percent" => budget.has_calls_percent = percent()?,
            "floor_easing" => budget.floor_easing = typed(&key, "a number", &value)?,
            _ => return Err(Failure::setting(format!("budget: a TaskBudget has no key {key:?}")).into()),
        }
    }
    Ok(budget)
}

pub(crate) fn typed<T>(key: &str, expected: &str, value: &Bound<'_, PyAny>) -> PyResult<T>
where
    T: for<'a, 'py> FromPyObject<'a, 'py>,
{
    value
        .extract()
        .map_err(|_| PyTypeError::new_err(format!("{key} must be {expected}, not {value:?}")))
}
