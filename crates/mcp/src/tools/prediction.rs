//! Is history confident enough about the next call to send its schema along?

use serde_json::{Value, json};
use toolcue::internal::route_as_session;
use toolcue::{Provider, Tool};

use super::append_text;
use crate::conversations::Shared;
use crate::hub::Hub;

/// Chosen on training sessions; docs/gateway.md has the figures.
pub(crate) const DEFAULT_CONFIDENCE: f32 = 0.3;
const META_KEY: &str = "toolcue/next";

pub(super) struct Prediction {
    tool: Tool,
    score: f32,
}

/// What would come next if this call succeeds.
pub(super) fn after<'a>(
    hub: &'a Hub,
    conversation: &Shared,
    called: &str,
) -> impl Future<Output = Option<Prediction>> + use<'a> {
    let (conversation, called) = (conversation.clone(), called.to_owned());
    async move {
        let confidence = hub.shelf.settings.confidence?;
        let transcript = conversation.lock().after(&called);
        let rank = hub.aside(move |shelf| {
            let limits = shelf.settings.filters.clone().k(2);
            let open = conversation.lock();
            let shortlist = route_as_session(&shelf.router, &transcript, &limits, Some(&open.recorder), None);
            drop(open);
            let shortlist = shortlist.ok()?;
            let hit =
                shortlist.hits().iter().find(|hit| hit.name() != called && !shelf.is_pinned(hit.tool()))?;
            (hit.score() >= confidence && !hit.explanation().follows.is_empty())
                .then(|| Prediction { tool: hit.tool().clone(), score: hit.score() })
        });
        let is_up =
            |next: &Prediction| hub.owner(next.tool.name()).is_some_and(|(it, _)| it.link().is_some());
        rank.await.flatten().filter(is_up)
    }
}

impl Prediction {
    pub(super) fn attach(self, result: &mut Value, conversation: &Shared) {
        let name = self.tool.name();
        let text = match conversation.lock().predict(name) {
            true => format!("[toolcue] Often called next: {name}, whose schema an earlier result gave."),
            false => format!("[toolcue] Often called next: {}", self.tool.definition_for(Provider::Mcp)),
        };
        append_text(result, text);
        if !result["_meta"].is_object() {
            result["_meta"] = json!({});
        }
        result["_meta"][META_KEY] =
            json!({"name": name, "score": (f64::from(self.score) * 1e3).round() / 1e3});
    }
}
