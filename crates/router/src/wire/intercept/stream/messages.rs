//! The events of Anthropic's Messages.

use serde_json::{Map, Value, json};

use super::{Format, IsPlain};
use crate::wire::intercept::exact;
use crate::wire::intercept::message::{Ending, Said, is_call, is_cut, parse_arguments};

#[derive(Default)]
pub(super) struct Messages {
    is_later_round: bool,
    /// How many blocks the client has been given.
    given: u64,
    blocks: Vec<Block>,
    usage: Map<String, Value>,
    /// The round's `message_delta`.
    last_delta: Option<Value>,
    /// That of the round before, and how many calls the client has of that round.
    finished: (Value, usize),
}

struct Block {
    index: Value,
    /// Its index for the client. `None` while it is held.
    given_as: Option<u64>,
    content: Map<String, Value>,
    is_call: bool,
    /// The JSON of a call's input so far.
    input: String,
}

impl Block {
    fn add(&mut self, delta: &Value) {
        let fields = delta.as_object().into_iter().flatten();
        for (key, value) in fields.filter(|(key, _)| *key != "type") {
            match (key.as_str(), value) {
                ("partial_json", Value::String(piece)) => self.input += piece,
                ("citation", _) => match self.content.entry("citations").or_insert(Value::Null) {
                    Value::Array(citations) => citations.push(value.clone()),
                    none => *none = json!([value]),
                },
                _ => match (self.content.entry(key).or_insert(Value::Null), value) {
                    (Value::String(text), Value::String(piece)) => *text += piece,
                    (field, _) => *field = value.clone(),
                },
            }
        }
    }

    fn finish(mut self) -> Value {
        if !self.input.is_empty() {
            self.content
                .insert("input".to_owned(), parse_arguments(&self.input));
        }
        self.content.into()
    }
}

impl Messages {
    fn add_usage(&mut self, usage: &Value) {
        let counts = usage.as_object().cloned().into_iter().flatten();
        self.usage.extend(counts.filter(|(_, count)| !count.is_null()));
    }

    fn start(&mut self, event: &Value, is_plain: IsPlain<'_>) {
        let block = &event["content_block"];
        let passes = !is_call(block)
            || (self.blocks.iter().all(|earlier| earlier.given_as.is_some())
                && block["id"].as_str().is_some_and(|id| !id.is_empty())
                && block["name"].as_str().is_some_and(is_plain));
        self.blocks.push(Block {
            index: event["index"].clone(),
            given_as: passes.then_some(self.given),
            content: block.as_object().cloned().unwrap_or_default(),
            is_call: is_call(block),
            input: String::new(),
        });
        self.given += u64::from(passes);
    }

    fn write_block(&mut self, start: Value, delta: Value, out: &mut Vec<u8>) {
        let index = self.given;
        self.given += 1;
        write(
            &json!({"type": "content_block_start", "index": index, "content_block": start}),
            out,
        );
        write(
            &json!({"type": "content_block_delta", "index": index, "delta": delta}),
            out,
        );
        write(&json!({"type": "content_block_stop", "index": index}), out);
    }
}

impl Format for Messages {
    fn take(&mut self, mut event: Value, is_plain: IsPlain<'_>, out: &mut Vec<u8>) -> bool {
        match event["type"].as_str() {
            Some("message_start") => {
                self.add_usage(&event["message"]["usage"]);
                return self.is_later_round;
            }
            Some("message_delta") => {
                self.add_usage(&event["usage"]);
                self.last_delta = Some(event);
                return true;
            }
            Some("content_block_start") => self.start(&event, is_plain),
            Some("content_block_delta" | "content_block_stop") => {}
            _ => return false,
        }
        let Some(block) = self
            .blocks
            .iter_mut()
            .rfind(|block| block.index == event["index"])
        else {
            return false;
        };
        block.add(&event["delta"]);
        match block.given_as {
            Some(index) if block.index == index => return false,
            Some(index) => {
                event["index"] = index.into();
                write(&event, out);
            }
            None => {}
        }
        true
    }

    fn has_reply(&self) -> bool {
        self.last_delta.is_some()
    }

    fn take_round(&mut self) -> Said {
        let usage = Value::from(std::mem::take(&mut self.usage));
        let mut delta =
            (self.last_delta.take()).unwrap_or_else(|| json!({"type": "message_delta", "delta": {}}));
        // The client has the first round's input from `message_start`, and takes what is here in its place.
        if std::mem::replace(&mut self.is_later_round, true) {
            delta["usage"] = usage.clone();
        }
        let is_streamed = |block: &&Block| block.is_call && block.given_as.is_some();
        let streamed_calls = self.blocks.iter().filter(is_streamed).count();
        let content = Value::from_iter(self.blocks.drain(..).map(Block::finish));
        let is_cut = is_cut(&delta["delta"]["stop_reason"]);
        self.finished = (delta, streamed_calls);
        Said {
            message: json!({"role": "assistant", "content": content}),
            usage,
            is_cut,
            streamed_calls,
        }
    }

    fn end(&mut self, ending: &Ending, out: &mut Vec<u8>) {
        let (mut delta, streamed_calls) = std::mem::take(&mut self.finished);
        for mut call in ending.calls.iter().skip(streamed_calls).cloned() {
            let input = exact::text(&std::mem::replace(&mut call["input"], json!({})));
            self.write_block(
                call,
                json!({"type": "input_json_delta", "partial_json": input}),
                out,
            );
        }
        if let Some(notice) = ending.notice {
            let start = json!({"type": "text", "text": ""});
            self.write_block(start, json!({"type": "text_delta", "text": notice}), out);
        }
        ending.add_output(delta.get_mut("usage"));
        ending.correct_reason(delta.pointer_mut("/delta/stop_reason"));
        write(&delta, out);
        write(&json!({"type": "message_stop"}), out);
    }
}

fn write(event: &Value, out: &mut Vec<u8>) {
    let name = event["type"].as_str().unwrap_or_default();
    out.extend(format!("event: {name}\ndata: {}\n\n", exact::text(event)).bytes());
}
