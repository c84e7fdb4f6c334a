//! JSON as [`Limits`]. The keys are those of a profile in `toolcue.toml`, and `profile` and `prices`.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use toolcue::internal::{BudgetSpec, LimitSpec, prices_of};
use toolcue::{Limits, Settings};
use toolcue_binding::Failure;

/// `file` is the `toolcue.toml`, if one was named. The keys are laid over `base`, unless they name a profile.
pub(crate) fn read_limits(
    json: &str,
    base: Option<Limits>,
    file: Option<&Settings>,
) -> Result<Limits, Failure> {
    let mut keys: Map<String, Value> = serde_json::from_str(json).map_err(Failure::setting)?;
    let profile = keys.remove("profile");
    if profile.is_some() && file.is_none() {
        return Err(Failure::setting(
            "profile: no settings were read; pass settings: \"toolcue.toml\"",
        ));
    }
    let no_settings = Settings::default();
    let settings = file.unwrap_or(&no_settings);
    let mut prices = base.as_ref().map_or(settings.prices(), prices_of);
    if let Some(figures) = keys.remove("prices") {
        prices = overlay("prices", prices, figures)?;
    }
    let task_budget = if keys.get("budget").is_some_and(Value::is_object) {
        keys.remove("budget")
    } else {
        None
    };
    let mut spec: LimitSpec = serde_json::from_value(keys.into()).map_err(Failure::setting)?;
    if let Some(figures) = task_budget {
        spec.budget = Some(BudgetSpec::Task(overlay(
            "budget",
            settings.task_budget(),
            figures,
        )?));
    }
    let limits = match base.filter(|_| profile.is_none()) {
        Some(base) => spec.apply(base, settings)?,
        None => spec.resolve(settings, profile.as_ref().and_then(Value::as_str))?,
    };
    Ok(limits.prices(prices))
}

/// `base`, with the fields that `figures` has replaced.
fn overlay<T: Serialize + DeserializeOwned>(key: &str, base: T, figures: Value) -> Result<T, Failure> {
    let refused = |error| Failure::setting(format!("{key}: {error}"));
    let mut merged = serde_json::to_value(base).map_err(refused)?;
    if let (Value::Object(merged), Value::Object(figures)) = (&mut merged, figures) {
        merged.extend(figures);
    }
    serde_json::from_value(merged).map_err(refused)
}
