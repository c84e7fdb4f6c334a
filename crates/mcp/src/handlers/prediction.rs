//! Adds the likely next tool to a result.

use std::sync::Arc;

use serde_json::{Value, json};
use toolcue::Provider;
use toolcue::internal::{Conversation, NextCall};

use crate::state::{ClientState, OpenConversation};
use crate::wire::content::append_text;

const META_KEY: &str = "toolcue/next";
/// The score is given to three decimals.
const SCORE_SCALE: f64 = 1e3;

/// What would come next if this call succeeds, if history is confident enough, its schema is worth its
/// tokens, and its server is not down.
pub(super) async fn after(
    state: &ClientState,
    conversation: Conversation,
    called: String,
) -> Option<NextCall> {
    let confidence = state.shared.registry.options.confidence?;
    let user = Arc::clone(&state.user);
    let predicting = state.shared.predictor.run(move |registry| {
        let (view, router) = (user.view(), &user.router);
        let next = conversation.predict(router, &called, &view.rules.filters, |tool| view.is_pinned(tool));
        let next = next.ok()?.filter(|next| next.score >= confidence)?;
        // Its name alone costs next to nothing.
        if conversation.holds(&next.tool) {
            return Some(next);
        }
        let (step, budget) = ((called.as_str(), &next.tool), user.profile.search_tokens());
        let is_worth_it = conversation.is_worth_sending(router, step, &view.rules.filters, budget);
        registry.release_tokenizer();
        is_worth_it.ok()?.then_some(next)
    });
    let next = predicting.await??;
    let (upstream, _) = state.owner(next.tool.name())?;
    upstream.down_reason().is_none().then_some(next)
}

/// `is_typed` says that the client checks the result against an `outputSchema`.
pub(super) fn attach(
    state: &ClientState,
    next: &NextCall,
    result: &mut Value,
    open: &OpenConversation,
    is_typed: bool,
) {
    let name = next.tool.name();
    let text = if open.add_prediction(&next.tool) {
        format!("[toolcue] Often called next: {name}, whose schema an earlier result gave.")
    } else {
        state.user.count_schema(name);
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
