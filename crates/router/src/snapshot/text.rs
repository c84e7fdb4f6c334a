//! How well the tools' words match a request. Every list starts from this.

use std::sync::Arc;

use toolcue_bm25::internal::Query;
use toolcue_cooccur::Transcript;

use super::CatalogSnapshot;
use crate::limits::compiled::{CompiledFilter, Costs};
use crate::{Error, Limits};

/// One request, read against one version of the catalog under one set of filters.
pub(crate) struct RequestMatch {
    pub(crate) snapshot: Arc<CatalogSnapshot>,
    pub(crate) filter: Arc<CompiledFilter>,
    pub(crate) query: Query,
    /// Whether the request has words, and no call has been made for it yet.
    pub(crate) is_new_request: bool,
}

impl RequestMatch {
    pub(crate) fn new(
        snapshot: Arc<CatalogSnapshot>,
        transcript: &Transcript,
        limits: &Limits,
    ) -> Result<Self, Error> {
        let turn = transcript.turns.last();
        let query = Query::new(turn.map_or("", |turn| &turn.request), &snapshot.index);
        Ok(Self {
            is_new_request: !query.words.is_empty() && turn.is_some_and(|turn| turn.calls.is_empty()),
            filter: snapshot.filter(limits)?,
            snapshot,
            query,
        })
    }

    /// Every tool's BM25 score, or zero if the filters do not allow it.
    pub(crate) fn scores(&self) -> Vec<f32> {
        let mut scores = self.snapshot.index.scores(&self.query);
        if self.filter.filters() {
            for (tool, score) in (0..).zip(&mut scores) {
                if !self.filter.admits(tool) {
                    *score = 0.0;
                }
            }
        }
        scores
    }

    pub(crate) fn costs(&self) -> &Costs {
        self.snapshot.costs(&self.filter)
    }
}
