//! The servers' prompts and resources. A prompt is named `server__prompt`, and a resource keeps its URI.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use parking_lot::Mutex;
use rmcp::model::ErrorData;
use serde_json::{Value, json};

use crate::hub::Hub;
use crate::relay::Request;
use crate::upstream::{Failure, LIBRARY_WAIT, Upstream};

/// Goes before `server/uri` where an earlier server has listed the same URI.
const ALIAS_SCHEME: &str = "toolcue://";
const MOST_LINKS: usize = 10_000;

/// Which server each resource belongs to.
#[derive(Default)]
pub(crate) struct Library {
    listed: Mutex<HashMap<String, String>>,
    templates: Mutex<HashMap<String, String>>,
    /// Resources that only a tool's result has named.
    linked: Mutex<HashMap<String, String>>,
}

impl Library {
    pub(crate) fn note_links(&self, server: &str, result: &Value) {
        let blocks = result["content"].as_array().into_iter().flatten();
        for uri in blocks.filter_map(|block| block["uri"].as_str().or(block["resource"]["uri"].as_str())) {
            let mut linked = self.linked.lock();
            if linked.len() >= MOST_LINKS {
                linked.clear();
            }
            linked.insert(uri.to_owned(), server.to_owned());
        }
    }

    fn owner(&self, uri: &str) -> Option<String> {
        let templates = self.templates.lock();
        let fixed_part = |template: &'_ String| template.find('{').unwrap_or(template.len());
        let fitting =
            templates.iter().filter(|(template, _)| uri.starts_with(&template[..fixed_part(template)]));
        let closest = fitting.max_by_key(|&(template, _)| (template == uri, fixed_part(template), template));
        let known =
            [&self.listed, &self.linked].into_iter().find_map(|owners| owners.lock().get(uri).cloned());
        known.or(closest.map(|(_, server)| server.clone()))
    }
}

/// One list from every server that has it. A server that fails is logged and left out.
async fn gather<'a>(hub: &'a Hub, capability: &str, method: &str, field: &str) -> Vec<(&'a str, Value)> {
    let read = |upstream: &'a Arc<Upstream>| async move {
        _ = tokio::time::timeout(LIBRARY_WAIT, upstream.settled()).await;
        let link = upstream.link().filter(|link| link.offers(capability))?;
        let listing = tokio::time::timeout(upstream.timeouts.start, link.list(method, field)).await;
        match listing.unwrap_or(Err(Failure::Silent(upstream.timeouts.start))) {
            Ok(listing) => return Some(listing.items.into_iter().map(|item| (upstream.name(), item))),
            Err(failure) if failure.is_unknown_method() => {}
            Err(failure) => hub.secrets.log(format_args!("server {}, {method}: {failure}", upstream.name())),
        }
        None
    };
    join_all(hub.upstreams.iter().map(read)).await.into_iter().flatten().flatten().collect()
}

pub(crate) async fn list_prompts(hub: &Hub) -> Value {
    let mut seen = HashSet::new();
    let prompts = gather(hub, "prompts", "prompts/list", "prompts").await.into_iter();
    let prompts = prompts.filter_map(|(server, mut prompt)| {
        let name = format!("{server}__{}", prompt["name"].as_str()?);
        prompt["name"] = json!(name);
        seen.insert(name).then_some(prompt)
    });
    json!({"prompts": prompts.collect::<Vec<_>>()})
}

pub(crate) async fn list_resources(hub: &Hub) -> Value {
    let all = gather(hub, "resources", "resources/list", "resources").await;
    json!({"resources": claim(all, "uri", &mut hub.library.listed.lock())})
}

pub(crate) async fn list_templates(hub: &Hub) -> Value {
    let all = gather(hub, "resources", "resources/templates/list", "resourceTemplates").await;
    json!({"resourceTemplates": claim(all, "uriTemplate", &mut hub.library.templates.lock())})
}

