//! A request, analysed against one catalog. Any text is a valid request: there is no syntax.

mod background;
mod respell;
mod tokens;

use std::borrow::Cow;
use std::ops::Range;

use hashbrown::HashMap;

pub use self::background::typed_text;
pub use self::tokens::stems_in_order;
use self::tokens::{BYTES_PER_WORD, Token, for_each_token};
use crate::lexicon::{Entry, Term};
use crate::servers::Servers;
use crate::snapshot::IndexSnapshot;
use crate::thesaurus::Headword;
use crate::tokenizer::{is_unspaced, normalized};
use crate::wordlists::{ACTION_WORDS, FILE_KINDS, LIGHT_WEIGHT};

/// A longer request is cut to its first and last 8 KiB.
pub const MAX_QUERY_BYTES: usize = 16 << 10;

/// A request of up to this many words asks for one thing, and each of its words matters. In a longer one an
/// unknown word is more often a name than a typo.
const SHORT_REQUEST_WORDS: usize = 10;
/// Synonyms apply only to requests of up to this many words. A longer one has enough words to match, and they lowered
/// accuracy for it on the training folds.
const MAX_WORDS_WITH_SYNONYMS: usize = 30;
/// The highest weight of a background word. The background's total weight is also capped at this much per typed
/// word.
const BACKGROUND_WEIGHT: f32 = 0.3;

/// One distinct word of a request.
#[derive(Debug, Clone)]
pub struct Word {
    /// A hash of the stem, the same for every catalog.
    pub stem: u64,
    /// Set if some tool has the word, or one that it is a typo for.
    pub term: Option<Term>,
    /// The term to score it by: its own, or one that also stands for its synonyms.
    pub scored_by: Option<Term>,
    pub(crate) headword: Option<Headword>,
    pub weight: f32,
    pub light: bool,
    /// Where the word first stands in [`Query::text`].
    pub span: Range<usize>,
    /// Bit n is set if sentence n has the word. Sentences past the last bit share it.
    pub sentences: u32,
}

impl Word {
    fn new(entry: Entry, span: Range<usize>, sentences: u32, index: &IndexSnapshot) -> Self {
        let term = entry.term.filter(|&term| index.tools_with(term) > 0);
        Self {
            stem: entry.stem,
            term,
            scored_by: term,
            headword: entry.headword,
            weight: if entry.light { LIGHT_WEIGHT } else { 1.0 },
            light: entry.light,
            span,
            sentences,
        }
    }

