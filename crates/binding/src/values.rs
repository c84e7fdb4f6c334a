//! Plain values on their way in and out.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::Failure;

/// The start of the year 10000, where Python's dates end.
const LATEST_TIME: f64 = 253_402_300_800.0;

/// `class` is the exception for JSON that a package wrote and that cannot be read, such as too deep a tree.
pub fn json(text: &str, class: &'static str) -> Result<Value, Failure> {
    serde_json::from_str(text).map_err(|error| Failure::new(class, format!("not usable as JSON: {error}")))
}

/// `key` names the setting in messages.
pub fn duration(key: &str, seconds: f64) -> Result<Duration, Failure> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| Failure::setting(format!("{key}: {seconds:?} seconds is not a length of time")))
}

/// From a POSIX timestamp. No history is older than 1970.
pub fn time(key: &str, timestamp: f64) -> Result<SystemTime, Failure> {
    Ok(SystemTime::UNIX_EPOCH + duration(key, timestamp.clamp(0.0, LATEST_TIME))?)
}

pub(crate) fn timestamp(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs_f64()
        .min(LATEST_TIME - 1.0)
}
