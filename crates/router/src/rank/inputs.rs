//! All that `auto` ranks one step by. Routing and fitting both build it here, so they see the same.

use toolcue_bm25::internal::{IndexSnapshot, Query, Scored};
use toolcue_cooccur::Transcript;
use toolcue_cooccur::internal::NameId;

use super::transitions::Transitions;
use crate::auto::context::SessionContext;
use crate::auto::dialogue::Dialogue;
use crate::auto::stats::knn::Neighbour;
use crate::auto::stats::{LeaveOutView, WordHistory};
use crate::embeddings::past::{MeaningNeighbour, PastRequests};
use crate::embeddings::similarity::Similarity;
use crate::snapshot::name_map::{NameMap, ToolId};
use crate::snapshot::profile::CatalogProfile;

/// One step of one session, against one catalog.
#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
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

pub(crate) struct RankInputs<'a> {
    pub(crate) step: Step<'a>,
    pub(crate) context: SessionContext,
    pub(crate) dialogue: Dialogue,
    /// The history, apart from the session that is being predicted.
    pub(crate) stats: &'a LeaveOutView<'a>,
    pub(crate) open_words: Vec<WordHistory<'a>>,
    /// The most similar past requests, the nearest first.
    pub(crate) neighbours: Vec<Neighbour<'a>>,
    /// The same by their embeddings.
    pub(crate) meaning_neighbours: Vec<MeaningNeighbour>,
    /// Each tool's share of what followed the last step.
    pub(crate) follows: Vec<Scored>,
    /// The number of times that those shares rest on.
    pub(crate) follows_seen: f32,
}

impl<'a> RankInputs<'a> {
    /// `transitions` are those of the whole history, and `name_id` looks a name up in the history.
    pub(crate) fn new(
        step: Step<'a>,
        stats: &'a LeaveOutView<'a>,
        transitions: &Transitions,
        past: Option<&PastRequests>,
        name_id: impl Fn(&str) -> Option<NameId>,
    ) -> Self {
        let context = SessionContext::new(step.transcript, step.query, step.index, step.name_map, name_id);
        let open_words = stats.open_words(&context);
        let neighbours = stats.neighbours(&context, &open_words);
        let mut transitions = transitions.without_left_out(stats, step.name_map);
        if transitions.has_large_counts() {
            transitions.to_mut().damp();
        }
        let meaning_neighbours = match (past, step.similarity) {
            (Some(past), Some(similarity)) => past.nearest(similarity, stats, step.index),
            _ => Vec::new(),
        };
        Self {
            step,
            context,
            dialogue: Dialogue::new(step.transcript, step.index),
            meaning_neighbours,
            stats,
            open_words,
            neighbours,
            follows: transitions.shares(),
            follows_seen: transitions.seen(),
        }
    }

    pub(crate) fn admits(&self, tool: ToolId) -> bool {
        (self.step.admits)(tool)
    }
}
