//! The tools that a client sends: which are routed, and which are always sent?

use std::sync::Arc;

use hashbrown::HashSet;
use serde_json::Value;
use toolcue_catalog::internal::{built_in_tools, verbatim};
use toolcue_catalog::{Catalog, Tool};

use super::Interceptor;
use crate::{Api, Error, OfferedTool, Session, ToolList};

/// With no more tools than this, and no more bytes (about 6,000 tokens), one search costs more than routing saves.
const FEW_TOOLS: usize = 20;
const FEW_BYTES: usize = 24_000;
/// What clients call a search of their own.
const SEARCH_NAMES: [&str; 3] = ["search_tools", "tool_search", "ToolSearch"];

pub(super) struct Offer {
    pub(super) routed: Arc<ToolList>,
    /// The provider's built-in tools and the host's, as they were written but for their cache marks.
    pub(super) fixed: Vec<Value>,
    /// The names of the routed tools that the filters take away.
    pub(super) denied: HashSet<String>,
    /// The client's `cache_control` values. Each was on a tool that may not be sent.
    pub(super) marks: Vec<Value>,
    pub(super) is_few: bool,
    /// Every tool but the denied ones, if there are any, for a mode that routes nothing.
    pub(super) allowed: Option<Vec<Value>>,
}

impl Offer {
    /// `None` if they cannot be read, or the client already defers some of them.
    pub(super) fn read(
        api: Api,
        text: &[u8],
        interceptor: &Interceptor,
        session: &Session,
    ) -> Result<Option<Self>, Error> {
        let Ok(all) = serde_json::from_slice::<Vec<Value>>(text) else {
            return Ok(None);
        };
        if all.iter().any(|tool| !tool.is_object() || is_of_a_search(tool)) {
            return Ok(None);
        }
        let is_built_in = built_in_tools(all.iter().map(name_of));
        let (mut routed, mut fixed, mut marks, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for mut definition in all.iter().cloned() {
            marks.extend(
                definition
                    .as_object_mut()
                    .and_then(|tool| tool.shift_remove("cache_control")),
            );
            // The client has written it for this very upstream, which may take names that others refuse.
            let tool = Tool::from_definition(&definition).ok().map(verbatim);
            let Some(tool) = tool.filter(|_| is_function(api, &definition)) else {
                fixed.push(definition);
                continue;
            };
            let annotated = interceptor.settings.annotate(Catalog::new([tool]));
            let tool = OfferedTool::new(annotated.tools()[0].clone(), None);
            let name = name_of(&definition);
            if is_built_in(name) && session.passes_filters(name, Some(&tool))? {
                fixed.push(definition);
            } else {
                bytes += definition.to_string().len();
                routed.push(tool);
            }
        }
        marks.retain(|mark| !mark.is_null());
        let list = interceptor.adapter.tool_list(&routed, None);
        let denied = HashSet::from_iter(session.offer(&list)?);
        let allowed = all.into_iter().filter(|tool| !denied.contains(name_of(tool)));
        let allowed =
            (!denied.is_empty() && interceptor.adapter.search_tool().is_none()).then(|| allowed.collect());
        // The user's own bound holds for a few tools too.
        let size = &interceptor.adapter.limits().size;
        let is_bounded = !routed.is_empty() && (size.k.is_some() || size.budget.is_some());
        Ok(Some(Self {
            is_few: routed.len() <= FEW_TOOLS && bytes <= FEW_BYTES && denied.is_empty() && !is_bounded,
            routed: list,
            fixed,
            denied,
            marks,
            allowed,
        }))
    }

    pub(super) fn fixed_tool(&self, name: &str) -> Option<&Value> {
        self.fixed.iter().find(|tool| name_of(tool) == name)
    }
}

/// Whether the client runs it, with arguments that are a JSON object.
pub(super) fn is_function(api: Api, tool: &Value) -> bool {
    match api {
        Api::Messages => matches!(tool["type"].as_str(), None | Some("custom")),
        _ => tool["type"] == "function",
    }
}

fn name_of(tool: &Value) -> &str {
    let names = [&tool["name"], &tool["function"]["name"], &tool["custom"]["name"]];
    names.into_iter().find_map(Value::as_str).unwrap_or_default()
}

fn is_of_a_search(tool: &Value) -> bool {
    [tool, &tool["function"]]
        .iter()
        .any(|tool| tool["defer_loading"] == true)
        || tool["type"]
            .as_str()
            .is_some_and(|kind| kind.starts_with("tool_search"))
        || SEARCH_NAMES.contains(&name_of(tool))
}
