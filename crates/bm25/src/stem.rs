//! Reduces a word to its stem, in the language that its script suggests.

use std::cell::RefCell;

use tantivy::tokenizer::{Language, RawTokenizer, Stemmer, TextAnalyzer};

const LANGUAGES: [Language; 4] = [
    Language::English,
    Language::Greek,
    Language::Russian,
    Language::Arabic,
];

thread_local! {
    static STEMMERS: RefCell<[TextAnalyzer; 4]> = RefCell::new(LANGUAGES.map(|language| {
        TextAnalyzer::builder(RawTokenizer::default()).filter(Stemmer::new(language)).build()
    }));
}

pub(crate) fn with_stem<T>(word: &str, use_stem: impl FnOnce(&str) -> T) -> T {
    let language = match word.chars().next() {
        Some('a'..='z') if word.len() > 2 => 0,
        Some('\u{370}'..='\u{3ff}') => 1,
        Some('\u{400}'..='\u{4ff}') => 2,
        Some('\u{600}'..='\u{6ff}') => 3,
        _ => return use_stem(word),
    };
    STEMMERS.with_borrow_mut(|stemmers| {
        let mut stream = stemmers[language].token_stream(word);
        let stem = stream.next().map(|token| token.text.as_str());
        use_stem(stem.filter(|stem| !stem.is_empty()).unwrap_or(word))
    })
}

/// The hash of a word's stem.
pub(crate) fn stem_of(word: &str) -> u64 {
    with_stem(word, |stem| xxhash_rust::xxh3::xxh3_64(stem.as_bytes()))
}
