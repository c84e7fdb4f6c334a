//! Which definitions does a search send?

use serde_json::{Value, json};
use toolcue::{Limits, Provider, SearchResult, Session, Tool};

use super::named;
use crate::registry::User;

/// Stands in place of a schema that the conversation has.
pub(super) const SENT_BEFORE: &str = "sentBefore";

pub(super) struct Answer {
    pub(super) found: SearchResult,
    /// One for each tool that was found, and then for each that is brought along.
    pub(super) definitions: Vec<Value>,
    /// The names of the latter.
    pub(super) related: Vec<String>,
    /// All whose schemas it has.
    pub(super) sent: Vec<Tool>,
}

impl Answer {
    pub(super) fn find(
        user: &User,
        session: &Session,
        queries: &[String],
        limits: &Limits,
        confidence: Option<f32>,
    ) -> Result<Self, toolcue::Error> {
        let (view, mut found) = (user.view(), session.search_all(queries, limits)?);
        let (mut definitions, mut sent) = (Vec::new(), Vec::new());
        let mut unspent = user.profile.search_tokens();
        // What was asked for by name comes first, whatever the budget.
        let named = found
            .left_out
            .extract_if(.., |tool| named::is_named(&tool.name, queries));
        for tool in named.filter_map(|tool| view.indexed_tool(&tool.name)) {
            definitions.push(named::usable_definition(&tool));
            sent.push(tool);
            unspent = 0;
        }
        for (query, tools) in queries.chunks(1).zip(&mut found.by_query) {
            tools.splice(
                ..0,
                sent.iter()
                    .filter(|tool| named::is_named(tool.name(), query))
                    .cloned(),
            );
        }
        for hit in &found.hits {
            // A model that asks for it by name may have lost it, as when its conversation was compacted.
            if session.holds(hit.tool()) && !named::is_named(hit.name(), queries) {
                definitions.push(json!({"name": hit.name(), SENT_BEFORE: true}));
            } else {
                definitions.push(named::usable_definition(hit.tool()));
                sent.push(hit.tool().clone());
                unspent = unspent.saturating_sub(hit.tokens().unwrap_or(0));
            }
        }
        let mut related = Vec::new();
        if let Some(least) = confidence.filter(|_| unspent > 0 && found.left_out.is_empty()) {
            let likely =
                session.likely_after_search(&queries.join("\n"), &found, limits, (least, unspent))?;
            for tool in likely
                .into_iter()
                .map(|likely| likely.tool)
                .filter(|tool| !view.is_pinned(tool))
            {
                definitions.push(tool.definition_for(Provider::Mcp));
                related.push(tool.name().to_owned());
                sent.push(tool);
            }
        }
        Ok(Self {
            related,
            found,
            definitions,
            sent,
        })
    }
}
