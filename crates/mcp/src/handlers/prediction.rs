//! Adds the likely next tool to a result.

use serde_json::{Value, json};
use toolcue::internal::{Conversation, NextCall};
use toolcue::{Provider, Tool};

use crate::state::{OpenConversation, SharedState};
use crate::wire::content::append_text;

const META_KEY: &str = "toolcue/next";
/// The score is given to three decimals.
const SCORE_SCALE: f64 = 1e3;

/// What would come next if this call succeeds, if history is confident enough and its server is not down.
pub(super) async fn after(
    shared: &SharedState,
    conversation: Conversation,
    called: String,
) -> Option<NextCall> {
    let confidence = shared.registry.options.confidence?;
    let predicting = shared.predictor.run(move |registry| {
        let is_listed = |tool: &Tool| registry.is_pinned(tool);
        conversation.predict(&registry.router, &called, &registry.options.filters, is_listed)
    });
    let Some(Ok(Some(next))) = predicting.await else {
        return None;
    };
    let (upstream, _) = shared.owner(next.tool.name())?;
    (next.score >= confidence && upstream.down_reason().is_none()).then_some(next)
}

/// `is_typed` says that the client checks the result against an `outputSchema`.
pub(super) fn attach(next: &NextCall, result: &mut Value, open: &OpenConversation, is_typed: bool) {
    let name = next.tool.name();
    let text = if open.add_prediction(name) {
        format!("[toolcue] Often called next: {name}, whose schema an earlier result gave.")
    } else {
        format!(
            "[toolcue] Often called next: {}",
            next.tool.definition_for(Provider::Mcp)
        )
    };
    // Where there is structured content, Claude Code and Codex show the model nothing else.
    if !is_typed && let Some(Value::Object(structured)) = result.get_mut("structuredContent") {
        structured.entry(META_KEY).or_insert(json!(text));
    }
    append_text(result, text);
    if !result["_meta"].is_object() {
        result["_meta"] = json!({});
    }
    let score = (f64::from(next.score) * SCORE_SCALE).round() / SCORE_SCALE;
    result["_meta"][META_KEY] = json!({"name": name, "score": score});
}
