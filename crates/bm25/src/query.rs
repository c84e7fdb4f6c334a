//! A request, analysed against one catalog. Any text is a valid request: there is no syntax.

use std::borrow::Cow;
use std::ops::Range;

use crate::lexicon::Term;
use crate::snapshot::IndexSnapshot;
use crate::tokenizer::{for_each_word, is_unspaced, normalized};
use crate::wordlists::{ACTION_WORDS, LIGHT_WEIGHT};

/// A longer request is cut to its first and last 8 KiB.
pub const MAX_QUERY_BYTES: usize = 16 << 10;

/// In a longer request an unknown word is more often a name than a typo, and matters less.
const MAX_WORDS_CORRECTED: usize = 10;
const CORRECTED_WEIGHT: f32 = 0.8;

/// One distinct word of a request.
#[derive(Debug, Clone)]
pub struct Word {
    /// A hash of the stem, the same for every catalog.
    pub stem: u64,
    /// Set if some tool has the word, or one that it is a typo for.
    pub term: Option<Term>,
    pub weight: f32,
    pub light: bool,
    /// Where the word first stands in [`Query::text`].
    pub span: Range<usize>,
    /// Bit n is set if sentence n has the word. Sentences past the last bit share it.
    pub sentences: u32,
}

#[derive(Debug, Clone, Default)]
pub struct Query {
    pub text: String,
    /// In order of first appearance. A repeated word counts once.
    pub words: Vec<Word>,
    /// The tools that the request consists of the names of, in groups from the closest spelling down.
    pub named: Vec<Vec<u32>>,
    /// The tools whose names it contains.
    pub mentioned: Vec<u32>,
    pub truncated: bool,
}

impl Query {
    /// Only the words, as for a request of the past.
    pub fn words_of(request: &str, index: &IndexSnapshot) -> Self {
        let text = normalized(&clipped(request)).into_owned();
        let mut words: Vec<Word> = Vec::with_capacity((text.len() / 6).min(256) + 1);
        let (mut sentence, mut last_end) = (0, 0);
        // One bit for each of 1,024 buckets of stems spares most words the search for a repeat.
        let mut seen = [0_u64; 16];
        for_each_word(&text, |word, span| {
            if span.start > last_end + 1 || text.as_bytes()[last_end.min(span.start)] == b'\n' {
                let gap = text.get(last_end..span.start).unwrap_or_default();
                sentence += u32::from(last_end > 0 && gap.contains(['.', '?', '!', ';', '\n', '。']));
            }
            last_end = span.end;
            let Some(entry) = index.lexicon.look_up(word) else {
                return;
            };
            let sentences = 1 << sentence.min(u32::BITS - 1);
            let (bucket, bit) = (&mut seen[entry.stem as usize % 16], 1 << (entry.stem >> 58));
            if *bucket & bit != 0
                && let Some(known) = words.iter_mut().find(|known| known.stem == entry.stem)
            {
                known.sentences |= sentences;
                return;
            }
            *bucket |= bit;
            let term = entry.term.filter(|&term| index.tools_with(term) > 0);
            let weight = if entry.light { LIGHT_WEIGHT } else { 1.0 };
            words.push(Word {
                stem: entry.stem,
                term,
                weight,
                light: entry.light,
                span,
                sentences,
            });
        });
        Self {
            text,
            words,
            truncated: request.len() > MAX_QUERY_BYTES,
            ..Self::default()
        }
    }

    pub fn new(request: &str, index: &IndexSnapshot) -> Self {
        let mut query = Self::words_of(request, index);
        query.named = index
            .names()
            .listed(if query.truncated { "" } else { request }, index.catalog());
        if query.named.is_empty() {
            query.mentioned = index.names().mentioned(&query.text);
        }
        if query.words.len() <= MAX_WORDS_CORRECTED {
            query.correct_typos(index);
        }
        query.count_servers_once(index);
        query
    }

    pub fn spelling(&self, word: &Word) -> &str {
        &self.text[word.span.clone()]
    }

    /// Whether the word is a piece of text without spaces that no tool has. Most such pieces are no words.
    pub fn is_stray_piece(&self, word: &Word) -> bool {
        word.term.is_none() && self.spelling(word).starts_with(is_unspaced)
    }

    /// Whether the word could be said of any tool, as `get` and `create` can.
    pub fn is_generic(&self, word: &Word) -> bool {
        word.light
            || ACTION_WORDS
                .split(' ')
                .any(|action| action.eq_ignore_ascii_case(self.spelling(word)))
    }

    fn correct_typos(&mut self, index: &IndexSnapshot) {
        for at in 0..self.words.len() {
            if self.words[at].term.is_some() || self.words[at].light {
                continue;
            }
            let mut best = None;
            for_each_word(self.spelling(&self.words[at]), |typed, _| {
                let options = index.lexicon.corrections(typed).filter(|entry| !entry.light);
                let options =
                    options.filter_map(|entry| Some((index.tools_with(entry.term?), entry.stem, entry.term)));
                best = options
                    .filter(|&(tools, ..)| tools > 0)
                    .max()
                    .and_then(|(.., term)| term);
            });
            if best.is_some() && self.words.iter().all(|word| word.term != best) {
                self.words[at].term = best;
                self.words[at].weight *= CORRECTED_WEIGHT;
            }
        }
    }

    /// A server's name is one fact however many words it has, and must not drown the word for the task.
    fn count_servers_once(&mut self, index: &IndexSnapshot) {
        let mut at = 0;
        while at < self.words.len() {
            let rest = &mut self.words[at..];
            let stands_here = |server: &&Vec<Term>| {
                rest.iter()
                    .map(|word| word.term)
                    .take(server.len())
                    .eq(server.iter().map(|&t| Some(t)))
            };
            let servers = rest[0]
                .term
                .map_or(&[][..], |term| index.servers_starting_with(term));
            let length = servers
                .iter()
                .filter(stands_here)
                .map(Vec::len)
                .max()
                .unwrap_or(1);
            rest[..length]
                .iter_mut()
                .for_each(|word| word.weight /= length as f32);
            at += length;
        }
    }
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
