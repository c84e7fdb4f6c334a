//! What is known of a catalog before any request: its servers, and what kind each tool is.

use hashbrown::HashMap;
use toolcue_bm25::internal::{IndexSnapshot, Query};
use toolcue_catalog::Tool;
use toolcue_catalog::internal::{is_deprecated, is_destructive, split_server};

use crate::ToolId;

/// What may stand between a service's name and a tool's, the surest sign first.
const SEPARATORS: [char; 6] = [':', '.', '-', '/', '_', ' '];

const READING_VERBS: &str = "get list search find read query describe fetch lookup show view";
const WRITING_VERBS: &str = "create add write send update edit set post put upload";
const REMOVING_VERBS: &str = "delete remove drop cancel clear uninstall archive";
const LOOK_UP_WORDS: &str = "search find list lookup query";
const IDENTIFIER_WORDS: &str = "id token";

/// The tools of one server. Where tools name no server, those whose names begin alike count as one.
#[derive(Debug, Default)]
pub(crate) struct Server {
    pub(crate) name: String,
    /// The terms of its name.
    pub(crate) terms: Vec<u32>,
    pub(crate) tools: Vec<ToolId>,
}

impl Server {
    /// The share of its name that was asked for. Words count by their rarity.
    pub(crate) fn share_named(&self, index: &IndexSnapshot, is_asked: impl Fn(u32) -> bool) -> f32 {
        if !self.terms.iter().any(|&term| is_asked(term)) {
            return 0.0;
        }
        let (mut asked, mut all) = (0, 0);
        for &term in &self.terms {
            all += index.rarity(term);
            asked += index.rarity(term) * u32::from(is_asked(term));
        }
        asked as f32 / all.max(1) as f32
    }
}

/// What the verbs in a tool's name say that it does.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Verbs {
    pub(crate) reads: bool,
    pub(crate) writes: bool,
    pub(crate) removes: bool,
}

#[derive(Debug, Default)]
pub(crate) struct CatalogProfile {
    pub(crate) servers: Vec<Server>,
    /// For each tool, its place in `servers`.
    pub(crate) server_of: Vec<usize>,
    pub(crate) verbs: Vec<Verbs>,
    /// For each tool, whether it removes something, or says that it is destructive or deprecated.
    pub(crate) is_discouraged: Vec<bool>,
    /// The terms by which a name says that its tool looks something up.
    pub(crate) look_up_terms: Vec<u32>,
    /// Those by which a parameter says that it is an identifier.
    pub(crate) identifier_terms: Vec<u32>,
    /// The tools whose names have each term.
    named_with: HashMap<u32, Vec<ToolId>>,
}

impl CatalogProfile {
    pub(crate) fn new(index: &IndexSnapshot) -> Self {
        let terms_of = |text: &str| -> Vec<u32> {
            Query::words_of(text, index)
                .words
                .iter()
                .filter_map(|word| word.term)
                .collect()
        };
        let verb_terms = [READING_VERBS, WRITING_VERBS, REMOVING_VERBS].map(terms_of);
        let mut profile = Self {
            look_up_terms: terms_of(LOOK_UP_WORDS),
            identifier_terms: terms_of(IDENTIFIER_WORDS),
            ..Self::default()
        };
        let mut numbers: HashMap<&str, usize> = HashMap::new();
        for (id, tool) in (0..).zip(index.catalog().tools()) {
            let name = server_name(tool, index);
            let server = *numbers.entry(name).or_insert_with(|| {
                profile.servers.push(Server {
                    name: name.to_owned(),
                    terms: terms_of(name),
                    tools: Vec::new(),
                });
                profile.servers.len() - 1
            });
            profile.servers[server].tools.push(id);
            profile.server_of.push(server);
            let [reads, writes, removes] = verb_terms.each_ref().map(|verbs| name_has_any(index, id, verbs));
            profile
                .is_discouraged
                .push(removes || is_destructive(tool) || is_deprecated(tool));
            profile.verbs.push(Verbs {
                reads,
                writes,
                removes,
            });
            for own in index.terms(id).iter().filter(|own| own.in_name()) {
                profile.named_with.entry(own.term).or_default().push(id);
            }
        }
        profile
    }

    pub(crate) fn tools_named_with(&self, term: u32) -> &[ToolId] {
        self.named_with.get(&term).map_or(&[], Vec::as_slice)
    }

    /// For each server, the highest of its tools' values.
    pub(crate) fn best_by_server(&self, values: &[f32]) -> Vec<f32> {
        let mut best = vec![0.0_f32; self.servers.len()];
        for (&server, &value) in self.server_of.iter().zip(values) {
            best[server] = best[server].max(value);
        }
        best
    }

    /// For each tool, its server's value.
    pub(crate) fn by_tool(&self, values: &[f32]) -> Vec<f32> {
        self.server_of.iter().map(|&server| values[server]).collect()
    }
}

/// The tool's server, or else a prefix such as `github` in `github-create_issue`, or else its own name.
fn server_name<'a>(tool: &'a Tool, index: &IndexSnapshot) -> &'a str {
    if let Some(server) = tool.server() {
        return server;
    }
    let name = split_server(tool.name()).1;
    let prefix = SEPARATORS
        .iter()
        .find_map(|&separator| name.split_once(separator));
    let prefix = prefix.map_or(name, |(prefix, _)| prefix);
    // `get_weather` and `get_invoice` have nothing in common.
    let words = Query::words_of(prefix, index);
    if words.words.first().is_none_or(|word| words.is_generic(word)) {
        name
    } else {
        prefix
    }
}

fn name_has_any(index: &IndexSnapshot, tool: ToolId, terms: &[u32]) -> bool {
    index
        .terms(tool)
        .iter()
        .any(|own| own.in_name() && terms.contains(&own.term))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tools_without_a_server_are_grouped_by_a_prefix_that_is_no_verb() {
        let groups = [
            &["git__status", "mcp__git__commit"][..],
            &["google_sheet-read_range", "google_sheet-add_row"],
            &["google_map-route"],
            &["Twelve Data: price", "Twelve Data: high/low"],
            &["browser_click", "browser_close"],
            &["get_weather"],
            &["get_invoice"],
            &["touch"],
        ];
        let index = IndexSnapshot::new(
            groups
                .concat()
                .into_iter()
                .map(|name| Tool::new(name, ""))
                .collect(),
        );
        let profile = CatalogProfile::new(&index);
        assert_eq!(profile.servers.len(), groups.len());
        for group in groups {
            let server = |name| profile.server_of[index.position(name).unwrap() as usize];
            assert!(
                group.iter().all(|name| server(name) == server(group[0])),
                "{group:?}"
            );
        }
    }
}
