//! From the definitions that a server lists to tools.

use std::collections::HashSet;

use serde_json::{Value, json};
use toolcue::Tool;

use crate::config::{Secrets, Server};

/// The tools that neither the server nor its entry has switched off, named `server__tool`.
pub(super) fn read(server: &Server, definitions: &[Value], secrets: &Secrets) -> Vec<Tool> {
    let (mut tools, mut names) = (Vec::new(), HashSet::new());
    for definition in definitions.iter().filter(|definition| definition.is_object()) {
        if is_for_apps_only(definition) {
            continue;
        }
        // A client refuses a whole list over one tool that has no schema.
        let mut definition = definition.clone();
        if !definition["inputSchema"].is_object() {
            definition["inputSchema"] = json!({"type": "object"});
        }
        match Tool::from_definition(&definition) {
            Ok(tool) if server.tools.allows(tool.name()) && names.insert(tool.name().to_owned()) => {
                tools.push(tool.on_server(&server.name));
            }
            Ok(_) => {}
            Err(_) => secrets.log(format_args!("server {} lists a tool with no name", server.name)),
        }
    }
    tools
}

/// The router's tools go to the model as text, where an icon is a thousand tokens of noise.
pub(super) fn without_icons(tool: &Tool) -> Tool {
    let mut definition = tool.definition();
    if definition
        .as_object_mut()
        .and_then(|fields| fields.shift_remove("icons"))
        .is_none()
    {
        return tool.clone();
    }
    match (Tool::from_definition(&definition), tool.server()) {
        (Ok(plain), Some(server)) => plain
            .on_server(server)
            .with_aliases(tool.aliases())
            .with_tags(tool.tags()),
        _ => tool.clone(),
    }
}

/// Such a tool is for a server's own user interface, and hosts keep it from the model.
fn is_for_apps_only(definition: &Value) -> bool {
    let meta = &definition["_meta"];
    let is_hidden = match &meta["ui"]["visibility"] {
        Value::Null => false,
        Value::Array(audience) => !audience.iter().any(|who| who == "model"),
        other => other != "model",
    };
    is_hidden || meta["openai/visibility"] == "private"
}

/// Whether its server wants the user's own consent to each call.
pub(super) fn needs_user(tool: &Tool) -> bool {
    let definition = tool.definition();
    !matches!(
        definition["_meta"]["anthropic/requiresUserInteraction"],
        Value::Null | Value::Bool(false)
    )
}
