//! A snapshot's part in embeddings: its tools' vectors.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use toolcue_catalog::Catalog;

use super::CatalogSnapshot;
use crate::embeddings::similarity::{RequestVectors, Similarity};
use crate::embeddings::{Embeddings, ToolVectors};
use crate::{Embedder, Error, Transcript};

pub(super) struct CatalogVectors {
    embeddings: Arc<Embeddings>,
    /// Empty if the model failed when the catalog was edited. Each route then tries again.
    tools: ArcSwapOption<ToolVectors>,
}

impl CatalogVectors {
    pub(super) fn for_catalog(&self, catalog: &Catalog) -> Self {
        let embeddings = Arc::clone(&self.embeddings);
        let tools = embeddings.or_warn(embeddings.of_tools(catalog, self.tools.load_full().as_deref()));
        Self {
            embeddings,
            tools: ArcSwapOption::from_pointee(tools),
        }
    }
}

impl CatalogSnapshot {
    pub(crate) fn with_embedder(mut self, embedder: Arc<dyn Embedder>) -> Result<Self, Error> {
        let embeddings = Arc::new(Embeddings::new(embedder));
        let tools = ArcSwapOption::from_pointee(embeddings.of_tools(self.catalog(), None)?);
        self.vectors = Some(CatalogVectors { embeddings, tools });
        Ok(self)
    }

    pub(crate) fn embeddings(&self) -> Option<&Embeddings> {
        Some(&self.vectors.as_ref()?.embeddings)
    }

    /// This calls the model, so hold no lock. `None` if there is no model, or it fails.
    pub(crate) fn embed(&self, transcript: &Transcript) -> Option<RequestVectors> {
        let CatalogVectors { embeddings, tools } = self.vectors.as_ref()?;
        if tools.load().is_none() {
            let embedded = embeddings.or_warn(embeddings.of_tools(self.catalog(), None))?;
            tools.store(Some(Arc::new(embedded)));
        }
        embeddings.or_warn(RequestVectors::new(transcript, embeddings))
    }

    /// `None` if the tools have no vectors.
    pub(crate) fn similarity(&self, requests: &RequestVectors) -> Option<Similarity> {
        let tools = self.vectors.as_ref()?.tools.load_full()?;
        Some(Similarity::new(requests, tools))
    }
}