/// Notes each item's owner, and renames those whose URI is taken.
fn claim(items: Vec<(&str, Value)>, key: &str, owners: &mut HashMap<String, String>) -> Vec<Value> {
    owners.clear();
    let mut seen = HashSet::new();
    let claimed = items.into_iter().filter_map(|(server, mut item)| {
        let uri = item[key].as_str()?.to_owned();
        if owners.entry(uri.clone()).or_insert_with(|| server.to_owned()) != server {
            item[key] = json!(format!("{ALIAS_SCHEME}{server}/{uri}"));
        }
        seen.insert((server, uri)).then_some(item)
    });
    claimed.collect()
}

pub(crate) async fn get_prompt(hub: &Hub, mut request: Request<'_>) -> Result<Value, ErrorData> {
    let upstream = prompt_owner(hub, &mut request.params["name"])?;
    forward(hub, upstream, request).await
}

pub(crate) async fn read_resource(hub: &Hub, mut request: Request<'_>) -> Result<Value, ErrorData> {
    let asked = request.params["uri"].clone();
    let upstream = resource_owner(hub, &mut request.params["uri"]).await?;
    let own = request.params["uri"].clone();
    let mut result = forward(hub, upstream, request).await?;
    let contents = result.get_mut("contents").and_then(Value::as_array_mut).into_iter().flatten();
    contents.filter_map(|content| content.get_mut("uri")).filter(|uri| **uri == own).for_each(|uri| {
        *uri = asked.clone();
    });
    Ok(result)
}

pub(crate) async fn complete(hub: &Hub, mut request: Request<'_>) -> Result<Value, ErrorData> {
    let upstream = match request.params.pointer_mut("/ref/uri") {
        Some(uri) => resource_owner(hub, uri).await?,
        None => prompt_owner(hub, request.params.pointer_mut("/ref/name").unwrap_or(&mut Value::Null))?,
    };
    if upstream.ready().await.is_ok_and(|link| !link.offers("completions")) {
        return Ok(json!({"completion": {"values": []}}));
    }
    forward(hub, upstream, request).await
}

/// Also changes the name to the one that the server knows.
fn prompt_owner<'a>(hub: &'a Hub, name: &mut Value) -> Result<&'a Upstream, ErrorData> {
    let (upstream, own) = name.as_str().and_then(|name| hub.owner(name)).ok_or_else(|| {
        ErrorData::invalid_params(format!("there is no prompt {name}; names are server__prompt"), None)
    })?;
    *name = json!(own);
    Ok(upstream)
}

/// Also changes an alias to the URI that the server knows.
async fn resource_owner<'a>(hub: &'a Hub, uri: &mut Value) -> Result<&'a Upstream, ErrorData> {
    let text = uri.as_str().unwrap_or_default().to_owned();
    let mut owner = hub.library.owner(&text);
    if let Some((server, own)) = text.strip_prefix(ALIAS_SCHEME).and_then(|rest| rest.split_once('/')) {
        (owner, *uri) = (Some(server.to_owned()), json!(own));
    } else if owner.is_none() {
        hub.settled().await;
        tokio::join!(list_resources(hub), list_templates(hub));
        let mut possible =
            hub.upstreams.iter().filter(|it| it.link().is_some_and(|it| it.offers("resources")));
        let only = possible.next().filter(|_| possible.next().is_none());
        owner = hub.library.owner(&text).or(only.map(|upstream| upstream.name().to_owned()));
    }
    owner.and_then(|server| hub.upstream(&server)).map(Arc::as_ref).ok_or_else(|| {
        let reason = format!("no server lists {text}; to ask one anyway, read {ALIAS_SCHEME}SERVER/{text}");
        ErrorData::resource_not_found(reason, None)
    })
}

async fn forward(hub: &Hub, upstream: &Upstream, request: Request<'_>) -> Result<Value, ErrorData> {
    let failed = |reason| ErrorData::internal_error(format!("server {}: {reason}", upstream.name()), None);
    let link = upstream.ready().await.map_err(failed)?;
    hub.relay.forward(&link, upstream.timeouts.call, request).await.map_err(|failure| match failure {
        Failure::Refused(error) => error,
        other => failed(other.to_string()),
    })
}
