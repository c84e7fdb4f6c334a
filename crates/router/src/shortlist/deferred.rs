//! Deferred loading: send every tool once, hidden, and reveal some later without changing the prompt's start.

use serde_json::{Value, json};
use toolcue_catalog::Provider;

use crate::ToolId;
use crate::limits::compiled::CompiledFilter;
use crate::snapshot::CatalogSnapshot;
use crate::{Error, Hit, Shortlist, Tool};

pub(crate) fn with_the_rest_deferred(
    loaded: &[ToolId],
    snapshot: &CatalogSnapshot,
    filter: &CompiledFilter,
) -> Result<Vec<Value>, Error> {
    let provider = deferring(filter.form().provider)?;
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
        with_the_rest_deferred(&hits, &self.evidence.text.snapshot, &self.evidence.text.filter)
    }

    /// The item that reveals the [added](Shortlist::added) tools, pins aside, later in a conversation.
    ///
    /// `call_id` is that of the model's call to your search tool. With one, Anthropic gets a `tool_result`
    /// of references, and OpenAI Responses a `tool_search_output`. Without one, OpenAI Responses gets an
    /// `additional_tools` item, and Anthropic a `system` message of `tool_addition` blocks, which needs the beta
    /// `mid-conversation-tool-changes-2026-07-01`.
    pub fn reveal(&self, call_id: Option<&str>) -> Result<Value, Error> {
        reveal(self.added(), self.evidence.text.filter.form().provider, call_id)
    }
}

pub(crate) fn reveal(hits: &[Hit], provider: Provider, call_id: Option<&str>) -> Result<Value, Error> {
    let tools = hits.iter().filter(|hit| !hit.pinned()).map(Hit::tool);
    let addition = |tool: &Tool| json!({"type": "tool_addition", "tool": {"type": "tool_reference", "name": tool.name_for(provider)}});
    let reference = |tool: &Tool| json!({"type": "tool_reference", "tool_name": tool.name_for(provider)});
    let definition = |tool: &Tool| tool.definition_for(provider);
    Ok(match (deferring(provider)?, call_id) {
        (Provider::Anthropic, None) => {
            json!({"role": "system", "content": Value::from_iter(tools.map(addition))})
        }
        (Provider::Anthropic, Some(id)) => {
            json!({"type": "tool_result", "tool_use_id": id, "content": Value::from_iter(tools.map(reference))})
        }
        (_, None) => {
            json!({"type": "additional_tools", "role": "developer", "tools": Value::from_iter(tools.map(definition))})
        }
        (_, Some(id)) => json!({
            "type": "tool_search_output", "execution": "client", "call_id": id, "status": "completed",
            "tools": Value::from_iter(tools.map(definition)),
        }),
    })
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
