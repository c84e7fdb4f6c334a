//! What the model is told when it searches, or names a tool that it lacks or may not use.

use std::fmt;

use serde_json::Value;
use toolcue_bm25::internal::Query;
use toolcue_catalog::Tool;
use toolcue_catalog::internal::{first_sentence, nearest};
use toolcue_cooccur::internal::head;

use super::conversation::KEPT_FINDS;
use super::own_tools::{CALL_TOOL, search_tool};
use super::view::View;
use super::{Conversation, LeftOut, SearchResult, Session};
use crate::shortlist::deferred::reveal;
use crate::{Error, Hit, Limits, Shortlist, Transcript, Turn, Verdict};

/// The most tools that one search finds. A session's `k` is about its list, not about searches.
const TOOLS_PER_SEARCH: usize = 5;
/// How much of a description the search tool's answer quotes.
const MAX_SUMMARY_CHARS: usize = 200;
/// How much of a search's words a report quotes.
const MAX_QUERY_BYTES: usize = 500;
/// A server's list has the descriptions of up to this many tools, and else the names of up to this many.
const MAX_DESCRIBED: usize = 100;
const MAX_LISTED: usize = 1_000;
const MAX_SUGGESTIONS: usize = 3;

impl Session {
    /// The definition of `search_tools`, which takes a `query`. List it at the same place in every request,
    /// and answer its calls with [`Session::answer_search`].
    pub fn search_tool() -> Tool {
        search_tool("search_tools", "")
    }

    /// Searches for a model that lacks a tool, with its own words in place of the request. `limits` are those of
    /// the routes.
    ///
    /// The next list has every tool that it finds, and the first call to such a tool is recorded as a miss.
    pub fn search(&self, query: &str, limits: &Limits) -> Result<SearchResult, Error> {
        let mut conversation = self.lock();
        let mut view = self.view(&mut conversation, None, limits)?;
        // Finds come on top of a shortlist's `k`, but count toward a working set's.
        let max_finds = limits
            .working_set
            .and(limits.size.k)
            .map_or(KEPT_FINDS, |k| k.min(KEPT_FINDS));
        let room = max_finds.saturating_sub(conversation.new_finds().count());
        // A model that names the tools it wants has no use for their neighbours.
        let named = Query::new(query, &view.snapshot.index).named.concat();
        let named = named.iter().filter(|&&tool| view.filter.admits(tool)).count();
        view.limits.size.k = Some(if named > 0 {
            named.min(KEPT_FINDS)
        } else {
            TOOLS_PER_SEARCH
        });
        let result = match query.trim().strip_prefix("server:") {
            Some(server) => SearchResult {
                listing: Some(list_server(&view, server.trim())),
                ..SearchResult::default()
            },
            None => conversation.search(&view, &[query], room)?,
        };
        for hit in result.hits.iter().rev() {
            conversation.add_find(hit.name(), hit.tokens().unwrap_or(0));
        }
        if conversation.is_stepped {
            conversation
                .searches
                .push(head(query, MAX_QUERY_BYTES).to_owned());
            conversation.save();
        }
        Ok(result)
    }

    /// Runs the search tool, and returns the text for the model.
    pub fn answer_search(&self, query: &str, limits: &Limits) -> Result<String, Error> {
        Ok(self.search(query, limits)?.to_string())
    }

    /// `None` if the tool of this name may run. Otherwise the text for the model, which names only allowed tools.
    /// The name may be spelt as the catalog has it, or as a provider was given it.
    pub fn refusal(&self, name: &str, limits: &Limits) -> Result<Option<String>, Error> {
        let mut conversation = self.lock();
        let view = self.view(&mut conversation, None, limits)?;
        if view.tool(name).is_some() {
            return Ok(None);
        }
        if name == CALL_TOOL && !conversation.access.list.contains(name) {
            return Ok(Some(format!(
                "Nothing was run. {CALL_TOOL} takes only a tool's name, and its arguments as an object."
            )));
        }
        let mut text = format!("The tool '{name}' is not available, and was not run.");
        if conversation.access.list.contains(name) {
            return Ok(Some(text));
        }
        let similar = nearest(name, view.allowed().map(Tool::name), MAX_SUGGESTIONS);
        if !similar.is_empty() {
            text += &format!(" Did you mean {}?", similar.join(" or "));
        }
        if let Some(search_tool) = self.options().search_tool() {
            text += &format!(" {search_tool} finds more tools.");
        }
        Ok(Some(text))
    }

