//! What a request's messages and a reply say, in all three APIs.

use serde_json::{Value, json};
use toolcue_cooccur::internal::{CONTEXT_BYTES, head};
use toolcue_cooccur::{Call, Outcome, Transcript, Turn};
use xxhash_rust::xxh3::Xxh3;

use crate::session::real_call;
use crate::{Api, CALL_TOOL, Error, Usage};

/// A call's id, name and arguments. Those are `None` if they are no JSON.
type RawCall<'a> = (&'a str, &'a str, Option<Value>);

pub(super) struct Conversation {
    pub(super) transcript: Transcript,
    pub(super) bytes: usize,
    /// The application's `cache_control` values.
    pub(super) marks: Vec<Value>,
}

pub(super) fn take_messages(api: Api, body: &mut Value) -> Result<Vec<Value>, Error> {
    let is_kept_by_provider = ["previous_response_id", "conversation"]
        .iter()
        .any(|key| !body[key].is_null());
    if is_kept_by_provider {
        return Err(Error::setting(
            "request",
            "toolcue needs the whole conversation in each request, not an id of it",
        ));
    }
    match body.get_mut(api.messages_key()).map(Value::take) {
        Some(Value::Array(messages)) => Ok(messages),
        Some(Value::String(text)) => Ok(vec![json!({"role": "user", "content": text})]),
        _ => Err(Error::setting(
            "request",
            format!("it must be an object with a list under {:?}", api.messages_key()),
        )),
    }
}

/// For each number of messages from none to all, a hash of what those say. It leaves out what an application may
/// change without a rewrite, such as cache marks and null fields.
pub(super) fn prefix_hashes(messages: &[Value]) -> Vec<u64> {
    let mut hash = Xxh3::new();
    let mut hashes = vec![hash.digest()];
    for message in messages {
        hash.update(message["role"].as_str().unwrap_or_default().as_bytes());
        if message["role"] == "user" {
            hash.update(text(&message["content"]).as_bytes());
        }
        calls(message).for_each(|(id, ..)| hash.update(id.as_bytes()));
        hashes.push(hash.digest());
    }
    hashes
}

impl Conversation {
    pub(super) fn new(body: &Value, messages: &[Value]) -> Self {
        let mut transcript = Transcript::default();
        transcript.system_prompt = text(&body["system"]) + &text(&body["instructions"]);
        let (mut bytes, mut said, mut step_ids) =
            (transcript.system_prompt.len(), String::new(), Vec::<&str>::new());
        let mut is_in_step = false;
        for message in messages {
            bytes += size(message);
            let words = text(&message["content"]);
            let mut has_results = false;
            for (id, result, failed) in results(message) {
                (has_results, is_in_step) = (true, false);
                let calls = transcript
                    .turns
                    .last_mut()
                    .map_or(&mut [][..], |turn| &mut turn.calls);
                if let Some((call, _)) = calls
                    .iter_mut()
                    .rev()
                    .zip(step_ids.iter().rev())
                    .find(|(_, own)| **own == id)
                {
                    head(&text(result), CONTEXT_BYTES).clone_into(&mut call.result);
                    call.outcome = if failed { Outcome::Failed } else { Outcome::Ok };
                }
            }
            match message["role"].as_str() {
                Some("system" | "developer") if transcript.turns.is_empty() => {
                    transcript.system_prompt += &words
                }
                Some("user") if !has_results => {
                    let mut turn = Turn::new(words);
                    turn.before = std::mem::take(&mut said);
                    transcript.turns.push(turn);
                    is_in_step = false;
                }
                Some("assistant") => said = words,
                _ => {}
            }
            for (id, name, arguments) in calls(message) {
                let real = arguments
                    .as_ref()
                    .filter(|_| name == CALL_TOOL)
                    .and_then(real_call);
                let mut call = Call::new(real.map_or(name, |(name, _)| name), Outcome::Ok);
                call.said = std::mem::take(&mut said);
                if std::mem::replace(&mut is_in_step, true) {
                    call = call.together();
                } else {
                    step_ids.clear();
                }
                step_ids.push(id);
                let mut turn = transcript.turns.pop().unwrap_or_default();
                turn.calls.push(call);
                transcript.turns.push(turn);
            }
        }
        let blocks = messages.iter().flat_map(|message| items(&message["content"]));
        let blocks = blocks.flat_map(|block| items(&block["content"]).iter().chain([block]));
        let holders = items(&body["tools"])
            .iter()
            .chain(items(&body["system"]))
            .chain(blocks)
            .chain([body]);
        let marks = holders
            .map(|holder| &holder["cache_control"])
            .filter(|mark| !mark.is_null())
            .cloned()
            .collect();
        Self {
            transcript,
            bytes,
            marks,
        }
    }
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        parts => Vec::from_iter(items(parts).iter().filter_map(|part| part["text"].as_str())).join("\n"),
    }
}

