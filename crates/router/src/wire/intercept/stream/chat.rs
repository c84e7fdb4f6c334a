//! The chunks of OpenAI's Chat Completions, as the many servers that speak it send them.

use serde_json::{Map, Value, json};

use super::{Format, IsPlain};
use crate::wire::intercept::exact;
use crate::wire::intercept::message::{Ending, PARAGRAPH, Said, is_cut};
use crate::wire::read::items;

/// Fields that some servers repeat in every delta, and that are not to be joined.
const LABELS: [&str; 5] = ["role", "type", "id", "name", "format"];
/// The fields that every chunk of a stream has in common.
const HEAD: [&str; 4] = ["id", "object", "created", "model"];

#[derive(Default)]
pub(super) struct Chat {
    hides_usage: bool,
    /// Those of [`HEAD`], from the first round.
    head: Map<String, Value>,
    is_later_round: bool,
    /// Whether an earlier round has given the client text that no paragraph has followed yet.
    owes_paragraph: bool,
    round: Round,
    /// The `tail` and the `streamed_calls` of the round before.
    finished: (Vec<Value>, usize),
}

#[derive(Default)]
struct Round {
    /// Without its calls.
    message: Value,
    calls: Vec<Value>,
    streamed_calls: usize,
    usage: Value,
    reason: Option<Value>,
    /// The chunk that gave the reason and those after it, without their deltas.
    tail: Vec<Value>,
}

