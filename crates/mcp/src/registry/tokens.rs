//! Counts o200k tokens without keeping the tokenizer, which takes about 45 MB.
//!
//! Only tool definitions are counted, and they seldom change. So the counts are kept, and the tokenizer
//! is loaded when one is missing and let go afterwards.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tiktoken_rs::CoreBPE;
use toolcue::TokenCounter;
use toolcue_catalog::internal::count_with;
use xxhash_rust::xxh3::xxh3_64;

const MAX_COUNTS: usize = 200_000;

#[derive(Clone, Default)]
pub(crate) struct TokenCache(Arc<Mutex<Counter>>);

#[derive(Default)]
struct Counter {
    counts: HashMap<u64, usize>,
    /// From the last run. Those that are not needed again are not saved again.
    earlier: HashMap<u64, usize>,
    tokenizer: Option<CoreBPE>,
}

impl TokenCache {
    pub(super) fn new(earlier: HashMap<u64, usize>) -> Self {
        Self(Arc::new(Mutex::new(Counter {
            earlier,
            ..Counter::default()
        })))
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.0.lock().tokenizer.is_some()
    }

    /// Lets the tokenizer go. If it was needed, returns the counts to save.
    pub(super) fn release(&self) -> Option<HashMap<u64, usize>> {
        let mut counter = self.0.lock();
        counter.tokenizer.take().map(|_| counter.counts.clone())
    }
}

impl TokenCounter for TokenCache {
    fn count(&self, text: &str) -> usize {
        let (key, mut counter) = (xxh3_64(text.as_bytes()), self.0.lock());
        if let Some(&count) = counter.counts.get(&key) {
            return count;
        }
        if let Some(count) = counter.earlier.remove(&key) {
            counter.counts.insert(key, count);
            return count;
        }
        if counter.tokenizer.is_none() {
            counter.tokenizer = tiktoken_rs::o200k_base().ok();
        }
        let count = counter
            .tokenizer
            .as_ref()
            .map_or(text.len(), |tokenizer| count_with(tokenizer, text));
        if counter.counts.len() >= MAX_COUNTS {
            counter.counts.clear();
        }
        counter.counts.insert(key, count);
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_agree_with_the_routers_and_outlive_the_tokenizer() {
        let (tokens, text) = (
            TokenCache::default(),
            r#"{"name":"git__status","description":"Show naïve ✓"}"#,
        );
        let expected = toolcue::O200k::new().count(text);
        assert_eq!(tokens.count(text), expected);
        let saved = tokens.release().unwrap();
        for tokens in [tokens, TokenCache::new(saved)] {
            assert_eq!(tokens.count(text), expected);
            assert!(tokens.release().is_none());
        }
    }
}
