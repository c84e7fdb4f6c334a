//! How much of the window each source holds, so that no loop or repeated job can crowd out the rest.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::bounds::Bounds;
use super::draft::Draft;
use crate::history::recent::{EpisodeId, Rank};
use crate::model::time::Micros;

const BEFORE_ALL: Rank = (Micros::MIN, (0, 0));

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Source {
    /// The episodes that called one set of tools, by that set's hash. Requests are ignored, because those of a
    /// repeated job often differ in a number or a name.
    Task(u64),
    /// The episodes of one session after its first. Most sessions have none, and so cost nothing here.
    Session(u64),
}

impl Source {
    pub(super) fn of((session, part): EpisodeId, draft: &Draft) -> impl Iterator<Item = Self> + use<> {
        let mut tools: Vec<[u8; 4]> = draft.tools().map(u32::to_le_bytes).collect();
        tools.sort_unstable();
        tools.dedup();
        let task = Self::Task(xxh3_64(tools.as_flattened()));
        std::iter::once(task).chain((part > 0).then_some(Self::Session(session)))
    }
}

#[derive(Default)]
pub(super) struct Quotas {
    episodes: BTreeSet<(Source, Rank)>,
    items: HashMap<Source, usize>,
}

impl Quotas {
    pub(super) fn add(&mut self, rank: Rank, draft: &Draft) {
        for source in Source::of(rank.1, draft) {
            self.episodes.insert((source, rank));
            *self.items.entry(source).or_default() += draft.items.len();
        }
    }

    pub(super) fn remove(&mut self, rank: Rank, draft: &Draft) {
        for source in Source::of(rank.1, draft) {
            self.episodes.remove(&(source, rank));
            let items = self.items.entry(source).or_default();
            *items -= draft.items.len();
            if *items == 0 {
                self.items.remove(&source);
            }
        }
    }

    /// The oldest episode of a source that is over its quota.
    pub(super) fn excess(&self, source: Source, bounds: &Bounds) -> Option<EpisodeId> {
        let quota = match source {
            Source::Task(_) => bounds.items_per_task,
            Source::Session(_) => bounds.items_per_session,
        };
        if *self.items.get(&source)? <= quota {
            return None;
        }
        self.episodes
            .range((source, BEFORE_ALL)..)
            .next()
            .map(|&(_, (_, id))| id)
    }
}
