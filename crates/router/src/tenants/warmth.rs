//! Does the provider's cache serve these conversations? The replies' usage tells.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;

use crate::Usage;

/// No provider needs a longer prompt before it caches, so only from here on does a miss say anything.
const CACHEABLE_TOKENS: u64 = 4_096;
/// So many replies in a row must say the same before the estimate turns. Each turn changes the core, which costs
/// its cache.
const REPLIES_TO_TURN: u32 = 3;
const KEPT_MODELS: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// By the model's name.
pub(crate) struct Warmth(Mutex<LruCache<String, [Estimate; 2]>>);

#[derive(Clone, Copy, Default)]
struct Estimate {
    is_cold: bool,
    /// How many of the latest replies have said otherwise.
    against: u32,
}

/// Which request could have read from the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    /// A conversation's first, which begins as an earlier conversation did.
    First,
    Later,
}

impl Default for Warmth {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(KEPT_MODELS)))
    }
}

impl Warmth {
    /// True until replies say otherwise.
    pub(crate) fn is_warm(&self, model: &str, reader: Reader) -> bool {
        self.0
            .lock()
            .get(model)
            .is_none_or(|estimates| !estimates[reader as usize].is_cold)
    }

    pub(crate) fn observe(&self, model: &str, reader: Reader, usage: Usage) {
        if usage.cached == 0 && usage.input() < CACHEABLE_TOKENS {
            return;
        }
        let mut models = self.0.lock();
        let estimate = &mut models.get_or_insert_mut_ref(model, Default::default)[reader as usize];
        estimate.against = if estimate.is_cold == (usage.cached == 0) {
            0
        } else {
            estimate.against + 1
        };
        if estimate.against == REPLIES_TO_TURN {
            *estimate = Estimate {
                is_cold: !estimate.is_cold,
                against: 0,
            };
        }
    }
}
