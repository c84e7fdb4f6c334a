//! Goes through a history step by step, so that a model can be fitted to what routing would have seen.

use std::cell::RefCell;
use std::sync::Arc;

use hashbrown::HashMap;
use toolcue_bm25::internal::{Query, Scored};
use toolcue_cooccur::internal::{Episode, PastCall};
use toolcue_cooccur::{Call, Outcome, Transcript, Turn};

use super::facts::StepFacts;
use crate::snapshot::CatalogSnapshot;
use crate::snapshot::name_map::NameMap;
use crate::stats::episode::steps_of;
use crate::stats::tasks::TaskIndex;
use crate::{ToolId, fork};

/// One episode in this many is predicted with its task's other runs in the history, and the rest as new tasks.
pub(crate) const AS_REPEAT_ONE_IN: u64 = 4;

/// Sessions as they were before they were stored, by their keys. Only datasets have the text around the calls.
pub(crate) type Originals = HashMap<u64, Transcript>;

pub(crate) struct Replay<'a> {
    pub(crate) snapshot: &'a CatalogSnapshot,
    /// The history's tool names, by their numbers.
    pub(crate) names: &'a [String],
    pub(crate) history: &'a [Arc<Episode>],
    pub(crate) originals: Option<&'a Originals>,
    pub(crate) name_map: NameMap,
    pub(crate) tasks: TaskIndex,
    /// The latest request as it was read, since every step of a turn has the same.
    pub(crate) latest: RefCell<Option<(String, Query)>>,
}

impl<'a> Replay<'a> {
    pub(crate) fn new(
        snapshot: &'a CatalogSnapshot,
        names: &'a [String],
        history: &'a [Arc<Episode>],
    ) -> Self {
        let name_map = NameMap::new(snapshot.catalog(), names.iter().map(String::as_str));
        let tasks = TaskIndex::new(history, &snapshot.index, &name_map);
        Self {
            snapshot,
            names,
            history,
            originals: None,
            name_map,
            tasks,
            latest: RefCell::default(),
        }
    }

    /// Visits each step of an episode, with the session as it stood before that step.
    pub(crate) fn for_each_step(&self, episode: &Episode, mut visit: impl FnMut(&Transcript, &[PastCall])) {
        let mut so_far = Transcript::default();
        let original = self
            .originals
            .and_then(|all| all.get(&episode.session))
            .filter(|_| episode.part == 0);
        for (at, turn) in episode.turns.iter().enumerate() {
            let original = original.and_then(|session| session.turns.get(at));
            so_far.turns.push(Turn::new(&*turn.request));
            so_far.turns[at].before = original.map(|turn| turn.before.clone()).unwrap_or_default();
            for step in steps_of(turn) {
                visit(&so_far, step);
                for past in step {
                    let outcome = if past.failed { Outcome::Failed } else { Outcome::Ok };
                    let name = &self.names[past.tool as usize];
                    let same = original.and_then(|turn| turn.calls.get(so_far.turns[at].calls.len()));
                    let mut call = match same {
                        Some(same) if same.tool == *name => same.clone(),
                        _ => Call::new(name, outcome),
                    };
                    call.link = past.link;
                    so_far.turns[at].calls.push(call);
                }
            }
        }
    }

    /// Gives `measure` the facts of a past step, as if the catalog lacked the `removed` tools. The transcript `meant`
    /// is embedded, and all else is read from `so_far`. `None` if the embedding model fails.
    pub(crate) fn measure<T>(
        &self,
        (so_far, meant): (&Transcript, &Transcript),
        removed: &[ToolId],
        custom: &[Vec<Scored>],
        measure: impl FnOnce(StepFacts) -> T,
    ) -> Option<T> {
        fork::give_way();
        let (snapshot, index) = (self.snapshot, &self.snapshot.index);
        let request = so_far.turns.last().map_or("", |turn| &turn.request);
        let mut latest = self.latest.borrow_mut();
        latest.take_if(|(text, _)| text != request);
        let query = &latest
            .get_or_insert_with(|| (request.to_owned(), Query::new(request, index)))
            .1;
        let similarity = snapshot
            .embed(meant)
            .and_then(|requests| snapshot.similarity(&requests));
        if similarity.is_none() && snapshot.embeddings().is_some() {
            return None;
        }
        let mut text = index.scores(query);
        for &tool in removed {
            text[tool as usize] = 0.0;
        }
        Some(measure(StepFacts {
            index,
            profile: snapshot.profile(),
            similarity: similarity.as_ref(),
            name_map: &self.name_map,
            transcript: so_far,
            query,
            text: &text,
            custom,
            admits: &|tool| !removed.contains(&tool),
        }))
    }
}
