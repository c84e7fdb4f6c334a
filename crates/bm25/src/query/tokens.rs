//! A text as a series of words, each looked up in the catalog's lexicon.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::lexicon::{Entry, Lexicon};
use crate::snapshot::IndexSnapshot;
use crate::tokenizer::{for_each_word, normalized};

/// About how many bytes of English there are to a word.
pub(super) const BYTES_PER_WORD: usize = 5;

/// One use of a word.
pub(super) struct Token<'a> {
    /// In lower case.
    pub(super) word: &'a str,
    pub(super) span: Range<usize>,
    /// The number of its sentence.
    pub(super) sentence: u32,
    /// `None` for a stop word.
    pub(super) entry: Option<Entry>,
}

pub(super) fn for_each_token(text: &str, lexicon: &Lexicon, mut found: impl FnMut(Token)) {
    let mut letters = String::with_capacity(text.len());
    let mut places = Vec::with_capacity(text.len() / BYTES_PER_WORD + 1);
    for_each_word(text, |word, span| {
        places.push((letters.len()..letters.len() + word.len(), span));
        letters.push_str(word);
    });
    let words: Vec<&str> = places.iter().map(|(own, _)| &letters[own.clone()]).collect();
    let (mut sentence, mut last_end) = (0, 0);
    for (((_, span), word), entry) in places.into_iter().zip(&words).zip(lexicon.look_up_all(&words)) {
        if span.start > last_end + 1 || text.as_bytes()[last_end.min(span.start)] == b'\n' {
            let gap = text.get(last_end..span.start).unwrap_or_default();
            sentence += u32::from(last_end > 0 && gap.contains(['.', '?', '!', ';', '\n', '。']));
        }
        last_end = span.end;
        found(Token {
            word,
            span,
            sentence,
            entry,
        });
    }
}

/// A hash of each word's stem, in order, with repeats and stop words.
pub fn stems_in_order(text: &str, index: &IndexSnapshot) -> Vec<u64> {
    let mut stems = Vec::new();
    for_each_token(&normalized(text), &index.lexicon, |token| {
        stems.push(
            token
                .entry
                .map_or_else(|| xxh3_64(token.word.as_bytes()), |entry| entry.stem),
        );
    });
    stems
}
