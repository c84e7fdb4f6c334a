//! What requests and tools mean, by an embedding model of the user's choice.
//!
//! Nothing here runs with a lock of the router held, since an [`Embedder`] may be slow or the user's own.

mod disk;
mod embedder;
mod saved;
pub(crate) mod similarity;
pub(crate) mod texts;
mod vector;

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use lru::LruCache;
use parking_lot::Mutex;
use toolcue_catalog::Catalog;
use xxhash_rust::xxh3::xxh3_128;

pub use self::embedder::{EmbedResult, Embedder};
pub(crate) use self::saved::SavedVectors;
pub(crate) use self::vector::Vector;
use crate::{Error, fork};

/// Room for the history's requests that a fit reads, beside those of the conversations that are going on.
const KEPT_VECTORS: NonZeroUsize = NonZeroUsize::new(40_000).unwrap();
/// Hosted models limit the texts of one call, commonly to 96 or more.
const MAX_TEXTS_OF_CALL: usize = 96;

/// A hash of a text, by which its vector is found again.
type TextKey = u128;

/// An embedder, and the vectors that it has given lately.
pub(crate) struct Embeddings {
    embedder: Arc<dyn Embedder>,
    recent: Mutex<LruCache<TextKey, Vector>>,
    /// The length of its vectors.
    dimensions: OnceLock<usize>,
    is_failing: AtomicBool,
    /// What was last logged, for a binding that has its own way to warn.
    warning: Mutex<Option<String>>,
}

/// A vector for each tool of one catalog, in its order.
pub(crate) struct ToolVectors {
    keys: Vec<TextKey>,
    pub(crate) vectors: Vec<Vector>,
}

impl Embeddings {
    pub(crate) fn new(embedder: Arc<dyn Embedder>) -> Self {
        Self {
            embedder,
            recent: Mutex::new(LruCache::sparse(KEPT_VECTORS)),
            dimensions: OnceLock::new(),
            is_failing: false.into(),
            warning: Mutex::default(),
        }
    }

    pub(crate) fn cache_key(&self) -> Option<&str> {
        self.embedder.cache_key()
    }

    /// Embeds only the tools that are neither `known` nor on disk.
    pub(crate) fn of_tools(
        &self,
        catalog: &Catalog,
        known: Option<&ToolVectors>,
    ) -> Result<ToolVectors, Error> {
        let texts: Vec<String> = catalog.tools().iter().map(texts::of_tool).collect();
        let known = known
            .iter()
            .flat_map(|known| known.keys.iter().zip(&known.vectors));
        let known: HashMap<_, _> = known.collect();
        let folder = self.cache_key().and_then(disk::Folder::of_model);
        let find = |key| {
            known
                .get(&key)
                .map(|&vector| vector.clone())
                .or_else(|| folder.as_ref()?.read(key))
        };
        let keep = |key, vector: &Vector| {
            if let Some(folder) = &folder {
                folder.write(key, vector);
            }
        };
        Ok(ToolVectors {
            vectors: self.found_or_embedded(&texts, find, keep)?,
            keys: texts.iter().map(|text| key_of(text)).collect(),
        })
    }

    /// Embeds only the texts that were not seen lately. Requests are private, so none goes to the tools' cache.
    pub(crate) fn of_requests(&self, texts: &[impl AsRef<str>]) -> Result<Vec<Vector>, Error> {
        let find = |key| self.recent.lock().get(&key).cloned();
        self.found_or_embedded(texts, find, |key, vector| self.remember(key, vector.clone()))
    }

    /// Embeds these requests in few calls, ahead of the steps that need them.
    pub(crate) fn prepare<'a>(&self, requests: impl IntoIterator<Item = &'a str>) -> Result<(), Error> {
        let texts: Vec<String> = requests.into_iter().flat_map(texts::of_request).collect();
        self.of_requests(&texts).map(drop)
    }

    /// For work that goes on without embeddings. Logs the first of a run of failures.
    pub(crate) fn or_warn<T>(&self, outcome: Result<T, Error>) -> Option<T> {
        if let Err(error) = &outcome
            && !self.is_failing.swap(true, Relaxed)
        {
            let warning = format!("toolcue goes on with words alone, because {error}");
            log::warn!(target: "toolcue", "{warning}");
            *self.warning.lock() = Some(warning);
        }
        outcome.ok()
    }

    pub(crate) fn take_warning(&self) -> Option<String> {
        self.warning.lock().take()
    }

    fn remember(&self, key: TextKey, vector: Vector) {
        self.recent.lock().put(key, vector);
    }

    fn found_or_embedded(
        &self,
        texts: &[impl AsRef<str>],
        find: impl Fn(TextKey) -> Option<Vector>,
        keep: impl Fn(TextKey, &Vector),
    ) -> Result<Vec<Vector>, Error> {
        let keys: Vec<TextKey> = texts.iter().map(|text| key_of(text.as_ref())).collect();
        let (mut vectors, mut missing) = (HashMap::new(), Vec::new());
        for (&key, text) in keys.iter().zip(texts) {
            if !vectors.contains_key(&key) {
                let found = find(key).filter(|found| self.has_dimensions(found.len()));
                if found.is_none() {
                    missing.push(text.as_ref());
                }
                vectors.insert(key, found);
            }
        }
        for texts in missing.chunks(MAX_TEXTS_OF_CALL) {
            fork::give_way();
            for (text, vector) in texts.iter().zip(self.embed(texts)?) {
                keep(key_of(text), &vector);
                vectors.insert(key_of(text), Some(vector));
            }
        }
        Ok(keys.iter().filter_map(|key| vectors[key].clone()).collect())
    }

    /// The one call of the embedder, whose answer is checked.
    fn embed(&self, texts: &[&str]) -> Result<Vec<Vector>, Error> {
        let vectors = self.embedder.embed(texts).map_err(Error::embeddings)?;
        if vectors.len() != texts.len() {
            let (vectors, texts) = (vectors.len(), texts.len());
            return Err(Error::embeddings(format!(
                "it gave {vectors} vectors for {texts} texts"
            )));
        }
        if vectors
            .iter()
            .any(|values| values.is_empty() || !values.iter().all(|value| value.is_finite()))
        {
            return Err(Error::embeddings(
                "it gave a vector that is empty, or holds something other than numbers",
            ));
        }
        if !vectors.iter().all(|values| self.has_dimensions(values.len())) {
            return Err(Error::embeddings(
                "its vectors differ in length, or from those under its cache key",
            ));
        }
        self.is_failing.store(false, Relaxed);
        Ok(vectors.iter().map(|values| Vector::new(values)).collect())
    }

    fn has_dimensions(&self, length: usize) -> bool {
        *self.dimensions.get_or_init(|| length) == length
    }
}

fn key_of(text: &str) -> TextKey {
    xxh3_128(text.as_bytes())
}
