//! Which server does a resource belong to?

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::wire::content::items;

/// The links are forgotten when there are this many.
const MAX_LINKS: usize = 10_000;

/// Each map is from a URI or a URI template to a server's name.
#[derive(Default)]
pub(crate) struct ResourceRoutes {
    listed: Mutex<HashMap<String, String>>,
    templates: Mutex<HashMap<String, String>>,
    /// Resources that only a tool's result has named.
    linked: Mutex<HashMap<String, String>>,
}

impl ResourceRoutes {
    /// Goes before `server/uri` where an earlier server has listed the same URI.
    pub(crate) const ALIAS_SCHEME: &str = "toolcue://";

    /// Takes each server's resources, and returns them as the client is to see them.
    pub(crate) fn set_resources(&self, resources: Vec<(String, Value)>) -> Vec<Value> {
        set_owners(&mut self.listed.lock(), resources, "uri")
    }

    pub(crate) fn set_templates(&self, templates: Vec<(String, Value)>) -> Vec<Value> {
        set_owners(&mut self.templates.lock(), templates, "uriTemplate")
    }

    /// Notes the resources that a tool's result links to or embeds.
    pub(crate) fn add_links(&self, server: &str, result: &Value) {
        for block in items(result, "content") {
            let Some(uri) = block["uri"].as_str().or(block["resource"]["uri"].as_str()) else {
                continue;
            };
            let mut linked = self.linked.lock();
            if linked.len() >= MAX_LINKS {
                linked.clear();
            }
            linked.insert(uri.to_owned(), server.to_owned());
        }
    }

    pub(crate) fn owner(&self, uri: &str) -> Option<String> {
        for owners in [&self.listed, &self.linked] {
            if let Some(server) = owners.lock().get(uri) {
                return Some(server.clone());
            }
        }
        // The template itself wins, as in a completion, and then the one with the longest fixed start.
        let templates = self.templates.lock();
        let fitting = templates
            .iter()
            .filter(|(template, _)| uri.starts_with(fixed_start(template)));
        let (_, server) =
            fitting.max_by_key(|&(template, _)| (template == uri, fixed_start(template).len(), template))?;
        Some(server.clone())
    }
}

fn fixed_start(template: &str) -> &str {
    template.split_once('{').map_or(template, |(start, _)| start)
}

/// Notes each item's owner, and gives an alias to those whose URI is taken.
fn set_owners(owners: &mut HashMap<String, String>, items: Vec<(String, Value)>, key: &str) -> Vec<Value> {
    owners.clear();
    let (mut listed, mut seen) = (Vec::new(), HashSet::new());
    for (server, mut item) in items {
        let Some(uri) = item[key].as_str().map(str::to_owned) else {
            continue;
        };
        let owner = owners.entry(uri.clone()).or_insert_with(|| server.clone());
        if *owner != server {
            item[key] = json!(format!("{}{server}/{uri}", ResourceRoutes::ALIAS_SCHEME));
        }
        if seen.insert((server, uri)) {
            listed.push(item);
        }
    }
    listed
}
