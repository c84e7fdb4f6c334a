//! Which new tool is an old one under another name?
//!
//! The old definition decides, where a router saved it. A store that has only learned logs never saw
//! it, and then the old name and the requests that led to it stand in.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::SystemTime;

use toolcue_bm25::internal::{IndexSnapshot, Query, top};
use toolcue_catalog::internal::{shell_word, split_server};
use toolcue_cooccur::{CoOccurrenceTracker, Entry, StoreError, Turn};

use crate::ToolId;
use crate::snapshot::definitions;

/// Two definitions are nearly the same from this Jaccard similarity of their stems.
const MIN_SIMILARITY: f32 = 0.7;
/// Fewer words, or fewer requests, agree by chance.
const MIN_STEMS: usize = 3;
const MIN_REQUESTS: u32 = 3;
/// These bound the work: each old tool is compared with every new one, and each request is ranked.
const MAX_OLD_TOOLS: usize = 1000;
const MAX_REQUESTS_RANKED: u32 = 50;

/// A tool of the history that the catalog lacks.
#[derive(Default)]
struct OldTool {
    calls: u64,
    last_called: Option<SystemTime>,
    requests: u32,
    /// How many of those requests match each tool of the catalog best.
    best_matches: BTreeMap<ToolId, u32>,
}

struct CallHistory<'a> {
    index: &'a IndexSnapshot,
    old: BTreeMap<String, OldTool>,
    /// For each tool of the catalog.
    first_called: Vec<Option<SystemTime>>,
}

/// The advice for each tool of the catalog that seems to have had another name.
pub(super) fn suggest(
    tracker: &CoOccurrenceTracker,
    index: &IndexSnapshot,
) -> Result<Vec<(ToolId, String)>, StoreError> {
    let CallHistory {
        old, first_called, ..
    } = CallHistory::read(tracker, index)?;
    let mut old = Vec::from_iter(old);
    old.sort_by_key(|(_, tool)| Reverse(tool.calls));
    old.truncate(MAX_OLD_TOOLS);
    if old.is_empty() {
        return Ok(Vec::new());
    }
    let (saved, tools) = (definitions::saved(tracker), index.catalog().tools());
    let words: Vec<Words> = tools
        .iter()
        .map(|tool| Words {
            name: name_stems(tool.name(), index),
            definition: definitions::stems(tool, index),
        })
        .collect();

    let mut advice = Vec::new();
    for (name, tool) in &old {
        let is_new =
            |id: ToolId| first_called[id as usize].is_none_or(|first| Some(first) > tool.last_called);
        let new = (0..).zip(&words).filter(|&(id, _)| is_new(id));
        let old_name = name_stems(name, index);
        let found = match saved.get(name).filter(|saved| saved.stems.len() >= MIN_STEMS) {
            Some(saved) => by_definition(&saved.stems, &old_name, new),
            None => by_name(&old_name, new.clone()).or_else(|| by_requests(tool, &old_name, new)),
        };
        if let Some(id) = found {
            advice.push((id, wording(name, tools[id as usize].name())));
        }
    }
    Ok(advice)
}

struct Words {
    /// In order, without the server.
    name: Vec<u64>,
    definition: Vec<u64>,
}

fn by_definition<'a>(
    old: &[u64],
    old_name: &[u64],
    new: impl Iterator<Item = (ToolId, &'a Words)>,
) -> Option<ToolId> {
    let similar = new.filter(|(_, words)| jaccard(old, &words.definition) >= MIN_SIMILARITY);
    // Siblings often share a definition, and then the name tells them apart.
    let closeness = |words: &Words| (jaccard(old, &words.definition), jaccard(old_name, &words.name));
    let best = similar
        .map(|(id, words)| (closeness(words), id))
        .reduce(|a, b| if b.0 > a.0 { b } else { a });
    best.map(|(_, id)| id)
}

/// The one new tool whose name has the same words, whatever their case, order, server or version.
fn by_name<'a>(old_name: &[u64], new: impl Iterator<Item = (ToolId, &'a Words)>) -> Option<ToolId> {
    let mut same = new.filter(|(_, words)| jaccard(old_name, &words.name) == 1.0);
    let (id, _) = same.next()?;
    same.next().is_none().then_some(id)
}