impl Round {
    /// Gives what the client is to get of this piece of a call.
    fn add_call(&mut self, piece: &Value, is_plain: IsPlain<'_>) -> Option<Value> {
        // Some servers give no index, or the same one to every call.
        let id = piece["id"].as_str().filter(|id| !id.is_empty());
        let is_same = |call: &Value| {
            call["index"] == piece["index"] && id.zip(call["id"].as_str()).is_none_or(|(id, own)| id == own)
        };
        let at = self.calls.iter().rposition(is_same).unwrap_or_else(|| {
            self.calls
                .push(json!({"type": piece["type"].as_str().unwrap_or("function")}));
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        merge(call, piece);
        if at < self.streamed_calls {
            return Some(with_index(piece, at));
        }
        // A name is whole once the arguments begin.
        let function = &call["function"];
        let passes = at == self.streamed_calls
            && call["id"].as_str().is_some_and(|id| !id.is_empty())
            && function["arguments"]
                .as_str()
                .is_some_and(|text| !text.is_empty())
            && function["name"].as_str().is_some_and(is_plain);
        self.streamed_calls += usize::from(passes);
        passes.then(|| with_index(call, at))
    }
}

impl Chat {
    pub(super) fn new(hides_usage: bool) -> Self {
        Self {
            hides_usage,
            ..Self::default()
        }
    }

    /// Notes a delta, and leaves in it what the client is to get now. Tells whether that changed it.
    fn take_delta(&mut self, delta: &mut Map<String, Value>, is_plain: IsPlain<'_>) -> bool {
        let pieces = delta.shift_remove("tool_calls").unwrap_or_default();
        merge(&mut self.round.message, &delta.clone().into());
        let pieces = items(&pieces);
        let passing = pieces.iter().filter(|piece| piece.is_object());
        let passing = Vec::from_iter(passing.filter_map(|piece| self.round.add_call(piece, is_plain)));
        if !passing.is_empty() {
            delta.insert("tool_calls".to_owned(), passing.into());
        }
        if self.is_later_round {
            delta.shift_remove("role");
            if let Some(Value::String(text)) = delta.get_mut("content")
                && !text.is_empty()
                && std::mem::take(&mut self.owes_paragraph)
            {
                text.insert_str(0, PARAGRAPH);
            }
        }
        self.is_later_round || !pieces.is_empty()
    }

    fn write_delta(&self, delta: Value, out: &mut Vec<u8>) {
        let mut chunk = Value::from(self.head.clone());
        chunk["choices"] = json!([{"index": 0, "delta": delta, "finish_reason": null}]);
        write(&chunk, out);
    }
}

impl Format for Chat {
    fn take(&mut self, mut chunk: Value, is_plain: IsPlain<'_>, out: &mut Vec<u8>) -> bool {
        let has_choice = items(&chunk["choices"]).first().is_some_and(Value::is_object);
        if self.is_later_round {
            self.head
                .iter()
                .for_each(|(key, value)| chunk[key] = value.clone());
        } else if has_choice && self.head.is_empty() {
            let field = |key: &str| Some((key.to_owned(), chunk.get(key)?.clone()));
            self.head = HEAD.into_iter().filter_map(field).collect();
        }
        if chunk["usage"].is_object() {
            self.round.usage = chunk["usage"].clone();
        }
        if !has_choice {
            let is_hidden = self.hides_usage && chunk["usage"].is_object();
            let is_in_tail = self.round.reason.is_some() || chunk["usage"].is_object();
            self.round
                .tail
                .extend((is_in_tail && !is_hidden).then_some(chunk));
            return is_in_tail || self.is_later_round;
        }

        let choice = &mut chunk["choices"][0];
        if choice["finish_reason"]
            .as_str()
            .is_some_and(|reason| !reason.is_empty())
        {
            self.round.reason = Some(choice["finish_reason"].clone());
        }
        let mut delta = choice["delta"].as_object().cloned().unwrap_or_default();
        let is_changed = self.take_delta(&mut delta, is_plain);
        let says_anything = delta.values().any(|value| !value.is_null() && value != "");
        if self.round.reason.is_some() {
            if says_anything {
                self.write_delta(delta.into(), out);
            }
            choice["delta"] = json!({});
            self.round.tail.push(chunk);
            return true;
        }
        if is_changed && says_anything {
            choice["delta"] = delta.into();
            write(&chunk, out);
        }
        is_changed
    }

    fn has_reply(&self) -> bool {
        self.round.reason.is_some()
    }

    fn take_round(&mut self) -> Said {
        let mut round = std::mem::take(&mut self.round);
        self.is_later_round = true;
        self.owes_paragraph |= round.message["content"]
            .as_str()
            .is_some_and(|text| !text.is_empty());
        self.finished = (round.tail, round.streamed_calls);
        round.message["tool_calls"] = round.calls.into();
        Said {
            message: round.message,
            usage: round.usage,
            is_cut: round.reason.as_ref().is_some_and(is_cut),
            streamed_calls: round.streamed_calls,
        }
    }

    fn end(&mut self, ending: &Ending, out: &mut Vec<u8>) {
        let (tail, streamed_calls) = std::mem::take(&mut self.finished);
        for (at, call) in ending.calls.iter().enumerate().skip(streamed_calls) {
            self.write_delta(json!({"tool_calls": [with_index(call, at)]}), out);
        }
        if let Some(notice) = ending.notice {
            let paragraph = if self.owes_paragraph { PARAGRAPH } else { "" };
            self.write_delta(json!({"content": format!("{paragraph}{notice}")}), out);
        }
        for mut chunk in tail {
            ending.add_output(chunk.get_mut("usage"));
            ending.correct_reason(chunk.pointer_mut("/choices/0/finish_reason"));
            write(&chunk, out);
        }
        out.extend(b"data: [DONE]\n\n");
    }
}

fn with_index(call: &Value, index: usize) -> Value {
    let mut call = call.clone();
    if let Value::Object(fields) = &mut call {
        fields.insert("index".to_owned(), index.into());
    }
    call
}

/// Adds a delta to what the earlier ones made. Texts are joined, and so are a list's items that have one index.
fn merge(whole: &mut Value, delta: &Value) {
    match (whole, delta) {
        (_, Value::Null) => {}
        (Value::String(text), Value::String(piece)) => *text += piece,
        (Value::Object(fields), Value::Object(pieces)) => {
            for (key, piece) in pieces {
                let field = fields.entry(key).or_insert(Value::Null);
                if !(LABELS.contains(&key.as_str()) && field == piece) {
                    merge(field, piece);
                }
            }
        }
        (Value::Array(list), Value::Array(pieces)) => {
            for piece in pieces {
                let goes_on = |last: &&mut Value| {
                    !piece["index"].is_null() && ["index", "type"].iter().all(|key| last[key] == piece[key])
                };
                match list.last_mut().filter(goes_on) {
                    Some(last) => merge(last, piece),
                    None => list.push(piece.clone()),
                }
            }
        }
        (whole, _) => *whole = delta.clone(),
    }
}

fn write(chunk: &Value, out: &mut Vec<u8>) {
    out.extend(format!("data: {}\n\n", exact::text(chunk)).bytes());
}
