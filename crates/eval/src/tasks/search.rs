//! The allowed tools with their tokens, and the search that the scripted model makes.

use hashbrown::{HashMap, HashSet};
use toolcue::Catalog;

/// A search lists at least this many tools.
const FINDS: usize = 5;

/// A tool's place among the allowed ones, which are sorted by name.
pub(super) type ToolNumber = usize;

#[derive(Default)]
pub(super) struct ToolTable {
    catalog: Catalog,
    names: Vec<String>,
    tokens: Vec<usize>,
    words: Vec<HashSet<String>>,
    numbers: HashMap<String, ToolNumber>,
}

impl ToolTable {
    pub(super) fn new(catalog: Catalog, allowed: Vec<(String, usize)>) -> Self {
        let (names, tokens): (Vec<String>, _) = allowed.into_iter().unzip();
        let words = names.iter().map(|name| words_of(name)).collect();
        Self {
            catalog,
            numbers: names.iter().cloned().zip(0..).collect(),
            names,
            tokens,
            words,
        }
    }

    /// `None` for a name that is unknown or not allowed.
    pub(super) fn number(&self, name: &str) -> Option<ToolNumber> {
        self.numbers.get(self.catalog.resolve(name)?.name()).copied()
    }

    pub(super) fn all(&self) -> Vec<ToolNumber> {
        (0..self.names.len()).collect()
    }

    pub(super) fn names(&self, tools: &[ToolNumber]) -> Vec<&str> {
        tools.iter().map(|&tool| self.names[tool].as_str()).collect()
    }

    pub(super) fn tokens_of(&self, tools: &[ToolNumber]) -> usize {
        tools.iter().map(|&tool| self.tokens[tool]).sum()
    }

    pub(super) fn extend_distinct(
        &self,
        list: &mut Vec<ToolNumber>,
        more: impl IntoIterator<Item = ToolNumber>,
    ) {
        let mut seen: HashSet<ToolNumber> = list.iter().copied().collect();
        list.extend(more.into_iter().filter(|&tool| seen.insert(tool)));
    }

    /// The wanted tools, then those whose names are most like the first one's, by the Jaccard index.
    pub(super) fn search(&self, wanted: &[ToolNumber]) -> Vec<ToolNumber> {
        let Some(&first) = wanted.first() else {
            return Vec::new();
        };
        let jaccard = |words: &HashSet<String>| {
            let shared = words.intersection(&self.words[first]).count();
            shared as f64 / (words.len() + self.words[first].len() - shared).max(1) as f64
        };
        let similarity: Vec<f64> = self.words.iter().map(jaccard).collect();
        let mut others = self.all();
        others.sort_by(|&a, &b| similarity[b].total_cmp(&similarity[a]));
        let mut found = wanted.to_vec();
        self.extend_distinct(&mut found, others.into_iter().take(FINDS));
        found.truncate(FINDS.max(wanted.len()));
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
