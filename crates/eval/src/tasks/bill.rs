//! The model of a bill. A prompt is its tools, then the system text, then the messages, and the provider's rules say
//! how much of its start a request reads from the cache.

use hashbrown::HashSet;
use toolcue::{Cache, ModelRules, Usage};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// About right for English and for JSON. No provider's own count is known offline.
pub(super) const BYTES_PER_TOKEN: usize = 4;

/// A tool, the system text or a message.
#[derive(Clone, Copy)]
pub(super) struct Block {
    /// The same for blocks of the same bytes.
    pub(super) id: u64,
    pub(super) tokens: usize,
}

impl Block {
    pub(super) fn of(text: &str) -> Self {
        Self {
            id: xxh3_64_with_seed(text.as_bytes(), 0),
            tokens: text.len() / BYTES_PER_TOKEN,
        }
    }
}

/// How often tasks come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Traffic {
    Busy,
    /// The cache expires between tasks.
    Quiet,
}

/// One provider's cache, as one policy fills it.
pub(super) struct Provider {
    rules: ModelRules,
    /// A hash of each start of a prompt that can be read.
    cached: HashSet<u64>,
}

impl Provider {
    pub(super) fn new(rules: ModelRules) -> Self {
        Self {
            rules,
            cached: HashSet::new(),
        }
    }

    pub(super) fn expire(&mut self) {
        self.cached.clear();
    }

    /// `messages` begins with the system text. Where the cache goes by marks, they are taken to stand after the tools,
    /// the system text and the last message.
    pub(super) fn request(&mut self, tools: &[Block], messages: &[Block]) -> Usage {
        let (mut hash, mut total, mut cached) = (0_u64, 0, 0);
        let (system, last) = (tools.len(), tools.len() + messages.len() - 1);
        for (at, block) in tools.iter().chain(messages).enumerate() {
            hash = xxh3_64_with_seed(&block.id.to_le_bytes(), hash);
            total += block.tokens as u64;
            let is_entry = match self.rules.cache {
                Cache::Marks => at + 1 == system || at == system || at == last,
                Cache::Messages => at >= system,
                _ => true,
            };
            if self.cached.contains(&hash) {
                cached = total;
            } else if is_entry {
                self.cached.insert(hash);
            }
        }
        Usage {
            cached,
            written: total - cached,
            ..Usage::default()
        }
    }

    pub(super) fn price(&self, usage: Usage) -> f64 {
        self.rules.cached * usage.cached as f64 + self.rules.fresh * usage.written as f64
    }
}
