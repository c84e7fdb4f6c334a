//! Deferred loading: send every tool once, hidden, and reveal some later without changing the prompt's start.

use serde_json::{Value, json};
use toolcue_catalog::Provider;

use crate::snapshot::CatalogSnapshot;
use crate::snapshot::filter::CompiledFilter;
use crate::snapshot::name_map::ToolId;
use crate::{Error, Limits, Router, Shortlist, Tool};

impl Router {
    /// Every allowed tool for a request's `tools`: the pins as they are, then the rest with
    /// `defer_loading`. The limits must name Anthropic or OpenAI Responses as the provider.
    pub fn deferred_tools(&self, limits: &Limits) -> Result<Vec<Value>, Error> {
        let snapshot = self.snapshot();
        let filter = snapshot.filter(&limits.rules)?;
        with_the_rest_deferred(&filter.pins, &snapshot, &filter)
    }
}

fn with_the_rest_deferred(
    loaded: &[ToolId],
    snapshot: &CatalogSnapshot,
    filter: &CompiledFilter,
) -> Result<Vec<Value>, Error> {
    let provider = deferring(filter.rules.provider)?;
    let mut definitions: Vec<_> = loaded
        .iter()
        .map(|&tool| snapshot.tool(tool).definition_for(provider))
        .collect();
    for (_, tool) in filter
        .allowed(snapshot.catalog())
        .filter(|(tool, _)| !loaded.contains(tool))
    {
        let mut definition = tool.definition_for(provider);
        definition["defer_loading"] = true.into();
        // Anthropic refuses a cache breakpoint on a deferred tool.
        if let Value::Object(fields) = &mut definition {
            fields.shift_remove("cache_control");
        }
        definitions.push(definition);
    }
    Ok(definitions)
}

impl Shortlist {
    /// The request's `tools` for a conversation that starts with this list and [reveals](Shortlist::reveal)
    /// more later: the hits as they are, then every other allowed tool with `defer_loading`.
    pub fn deferred_tools(&self) -> Result<Vec<Value>, Error> {
        let hits: Vec<_> = self.hits().iter().map(|hit| hit.id).collect();
        with_the_rest_deferred(&hits, &self.evidence.snapshot, &self.evidence.filter)
    }

    /// The item that reveals the [added](Shortlist::added) tools, pins aside, later in a conversation.
    ///
    /// `call_id` is that of the model's call to your search tool. With one, Anthropic gets a `tool_result`
    /// of references, and OpenAI Responses a `tool_search_output`. Without one, OpenAI Responses gets an
    /// `additional_tools` item. For Anthropic only a working set does without: it gives a `system` message
    /// of `tool_addition` blocks, which needs the beta `mid-conversation-tool-changes-2026-07-01`.
    pub fn reveal(&self, call_id: Option<&str>) -> Result<Value, Error> {
        let provider = deferring(self.evidence.filter.rules.provider)?;
        let tools = self
            .added()
            .iter()
            .filter(|hit| !hit.pinned())
            .map(|hit| hit.tool());
        if provider == Provider::Anthropic && call_id.is_none() && self.evidence.working_set.is_some() {
            let addition = |tool: &Tool| json!({"type": "tool_addition", "tool": {"type": "tool_reference", "name": tool.name_for(provider)}});
            return Ok(json!({"role": "system", "content": tools.map(addition).collect::<Vec<_>>()}));
        }
        if provider == Provider::Anthropic {
            let id = call_id.ok_or_else(|| {
                Error::setting("call_id", "Anthropic reveals tools only in the result of a call")
            })?;
            let content: Vec<_> = tools
                .map(|tool| json!({"type": "tool_reference", "tool_name": tool.name_for(provider)}))
                .collect();
            return Ok(json!({"type": "tool_result", "tool_use_id": id, "content": content}));
        }
        let tools: Vec<_> = tools.map(|tool| tool.definition_for(provider)).collect();
        Ok(match call_id {
            Some(id) => json!({
                "type": "tool_search_output", "execution": "client", "call_id": id, "status": "completed", "tools": tools,
            }),
            None => json!({"type": "additional_tools", "role": "developer", "tools": tools}),
        })
    }
}

fn deferring(provider: Provider) -> Result<Provider, Error> {
    match provider {
        Provider::Anthropic | Provider::OpenAiResponses => Ok(provider),
        _ => Err(Error::setting(
            "provider",
            format!("{provider} has no deferred loading; use anthropic or openai-responses"),
        )),
    }
}
