//! Chooses the episodes that the router learns from: the latest that fit in memory, with a quota for
//! each source.
//!
//! The very latest episodes all stay. As they age past [`Bounds::recent_items`] they count against
//! their task and their session, and a source that is over its quota loses its oldest.
//!
//! Episodes only grow and move later, so one that no longer fits can only return through an event of
//! its own. That is why the choice can be made as events arrive, and still not depend on their order.
//! Quotas bend this a little: the room that one frees is not given back to an episode that has left.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::bounds::Bounds;
use super::draft::Draft;
use super::quota::{Quotas, Source};
use crate::error::StoreError;
use crate::history::recent::{Change, EpisodeId, Rank};
use crate::log::view::View;
use crate::model::codec::{Decode, Encode};

#[derive(Debug, Clone, Encode, Decode)]
pub(super) struct Slot {
    pub(super) draft: Draft,
    /// The text of its turns as last published, by offset.
    requests: Vec<(u64, Arc<str>)>,
}

#[derive(Default)]
pub(super) struct Window {
    pub(super) slots: HashMap<EpisodeId, Slot>,
    order: BTreeSet<Rank>,
    /// The latest episode that did not fit.
    pub(super) floor: Option<Rank>,
    /// The newest episode that has left the recent part of the window. It and all older ones count against
    /// `quotas`.
    pub(super) aged: Option<Rank>,
    quotas: Quotas,
    items: usize,
    /// How many of `items` are in the recent part of the window.
    recent_items: usize,
    request_bytes: u64,
    /// Episodes in the window that have changed since they were published.
    changed: HashSet<EpisodeId>,
    published: HashSet<EpisodeId>,
    left: Vec<EpisodeId>,
}

impl Window {
    pub(super) fn offer(&mut self, session: u64, draft: Draft, bounds: &Bounds) {
        let id = (session, draft.part);
        let requests = self.take(id).map(|slot| slot.requests).unwrap_or_default();
        let rank = Some((draft.last_at, id));
        if rank > self.floor {
            self.insert(session, Slot { draft, requests });
            if rank <= self.aged {
                self.apply_quotas(id, bounds);
            }
        }
        while self.recent_items > bounds.recent_items
            && let Some(id) = self.age_oldest_recent()
        {
            self.apply_quotas(id, bounds);
        }
        while (self.items > bounds.window_items || self.request_bytes > bounds.window_request_bytes)
            && let Some(&oldest) = self.order.first()
        {
            self.floor = self.floor.max(Some(oldest));
            self.take(oldest.1);
        }
    }

    fn age_oldest_recent(&mut self) -> Option<EpisodeId> {
        let after_aged = self.aged.map_or(Bound::Unbounded, Bound::Excluded);
        let &rank = self.order.range((after_aged, Bound::Unbounded)).next()?;
        let draft = &self.slots.get(&rank.1)?.draft;
        self.recent_items -= draft.items.len();
        self.quotas.add(rank, draft);
        self.aged = Some(rank);
        Some(rank.1)
    }

    /// Brings the sources of an episode that has just been counted back within their quotas.
    fn apply_quotas(&mut self, id: EpisodeId, bounds: &Bounds) {
        let Some(slot) = self.slots.get(&id) else { return };
        for source in Source::of(id, &slot.draft) {
            while let Some(oldest) = self.quotas.excess(source, bounds) {
                self.take(oldest);
            }
        }
    }

    pub(super) fn insert(&mut self, session: u64, slot: Slot) {
        let id = (session, slot.draft.part);
        self.take(id);
        self.items += slot.draft.items.len();
        self.request_bytes += slot.draft.request_bytes;
        let rank = (slot.draft.last_at, id);
        if Some(rank) > self.aged {
            self.recent_items += slot.draft.items.len();
        } else {
            self.quotas.add(rank, &slot.draft);
        }
        self.order.insert(rank);
        self.slots.insert(id, slot);
        self.changed.insert(id);
    }

    pub(super) fn take(&mut self, id: EpisodeId) -> Option<Slot> {
        let slot = self.slots.remove(&id)?;
        self.items -= slot.draft.items.len();
        self.request_bytes -= slot.draft.request_bytes;
        let rank = (slot.draft.last_at, id);
        if Some(rank) > self.aged {
            self.recent_items -= slot.draft.items.len();
        } else {
            self.quotas.remove(rank, &slot.draft);
        }
        self.order.remove(&rank);
        self.changed.remove(&id);
        if self.published.remove(&id) {
            self.left.push(id);
        }
        Some(slot)
    }

    /// What has changed since the last call. Only now is text read, so a replay reads little of it twice.
    pub(super) fn changes(&mut self, view: &View) -> Result<Vec<Change>, StoreError> {
        let gone = self.left.iter().filter(|id| !self.slots.contains_key(*id));
        let mut changes: Vec<Change> = gone.map(|&id| (id, None)).collect();
        let mut buffer = Vec::new();
        for id in &self.changed {
            let Some(slot) = self.slots.get_mut(id) else {
                continue;
            };
            for (index, (offset, len)) in slot.draft.requests().enumerate() {
                if slot.requests.get(index).is_none_or(|(known, _)| *known != offset) {
                    let text = if len == 0 {
                        Arc::default()
                    } else {
                        view.request_at(offset, &mut buffer)?
                    };
                    slot.requests.truncate(index);
                    slot.requests.push((offset, text));
                }
            }
            let episode = slot
                .draft
                .episode(id.0, slot.requests.iter().map(|(_, text)| text.clone()));
            changes.push((*id, Some((slot.draft.last_at, Arc::new(episode)))));
        }
        // The set is replaced, not drained. A drained one would keep its capacity, and be slow to iterate on every
        // later call.
        self.published.extend(std::mem::take(&mut self.changed));
        self.left.clear();
        Ok(changes)
    }
}