    /// Makes the word's synonyms score too, if any tool has one.
    fn add_synonyms(&mut self, index: &IndexSnapshot) {
        if let Some(term) = self.headword.and_then(|word| index.term_with_synonyms(word)) {
            self.scored_by = Some(term);
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Query {
    pub text: String,
    /// In order of first appearance. A repeated word counts once.
    pub words: Vec<Word>,
    /// The words that stand only in pasted text, a link or a host's wrapper. They count for little.
    pub background: Vec<Word>,
    /// The tools that the request consists of the names of, in groups from the closest spelling down.
    pub named: Vec<Vec<u32>>,
    /// The tools whose names it contains.
    pub mentioned: Vec<u32>,
    pub truncated: bool,
}

/// Distinct words, in order of first appearance.
#[derive(Default)]
struct WordSet {
    words: Vec<Word>,
    /// Each stem's place in `words`.
    places: HashMap<u64, usize>,
}

impl WordSet {
    /// An empty set with room for the number of words that a text of this length usually has.
    fn for_text(text: &str) -> Self {
        let words = (text.len() / BYTES_PER_WORD).min(256) + 1;
        Self {
            words: Vec::with_capacity(words),
            places: HashMap::with_capacity(words),
        }
    }

    fn add(&mut self, entry: Entry, span: Range<usize>, sentence: u32, index: &IndexSnapshot) {
        let at = *self.places.entry(entry.stem).or_insert_with(|| {
            self.words.push(Word::new(entry, span, 0, index));
            self.words.len() - 1
        });
        self.words[at].sentences |= 1 << sentence.min(u32::BITS - 1);
    }

    fn without(mut self, other: &Self) -> Vec<Word> {
        self.words.retain(|word| !other.places.contains_key(&word.stem));
        self.words
    }
}

impl Query {
    /// Every word of a text, whatever its part in it.
    pub fn words_of(text: &str, index: &IndexSnapshot) -> Self {
        let (mut query, mut words) = (Self::unread(text), WordSet::for_text(text));
        for_each_token(&query.text, &index.lexicon, |token| {
            if let Some(entry) = token.entry {
                words.add(entry, token.span, token.sentence, index);
            }
        });
        query.words = words.words;
        query.words.iter_mut().for_each(|word| word.add_synonyms(index));
        query
    }

    /// The words of a request by their parts in it. This is all that is read of a request of the past.
    pub fn of_request(request: &str, index: &IndexSnapshot) -> Self {
        let mut query = Self::unread(request);
        let text = &query.text;
        let (mut typed, mut pasted) = (WordSet::for_text(text), WordSet::default());
        let mut spans = background::spans(text).into_iter().peekable();
        for_each_token(text, &index.lexicon, |token| {
            let span = &token.span;
            while spans.next_if(|background| background.end <= span.start).is_some() {}
            let is_pasted = spans
                .peek()
                .is_some_and(|background| background.start <= span.start);
            let words = if is_pasted { &mut pasted } else { &mut typed };
            let (own, kind) = if text.as_bytes()[span.end..].starts_with(b"://") {
                (None, Some("url"))
            } else {
                (token.entry, file_kind(text, &token))
            };
            for entry in own
                .into_iter()
                .chain(kind.and_then(|kind| index.lexicon.look_up(kind)))
            {
                words.add(entry, span.clone(), token.sentence, index);
            }
        });
        query.background = pasted.without(&typed);
        query.words = typed.words;
        if query.words.len() <= MAX_WORDS_WITH_SYNONYMS {
            query.words.iter_mut().for_each(|word| word.add_synonyms(index));
        }
        query
            .background
            .iter_mut()
            .for_each(|word| word.add_synonyms(index));
        query.weigh_background();
        query
    }

    pub fn new(request: &str, index: &IndexSnapshot) -> Self {
        let mut query = Self::of_request(request, index);
        query.named = index
            .names()
            .listed(if query.truncated { "" } else { request }, index.catalog());
        if query.named.is_empty() {
            query.find_mentions(index);
        }
        if query.is_short() {
            query.join_compounds(index);
            query.correct_unknown_words(index);
        }
        query.weigh_server_names(index);
        query
    }

    fn unread(text: &str) -> Self {
        Self {
            text: normalized(&clipped(text)).into_owned(),
            truncated: text.len() > MAX_QUERY_BYTES,
            ..Self::default()
        }
    }

    /// Whether it asks for one thing in a few words. Text without spaces has several pieces for each word.
    pub fn is_short(&self) -> bool {
        const PIECES_OF_WORD: usize = 3;
        if self.words.len() > PIECES_OF_WORD * SHORT_REQUEST_WORDS {
            return false;
        }
        let is_piece = |word: &&Word| self.spelling(word).starts_with(is_unspaced);
        let pieces = self.words.iter().filter(is_piece).count();
        self.words.len() - pieces + pieces / PIECES_OF_WORD <= SHORT_REQUEST_WORDS
    }

    pub fn spelling(&self, word: &Word) -> &str {
        &self.text[word.span.clone()]
    }

    /// Whether the word is a piece of text without spaces that no tool has. Most such pieces are no words.
    pub fn is_stray_piece(&self, word: &Word) -> bool {
        word.scored_by.is_none() && self.spelling(word).starts_with(is_unspaced)
    }

    /// Whether the word could be said of any tool, as `get` and `create` can.
    pub fn is_generic(&self, word: &Word) -> bool {
        word.light
            || ACTION_WORDS
                .split(' ')
                .any(|action| action.eq_ignore_ascii_case(self.spelling(word)))
    }

    /// A request that is all background is read as if it had been typed.
    fn weigh_background(&mut self) {
        let typed = self.words.iter().filter(|word| !word.light).count();
        if typed == 0 {
            return self.words.append(&mut self.background);
        }
        let weight = BACKGROUND_WEIGHT * (typed as f32 / self.background.len().max(1) as f32).min(1.0);
        for word in &mut self.background {
            word.weight *= weight;
        }
    }

    fn find_mentions(&mut self, index: &IndexSnapshot) {
        self.mentioned = if self.background.is_empty() {
            index.mentioned_in(&self.text)
        } else {
            index.mentioned_in(&typed_text(&self.text))
        };
    }

    /// The words of a server's name share one word's weight, so that they do not outweigh the words for the task.
    fn weigh_server_names(&mut self, index: &IndexSnapshot) {
        let (servers, mut at) = (servers_of(index), 0);
        while at < self.words.len() {
            let length = servers
                .name_length(self.words[at..].iter().map(|word| word.term))
                .unwrap_or(1);
            for word in &mut self.words[at..at + length] {
                word.weight /= length as f32;
            }
            at += length;
        }
    }
}

/// What kind of file it is, if the token is the extension of a file's name.
fn file_kind(text: &str, token: &Token) -> Option<&'static str> {
    text[..token.span.start]
        .strip_suffix('.')
        .filter(|name| name.ends_with(char::is_alphanumeric))?;
    let has_extension = |(_, extensions): &&(_, &str)| extensions.split(' ').any(|known| known == token.word);
    FILE_KINDS.iter().find(has_extension).map(|&(kind, _)| kind)
}

fn servers_of(index: &IndexSnapshot) -> &Servers {
    let terms_of = |name: &str| {
        let name = Query::words_of(name, index);
        // A request that says "search" or "fetch" hardly means the server of that name.
        let is_generic = name.words.iter().all(|word| name.is_generic(word));
        name.words
            .iter()
            .filter_map(|word| word.term.filter(|_| !is_generic))
            .collect()
    };
    index
        .servers
        .get_or_init(|| Servers::new(index.catalog().tools(), terms_of))
}

/// Keeps both ends, since a request with pasted text says what it wants either before it or after.
pub fn clipped(request: &str) -> Cow<'_, str> {
    if request.len() <= MAX_QUERY_BYTES {
        return Cow::Borrowed(request);
    }
    let head = &request[..request.floor_char_boundary(MAX_QUERY_BYTES / 2)];
    let tail = &request[request.ceil_char_boundary(request.len() - MAX_QUERY_BYTES / 2)..];
    Cow::Owned(format!("{head}\n{tail}"))
}