    /// For a framework that cannot run a tool that the model was not shown. The next list has the tool if it is
    /// allowed and there is room, and the text tells the model what became of it.
    pub fn answer_unlisted(&self, name: &str, limits: &Limits) -> Result<String, Error> {
        if let Some(refusal) = self.refusal(name, limits)? {
            return Ok(refusal);
        }
        let left_out = self.search(name, limits)?.left_out;
        Ok(match left_out.iter().find(|tool| tool.name == name) {
            Some(tool) => why_left_out(tool),
            None => "The tool was not loaded, and is now. Call it again.".to_owned(),
        })
    }

    /// Ranks the tools for a framework's own search tool, after these calls. Nothing is noted or recorded.
    pub fn rank(&self, query: &str, calls: Vec<String>, limits: &Limits) -> Result<Shortlist, Error> {
        let mut view = self.view(&mut self.lock(), None, limits)?;
        // The `k` of a working set bounds a whole conversation's list, which is far more than a search should find.
        if limits.working_set.is_some() {
            view.limits.size.k = Some(
                limits
                    .size
                    .k
                    .map_or(TOOLS_PER_SEARCH, |k| k.min(TOOLS_PER_SEARCH)),
            );
        }
        let mut so_far = Conversation::default();
        so_far.restart(
            0,
            &Transcript::new([Turn::default().with_calls(calls)]),
            Vec::new(),
        );
        so_far.rank_query(&view.engine, query, &view.limits)
    }
}

impl SearchResult {
    /// The names of the tools that were found.
    pub fn names(&self) -> Vec<&str> {
        self.hits.iter().map(Hit::name).collect()
    }

    /// The item that reveals them to a model whose tools are deferred. See [`Shortlist::reveal`].
    pub fn reveal(&self, call_id: Option<&str>) -> Result<Value, Error> {
        reveal(&self.hits, self.provider, call_id)
    }
}

impl fmt::Display for SearchResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(listing) = &self.listing {
            return f.write_str(listing);
        }
        let mut lines = Vec::from_iter(
            self.hits
                .first()
                .map(|_| "These tools can now be called:".to_owned()),
        );
        lines.extend(
            self.hits
                .iter()
                .map(|hit| format!("- {}: {}", hit.name(), summary(hit.tool()))),
        );
        lines.extend(self.left_out.iter().map(why_left_out));
        if !self.hits.is_empty() && !self.verdicts.contains(&Verdict::Good) {
            lines.push(
                "These match only weakly. If none fits, try other words, or a name from the directory."
                    .to_owned(),
            );
        }
        if lines.is_empty() {
            return f.write_str("No tool matches. Try other words.");
        }
        f.write_str(&lines.join("\n"))
    }
}

/// Each allowed tool of a server with its first sentence, for the model to choose from by name.
fn list_server(view: &View, name: &str) -> String {
    let servers = view
        .snapshot
        .profile()
        .servers
        .iter()
        .filter(|server| server.name.eq_ignore_ascii_case(name));
    let tools = servers
        .flat_map(|server| &server.tools)
        .filter(|&&tool| view.filter.admits(tool));
    let tools = Vec::from_iter(tools.map(|&tool| view.snapshot.tool(tool)));
    let line = |tool: &&Tool| match tools.len() {
        ..=MAX_DESCRIBED => format!(
            "\n{}: {}",
            tool.name(),
            head(first_sentence(tool.description()), MAX_SUMMARY_CHARS)
        ),
        _ => format!("\n{}", tool.name()),
    };
    match tools.len() {
        0 => "There is no such server. Say what the tool should do.".to_owned(),
        _ => format!(
            "Search for the names of those that you need:{}",
            String::from_iter(tools.iter().take(MAX_LISTED).map(line))
        ),
    }
}

fn summary(tool: &Tool) -> String {
    let words: Vec<_> = tool
        .description()
        .split_whitespace()
        .take(MAX_SUMMARY_CHARS)
        .collect();
    words.join(" ").chars().take(MAX_SUMMARY_CHARS).collect()
}

fn why_left_out(tool: &LeftOut) -> String {
    if tool.is_too_large {
        format!(
            "{} is too large for the tool budget, and cannot be shown.",
            tool.name
        )
    } else {
        format!(
            "There is no room for {} now. Search for it by name in a later step.",
            tool.name
        )
    }
}
