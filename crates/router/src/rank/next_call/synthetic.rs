//! Synthetic steps that ask for a tool in a few of its own words, as models search.
//!
//! A history may be all routine, and weights fitted to it alone would learn to ignore the words.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use toolcue_bm25::internal::{IndexSnapshot, Query, highest, top};
use toolcue_cooccur::internal::Episode;
use toolcue_cooccur::{Transcript, Turn};

use super::predict::NEAR_TIE;
use crate::ToolId;
use crate::snapshot::name_map::NameMap;

/// A probability as a fraction: `(3, 5)` is three times in five.
type Chance = (u8, u8);

/// The probability that a search rewords a past request. History misleads most where the words are familiar.
const REWORDED: Chance = (3, 5);
/// The probability that a reworded request is for the tool that it called, and not for one that resembles it.
const FOR_THE_USUAL_TOOL: Chance = (1, 3);
/// The probability that an unrelated turn comes before the search.
const AFTER_A_TURN: Chance = (1, 3);

// How many words a search takes from each source.
const FROM_NAME: Range<usize> = 0..4;
const FROM_DESCRIPTION: Range<usize> = 0..5;
const FROM_NOWHERE: Range<usize> = 0..3;
const FROM_PAST_REQUEST: Range<usize> = 0..3;
const FROM_USUAL_NAME: Range<usize> = 1..4;
const FROM_SIMILAR_NAME: Range<usize> = 4..5;
const IN_A_PARAPHRASE: usize = 2;
/// Words are drawn from this many at the start of a text, where its subject stands.
const LEADING_WORDS: usize = 12;

/// How many of the tools that resemble the usual one are drawn from.
const SIMILAR_TOOLS: usize = 4;

pub(super) struct SyntheticSearches<'a> {
    pub(super) index: &'a IndexSnapshot,
    pub(super) name_map: &'a NameMap,
    pub(super) names: &'a [String],
    pub(super) history: &'a [Arc<Episode>],
    pub(super) random: Rng,
}

impl SyntheticSearches<'_> {
    /// A session so far that ends in a search, and the tool that it is for.
    pub(super) fn search(&mut self) -> Option<(Transcript, ToolId)> {
        let reworded = if self.happens(REWORDED) {
            self.reworded()
        } else {
            None
        };
        let (wanted, words) = reworded.or_else(|| self.for_any_tool())?;
        let mut turns = Vec::new();
        if let Some(episode) = self.random.choice(self.history)
            && self.happens(AFTER_A_TURN)
            && let Some(turn) = episode.turns.first()
        {
            let calls = turn.calls.iter().map(|call| &*self.names[call.tool as usize]);
            turns.push(Turn::new(&*turn.request).with_calls(calls));
        }
        turns.push(Turn::new(words.join(" ")));
        Some((Transcript::new(turns), wanted))
    }

    /// About half the words of a past request, which mean much the same, and the tool that it called first.
    pub(super) fn past_request(&mut self) -> Option<(Transcript, ToolId)> {
        let episode = self.random.choice(self.history)?;
        let turn = self.random.choice(&episode.turns)?;
        let first = turn.calls.iter().find(|call| !call.failed)?;
        let wanted = self.name_map.tool(first.tool)?;
        let words = turn.request.split_whitespace();
        let kept: Vec<_> = words.filter(|_| self.random.bool()).collect();
        (!kept.is_empty()).then(|| (Transcript::new([Turn::new(kept.join(" "))]), wanted))
    }

    fn for_any_tool(&mut self) -> Option<(ToolId, Vec<String>)> {
        let (wanted, tool) = self
            .random
            .choice(self.index.catalog().tools().iter().enumerate())?;
        let mut words = self.draw_words(tool.name(), FROM_NAME);
        let at_least = if words.is_empty() {
            1
        } else {
            FROM_DESCRIPTION.start
        };
        words.extend(self.draw_words(tool.description(), at_least..FROM_DESCRIPTION.end));
        // People also use words that no tool has.
        words.extend(unknown_words(self.random.usize(FROM_NOWHERE)));
        Some((wanted as ToolId, words))
    }

    /// A past request reworded, either for a tool that it called or for another that resembles that one.
    fn reworded(&mut self) -> Option<(ToolId, Vec<String>)> {
        let episode = self.random.choice(self.history)?;
        let turn = self.random.choice(&episode.turns)?;
        let worked = turn.calls.iter().filter(|call| !call.failed);
        let called: Vec<_> = worked.filter_map(|call| self.name_map.tool(call.tool)).collect();
        let (&usual, index) = (called.first()?, self.index);
        let name = |tool: ToolId| index.catalog().tools()[tool as usize].name();
        let scores = |words: &str| index.scores(&Query::words_of(words, index));

        let mut words = self.draw_words(&turn.request, FROM_PAST_REQUEST);
        if self.happens(FOR_THE_USUAL_TOOL) {
            words.extend(self.draw_words(name(usual), FROM_USUAL_NAME));
            // Where the words cannot tell tools apart, history does.
            let scores = scores(&words.join(" "));
            return (scores[usual as usize] > NEAR_TIE * highest(&scores)).then_some((usual, words));
        }
        let similar = top(&scores(name(usual)), SIMILAR_TOOLS, |tool| {
            !called.contains(&tool)
        });
        let (other, _) = self.random.choice(similar)?;
        words.extend(self.draw_words(name(other), FROM_SIMILAR_NAME));
        let scores = scores(&words.join(" "));
        let best = highest(&scores);
        let is_clear = scores[other as usize] == best && scores[usual as usize] < NEAR_TIE * best;
        is_clear.then_some((other, words))
    }

    fn happens(&mut self, (times, out_of): Chance) -> bool {
        self.random.u8(..out_of) < times
    }

    fn draw_words(&mut self, text: &str, count: Range<usize>) -> Vec<String> {
        let (query, count) = (Query::words_of(text, self.index), self.random.usize(count));
        let drawn = self
            .random
            .choose_multiple(query.words.iter().take(LEADING_WORDS), count);
        drawn
            .into_iter()
            .map(|word| query.spelling(word).to_owned())
            .collect()
    }
}

/// The same session, with its last request in words that no tool and no past request has.
pub(super) fn in_unknown_words(session: &Transcript) -> Transcript {
    let mut session = session.clone();
    if let Some(turn) = session.turns.last_mut() {
        turn.request = Vec::from_iter(unknown_words(IN_A_PARAPHRASE)).join(" ");
    }
    session
}

fn unknown_words(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("zz{number}"))
}
