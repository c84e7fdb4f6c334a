//! Logs with one call to a row: tables and ChainWeaver traces. Sessions may be interleaved.

use std::borrow::Cow;

use hashbrown::{HashMap, HashSet};
use serde_json::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::columns::{Column, Columns};
use super::phases::Phase;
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
    /// By the hash of a session and a call's id, or else its tool, the rows that a later one may end.
    open: HashMap<u64, Vec<(u32, Phase)>>,
    /// The first kind of row that is not known, and whether that leaves the rows in doubt.
    unknown_kind: Option<String>,
    has_telling_kinds: bool,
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
    /// About how much memory the rows take, and will take to sort.
    pub(in crate::read) fn bytes(&self) -> usize {
        let rows = self.rows.len() * size_of::<Row>() * 3 / 2 + self.month_first.len() * 48;
        rows + 128 * self.open.len() + 16 * self.broken.len() + self.sessions.bytes() + self.texts.bytes()
    }

    /// Adds a ChainWeaver record, or any flat object with the columns of a table.
    pub(in crate::read) fn take(&mut self, record: &Value, line: u64) -> Result<(), String> {
        let Some(fields) = record.as_object() else {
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
        let tool = filled(Column::Tool);
        let phase = self.phase(
            columns,
            &cell(Column::Kind),
            &cell(Column::Status),
            tool.is_some(),
        );
        if phase == Some(Phase::Other) {
            return Ok(());
        }
        let tool = tool.ok_or("the tool's name is missing")?;
        let server = filled(Column::Server).filter(|_| !tool.contains("__"));
        let failed =
            columns.failed(&cell(Column::Status), &cell(Column::Error))? || phase == Some(Phase::Failure);
        let session = self.sessions.number(&cell(Column::Session));
        let tool = self.texts.number(&qualified(server.as_deref(), &tool));
        let id = filled(Column::Id);
        let call = xxh3_64_with_seed(
            id.as_deref().unwrap_or_default().as_bytes(),
            u64::from(session) << 32 | u64::from(tool),
        );
        if let Some(row) = self.ended(call, phase) {
            self.rows[row].failed |= failed;
            return Ok(());
        }
        let at = match (filled(Column::Date), filled(Column::Time)) {
            (Some(date), Some(time)) if times::readings(&time) == Readings::default() => {
                self.time(&format!("{date} {time}"), line)?
            }
            (_, Some(time)) | (Some(time), None) => self.time(&time, line)?,
            (None, None) => None,
        };
        let label = |text: Cow<str>| xxh3_64(text.as_bytes()) as u32;
        if let Some(phase @ (Phase::Call | Phase::Start)) = phase {
            self.open
                .entry(call)
                .or_default()
                .push((self.rows.len() as u32, phase));
        }
        self.rows.push(Row {
            session,
            after_gap: self.broken.remove(&session),
            tool,
            request: filled(Column::Request).map(|request| self.texts.number(&request)),
            turn: label(cell(Column::Turn)),
            step: filled(Column::Step).map(label),
            at,
            failed,
        });
        Ok(())
    }

    /// What a row records, or `None` if it does not say and so is a whole call.
    fn phase(&mut self, columns: &Columns, kind: &str, status: &str, has_tool: bool) -> Option<Phase> {
        let mut phase = Phase::of_kind(kind);
        let is_vague = columns.has_vague_kind();
        self.has_telling_kinds |= !is_vague || phase.is_some_and(|phase| phase != Phase::Call);
        // A type such as `system` may be that of the row or that of its tool.
        if is_vague && has_tool && phase == Some(Phase::Other) {
            phase = None;
        }
        if phase.is_none() && !kind.is_empty() {
            self.unknown_kind.get_or_insert_with(|| excerpt(kind).to_owned());
        }
        match phase {
            // Only its kind shows that a row with a mere name is a call.
            None if columns.has_vague_tool() => Some(Phase::Other),
            None | Some(Phase::Call) if Phase::is_start_status(status) => Some(Phase::Start),
            phase => phase,
        }
    }

    /// The earlier row of the call that this row ends.
    fn ended(&mut self, call: u64, phase: Option<Phase>) -> Option<usize> {
        let open = self.open.get_mut(&call)?;
        let (row, _) = open.pop_if(|(_, opened)| match phase {
            Some(Phase::End | Phase::Failure) => true,
            Some(Phase::Start) => false,
            _ => *opened == Phase::Start,
        })?;
        if open.is_empty() {
            self.open.remove(&call);
        }
        Some(row as usize)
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
        if let Some(kind) = self.unknown_kind.as_ref().filter(|_| self.has_telling_kinds) {
            return Err(output.not_a_log(format!(
                "it has records of the kind {kind:?}, which may or may not be calls, so keep one record for each call"
            )));
        }
        self.open = HashMap::new();
        let held = self.bytes();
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
                output.hold(held + draft.bytes())?;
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
