//! `search_tools`: schemas within a budget, and how far to trust them.

use std::sync::Arc;

use serde_json::{Value, json};
use toolcue::{Limits, MAX_QUERY_BYTES, Tool, Verdict};
use toolcue_catalog::internal::{Matching, Pattern};

use super::answer::{Answer, SENT_BEFORE};
use super::browse;
use super::definitions::{HANDLE, handle_in};
use crate::state::{ClientState, ConversationKey, OpenConversation, SharedState};
use crate::upstream::Upstream;
use crate::wire::content::{error_result, text_result};

const MAX_QUERIES: usize = 10;
/// Instructions are outside the budget, so a server cannot spend more than this of a conversation.
const MAX_INSTRUCTION_CHARS: usize = 2048;

/// `Err` says what is wrong with the arguments.
pub(super) async fn search(state: &ClientState, given: &Value) -> Result<Value, String> {
    let shared = &*state.shared;
    let (mut queries, mut server) = (queries_in(given)?, given["server"].clone());
    if let [query] = &queries[..]
        && let Some(name) = query.strip_prefix("server:")
    {
        server = json!(name.trim());
        queries.clear();
    }
    state.servers_known().await;
    let (user, view) = (Arc::clone(&state.user), state.user.view());
    let mut limits = user.profile.search_limits(&view.rules.filters, &queries);
    let searched = match &server {
        Value::String(name) if !name.is_empty() => {
            let upstream = server_named(state, name)?;
            if queries.is_empty() {
                return Ok(browse::list_tools(state, &upstream).await);
            }
            limits = only_server(limits, shared, &upstream);
            upstream.listed().await;
            vec![upstream]
        }
        Value::String(_) | Value::Null if queries.is_empty() => {
            return Err("give a query that says what you want to do, or a server to list".to_owned());
        }
        Value::String(_) | Value::Null => {
            state.searchable().await;
            state.upstreams()
        }
        _ => return Err("server must be one server's name".to_owned()),
    };

    let handle = handle_in(given);
    let open = state
        .conversations
        .find(handle.map_or(ConversationKey::Connection, ConversationKey::Handle));
    // A connection outlasts its conversations, so only a handle tells what the model still has.
    let session = open.session.clone();
    if handle.is_none() {
        session.forget_schemas();
    }
    let asked = queries.clone();
    let searching = shared.searcher.run(move |registry| {
        let answer = Answer::find(&user, &session, &asked, &limits, registry.options.confidence);
        registry.release_tokenizer();
        answer
    });
    let answer = match searching.await {
        Some(Ok(answer)) => answer,
        Some(Err(error)) => return Ok(error_result(format!("The search failed: {error}"))),
        None => return Ok(error_result("The search failed.".to_owned())),
    };
    // A server starts while the model thinks.
    let found = answer.found.by_query.concat();
    for (upstream, _) in found.iter().filter_map(|tool| state.owner(tool.name())) {
        upstream.wake();
    }
    let by_query = queries
        .iter()
        .cloned()
        .zip(answer.found.by_query.clone())
        .collect();
    let (handle, open) = state.conversations.add_search(
        handle,
        by_query,
        (&answer.sent, answer.sent.len() - answer.related.len()),
    );
    let mut reply = reply(&answer, &queries, &searched, &handle);
    add_instructions(&mut reply, shared, &open, &answer.sent);
    Ok(text_result(reply.to_string()))
}

/// A server's instructions come with the first of its tools that a conversation finds.
fn add_instructions(reply: &mut Value, shared: &SharedState, open: &OpenConversation, tools: &[Tool]) {
    for server in tools.iter().filter_map(Tool::server) {
        if let Some(instructions) = shared.registry.instructions(server)
            && open.introduce(server)
        {
            reply["instructions"][server] = json!(
                instructions
                    .chars()
                    .take(MAX_INSTRUCTION_CHARS)
                    .collect::<String>()
            );
        }
    }
}

