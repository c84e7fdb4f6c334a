//! All that `auto` ranks one step by. Routing and fitting both build it here, so they see the same.

use toolcue_bm25::internal::Scored;
use toolcue_cooccur::internal::NameId;

use crate::ToolId;
use crate::model::dialogue::Dialogue;
use crate::model::facts::StepFacts;
use crate::stats::context::SessionContext;
use crate::stats::knn::Neighbour;
use crate::stats::past_requests::{MeaningNeighbour, PastRequests};
use crate::stats::transitions::Transitions;
use crate::stats::{LeaveOutView, WordHistory};

pub(crate) struct RankInputs<'a> {
    pub(crate) step: StepFacts<'a>,
    pub(crate) context: SessionContext,
    pub(crate) dialogue: Dialogue,
    /// The history, apart from the session that is being predicted.
    pub(crate) stats: &'a LeaveOutView<'a>,
    pub(crate) open_words: Vec<WordHistory<'a>>,
    /// The most similar past requests, the nearest first.
    pub(crate) neighbours: Vec<Neighbour<'a>>,
    /// The most similar past requests by their embeddings, the nearest first.
    pub(crate) meaning_neighbours: Vec<MeaningNeighbour>,
    /// Each tool's share of what followed the last step.
    pub(crate) follows: Vec<Scored>,
    /// How many observed transitions the shares in `follows` rest on.
    pub(crate) follows_seen: f32,
}

impl<'a> RankInputs<'a> {
    /// `transitions` are those of the whole history, and `name_id` looks a name up in the history.
    pub(crate) fn new(
        step: StepFacts<'a>,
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
