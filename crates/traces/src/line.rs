//! toolcue's own form of history: one session or pair to a JSON line.

use std::borrow::Cow;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcue_catalog::internal::{JsonError, MAX_VALUES, has_at_most, without_bom};
use toolcue_cooccur::{Call, Entry, EventId, Link, Outcome, Pair, Placement, SessionKey, Transcript, Turn};

use crate::error::{excerpt, json_fault};
use crate::{LogError, times};

/// The most requests and calls on one line. Each takes some hundred bytes to read and to store.
const MAX_EVENTS: usize = 2_000_000;

// The rare fields are boxed, because moving these two structs takes much of the time that a line does.
#[derive(Default, Serialize, Deserialize)]
#[serde(expecting = "an object with \"turns\"")]
pub(crate) struct Line<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(skip_serializing)]
    ordered: Option<bool>,
    #[serde(skip_serializing)]
    system: Option<Box<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    turns: Option<Vec<TurnFields<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pair: Option<Vec<Cow<'a, str>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<Box<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Box<Value>>,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "a turn, which is an object with \"query\" and \"calls\"")]
struct TurnFields<'a> {
    query: Option<Cow<'a, str>>,
    calls: Option<Vec<Cow<'a, str>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<Vec<i64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed: Option<Vec<usize>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    breaks: Option<Vec<usize>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ranks: Option<Vec<Option<u32>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<Vec<Option<String>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ids: Option<Vec<Option<String>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    query_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    query_id: Option<String>,
    // These inform a route, and are never stored or written.
    #[serde(skip_serializing)]
    before: Option<Box<Value>>,
    #[serde(skip_serializing)]
    said: Option<Box<Value>>,
    #[serde(skip_serializing)]
    results: Option<Box<Value>>,
}

/// Reads one session line, such as `{"turns":[{"query":"text","calls":["a","b"]}]}`.
pub fn parse_session(line: &str) -> Result<Transcript, LogError> {
    if !has_at_most(line, MAX_VALUES) {
        return Err(LogError::Invalid {
            reason: JsonError::TooManyValues.to_string(),
        });
    }
    let fields = serde_json::from_str::<Line>(without_bom(line));
    let reason = match fields
        .map_err(|error| json_fault(&error))
        .and_then(Line::into_entry)
    {
        Ok(Entry::Session(transcript)) => return Ok(transcript),
        Ok(_) => "this is a pair".to_owned(),
        Err(reason) => reason,
    };
    let example = r#"{"turns":[{"query":"text","calls":["a","b"]}]}"#;
    Err(LogError::Invalid {
        reason: format!("{reason}; a session looks like {example}"),
    })
}

/// Writes an entry as one JSON line, without the line break. Its `origin` and the text around the calls are lost.
pub fn session_line(entry: &Entry) -> String {
    let line = match entry {
        Entry::Session(transcript) => Line {
            session: transcript.name.as_deref().map(Value::from),
            key: transcript.key.map(|key| key.to_string()),
            turns: Some(transcript.turns.iter().map(TurnFields::of).collect()),
            ..Line::default()
        },
        Entry::Pair(pair) => Line {
            pair: Some(vec![Cow::from(&pair.before), Cow::from(&pair.after)]),
            at: pair.at.map(|at| Box::new(times::format(at).into())),
            id: pair.id.map(|id| Box::new(id.to_string().into())),
            ..Line::default()
        },
        _ => Line::default(),
    };
    json_line(&line)
}

/// JSON that also escapes what terminals obey and what Python's `splitlines` takes for a line break.
pub fn json_line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("plain data with text keys is always JSON");
    let steers = |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if (json.is_ascii() && !json.contains('\u{7f}')) || !json.contains(steers) {
        return json;
    }
    let mut escaped = String::with_capacity(json.len() + 16);
    for c in json.chars() {
        if steers(c) {
            escaped += &format!("\\u{:04x}", c as u32)
        } else {
            escaped.push(c)
        }
    }
    escaped
}

impl Line<'_> {
    /// Whether it is meant as a session or a pair. Any other object parses as a line without either.
    pub(crate) fn is_entry(&self) -> bool {
        self.turns.is_some() || self.pair.is_some()
    }

    pub(crate) fn into_entry(self) -> Result<Entry, String> {
        match (self.turns, self.pair.as_deref()) {
            (Some(turns), None) => {
                let events: usize = turns
                    .iter()
                    .map(|turn| 1 + turn.calls.as_ref().map_or(0, Vec::len))
                    .sum();
                if events > MAX_EVENTS {
                    return Err(format!(
                        "the session has more than the limit of {MAX_EVENTS} requests and calls"
                    ));
                }
                let mut transcript = Transcript::default();
                transcript.name = id_text(self.session, "session")?;
                transcript.system_prompt = self.system.map(|text| as_text(*text)).unwrap_or_default();
                transcript.key = self.key.as_deref().map(SessionKey::from_text);
                transcript.turns.reserve_exact(turns.len());
                for (number, fields) in (1..).zip(turns) {
                    let turn = fields.into_turn(self.ordered.unwrap_or(true));
                    transcript
                        .turns
                        .push(turn.map_err(|reason| format!("turn {number}: {reason}"))?);
                }
                Ok(transcript.into())
            }
            (None, Some([before, after])) if !before.is_empty() && !after.is_empty() => {
                let mut pair = Pair::new(&**before, &**after);
                pair.at = id_text(self.at.map(|at| *at), "at")?
                    .as_deref()
                    .map(time)
                    .transpose()?;
                pair.id = id_text(self.id.map(|id| *id), "id")?
                    .as_deref()
                    .map(EventId::from_text);
                Ok(pair.into())
            }
            (None, Some(_)) => Err("\"pair\" must hold two tool names".to_owned()),
            (Some(_), Some(_)) => Err("a line has \"turns\" or \"pair\", not both".to_owned()),
            (None, None) => Err("\"turns\" is missing".to_owned()),
        }
    }
}

