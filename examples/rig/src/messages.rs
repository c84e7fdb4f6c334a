//! rig's requests and replies as the JSON that a session reads, and back.

use rig_agent::core::completion::{CompletionRequest, CompletionResponse, ToolDefinition};
use rig_agent::core::message::{AssistantContent, Message, Text, ToolName, UserContent};
use serde_json::{Value, json};
use toolcue::CALL_TOOL;

/// One message for each of rig's, with only what routing reads.
pub(crate) fn to_chat(request: &CompletionRequest, model: &str) -> Value {
    let message = |message: &Message| match message {
        Message::System { content } => json!({"role": "system", "content": content}),
        Message::User { content } => {
            json!({"role": "user", "content": Value::from_iter(content.iter().map(user_part))})
        }
        Message::Assistant(reply) => assistant(&reply.content),
    };
    let messages = Value::from_iter(request.chat_history.iter().map(message));
    json!({"model": request.model.as_deref().unwrap_or(model), "messages": messages})
}

pub(crate) fn reply_to_chat(reply: &CompletionResponse) -> Value {
    let usage = &reply.usage;
    let details = json!({"cached_tokens": usage.cached_input_tokens, "cache_write_tokens": usage.cache_creation_input_tokens});
    json!({
        "choices": [{"message": assistant(&reply.choice)}],
        "usage": {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens, "prompt_tokens_details": details},
    })
}

fn user_part(part: &UserContent) -> Value {
    match part {
        UserContent::Text(text) => json!({"type": "text", "text": text.text}),
        UserContent::ToolResult(result) => {
            let text = String::from_iter(result.content.iter().filter_map(|part| part.as_text()));
            json!({"tool_call_id": result.call.to_string(), "content": text, "is_error": result.is_error})
        }
        _ => json!({}),
    }
}

fn assistant(content: &[AssistantContent]) -> Value {
    let part = |part: &AssistantContent| match part {
        AssistantContent::Text(text) => json!({"type": "text", "text": text.text}),
        AssistantContent::ToolCall(call) => {
            json!({"type": "tool_use", "id": call.id.to_string(), "name": call.function.name.as_str(), "input": call.function.arguments})
        }
        _ => json!({}),
    };
    json!({"role": "assistant", "content": Value::from_iter(content.iter().map(part))})
}

/// Gives the request the tools of `sent`, and the text that `sent` has added to the messages of `given`.
pub(crate) fn apply(request: &mut CompletionRequest, given: &Value, sent: &Value) {
    let definition = |tool: &Value| {
        Some(ToolDefinition {
            name: ToolName::new(tool["name"].as_str()?).ok()?,
            description: tool["description"].as_str().unwrap_or_default().to_owned(),
            parameters: tool["parameters"].clone(),
        })
    };
    request.tools = items(&sent["tools"])
        .iter()
        .filter_map(|tool| definition(&tool["function"]))
        .collect();
    for (at, message) in request.chat_history.iter_mut().enumerate() {
        if let Message::User { content } = message {
            let given = items(&given["messages"][at]["content"]).len();
            let added = items(&sent["messages"][at]["content"]).iter().skip(given);
            let texts = added.filter_map(|part| part["text"].as_str());
            content.extend(texts.map(|text| UserContent::Text(Text::new(text))));
        }
    }
}

/// rig keeps a repaired call under its real name. The model must see it as it wrote it.
pub(crate) fn undo_repairs(content: &mut [AssistantContent]) {
    for part in content {
        if let AssistantContent::ToolCall(call) = part
            && call.function.arguments.contains_key("arguments")
            && call.function.arguments.get("name") == Some(&json!(call.function.name.as_str()))
        {
            call.function.name = ToolName::new(CALL_TOOL).expect("the name is not empty");
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
