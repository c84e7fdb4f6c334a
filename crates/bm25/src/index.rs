use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use toolcue_catalog::{Catalog, Tool};

use crate::query::Query;
use crate::select::top;
use crate::snapshot::IndexSnapshot;

/// A searchable catalog. Tools can be added, replaced and removed while other threads search.
#[derive(Debug)]
pub struct Index {
    current: ArcSwap<IndexSnapshot>,
    editing: Mutex<()>,
}

/// A tool that a search found.
#[derive(Debug, Clone)]
pub struct Match {
    tool: Tool,
    score: f32,
    words: Vec<String>,
}

impl Index {
    /// Indexes a catalog.
    pub fn new(catalog: Catalog) -> Self {
        Self {
            current: ArcSwap::from_pointee(IndexSnapshot::new(catalog)),
            editing: Mutex::new(()),
        }
    }

    /// The `k` tools that match best. Ties go by name.
    pub fn search(&self, request: &str, k: usize) -> Vec<Match> {
        let index = self.current.load();
        let query = Query::new(request, &index);
        let found = top(&index.scores(&query), k, |_| true)
            .into_iter()
            .map(|(at, score)| Match {
                tool: index.catalog().tools()[at as usize].clone(),
                score,
                words: index
                    .matches(&query, at)
                    .map(|(word, _)| query.spelling(word).to_owned())
                    .collect(),
            });
        found.collect()
    }

    /// Adds a tool, and returns the one of the same name that it replaces.
    pub fn insert(&self, tool: Tool) -> Option<Tool> {
        self.edit(|catalog| catalog.insert(tool))
    }

    /// Removes the tool of this name.
    pub fn remove(&self, name: &str) -> Option<Tool> {
        self.edit(|catalog| catalog.remove(name))
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Catalog) -> T) -> T {
        let _editing = self.editing.lock();
        let index = self.current.load();
        let mut catalog = index.catalog().clone();
        let result = change(&mut catalog);
        self.current.store(Arc::new(index.for_catalog(catalog)));
        result
    }
}

impl Match {
    /// The tool.
    pub fn tool(&self) -> &Tool {
        &self.tool
    }

    /// Its BM25F score, which is comparable within one search only.
    pub fn score(&self) -> f32 {
        self.score
    }

    /// The words of the request that it matched.
    pub fn words(&self) -> &[String] {
        &self.words
    }
}