fn id_text(value: Option<Value>, field: &str) -> Result<Option<String>, String> {
    match value {
        None => Ok(None),
        Some(Value::String(text)) => Ok(Some(text)),
        Some(Value::Number(number)) => Ok(Some(number.to_string())),
        Some(_) => Err(format!("{field:?} must be text or a number")),
    }
}

/// The text around the calls is only a hint, so no form of it is refused. A result may be JSON of any kind.
fn as_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn as_texts(list: Option<Box<Value>>) -> Vec<String> {
    match list.map(|list| *list) {
        Some(Value::Array(values)) => values.into_iter().map(as_text).collect(),
        other => Vec::from_iter(other.map(as_text)),
    }
}

fn time(text: &str) -> Result<SystemTime, String> {
    times::parse(text).ok_or_else(|| format!("{:?} is not a time like 2026-03-02T09:00:00Z", excerpt(text)))
}

/// A list that runs beside `calls`, or an empty one if it was left out.
fn beside<T>(list: Option<Vec<T>>, field: &str, calls: usize) -> Result<Vec<T>, String> {
    match list {
        Some(list) if list.len() != calls => Err(format!(
            "{field:?} has {} entries, but \"calls\" has {calls}",
            list.len()
        )),
        list => Ok(list.unwrap_or_default()),
    }
}

fn indexed<'c>(calls: &'c mut [Call], index: usize, field: &str) -> Result<&'c mut Call, String> {
    let count = calls.len();
    let fault =
        || format!("{field:?} has the index {index}, but \"calls\" has {count} entries, counted from 0");
    calls.get_mut(index).ok_or_else(fault)
}

impl<'a> TurnFields<'a> {
    fn into_turn(self, ordered: bool) -> Result<Turn, String> {
        if self.query.is_none() && self.calls.is_none() {
            return Err("it has neither \"query\" nor \"calls\"".to_owned());
        }
        let names = self.calls.unwrap_or_default();
        if names.iter().any(|name| name.is_empty()) {
            return Err("a tool name is empty".to_owned());
        }
        let mut turn = Turn::new(self.query.unwrap_or_default());
        turn.calls = names
            .into_iter()
            .map(|name| Call::new(name, Outcome::Ok))
            .collect();
        turn.at = self.query_at.as_deref().map(time).transpose()?;
        turn.id = self.query_id.as_deref().map(EventId::from_text);
        turn.before = self.before.map(|text| as_text(*text)).unwrap_or_default();
        let (count, calls) = (turn.calls.len(), &mut turn.calls);

        let steps = beside(self.steps, "steps", count)?;
        if ordered && !steps.is_sorted() {
            return Err("\"steps\" goes down; list the calls in the order of their steps".to_owned());
        }
        for (index, call) in calls.iter_mut().enumerate().skip(1) {
            if !ordered || steps.get(index).is_some_and(|step| *step == steps[index - 1]) {
                call.link = Link::Together;
            }
        }
        for index in self.failed.unwrap_or_default() {
            indexed(calls, index, "failed")?.outcome = Outcome::Failed;
        }
        for index in self.breaks.unwrap_or_default() {
            indexed(calls, index, "breaks")?.link = Link::AfterGap;
        }
        for (call, rank) in calls.iter_mut().zip(beside(self.ranks, "ranks", count)?) {
            call.placement = match rank {
                None => Placement::Unknown,
                Some(0) => Placement::Missed,
                Some(rank) => Placement::Rank(rank),
            };
        }
        for (call, at) in calls.iter_mut().zip(beside(self.at, "at", count)?) {
            call.at = at.as_deref().map(time).transpose()?;
        }
        for (call, id) in calls.iter_mut().zip(beside(self.ids, "ids", count)?) {
            call.id = id.as_deref().map(EventId::from_text);
        }
        for (call, said) in calls.iter_mut().zip(as_texts(self.said)) {
            call.said = said;
        }
        for (call, result) in calls.iter_mut().zip(as_texts(self.results)) {
            call.result = result;
        }
        Ok(turn)
    }

    fn of(turn: &'a Turn) -> Self {
        let calls = &turn.calls;
        let indices = |wanted: fn(&Call) -> bool| {
            let found: Vec<_> = (0..calls.len()).filter(|&index| wanted(&calls[index])).collect();
            (!found.is_empty()).then_some(found)
        };
        let steps = || {
            (0..)
                .zip(turn.steps())
                .flat_map(|(number, step)| step.iter().map(move |_| number))
        };
        Self {
            query: Some(Cow::from(&turn.request)),
            calls: Some(calls.iter().map(|call| Cow::from(&call.tool)).collect()),
            steps: turn.steps().any(|step| step.len() > 1).then(|| steps().collect()),
            failed: indices(|call| !call.succeeded()),
            breaks: indices(|call| call.link == Link::AfterGap),
            ranks: if_any(calls, |call| match call.placement {
                Placement::Rank(rank) => Some(rank),
                Placement::Missed => Some(0),
                _ => None,
            }),
            at: if_any(calls, |call| call.at.map(times::format)),
            ids: if_any(calls, |call| call.id.map(|id| id.to_string())),
            query_at: turn.at.map(times::format),
            query_id: turn.id.map(|id| id.to_string()),
            before: None,
            said: None,
            results: None,
        }
    }
}

fn if_any<T>(calls: &[Call], field: impl Fn(&Call) -> Option<T>) -> Option<Vec<Option<T>>> {
    let values: Vec<_> = calls.iter().map(field).collect();
    values.iter().any(Option::is_some).then_some(values)
}
