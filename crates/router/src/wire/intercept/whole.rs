//! Replies that come whole. The client gets the last round's, with the text and the reasoning of those before it.

use serde_json::{Value, json};

use super::exact;
use super::message::{Ending, PARAGRAPH, Said, add_text, is_call, is_cut};
use crate::Api;
use crate::wire::read::items;

/// Where Chat Completions has a message's text, and servers put its reasoning.
const TEXT_KEYS: [&str; 3] = ["content", "reasoning_content", "reasoning"];

/// Each round's reply so far.
#[derive(Default)]
pub(super) struct Whole(Vec<Value>);

impl Whole {
    pub(super) fn read(&mut self, api: Api, bytes: &[u8]) -> Option<Said> {
        let reply: Value = exact::parse(bytes)?;
        let (message, reason) = if api == Api::Messages {
            let content = reply["content"].as_array()?;
            (
                json!({"role": "assistant", "content": content}),
                &reply["stop_reason"],
            )
        } else {
            let choice = reply["choices"].as_array()?.first()?;
            (
                choice["message"].as_object()?.clone().into(),
                &choice["finish_reason"],
            )
        };
        let said = Said {
            message,
            usage: reply["usage"].clone(),
            is_cut: is_cut(reason),
            streamed_calls: 0,
        };
        self.0.push(reply);
        Some(said)
    }

    pub(super) fn write(&mut self, api: Api, ending: &Ending) -> Vec<u8> {
        let rounds = std::mem::take(&mut self.0);
        let mut reply = rounds.last().cloned().unwrap_or_default();
        ending.add_output(reply.get_mut("usage"));
        if api == Api::Messages {
            let blocks = rounds.iter().flat_map(|round| items(&round["content"]));
            reply["content"] = blocks
                .filter(|block| !is_call(block))
                .chain(&ending.calls)
                .cloned()
                .collect();
            ending.correct_reason(reply.get_mut("stop_reason"));
            ending.notice.inspect(|notice| add_text(&mut reply, notice));
            return exact::text(&reply).into_bytes();
        }
        let choice = &mut reply["choices"][0];
        ending.correct_reason(choice.get_mut("finish_reason"));
        let message = &mut choice["message"];
        for key in TEXT_KEYS {
            let texts = rounds
                .iter()
                .filter_map(|round| round["choices"][0]["message"][key].as_str());
            let texts = Vec::from_iter(texts.filter(|text| !text.is_empty()));
            if !texts.is_empty() {
                message[key] = texts.join(PARAGRAPH).into();
            }
        }
        ending.notice.inspect(|notice| add_text(message, notice));
        if !ending.calls.is_empty() {
            message["tool_calls"] = ending.calls.clone().into();
        } else if let Value::Object(fields) = message {
            fields.shift_remove("tool_calls");
        }
        exact::text(&reply).into_bytes()
    }
}
