//! Adds the tools that are likely to come next to a result.

use serde_json::{Value, json};
use toolcue::internal::LikelyTool;
use toolcue::{Provider, Session};

use crate::state::ClientState;
use crate::wire::content::append_text;

const META_KEY: &str = "toolcue/next";
/// The score is given to three decimals.
const SCORE_SCALE: f64 = 1e3;

/// The tools to send along if this call succeeds. None is pinned, or of a server that is down.
pub(super) fn after(
    state: &ClientState,
    session: &Session,
    called: &str,
) -> impl Future<Output = Vec<LikelyTool>> {
    let (view, tokens) = (state.user.view(), state.user.profile.search_tokens());
    let confidence = state.shared.registry.options.confidence;
    let work =
        confidence.map(|least| session.likely_after_call(called, &view.rules.filters, (least, tokens)));
    async move {
        let Some(work) = work else { return Vec::new() };
        let predicting = state.shared.predictor.run(move |registry| {
            let likely = work();
            registry.release_tokenizer();
            likely.ok()
        });
        let mut likely = predicting.await.flatten().unwrap_or_default();
        let is_up = |name: &str| {
            state
                .owner(name)
                .is_some_and(|(upstream, _)| upstream.down_reason().is_none())
        };
        likely.retain(|next| !view.is_pinned(&next.tool) && is_up(next.tool.name()));
        likely
    }
}

/// `is_typed` says that the client checks the result against an `outputSchema`.
pub(super) fn attach(
    state: &ClientState,
    likely: &[LikelyTool],
    result: &mut Value,
    session: &Session,
    is_typed: bool,
) {
    let Some(likeliest) = likely.first() else { return };
    let line = |LikelyTool { tool, .. }: &LikelyTool| {
        session.add_schema(tool, true);
        state.user.count_schema(tool.name());
        format!(
            "[toolcue] Often called next: {}",
            tool.definition_for(Provider::Mcp)
        )
    };
    let text = Vec::from_iter(likely.iter().map(line)).join("\n");
    // Where there is structured content, Claude Code and Codex show the model nothing else.
    if !is_typed && let Some(Value::Object(structured)) = result.get_mut("structuredContent") {
        structured.entry(META_KEY).or_insert(json!(text));
    }
    append_text(result, text);
    if !result["_meta"].is_object() {
        result["_meta"] = json!({});
    }
    let score = (f64::from(likeliest.probability) * SCORE_SCALE).round() / SCORE_SCALE;
    result["_meta"][META_KEY] = json!({"name": likeliest.tool.name(), "score": score});
}
