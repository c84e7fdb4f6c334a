//! Keyword arguments as [`Limits`]. The keys are those of a profile in `toolcue.toml`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use pyo3::{FromPyObject, intern};
use toolcue::internal::take_pins;
use toolcue::{Limits, TaskBudget};

use crate::failure::Failure;
use crate::gate::inside;
use crate::values::{Names, count, parsed};

const KEYS: &str = "k, budget, pins, allow, deny, read_only, shares, provider, brief, distinct, floor, \
                    stable and profile";

/// For the adapters, which pin a tool only while the agent has it.
const WITHOUT_PROFILE_PINS: &str = "_without_profile_pins";

/// The contents of a `toolcue.toml`, if one was named.
#[pyclass(frozen, module = "toolcue._native")]
#[derive(Clone)]
pub(crate) struct Settings(Option<toolcue::Settings>);

#[pymethods]
impl Settings {
    #[new]
    fn new(py: Python<'_>, path: Option<PathBuf>) -> PyResult<Self> {
        inside(py, || Ok(Self(path.map(toolcue::Settings::from_path).transpose()?)))
    }
}

impl Settings {
    pub(crate) fn annotate(&self, catalog: toolcue::Catalog) -> toolcue::Catalog {
        self.0.iter().fold(catalog, |catalog, file| file.annotate(catalog))
    }

    /// Starts from the profile, if one is named. A value of `None` is the same as leaving the key out.
    pub(crate) fn limits(&self, keywords: &Bound<'_, PyDict>) -> PyResult<Limits> {
        let profile = keywords.get_item(intern!(keywords.py(), "profile"))?.filter(|name| !name.is_none());
        let mut limits = match profile {
            Some(name) => self.profile(&typed::<String>("profile", "a name", &name)?)?,
            None => Limits::new(),
        };
        if keywords.contains(intern!(keywords.py(), WITHOUT_PROFILE_PINS))? {
            take_pins(&mut limits);
        }
        for (key, value) in keywords {
            limits = self.set(limits, key.cast::<PyString>()?.to_str()?, &value)?;
        }
        Ok(limits)
    }

    fn profile(&self, name: &str) -> Result<Limits, Failure> {
        match &self.0 {
            Some(file) => Ok(file.profile(name)?),
            None => Err(Failure::setting("profile: no settings were read; pass settings=\"toolcue.toml\"")),
        }
    }

    fn set(&self, limits: Limits, key: &str, value: &Bound<'_, PyAny>) -> PyResult<Limits> {
        let flag = || typed::<bool>(key, "True or False", value);
        let patterns = || typed::<Names>(key, "a list of names or patterns", value).map(|names| names.0);
        if value.is_none() && KEYS.split([',', ' ']).any(|known| known == key) {
            return Ok(limits);
        }
        Ok(match key {
            "k" => limits.k(count(key, value)?),
            "budget" => self.budget(limits, value)?,
            "pins" => patterns()?.into_iter().fold(limits, Limits::pin),
            "allow" => limits.allow(patterns()?),
            "deny" => patterns()?.into_iter().fold(limits, Limits::deny),
            "read_only" => limits.read_only(flag()?),
            "shares" => typed::<BTreeMap<String, f64>>(key, "a dict of patterns and shares", value)?
                .into_iter()
                .fold(limits, |limits, (pattern, share)| limits.share(pattern, share)),
            "provider" => limits.provider(parsed(&typed::<String>(key, "a name", value)?)?),
            "brief" => limits.brief(flag()?),
            "distinct" => limits.distinct(flag()?),
            "floor" => limits.floor(typed(key, "a number", value)?),
            "stable" => limits.stable(flag()?),
            "profile" | WITHOUT_PROFILE_PINS => limits,
            _ => {
                let message = format!("unexpected keyword argument '{key}'; the limits are {KEYS}");
                return Err(PyTypeError::new_err(message));
            }
        })
    }

    fn budget(&self, limits: Limits, value: &Bound<'_, PyAny>) -> PyResult<Limits> {
        let configured = || self.0.as_ref().map(toolcue::Settings::task_budget).unwrap_or_default();
        if let Ok(word) = value.cast::<PyString>() {
            return match word == "auto" {
                true => Ok(limits.task_budget(configured())),
                false => Err(Failure::setting("budget: must be a number of tokens, or \"auto\"").into()),
            };
        }
        match value.cast::<PyDict>() {
            Ok(figures) => Ok(limits.task_budget(task_budget(configured(), figures)?)),
            Err(_) => Ok(limits.tokens(count("budget", value)?)),
        }
    }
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

fn typed<T>(key: &str, expected: &str, value: &Bound<'_, PyAny>) -> PyResult<T>
where
    T: for<'a, 'py> FromPyObject<'a, 'py>,
{
    value.extract().map_err(|_| PyTypeError::new_err(format!("{key} must be {expected}, not {value:?}")))
}
