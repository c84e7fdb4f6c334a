//! The episodes in the window, and a journal of which ones changed.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use hashbrown::HashMap;

use crate::model::episode::Episode;
use crate::model::time::Micros;

const JOURNAL_LEN: usize = 8192;

/// A session, and which part of it.
pub(crate) type EpisodeId = (u64, u32);

/// Orders episodes, oldest first: the time of the last event, then the id.
pub(crate) type Rank = (Micros, EpisodeId);

/// An episode's new value with the time of its last event, or `None` if it has left the window.
pub(crate) type Change = (EpisodeId, Option<(Micros, Arc<Episode>)>);

#[derive(Default)]
pub(super) struct Recent {
    episodes: BTreeMap<Rank, Arc<Episode>>,
    times: HashMap<EpisodeId, Micros>,
    journal: VecDeque<(u64, EpisodeId)>,
    /// The journal has every change after this version.
    journal_start: u64,
}

impl Recent {
    pub(super) fn apply(&mut self, changes: Vec<Change>, version: u64) {
        for (id, value) in changes {
            if let Some(at) = self.times.remove(&id) {
                self.episodes.remove(&(at, id));
            }
            if let Some((at, episode)) = value {
                self.times.insert(id, at);
                self.episodes.insert((at, id), episode);
            }
            if self.journal.len() == JOURNAL_LEN
                && let Some((dropped, _)) = self.journal.pop_front()
            {
                self.journal_start = dropped;
            }
            self.journal.push_back((version, id));
        }
    }

    pub(super) fn restart_journal(&mut self, version: u64) {
        self.journal.clear();
        self.journal_start = version;
    }

    pub(super) fn episodes(&self) -> impl DoubleEndedIterator<Item = &Arc<Episode>> + ExactSizeIterator {
        self.episodes.values()
    }

    pub(super) fn changed_since(&self, version: u64) -> Option<Vec<(EpisodeId, Option<Arc<Episode>>)>> {
        if version < self.journal_start {
            return None;
        }
        let newer = self
            .journal
            .iter()
            .rev()
            .take_while(|(changed, _)| *changed > version);
        let mut ids: Vec<EpisodeId> = newer.map(|&(_, id)| id).collect();
        ids.sort_unstable();
        ids.dedup();
        let present = |id| self.episodes.get(&(*self.times.get(&id)?, id)).cloned();
        Some(ids.into_iter().map(|id| (id, present(id))).collect())
    }
}
