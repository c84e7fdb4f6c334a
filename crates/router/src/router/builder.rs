use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use toolcue_catalog::{Catalog, O200k, TokenCounter};
use toolcue_cooccur::CoOccurrenceTracker;

use crate::engine::Engine;
use crate::snapshot::CatalogSnapshot;
use crate::{Embedder, Error, Router, Signal, Weight};

/// Sets up a [`Router`].
#[must_use]
pub struct RouterBuilder {
    catalog: Catalog,
    history: Option<HistorySource>,
    weight: Option<Weight>,
    signals: Vec<Box<dyn Signal>>,
    embedder: Option<Arc<dyn Embedder>>,
    counter: Arc<dyn TokenCounter>,
}

enum HistorySource {
    Folder(PathBuf),
    Tracker(CoOccurrenceTracker),
}

impl RouterBuilder {
    pub(crate) fn new(catalog: Catalog) -> Self {
        let counter = Arc::new(O200k::new());
        Self {
            catalog,
            history: None,
            weight: None,
            signals: Vec::new(),
            embedder: None,
            counter,
        }
    }

    /// Keeps history in this folder, which is made on the first write. By default it is kept in memory.
    pub fn store(mut self, folder: impl Into<PathBuf>) -> Self {
        self.history = Some(HistorySource::Folder(folder.into()));
        self
    }

    /// Keeps history in this tracker instead, for its further settings or to share it between routers.
    pub fn tracker(mut self, tracker: CoOccurrenceTracker) -> Self {
        self.history = Some(HistorySource::Tracker(tracker));
        self
    }

    /// How history is blended with text. The default is 0, text alone, or with signals or embeddings
    /// [`Weight::Auto`].
    pub fn co_occurrence_weight(mut self, weight: Weight) -> Self {
        self.weight = Some(weight);
        self
    }

    /// Adds a signal for [`Weight::Auto`] to weigh.
    pub fn signal(mut self, signal: impl Signal) -> Self {
        self.signals.push(Box::new(signal));
        self
    }

    /// Also goes by what requests and tools mean, in [`Weight::Auto`] and in working sets.
    ///
    /// If the model fails while the router is built, that is an error. Later it is logged, and the step is
    /// routed by words alone.
    pub fn embeddings(mut self, embedder: Arc<dyn Embedder>) -> Self {
        self.embedder = Some(embedder);
        self
    }

    /// Counts tokens with this instead of the o200k tokenizer.
    pub fn token_counter(mut self, counter: impl TokenCounter + 'static) -> Self {
        self.counter = Arc::new(counter);
        self
    }

    /// Indexes the catalog, opens the store, and for [`Weight::Auto`] loads or fits the weights.
    pub fn build(self) -> Result<Router, Error> {
        let for_auto = [
            ("signals", !self.signals.is_empty()),
            ("embeddings", self.embedder.is_some()),
        ];
        let for_auto = for_auto.into_iter().find(|&(_, is_set)| is_set);
        let weight = self.weight.or(for_auto.map(|_| Weight::Auto)).unwrap_or_default();
        if let Some((key, _)) = for_auto.filter(|_| weight != Weight::Auto) {
            return Err(Error::setting(
                key,
                format!("only the auto weight uses {key}; leave the weight out"),
            ));
        }
        let tracker = match self.history {
            Some(HistorySource::Folder(folder)) => CoOccurrenceTracker::open(folder)?,
            Some(HistorySource::Tracker(tracker)) => tracker,
            None => CoOccurrenceTracker::new(),
        };
        let mut snapshot = CatalogSnapshot::new(self.catalog, self.counter);
        if let Some(embedder) = self.embedder {
            snapshot = snapshot.with_embedder(embedder)?;
        }
        let engine = Engine::new(Arc::new(snapshot), tracker, weight, self.signals.into());
        // An adapter's router starts with no tools, and there is nothing to fit the weights to.
        if !engine.snapshot().catalog().is_empty() {
            engine.refit();
        }
        Ok(Router(Arc::new(engine)))
    }
}

impl fmt::Debug for RouterBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RouterBuilder")
            .field("tools", &self.catalog.len())
            .field("weight", &self.weight)
            .finish()
    }
}
