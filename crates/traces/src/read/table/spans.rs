//! Tables in which a row is a span, as LangSmith and Langfuse export them.

use csv::ByteRecord;
use serde_json::Value;

use super::cell_text;
use super::columns::plain_title;
use crate::read::fields::unquoted;

/// The fields that the readers of spans look at.
const KEYS: [&str; 17] = [
    "id",
    "name",
    "trace_id",
    "start_time",
    "end_time",
    "status",
    "error",
    "metadata",
    "session_id",
    "thread_id",
    "run_type",
    "parent_run_id",
    "type",
    "parent_observation_id",
    "level",
    "input",
    "inputs",
];
/// These hold JSON.
const NESTED_KEYS: [&str; 4] = ["extra", "inputs", "metadata", "outputs"];
/// The columns that show a table to be LangSmith's, and Langfuse's.
const EVIDENCE: [&[&str]; 2] = [
    &["run_type", "id", "name"],
    &["parent_observation_id", "trace_id", "type"],
];

/// The field that each column stands for.
pub(super) struct SpanColumns(Vec<Option<&'static str>>);

impl SpanColumns {
    pub(super) fn find(titles: &ByteRecord) -> Option<Self> {
        let key = |title| {
            let title = plain_title(&String::from_utf8_lossy(title));
            KEYS.into_iter()
                .chain(NESTED_KEYS)
                .find(|key| plain_title(key) == title)
        };
        let keys: Vec<_> = titles.iter().map(key).collect();
        let has_all = |wanted: &&[&'static str]| wanted.iter().all(|&key| keys.contains(&Some(key)));
        EVIDENCE.iter().any(has_all).then_some(Self(keys))
    }

    /// The row as the record that an export in JSON would have.
    pub(super) fn record(&self, row: &ByteRecord) -> Value {
        let fields = self.0.iter().zip(row).filter_map(|(key, cell)| {
            let (key, text) = ((*key)?, cell_text(cell));
            let is_blank = ["", "null", "none", "nan", "na", "n/a", "-"]
                .iter()
                .any(|blank| text.eq_ignore_ascii_case(blank));
            let value = Some(Value::from(text)).filter(|_| !is_blank)?;
            if !NESTED_KEYS.contains(&key) {
                return Some((key, value));
            }
            // A cell that is no JSON, such as Python's print of a whole state, must not pass for a request.
            Some((key, unquoted(&value).into_owned())).filter(|(_, value)| value.is_object())
        });
        fields.collect()
    }
}
