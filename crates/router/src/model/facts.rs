//! What a model is told of the step that it predicts.

use toolcue_bm25::internal::{IndexSnapshot, Query, Scored};
use toolcue_cooccur::Transcript;

use crate::ToolId;
use crate::embeddings::similarity::Similarity;
use crate::snapshot::name_map::NameMap;
use crate::snapshot::profile::CatalogProfile;

/// One step of one session, against one catalog. Routing and fitting both give a model this.
#[derive(Clone, Copy)]
pub(crate) struct StepFacts<'a> {
    pub(crate) index: &'a IndexSnapshot,
    pub(crate) profile: &'a CatalogProfile,
    pub(crate) name_map: &'a NameMap,
    pub(crate) transcript: &'a Transcript,
    /// The current request.
    pub(crate) query: &'a Query,
    /// Every tool's BM25 score for it.
    pub(crate) text: &'a [f32],
    /// How near each tool is in meaning, if there are embeddings.
    pub(crate) similarity: Option<&'a Similarity>,
    /// The scores of the user's own signals.
    pub(crate) custom: &'a [Vec<Scored>],
    pub(crate) admits: &'a dyn Fn(ToolId) -> bool,
}
