//! The catalog's words. A word that a tool uses is looked up here instead of being stemmed again.

use std::cell::RefCell;
use std::sync::{LazyLock, OnceLock};

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::stem::stem_of;
use crate::thesaurus::{Headword, THESAURUS};
use crate::typos::Speller;
use crate::wordlists::{BRITISH_ENDINGS, LIGHT_WORDS, STOP_WORDS};

/// The number of a stem that some tool has or had.
pub(crate) type Term = u32;

/// What is known of one spelling.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry {
    /// A hash of the stem, the same for every catalog.
    pub(crate) stem: u64,
    pub(crate) term: Option<Term>,
    pub(crate) headword: Option<Headword>,
    pub(crate) light: bool,
}

/// Words and stems are keyed by 64-bit hashes, so that a copy for an edit is a few flat blocks.
#[derive(Debug, Clone)]
pub(crate) struct Lexicon {
    /// `None` marks a stop word.
    words: HashMap<u64, Option<Entry>>,
    terms: HashMap<u64, Term>,
    /// Every word of every tool, one to a line.
    spellings: String,
    speller: OnceLock<std::sync::Arc<Speller>>,
}

static ENGLISH: LazyLock<Lexicon> = LazyLock::new(|| {
    let mut lexicon = Lexicon {
        words: STOP_WORDS
            .split_whitespace()
            .map(|word| (hash(word), None))
            .collect(),
        terms: HashMap::new(),
        spellings: String::new(),
        speller: OnceLock::new(),
    };
    for word in LIGHT_WORDS.split_whitespace() {
        lexicon.insert(word, true);
    }
    for word in &THESAURUS.joined_phrases {
        lexicon.insert(word, false);
    }
    lexicon
});

/// A word's stem and that of its [`other_spelling`], under a hash of the word.
#[derive(Clone, Copy, Default)]
struct Stems {
    word: u64,
    own: u64,
    other: Option<u64>,
}

const STEMS_KEPT: usize = 1_024;

thread_local! {
    /// A direct-mapped cache. Stemming is most of the cost of a word that no tool has, and such words come
    /// again, in other requests and at each step of a turn.
    static RECENT_STEMS: RefCell<Vec<Stems>> = RefCell::new(vec![Stems::default(); STEMS_KEPT]);
}

impl Stems {
    fn of(word: &str) -> Self {
        let key = hash(word);
        RECENT_STEMS.with_borrow_mut(|recent| {
            let kept = &mut recent[key as usize % STEMS_KEPT];
            if kept.word != key {
                *kept = Self {
                    word: key,
                    own: stem_of(word),
                    other: other_spelling(word).map(|other| stem_of(&other)),
                };
            }
            *kept
        })
    }
}

impl Lexicon {
    pub(crate) fn new() -> Self {
        ENGLISH.clone()
    }

    pub(crate) fn term_count(&self) -> usize {
        self.terms.len()
    }

    /// The term for a word of a tool, or `None` for a stop word.
    pub(crate) fn add(&mut self, word: &str) -> Option<Term> {
        match self.words.get(&hash(word)) {
            Some(known) => known.and_then(|entry| entry.term),
            None => Some(self.insert(word, is_lone_character(word))),
        }
    }

    fn insert(&mut self, word: &str, light: bool) -> Term {
        let stem = stem_of(word);
        let next = self.terms.len() as Term;
        let term = *self.terms.entry(stem).or_insert(next);
        self.words.insert(
            hash(word),
            Some(Entry {
                stem,
                term: Some(term),
                headword: THESAURUS.find(stem),
                light,
            }),
        );
        self.spellings.extend([word, "\n"]);
        self.speller.take();
        term
    }

    /// `None` for a stop word.
    pub(crate) fn look_up(&self, word: &str) -> Option<Entry> {
        let known = self.words.get(&hash(word)).copied();
        known.unwrap_or_else(|| Some(self.by_stem(word)))
    }

    /// Like [`Self::look_up`], for many words. All are probed in the table first, so that the cache misses overlap.
    pub(crate) fn look_up_all(&self, words: &[&str]) -> impl Iterator<Item = Option<Entry>> {
        let hashes: Vec<u64> = words.iter().map(|word| hash(word)).collect();
        let known: Vec<_> = hashes.iter().map(|hash| self.words.get(hash).copied()).collect();
        (known.into_iter().zip(words)).map(|(known, word)| known.unwrap_or_else(|| Some(self.by_stem(word))))
    }

    /// Looks up a spelling that no tool has, by its stem.
    fn by_stem(&self, word: &str) -> Entry {
        let stems = Stems::of(word);
        Entry {
            stem: stems.own,
            term: self.term(stems.own).or_else(|| self.term(stems.other?)),
            headword: THESAURUS.find(stems.own),
            light: is_lone_character(word),
        }
    }

    /// Looks up a word by its exact spelling, without stemming it.
    pub(crate) fn spelt(&self, word: &str) -> Option<Entry> {
        *self.words.get(&hash(word))?
    }

    pub(crate) fn term(&self, stem: u64) -> Option<Term> {
        self.terms.get(&stem).copied()
    }

    /// The words of the catalog that `word` could be a typo for.
    pub(crate) fn corrections(&self, word: &str) -> impl Iterator<Item = Entry> {
        let speller = self
            .speller
            .get_or_init(|| Speller::new(self.spellings.lines()).into());
        speller
            .corrections(word)
            .into_iter()
            .filter_map(|spelling| self.look_up(spelling))
    }
}

/// The American spelling of what may be a British word, or the other way round.
fn other_spelling(word: &str) -> Option<String> {
    /// A shorter root would take `four` and `wise` for British spellings.
    const MIN_ROOT: usize = 3;

    // The last two letters rule out most endings, and are quicker to compare.
    let root_before = |ending: &str| {
        let is_likely = ending.as_bytes().last_chunk::<2>() == word.as_bytes().last_chunk();
        is_likely
            .then(|| word.strip_suffix(ending))?
            .filter(|root| root.len() >= MIN_ROOT)
    };
    let (root, ending) = BRITISH_ENDINGS.iter().find_map(|&(british, american)| {
        (root_before(british).zip(Some(american))).or_else(|| root_before(american).zip(Some(british)))
    })?;
    Some([root, ending].concat())
}

fn is_lone_character(word: &str) -> bool {
    word.chars().nth(1).is_none()
}

#[inline]
fn hash(word: &str) -> u64 {
    xxh3_64(word.as_bytes())
}
