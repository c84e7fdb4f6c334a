//! Puts a step's tools, additions and cache marks into a request.

use serde_json::{Value, json};

use super::read::items;
use crate::{Api, CacheMarks, Step, Tool};

/// Lets a `tool_addition` block hold a whole definition.
const INLINE_TOOLS_BETA: &str = "inline-tools-2026-09-15";

/// `places` has, for each of the step's states and then for the step itself, the number of messages before its reply.
/// Returns the beta that the request needs.
pub(super) fn request(
    api: Api,
    body: &mut Value,
    mut messages: Vec<Value>,
    (step, definitions): (&Step, Vec<Value>),
    places: &[usize],
) -> Option<&'static str> {
    let mut beta = None;
    // From the end, so that the earlier places stay as they are.
    for addition in step.additions.iter().rev() {
        let at = places[addition.before];
        if !addition.tools.is_empty() {
            let block = |tool| json!({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}});
            beta = (api == Api::Messages).then_some(INLINE_TOOLS_BETA);
            messages.insert(at, match api {
                Api::Messages => json!({"role": "system", "content": Value::from_iter(addition.tools.iter().map(block))}),
                _ => json!({"type": "additional_tools", "role": "developer", "tools": addition.tools}),
            });
        }
        if let Some(text) = &addition.text
            && messages[..at]
                .last_mut()
                .and_then(|before| append(api, before, text))
                .is_none()
        {
            messages.insert(at, json!({"role": "user", "content": text}));
        }
    }
    body[api.messages_key()] = messages.into();

    let mut tools = [items(&body["tools"]), &step.own_tools].concat();
    tools.extend(definitions);
    if !tools.is_empty() {
        body["tools"] = tools.into();
    }
    beta
}

/// `after` is the name of the tool to mark, which the request may spell in the provider's way.
pub(super) fn mark_cache(body: &mut Value, api: Api, after: &str, marks: &CacheMarks) {
    let respelt = Tool::new(after, "").name_for(api.provider()).into_owned();
    let mark = |holder: Option<&mut Value>, mark: &Option<Value>| {
        if let (Some(Value::Object(fields)), Some(mark)) = (holder, mark) {
            fields.entry("cache_control").or_insert_with(|| mark.clone());
        }
    };
    mark(
        body["tools"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .find(|tool| tool["name"] == after || tool["name"] == respelt),
        &marks.tools,
    );
    mark(Some(body), &marks.end);
}

/// Adds text to a request or a result. Some models refuse a user's message after a result, or two in a row. `None`
/// for a message of any other kind.
fn append(api: Api, message: &mut Value, text: &str) -> Option<()> {
    let key = match (message["role"].as_str(), message["type"].as_str()) {
        (Some("user" | "tool"), _) => "content",
        (_, Some("function_call_output")) => "output",
        _ => return None,
    };
    let part =
        |text: &str| json!({"type": if api == Api::Responses { "input_text" } else { "text" }, "text": text});
    match &mut message[key] {
        // Anthropic takes a string for a list of one block, and an application may turn one into the other to mark it.
        Value::String(own) if api == Api::Messages => message[key] = json!([part(own), part(text)]),
        Value::String(own) => *own += &format!("\n\n{text}"),
        Value::Array(parts) => parts.push(part(text)),
        _ => return None,
    }
    Some(())
}