/// The bytes of a value's text. An image or a file is not billed by its bytes, and is left out.
fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => {
            let is_text = |key: &str| {
                ![
                    "source",
                    "image_url",
                    "file_data",
                    "input_audio",
                    "signature",
                    "encrypted_content",
                ]
                .contains(&key)
            };
            fields
                .iter()
                .filter(|(key, _)| is_text(key))
                .map(|(_, value)| size(value))
                .sum()
        }
        _ => 0,
    }
}

/// Those of an assistant's message, or of an item of Responses.
fn calls(message: &Value) -> impl Iterator<Item = RawCall<'_>> {
    let all = items(&message["tool_calls"])
        .iter()
        .chain(items(&message["content"]))
        .chain([message]);
    all.filter_map(|call| {
        let parsed = |text: &Value| match text.as_str()?.trim() {
            "" => Some(json!({})),
            text => serde_json::from_str(text).ok(),
        };
        Some(match call["type"].as_str()? {
            "tool_use" => (
                call["id"].as_str()?,
                call["name"].as_str()?,
                Some(call["input"].clone()),
            ),
            "function" => (
                call["id"].as_str()?,
                call["function"]["name"].as_str()?,
                parsed(&call["function"]["arguments"]),
            ),
            "function_call" => (
                call["call_id"].as_str()?,
                call["name"].as_str()?,
                parsed(&call["arguments"]),
            ),
            _ => return None,
        })
    })
}

/// Each result's call id, its content, and whether it is an error.
fn results(message: &Value) -> impl Iterator<Item = (&str, &Value, bool)> {
    items(&message["content"])
        .iter()
        .chain([message])
        .filter_map(|part| {
            let id = part["tool_use_id"].as_str().or(part["tool_call_id"].as_str());
            match part["call_id"]
                .as_str()
                .filter(|_| part["type"] == "function_call_output")
            {
                Some(id) => Some((id, &part["output"], false)),
                None => Some((id?, &part["content"], part["is_error"] == true)),
            }
        })
}

pub(super) fn calls_of_reply(reply: &Value) -> impl Iterator<Item = RawCall<'_>> {
    items(&reply["output"])
        .iter()
        .chain([reply, &reply["choices"][0]["message"]])
        .flat_map(calls)
}

pub(super) fn tool_names(body: &Value) -> Vec<String> {
    let names = items(&body["tools"])
        .iter()
        .filter_map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str()));
    names.map(str::to_owned).collect()
}

/// The names in a `tool_choice`. Providers nest them in many ways, and `allowed_tools` has several.
pub(super) fn forced(choice: &Value) -> Vec<String> {
    match choice {
        Value::Array(choices) => choices.iter().flat_map(forced).collect(),
        Value::Object(fields) => fields
            .values()
            .flat_map(forced)
            .chain(choice["name"].as_str().map(str::to_owned))
            .collect(),
        _ => Vec::new(),
    }
}

pub(super) fn usage(api: Api, usage: &Value) -> Usage {
    let count = |number: &Value| number.as_u64().unwrap_or(0);
    let (input, output) = if api == Api::Chat {
        ("prompt_tokens", "completion_tokens")
    } else {
        ("input_tokens", "output_tokens")
    };
    let (details, input, output) = (
        &usage[format!("{input}_details")],
        count(&usage[input]),
        count(&usage[output]),
    );
    if api == Api::Messages {
        return Usage {
            fresh: input,
            cached: count(&usage["cache_read_input_tokens"]),
            written: count(&usage["cache_creation_input_tokens"]),
            output,
        };
    }
    // DeepSeek has a field of its own.
    let cached = count(&details["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"]));
    let written = count(&details["cache_write_tokens"]);
    Usage {
        fresh: input.saturating_sub(cached).saturating_sub(written),
        cached,
        written,
        output,
    }
}
