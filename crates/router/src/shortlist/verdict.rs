//! Does the best tool look like an answer, or only like the least bad one?

use std::fmt;

use toolcue_bm25::internal::Word;

use super::Evidence;
use crate::ToolId;
use crate::rank::next_call::predict::Prediction;

/// How well a shortlist fits its request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// The words or the history speak clearly for the best tool.
    Good,
    /// There are candidates, and they are listed, but the catalog may well lack the right tool.
    Weak,
    /// Neither text nor history gave a candidate. Only pins are listed.
    None,
}

/// With embeddings, the fitted confidence from which a new request's match is good. On the training folds
/// it doubts no more right lists than the rules below do.
const GOOD_CONFIDENCE: f32 = 0.6;
/// A tool that has this share of the request's words is a good match.
const GOOD_SHARE: f32 = 0.3;
/// So is one whose score, in rare words, reaches this times the root of the number of words.
const GOOD_STRENGTH: f32 = 0.75;
/// So is one that followed the last step this share of the time, and this often, unless a new request
/// has come since.
const GOOD_FOLLOW_SHARE: f32 = 0.5;
const GOOD_FOLLOW_TIMES: f32 = 3.0;
/// What an unknown piece of text without spaces counts for among the request's words. Most are no words.
const STRAY_PIECE_WEIGHT: f32 = 0.4;

impl Verdict {
    /// `leading` are the first few candidates, the best first.
    pub(crate) fn of(evidence: &Evidence, leading: impl Iterator<Item = ToolId>) -> Self {
        let prediction = evidence.prediction().filter(|_| evidence.text.is_new_request);
        let confidence = prediction.and_then(Prediction::confidence);
        let mut verdict = Self::None;
        for tool in leading {
            let is_good = match confidence {
                Some(confidence) => confidence >= GOOD_CONFIDENCE,
                None => is_good_by_rule(evidence, tool),
            };
            if is_good || is_named(evidence, tool) {
                return Self::Good;
            }
            verdict = Self::Weak;
        }
        verdict
    }

    /// `good`, `weak` or `none`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Weak => "weak",
            Self::None => "none",
        }
    }
}

fn is_named(evidence: &Evidence, tool: ToolId) -> bool {
    let query = &evidence.text.query;
    query
        .named
        .iter()
        .flatten()
        .chain(&query.mentioned)
        .any(|&named| named == tool)
}

fn is_good_by_rule(evidence: &Evidence, tool: ToolId) -> bool {
    let follows = evidence.follows.share_of(tool);
    let times = follows * evidence.follows.seen();
    let usually_follows =
        follows >= GOOD_FOLLOW_SHARE && times >= GOOD_FOLLOW_TIMES && !evidence.text.is_new_request;
    matches_well(evidence, tool)
        || usually_follows
        || evidence
            .prediction()
            .is_some_and(|prediction| prediction.vouches_for(tool))
}

fn matches_well(evidence: &Evidence, tool: ToolId) -> bool {
    let (index, query) = (&evidence.text.snapshot.index, &evidence.text.query);
    let words: f32 = query
        .words
        .iter()
        .map(|word| {
            word.weight
                * if query.is_stray_piece(word) {
                    STRAY_PIECE_WEIGHT
                } else {
                    1.0
                }
        })
        .sum();
    // "send a fax" is not answered by every tool that sends something.
    let is_subject = |word: &Word| !query.is_generic(word);
    if query.words.iter().any(is_subject) && !index.matches(query, tool).any(|(word, _)| is_subject(word)) {
        return false;
    }
    let (mut matched, mut score) = (0.0, 0.0);
    for (word, part) in index.matches(query, tool) {
        matched += word.weight;
        score += part;
    }
    matched > 0.0
        && (matched >= GOOD_SHARE * words || score / index.idf(None) >= GOOD_STRENGTH * words.sqrt())
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
