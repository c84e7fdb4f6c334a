//! What a session needs of a provider's requests and replies, as JSON.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use toolcue::{CacheMarks, Limits, Session, StepReport};

use crate::Failure;

fn read<T: DeserializeOwned>(json: &str) -> Result<T, Failure> {
    serde_json::from_str(json).map_err(|error| Failure::new("LogError", error))
}

/// The report as fields, as a line for a log, and as a span's attributes.
pub(crate) fn report_json(report: Option<StepReport>) -> Value {
    report.map_or(Value::Null, |report| {
        let attributes: Map<_, _> = report
            .attributes()
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect();
        json!({"line": report.to_string(), "attributes": attributes, "fields": report})
    })
}

/// [`Session::request`], which gives `body`, `beta` and `report`.
pub fn request(
    session: &Session,
    api: &str,
    body: &str,
    saved: Option<&str>,
    limits: &Limits,
) -> Result<String, Failure> {
    let api =
        serde_json::from_value(json!(api)).map_err(|error| Failure::setting(format!("api: {error}")))?;
    let request = session.request(api, read(body)?, saved, limits)?;
    Ok(
        json!({"body": request.body, "beta": request.beta, "report": report_json(request.report)})
            .to_string(),
    )
}

/// [`Session::reply`].
pub fn reply(session: &Session, reply: &str, limits: &Limits) -> Result<String, Failure> {
    Ok(json!(session.reply(&read(reply)?, limits)?).to_string())
}

/// [`Session::record_usage`].
pub fn record_usage(session: &Session, usage: &str) -> Result<(), Failure> {
    Ok(session.record_usage(read(usage)?)?)
}

/// [`CacheMarks::beside`].
pub fn cache_marks(own: &str) -> Result<String, Failure> {
    Ok(json!(CacheMarks::beside(&read::<Vec<Value>>(own)?)).to_string())
}

/// [`toolcue::real_call`], as the name and the arguments' JSON. `None` also for text that is no JSON.
pub fn real_call(arguments: &str) -> Option<(String, String)> {
    let given = serde_json::from_str(arguments).ok()?;
    toolcue::real_call(&given).map(|(name, arguments)| (name.to_owned(), arguments.to_string()))
}