/// Denying the other servers keeps the user's own allow list, which allowing this one would replace.
fn only_server(mut limits: Limits, shared: &SharedState, wanted: &Upstream) -> Limits {
    for upstream in shared.upstreams() {
        let rule = format!("server:{}", upstream.name());
        if !Pattern::new(&rule, Matching::Loose).matches_server(wanted.name()) {
            limits = limits.deny(rule);
        }
    }
    limits
}

fn queries_in(given: &Value) -> Result<Vec<String>, String> {
    let mut queries = Vec::new();
    for key in ["query", "queries"] {
        let items = match &given[key] {
            Value::Array(items) => items.clone(),
            // Models often write a list as a JSON string.
            Value::String(text) if key == "queries" => {
                serde_json::from_str(text).unwrap_or_else(|_| vec![json!(text)])
            }
            other => vec![other.clone()],
        };
        for item in items.iter().filter(|item| !item.is_null()) {
            let text = item.as_str().ok_or_else(|| format!("{key} must be text"))?.trim();
            if text.len() > MAX_QUERY_BYTES {
                return Err(format!(
                    "a query may be {MAX_QUERY_BYTES} bytes long; say it in a sentence"
                ));
            }
            if !text.is_empty() && !queries.iter().any(|known| known == text) {
                queries.push(text.to_owned());
            }
            if queries.len() > MAX_QUERIES {
                return Err(format!("one search takes at most {MAX_QUERIES} queries"));
            }
        }
    }
    Ok(queries)
}

fn server_named(state: &ClientState, name: &str) -> Result<Arc<Upstream>, String> {
    let upstreams = state.upstreams();
    let alike = || {
        upstreams
            .iter()
            .find(|upstream| upstream.name().eq_ignore_ascii_case(name))
            .cloned()
    };
    state.upstream(name).or_else(alike).ok_or_else(|| {
        let names: Vec<_> = upstreams.iter().map(|upstream| upstream.name()).collect();
        format!(
            "there is no server {name:?}; the servers are {}",
            names.join(", ")
        )
    })
}

fn reply(answer: &Answer, queries: &[String], searched: &[Arc<Upstream>], handle: &str) -> Value {
    let found = &answer.found;
    let (mut down, mut notes) = (Vec::new(), Vec::new());
    for upstream in searched {
        if let Some(reason) = upstream.down_reason() {
            down.push(json!({"server": upstream.name(), "reason": reason}));
        }
    }
    let verdict = if !down.is_empty() && down.len() == searched.len() {
        "unavailable"
    } else if found.verdicts.contains(&Verdict::Good) {
        "good"
    } else if found.verdicts.contains(&Verdict::Weak) {
        notes.push("These match only weakly: try other words before relying on one.");
        "weak"
    } else {
        notes.push("No tool matches: try other words.");
        "none"
    };
    let mut reply = json!({"match": verdict, HANDLE: handle, "tools": answer.definitions});
    if queries.len() > 1 {
        let mut each = Vec::new();
        for ((query, verdict), tools) in queries.iter().zip(&found.verdicts).zip(&found.by_query) {
            let names: Vec<_> = tools.iter().map(Tool::name).collect();
            each.push(json!({"query": query, "match": verdict.as_str(), "tools": names}));
        }
        reply["queries"] = json!(each);
    }
    if answer
        .definitions
        .iter()
        .any(|definition| definition.get(SENT_BEFORE).is_some())
    {
        notes.push(
            "An earlier result has the schemas marked sentBefore. To get one again, search for its name.",
        );
    }
    if !answer.related.is_empty() {
        reply["related"] = json!(answer.related);
        notes.push(
            "The last tools, named under related, are no matches, but such a task often needs them later.",
        );
    }
    if !found.left_out.is_empty() {
        reply["overBudget"] = found.left_out.iter().map(|tool| tool.name.as_str()).collect();
        notes.push("The tools under overBudget match too. Search for one by name to get its schema.");
    }
    if !down.is_empty() {
        reply["down"] = json!(down);
        notes.push("The servers under down cannot be used now, and may have the tool that you need.");
    }
    if !notes.is_empty() {
        reply["note"] = json!(notes.join(" "));
    }
    reply
}
