//! The keys that a line of `route --batch` may have.

use std::collections::BTreeMap;

use anyhow::bail;
use serde::de::IgnoredAny;

/// The keys that a line may have: a session's, including an export's, and the two lists of a working set.
const LINE_KEYS: [&str; 7] = ["turns", "session", "key", "ordered", "system", "shown", "found"];
const TURN_KEYS: [&str; 13] = [
    "query", "calls", "steps", "failed", "before", "said", "results", "breaks", "ranks", "at", "ids",
    "query_at", "query_id",
];

type Keys = BTreeMap<String, IgnoredAny>;

#[derive(serde::Deserialize)]
struct Line {
    turns: Vec<Keys>,
    #[serde(flatten)]
    rest: Keys,
}

/// Refuses any other key. A `deny` that was silently ignored would list the very tool that it names.
pub(super) fn check(line: &str) -> anyhow::Result<()> {
    let line: Line = serde_json::from_str(line)?;
    let parts = [(&line.rest, &LINE_KEYS[..], "a line")];
    let turns = line.turns.iter().map(|turn| (turn, &TURN_KEYS[..], "a turn"));
    for (keys, known, part) in parts.into_iter().chain(turns) {
        if let Some(key) = keys.keys().find(|key| !known.contains(&key.as_str())) {
            bail!(
                "the key {key:?} would be ignored; {part} takes {}, and limits such as --deny are flags for the whole batch",
                known.join(", ")
            );
        }
    }
    Ok(())
}
