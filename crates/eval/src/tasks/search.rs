//! The allowed tools with their sizes, and the search of a host that has no router.

use std::sync::OnceLock;

use hashbrown::{HashMap, HashSet};
use toolcue::{Catalog, Provider};

use super::bill::Block;

/// A search lists this many tools.
const FINDS: usize = 5;

/// A tool's place among the allowed ones, which are sorted by name.
pub(super) type ToolNumber = usize;

pub(super) struct ToolTable {
    catalog: Catalog,
    names: Vec<String>,
    pub(super) blocks: Vec<Block>,
    words: Vec<HashSet<String>>,
    numbers: HashMap<String, ToolNumber>,
    /// What a search for each tool finds, once it has been made.
    finds: Vec<OnceLock<Vec<ToolNumber>>>,
}

impl ToolTable {
    pub(super) fn new(catalog: Catalog, names: Vec<String>, provider: Provider) -> Self {
        let tools = names.iter().filter_map(|name| catalog.get(name));
        let blocks = tools
            .map(|tool| Block::of(&tool.definition_for(provider).to_string()))
            .collect();
        let words = names.iter().map(|name| words_of(name)).collect();
        Self {
            catalog,
            numbers: names.iter().cloned().zip(0..).collect(),
            finds: vec![OnceLock::new(); names.len()],
            names,
            blocks,
            words,
        }
    }

    /// `None` for a name that is unknown or not allowed.
    pub(super) fn number(&self, name: &str) -> Option<ToolNumber> {
        let by_other_name = || self.numbers.get(self.catalog.resolve(name)?.name());
        self.numbers.get(name).or_else(by_other_name).copied()
    }

    pub(super) fn name(&self, tool: ToolNumber) -> &str {
        &self.names[tool]
    }

    pub(super) fn extend_distinct(
        &self,
        list: &mut Vec<ToolNumber>,
        more: impl IntoIterator<Item = ToolNumber>,
    ) {
        let mut seen: HashSet<ToolNumber> = list.iter().copied().collect();
        list.extend(more.into_iter().filter(|&tool| seen.insert(tool)));
    }

    pub(super) fn search(&self, tool: ToolNumber) -> &[ToolNumber] {
        self.finds[tool].get_or_init(|| self.most_like(tool))
    }

    /// The wanted tool, then those whose names are most like its own, by the Jaccard index.
    fn most_like(&self, first: ToolNumber) -> Vec<ToolNumber> {
        let jaccard = |words: &HashSet<String>| {
            let shared = words.intersection(&self.words[first]).count();
            shared as f64 / (words.len() + self.words[first].len() - shared).max(1) as f64
        };
        let similarity: Vec<f64> = self.words.iter().map(jaccard).collect();
        let mut others = Vec::from_iter(0..self.names.len());
        others.sort_by(|&a, &b| similarity[b].total_cmp(&similarity[a]));
        let mut found = vec![first];
        self.extend_distinct(&mut found, others.into_iter().take(FINDS));
        found.truncate(FINDS);
        found
    }
}

/// Runs of letters, split again where a capital follows a small letter.
fn words_of(name: &str) -> HashSet<String> {
    let words = name.as_bytes().chunk_by(|a, b| {
        a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    });
    words
        .filter(|word| word[0].is_ascii_alphabetic())
        .map(|word| String::from_utf8_lossy(word).to_lowercase())
        .collect()
}