/// The new tool that most of the old one's requests match best. It must have the old name's first
/// word, which is usually the action: what is left of `send_email`'s requests matches `delete_email` too.
fn by_requests<'a>(
    old: &OldTool,
    old_name: &[u64],
    mut new: impl Iterator<Item = (ToolId, &'a Words)>,
) -> Option<ToolId> {
    let (&best, _) = old
        .best_matches
        .iter()
        .find(|&(_, &matches)| 2 * matches > old.requests)?;
    let (_, words) = new.find(|&(id, _)| id == best)?;
    let action = old_name.first()?;
    let has_action = words.name.contains(action) || words.definition.contains(action);
    (old.requests >= MIN_REQUESTS && has_action).then_some(best)
}

fn name_stems(name: &str, index: &IndexSnapshot) -> Vec<u64> {
    let parts = split_server(name)
        .1
        .split(|letter: char| !letter.is_alphanumeric());
    let is_version = |part: &str| {
        part.trim_start_matches(['v', 'V'])
            .chars()
            .all(|letter| letter.is_ascii_digit())
    };
    let parts: Vec<&str> = parts.filter(|part| !is_version(part)).collect();
    let query = Query::words_of(&parts.join(" "), index);
    // A name in camel case is also given whole, and one with separators is not.
    let is_whole = |span: &std::ops::Range<usize>| {
        query
            .words
            .iter()
            .any(|part| part.span != *span && span.start <= part.span.start && part.span.end <= span.end)
    };
    query
        .words
        .iter()
        .filter(|word| !is_whole(&word.span))
        .map(|word| word.stem)
        .collect()
}

fn jaccard(a: &[u64], b: &[u64]) -> f32 {
    let shared = a.iter().filter(|stem| b.contains(stem)).count();
    shared as f32 / (a.len() + b.len() - shared).max(1) as f32
}

fn wording(old: &str, new: &str) -> String {
    let end_of_options = if old.starts_with('-') || new.starts_with('-') {
        "-- "
    } else {
        ""
    };
    let command = format!(
        "toolcue store rename --store DIR {end_of_options}{} {}",
        shell_word(old),
        shell_word(new)
    );
    format!("may be {old} under a new name; to keep its history: {command}")
}

impl<'a> CallHistory<'a> {
    fn read(tracker: &CoOccurrenceTracker, index: &'a IndexSnapshot) -> Result<Self, StoreError> {
        let mut this = Self {
            index,
            old: BTreeMap::new(),
            first_called: vec![None; index.catalog().len()],
        };
        tracker.for_each_entry(|entry| {
            match entry {
                Entry::Session(session) => session.turns.iter().for_each(|turn| this.add_turn(turn)),
                Entry::Pair(pair) => {
                    this.add_call(&pair.before, pair.at);
                    this.add_call(&pair.after, pair.at);
                }
                _ => {}
            }
            ControlFlow::Continue(())
        })?;
        Ok(this)
    }

    fn add_call(&mut self, name: &str, at: Option<SystemTime>) {
        if let Some(id) = self.index.resolve(name) {
            let first = &mut self.first_called[id as usize];
            *first = first.or(at).min(at);
        } else {
            let tool = self.old.entry(name.to_owned()).or_default();
            tool.calls += 1;
            tool.last_called = tool.last_called.max(at);
        }
    }

    fn add_turn(&mut self, turn: &Turn) {
        // A model goes on trying an old name for a while, and fails.
        for call in turn.calls.iter().filter(|call| call.succeeded()) {
            self.add_call(&call.tool, call.at);
        }
        if turn.request.is_empty() {
            return;
        }
        let mut names: Vec<&str> = turn.calls.iter().map(|call| &*call.tool).collect();
        names.sort_unstable();
        names.dedup();
        let index = self.index;
        // The words that asked for the turn's other tools say nothing of the old one.
        let best_match = std::cell::LazyCell::new(|| {
            let called: Vec<ToolId> = names.iter().filter_map(|name| index.resolve(name)).collect();
            let scores = index.scores(&Query::new(&turn.request, index));
            top(&scores, 1, |id| !called.contains(&id))
                .first()
                .map(|&(id, _)| id)
        });
        for name in &names {
            if let Some(tool) = self.old.get_mut(*name)
                && tool.requests < MAX_REQUESTS_RANKED
                && let Some(best) = *best_match
            {
                tool.requests += 1;
                *tool.best_matches.entry(best).or_default() += 1;
            }
        }
    }
}
