//! Where the most recently active sessions stand, so that their next events need no look at the past.

use hashbrown::HashMap;

use super::Bounds;
use super::chain::Chain;
use crate::codec::{Decode, Encode};

#[derive(Debug, Clone, Encode, Decode)]
pub(super) struct Session {
    pub(super) chain: Chain,
    /// No record of the session lies before this.
    pub(super) first_offset: u64,
    pub(super) last_offset: u64,
    /// Whether the window has yet to see its open episode as it is now.
    pub(super) changed: bool,
}

#[derive(Default)]
pub(super) struct Sessions {
    pub(super) by_key: HashMap<u64, Session>,
    /// Events taken in since the size was last checked.
    pub(super) growth: usize,
}

impl Sessions {
    /// Drops those that have been quiet longest. Should one go on, it is read back from the log.
    pub(super) fn trim(&mut self, bounds: &Bounds) {
        if self.growth <= bounds.sessions / 2 {
            return;
        }
        self.growth = 0;
        let sizes =
            self.by_key.values().map(|session| (session.last_offset, session.chain.draft.items.len()));
        let mut sizes: Vec<(u64, usize)> = sizes.collect();
        if sizes.len() <= bounds.sessions
            && sizes.iter().map(|size| size.1).sum::<usize>() <= bounds.session_items
        {
            return;
        }
        sizes.sort_unstable_by_key(|&(offset, _)| std::cmp::Reverse(offset));
        let mut items = 0;
        let first_dropped = sizes.iter().enumerate().find(|&(index, (_, size))| {
            items += size;
            index >= bounds.sessions || items > bounds.session_items
        });
        if let Some((_, &(cutoff, _))) = first_dropped {
            self.by_key.retain(|_, session| session.last_offset > cutoff);
        }
    }
}
