//! The session so far, in the catalog's and the history's terms.

use toolcue_bm25::internal::{IndexSnapshot, Query, Word};
use toolcue_cooccur::internal::NameId;
use toolcue_cooccur::{Transcript, Turn};

use crate::ToolId;
use crate::snapshot::name_map::NameMap;

/// A request stays open, waiting for its calls, for at most this many further turns.
pub(crate) const OPEN_TURNS: usize = 3;
/// What a word of an earlier request that is still open counts for.
pub(crate) const OPEN_WORD: f32 = 0.7;

// These bound the cost of a route, however long the session or its requests.
const MAX_CALLS: usize = 48;
const MAX_EARLIER_TURNS: usize = 4;
const MAX_CURRENT_WORDS: usize = 96;
const MAX_WORDS: usize = 128;

/// The bit of the current request in [`ContextTerm::turns`].
pub(crate) const CURRENT_TURN: u8 = 1;
/// The bit of the request before the current one.
pub(crate) const LAST_TURN: u8 = 2;

/// A successful call. Its tool may be missing from the catalog, and its name from the history.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ContextCall {
    pub(crate) tool: Option<ToolId>,
    pub(crate) name: Option<NameId>,
}

/// A word of the current request or of a recent one.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ContextTerm {
    pub(crate) stem: u64,
    pub(crate) term: Option<u32>,
    /// The term that is scored: `term` itself, or one that also stands for its synonyms.
    pub(crate) scored_by: Option<u32>,
    pub(crate) weight: f32,
    /// Bit n is set if sentence n of the current request has the word.
    pub(crate) sentences: u32,
    /// Bit n is set if the request of n turns ago has it.
    pub(crate) turns: u8,
}

#[derive(Debug)]
pub(crate) struct SessionContext {
    /// The current request's words in order, then those that only earlier requests have.
    pub(crate) words: Vec<ContextTerm>,
    pub(crate) current_words: usize,
    /// Bit n is set if no call has succeeded between the request of n turns ago and the current one.
    pub(crate) open_turns: u8,
    /// The latest successful calls, oldest first.
    pub(crate) calls: Vec<ContextCall>,
    /// The tools that failed in the latest step, whichever turn that was in.
    pub(crate) just_failed: Vec<ToolId>,
    /// Where in `calls` the current turn begins.
    turn_start: usize,
    pub(crate) earlier_turns: usize,
}

impl SessionContext {
    /// `query` is the current request, and `name_id` looks a name up in the history.
    pub(crate) fn new(
        transcript: &Transcript,
        query: &Query,
        index: &IndexSnapshot,
        name_map: &NameMap,
        name_id: impl Fn(&str) -> Option<NameId>,
    ) -> Self {
        let mut words = current_words(query);
        let current_words = words.len();
        let (mut open_turns, mut is_open) = (CURRENT_TURN, true);
        for (ago, turn) in transcript
            .turns
            .iter()
            .rev()
            .enumerate()
            .skip(1)
            .take(MAX_EARLIER_TURNS)
        {
            is_open &= ago <= OPEN_TURNS && successful_calls(turn) == 0;
            if is_open {
                open_turns |= 1 << ago;
            }
            add_earlier_words(&mut words, &Query::of_request(&turn.request, index), 1 << ago);
        }

        let mut calls = Vec::new();
        for call in transcript
            .calls()
            .rev()
            .filter(|call| call.succeeded())
            .take(MAX_CALLS)
        {
            let tool = index.resolve(&call.tool);
            let name = match tool {
                Some(tool) => name_map.first_name(tool),
                None => name_id(&call.tool),
            };
            calls.push(ContextCall { tool, name });
        }
        calls.reverse();
        let turn_start = calls
            .len()
            .saturating_sub(transcript.turns.last().map_or(0, successful_calls));
        let earlier_turns = transcript.turns.len().saturating_sub(1);
        Self {
            words,
            current_words,
            open_turns,
            calls,
            just_failed: just_failed(transcript, index),
            turn_start,
            earlier_turns,
        }
    }

    pub(crate) fn in_turn(&self) -> &[ContextCall] {
        &self.calls[self.turn_start..]
    }

    pub(crate) fn before_turn(&self) -> &[ContextCall] {
        &self.calls[..self.turn_start]
    }

    pub(crate) fn starts_turn(&self) -> bool {
        self.in_turn().is_empty()
    }

    pub(crate) fn called_in_turn(&self, tool: ToolId) -> bool {
        self.in_turn().iter().any(|call| call.tool == Some(tool))
    }

    /// The tool of the latest successful call.
    pub(crate) fn last_tool(&self) -> Option<ToolId> {
        self.calls.last()?.tool
    }

    /// The name of the successful call this many before the latest one.
    pub(crate) fn name_back(&self, calls: usize) -> Option<NameId> {
        self.calls.iter().rev().nth(calls)?.name
    }

    /// Whether the word belongs to a request that still waits for its calls.
    pub(crate) fn is_open(&self, word: &ContextTerm) -> bool {
        word.turns & self.open_turns != 0
    }

    pub(crate) fn open_words(&self) -> impl Iterator<Item = &ContextTerm> {
        self.words.iter().filter(|word| self.is_open(word))
    }
}

fn just_failed(transcript: &Transcript, index: &IndexSnapshot) -> Vec<ToolId> {
    let recent_turns = transcript.turns.iter().rev().take(OPEN_TURNS + 1);
    let last_step = recent_turns
        .flat_map(|turn| turn.steps().rev())
        .next()
        .unwrap_or_default();
    let failed = last_step.iter().take(MAX_CALLS).filter(|call| !call.succeeded());
    failed.filter_map(|call| index.resolve(&call.tool)).collect()
}

fn successful_calls(turn: &Turn) -> usize {
    turn.calls.iter().filter(|call| call.succeeded()).count()
}

/// Like the text search, this keeps both ends of a long request.
fn current_words(query: &Query) -> Vec<ContextTerm> {
    let head = query.words.len().min(MAX_CURRENT_WORDS * 2 / 3);
    let tail = query.words.len().saturating_sub(MAX_CURRENT_WORDS / 3).max(head);
    let kept = query.words[..head].iter().chain(&query.words[tail..]);
    kept.map(|word| ContextTerm::new(word, word.sentences, CURRENT_TURN))
        .collect()
}

fn add_earlier_words(words: &mut Vec<ContextTerm>, earlier: &Query, turn_bit: u8) {
    for word in earlier.words.iter().take(MAX_WORDS) {
        if let Some(known) = words.iter_mut().find(|known| known.stem == word.stem) {
            known.turns |= turn_bit;
        } else if words.len() < MAX_WORDS {
            words.push(ContextTerm::new(word, 0, turn_bit));
        }
    }
}

impl ContextTerm {
    fn new(word: &Word, sentences: u32, turns: u8) -> Self {
        Self {
            stem: word.stem,
            term: word.term,
            scored_by: word.scored_by,
            weight: word.weight,
            sentences,
            turns,
        }
    }
}
