//! Counts o200k tokens without keeping the tokenizer, which takes about 45 MB.
//!
//! Only tool definitions are counted, and they seldom change. So the counts are kept, and the tokenizer
//! is loaded when one is missing and let go afterwards.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tiktoken_rs::CoreBPE;
use toolcue::TokenCounter;
use xxhash_rust::xxh3::xxh3_64;

const MOST_COUNTS: usize = 200_000;
/// The tokenizer's pattern overflows its stack on a very long run of like characters.
const LONGEST_PIECE: usize = 100_000;

#[derive(Clone, Default)]
pub(crate) struct Tokens(Arc<Mutex<Counter>>);

#[derive(Default)]
struct Counter {
    counts: HashMap<u64, usize>,
    tokenizer: Option<CoreBPE>,
}

impl Tokens {
    pub(crate) fn release(&self) {
        self.0.lock().tokenizer = None;
    }
}

impl TokenCounter for Tokens {
    fn count(&self, mut text: &str) -> usize {
        let (key, mut counter) = (xxh3_64(text.as_bytes()), self.0.lock());
        if let Some(&count) = counter.counts.get(&key) {
            return count;
        }
        if counter.tokenizer.is_none() {
            counter.tokenizer = tiktoken_rs::o200k_base().ok();
        }
        let mut count = 0;
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.floor_char_boundary(LONGEST_PIECE));
            count += counter.tokenizer.as_ref().map_or(piece.len(), |it| it.encode_ordinary(piece).len());
            text = rest;
        }
        if counter.counts.len() >= MOST_COUNTS {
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
        let (tokens, text) = (Tokens::default(), r#"{"name":"git__status","description":"Show naïve ✓"}"#);
        let expected = toolcue::O200k::new().count(text);
        assert_eq!(tokens.count(text), expected);
        tokens.release();
        assert_eq!(tokens.count(text), expected);
        assert!(tokens.0.lock().tokenizer.is_none());
    }
}
