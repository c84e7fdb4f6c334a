//! What a router knows of its catalog and its history, and how that keeps up with both.

use std::ops::Deref;
use std::sync::Arc;

use toolcue_cooccur::CoOccurrenceTracker;
use toolcue_cooccur::internal::{History, history};

use super::models::Models;
use crate::snapshot::CatalogSnapshot;
use crate::snapshot::name_map::{NameMap, names_from};
use crate::stats::HistoryStats;
use crate::stats::episode::EpisodeStats;
use crate::stats::tasks::{Run, TaskIndex};

/// How much of the history a route reads. Each part is built when it is first needed, and then kept up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Needs {
    /// Only which tool each name stands for, as for a fixed blend.
    Names,
    Stats,
    Tasks,
}

pub(crate) struct State {
    pub(crate) snapshot: Arc<CatalogSnapshot>,
    pub(crate) name_map: NameMap,
    pub(crate) stats: Option<HistoryStats>,
    pub(crate) tasks: Option<TaskIndex>,
    /// The history's epoch and version that the rest reflects.
    seen: Option<(u64, u64)>,
}

impl State {
    pub(crate) fn new(snapshot: Arc<CatalogSnapshot>) -> Self {
        let name_map = NameMap::new(snapshot.catalog(), [].into_iter());
        Self {
            snapshot,
            name_map,
            stats: None,
            tasks: None,
            seen: None,
        }
    }

    /// Locks the history for reading. `None` if it was rewritten since this state caught up, as by a
    /// forget. It is then passed over for one step.
    pub(crate) fn history<'a>(
        &self,
        tracker: &'a CoOccurrenceTracker,
    ) -> Option<impl Deref<Target = History> + use<'a>> {
        let history = history(tracker);
        self.has_names_of(&history).then_some(history)
    }

    pub(crate) fn is_current(&self, history: &History, needs: Needs) -> bool {
        let has_all_calls = self.seen == Some((history.epoch(), history.version()));
        let has_needed_part = match needs {
            Needs::Names => true,
            Needs::Stats => has_all_calls && self.stats.is_some(),
            Needs::Tasks => has_all_calls && self.tasks.is_some(),
        };
        has_needed_part && self.has_names_of(history) && self.name_map.len() == history.name_count()
    }

    pub(crate) fn catch_up(&mut self, tracker: &CoOccurrenceTracker, needs: Needs, models: &Models) {
        let history = history(tracker);
        let changes = match self.seen {
            Some((_, version)) if self.has_names_of(&history) => history.changed_since(version),
            _ => {
                self.name_map = NameMap::new(self.snapshot.catalog(), [].into_iter());
                None
            }
        };
        if changes.is_none() {
            (self.stats, self.tasks) = (None, None);
        }
        self.name_map
            .extend(self.snapshot.catalog(), names_from(&history, self.name_map.len()));
        self.seen = Some((history.epoch(), history.version()));
        let builds_stats = needs == Needs::Stats && self.stats.is_none();
        let builds_tasks = needs == Needs::Tasks && self.tasks.is_none();
        let episode_count = history.episodes().len();
        let episodes: Vec<_> = if builds_stats || builds_tasks {
            history.episodes().collect()
        } else {
            Vec::new()
        };
        // The lock is dropped before the slow part, so that recording goes on meanwhile.
        drop(history);

        let (index, name_map) = (&self.snapshot.index, &self.name_map);
        for (key, episode) in changes.into_iter().flatten() {
            if let Some(stats) = &mut self.stats {
                stats.set(
                    key,
                    episode
                        .as_ref()
                        .map(|episode| EpisodeStats::new(episode, index, name_map)),
                );
            }
            if let Some(tasks) = &mut self.tasks {
                tasks.set(
                    key,
                    episode
                        .as_ref()
                        .and_then(|episode| Run::new(episode, index, name_map)),
                );
            }
            models.note_change(key, episode_count);
        }
        if builds_stats {
            self.stats = Some(HistoryStats::new(&episodes, index, name_map));
            models.next_call.mark_due();
        }
        if builds_tasks {
            self.tasks = Some(TaskIndex::new(&episodes, index, name_map));
            models.forecast.mark_due();
        }
    }

    /// Returns the old snapshot, so that it can be dropped outside the lock.
    pub(crate) fn replace_snapshot(
        &mut self,
        snapshot: CatalogSnapshot,
        history: &History,
    ) -> Arc<CatalogSnapshot> {
        let name_map = NameMap::new(snapshot.catalog(), names_from(history, 0));
        if !name_map.pools_like(&self.name_map) {
            self.stats = None;
        }
        // A task with no words is known by its tools in the catalog.
        self.tasks = None;
        self.name_map = name_map;
        std::mem::replace(&mut self.snapshot, Arc::new(snapshot))
    }

    /// Whether the history's numbers for names are the ones that are mapped here.
    fn has_names_of(&self, history: &History) -> bool {
        self.seen.is_some_and(|(epoch, _)| epoch == history.epoch())
    }
}
