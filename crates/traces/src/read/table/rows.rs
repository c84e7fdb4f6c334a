//! Logs with one call to a row: tables and ChainWeaver traces. Sessions may be interleaved.

use std::borrow::Cow;

use hashbrown::HashSet;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::columns::{Column, Columns};
use crate::LogError;
use crate::error::excerpt;
use crate::names::Names;
use crate::read::draft::{Draft, ToolCall};
use crate::read::fields::{field, get, is_set, qualified};
use crate::read::output::{Halt, Output};
use crate::times::{self, Micros, Readings};

#[derive(Default)]
pub(in crate::read) struct Rows {
    rows: Vec<Row>,
    sessions: Names,
    /// The sessions whose latest row could not be read.
    broken: HashSet<u32>,
    /// Tool names and requests.
    texts: Names,
    /// The rows whose dates depend on the order of day and month, with their other reading.
    month_first: Vec<(usize, Option<Micros>)>,
    first_ambiguous: Option<(u64, String)>,
    shows_day_first: bool,
    shows_month_first: bool,
    /// The keys of the latest JSON record, which the next one nearly always shares.
    header: (Vec<String>, Columns),
}

struct Row {
    session: u32,
    tool: u32,
    request: Option<u32>,
    turn: u32,
    step: Option<u32>,
    at: Option<Micros>,
    failed: bool,
    after_gap: bool,
}

pub(in crate::read) fn is_record(record: &Value) -> bool {
    let names_a_tool = ["tool", "tool_name", "toolName"]
        .iter()
        .any(|key| get(record, key).is_string());
    names_a_tool || matches!(field(record, "event"), Some("tool_call" | "model_call"))
}

impl Rows {
    /// Adds a ChainWeaver record, or any flat object with the columns of a table.
    pub(in crate::read) fn take(&mut self, record: &Value, line: u64) -> Result<(), String> {
        let Some(fields) = record
            .as_object()
            .filter(|_| get(record, "event") != "model_call")
        else {
            return Ok(());
        };
        if !fields.keys().eq(&self.header.0) {
            self.header = (fields.keys().cloned().collect(), Columns::find(fields.keys()));
        }
        let columns = self.header.1;
        let cell = |column| match columns
            .position(column)
            .and_then(|position| fields.values().nth(position))
        {
            Some(Value::String(text)) => Cow::from(text),
            Some(value @ (Value::Number(_) | Value::Bool(_))) => value.to_string().into(),
            Some(value) if column == Column::Error && is_set(value) => "error".into(),
            _ if column == Column::Session => field(record, "trace_id").unwrap_or_default().into(),
            _ => "".into(),
        };
        self.add(&columns, cell, line)
            .inspect_err(|_| self.lose(&cell(Column::Session)))
    }

    /// Notes that a row of this session is skipped, so that its neighbours do not become a pair.
    pub(in crate::read) fn lose(&mut self, session: &str) {
        self.broken.insert(self.sessions.number(session));
    }

    pub(super) fn add<'a>(
        &mut self,
        columns: &Columns,
        cell: impl Fn(Column) -> Cow<'a, str>,
        line: u64,
    ) -> Result<(), String> {
        let filled = |column| Some(cell(column)).filter(|text| !text.is_empty());
        let tool = filled(Column::Tool).ok_or("the tool's name is missing")?;
        let server = filled(Column::Server).filter(|_| !tool.contains("__"));
        let failed = columns.failed(&cell(Column::Status), &cell(Column::Error))?;
        let at = match (filled(Column::Date), filled(Column::Time)) {
            (Some(date), Some(time)) if times::readings(&time) == Readings::default() => {
                self.time(&format!("{date} {time}"), line)?
            }
            (_, Some(time)) | (Some(time), None) => self.time(&time, line)?,
            (None, None) => None,
        };
        let label = |text: Cow<str>| xxh3_64(text.as_bytes()) as u32;
        let session = self.sessions.number(&cell(Column::Session));
        self.rows.push(Row {
            session,
            after_gap: self.broken.remove(&session),
            tool: self.texts.number(&qualified(server.as_deref(), &tool)),
            request: filled(Column::Request).map(|request| self.texts.number(&request)),
            turn: label(cell(Column::Turn)),
            step: filled(Column::Step).map(label),
            at,
            failed,
        });
        Ok(())
    }

    /// The next row's time if the day comes first. The other reading is kept until the file shows its order.
    fn time(&mut self, text: &str, line: u64) -> Result<Option<Micros>, String> {
        let Readings {
            day_first,
            month_first,
        } = times::readings(text);
        match (day_first, month_first) {
            (None, None) => {
                return Err(format!(
                    "{:?} is not a time like 2026-03-02T09:00:00Z",
                    excerpt(text)
                ));
            }
            _ if day_first == month_first => return Ok(day_first),
            (Some(_), None) => self.shows_day_first = true,
            (None, Some(_)) => self.shows_month_first = true,
            _ => {
                _ = self
                    .first_ambiguous
                    .get_or_insert_with(|| (line, excerpt(text).to_owned()))
            }
        }
        self.month_first
            .push((self.rows.len(), month_first.or(day_first)));
        Ok(day_first.or(month_first))
    }

    pub(in crate::read) fn finish(mut self, output: &mut Output) -> Result<(), Halt> {
        if self.shows_day_first == self.shows_month_first
            && let Some((line, value)) = self.first_ambiguous
        {
            return Err(LogError::AmbiguousDate {
                origin: output.source.shown.to_owned(),
                line,
                value,
            }
            .into());
        }
        if self.shows_month_first {
            for &(row, at) in &self.month_first {
                self.rows[row].at = at;
            }
        }
        self.rows.sort_by_key(|row| row.session);
        for rows in self.rows.chunk_by_mut(|a, b| a.session == b.session) {
            if rows.iter().all(|row| row.at.is_some()) {
                rows.sort_by_key(|row| row.at);
            }
            let mut draft = Draft::default();
            draft.name = Some(self.sessions.name(rows[0].session).to_owned()).filter(|name| !name.is_empty());
            let (mut turn, mut request, mut step) = (None, None, None);
            for row in &*rows {
                draft.now = row.at.map(times::system_time);
                // A request is often written on the first row of its turn alone.
                if turn != Some(row.turn) || (row.request.is_some() && row.request != request) {
                    (turn, request) = (Some(row.turn), row.request);
                    draft.ask(request.map_or("", |request| self.texts.name(request)));
                }
                if row.step.is_none() || row.step != step {
                    draft.end_step();
                }
                step = row.step;
                draft.call(ToolCall {
                    failed: row.failed,
                    ..ToolCall::new(self.texts.name(row.tool), None)
                });
                if row.after_gap {
                    draft.break_before_latest();
                }
            }
            output.entry(draft.finish_as_logged(), "rows")?;
        }
        Ok(())
    }
}
