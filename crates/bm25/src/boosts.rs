//! What multiplies a tool's BM25 score: the things that a sum over words cannot see.

use hashbrown::HashSet;
use toolcue_catalog::Tool;
use toolcue_catalog::internal::{first_sentence, is_deprecated, is_destructive, split_server};

use crate::lexicon::Term;
use crate::query::Query;
use crate::snapshot::IndexSnapshot;
use crate::wordlists::{DEPRECATED_WORDS, DESTRUCTIVE_VERBS, SOFTER_DESTRUCTIVE_VERBS};

/// For a tool whose name stands in a sentence.
const MENTIONED: f32 = 1.5;
/// What having every word of a tool's name adds, and adds again if the request has no other.
const COVERED: f32 = 0.22;
/// For a name with the request's verb, or a synonym. Verbs are common, so BM25 alone hardly counts them.
const SAME_VERB: f32 = 1.35;
const SYNONYMOUS_VERB: f32 = 1.25;
/// For the tools of a server that the request names. It outweighs a covered name elsewhere.
const NAMED_SERVER: f32 = 1.8;
/// For a name with a word that the request rules out.
const RULED_OUT: f32 = 0.4;
/// For a tool that converts the other way round. It outweighs a covered name.
const OPPOSITE_DIRECTION: f32 = 0.3;
/// For tools that were not asked for as such. Enough to stand behind a sibling, and not to be lost.
const DESTRUCTIVE: f32 = 0.85;
const DEPRECATED: f32 = 0.6;

/// Each tool that has both words of a conversion is read again, so their number is bounded.
const MAX_DIRECTION_CHECKS: usize = 32;

/// The tools that should not come first unless they are asked for.
#[derive(Debug)]
pub(crate) struct Cautions([Caution; 2]);

#[derive(Debug)]
struct Caution {
    tools: Vec<u32>,
    /// The stems by which a request asks for them.
    asked_by: HashSet<u64>,
    factor: f32,
}

impl Cautions {
    pub(crate) fn new(index: &IndexSnapshot) -> Self {
        let words = |text| Query::words_of(text, index).words.into_iter();
        let flagged = |is_flagged: fn(&Tool) -> bool| {
            let tools = (0..).zip(index.catalog().tools());
            tools.filter(move |(_, tool)| is_flagged(tool)).map(|(at, _)| at)
        };
        let by_name = words(DESTRUCTIVE_VERBS).filter_map(|word| word.term);
        let mut destructive: Vec<u32> = by_name
            .flat_map(|term| index.named_with(term))
            .chain(flagged(is_destructive))
            .collect();
        destructive.sort_unstable();
        destructive.dedup();
        let destructive_words = words(DESTRUCTIVE_VERBS).chain(words(SOFTER_DESTRUCTIVE_VERBS));
        Self([
            Caution {
                tools: destructive,
                asked_by: destructive_words.map(|word| word.stem).collect(),
                factor: DESTRUCTIVE,
            },
            Caution {
                tools: flagged(is_deprecated).collect(),
                asked_by: words(DEPRECATED_WORDS).map(|word| word.stem).collect(),
                factor: DEPRECATED,
            },
        ])
    }
}

/// Raises the tools whose names fit the request as a whole.
pub(crate) fn promote(index: &IndexSnapshot, query: &Query, scores: &mut [f32]) {
    index.covers.for_each(&query.words, |tool, words| {
        scores[tool as usize] *= 1.0 + COVERED * (1.0 + words as f32 / query.words.len() as f32);
    });
    scale(scores, &query.mentioned, MENTIONED);
    // A longer request has several tasks, each with its own verb and server.
    if query.is_short() {
        if let Some(verb) = query.verb() {
            let expansion = index.expansion(verb);
            scale(scores, &expansion.named_with_word, SAME_VERB);
            scale(scores, &expansion.named_with_synonym, SYNONYMOUS_VERB);
        }
        for &server in &query.servers {
            scale(scores, &index.servers().get(server).tools, NAMED_SERVER);
        }
    }
}

/// Lowers the tools that have the request's words, but are not what it wants.
pub(crate) fn demote(index: &IndexSnapshot, query: &Query, scores: &mut [f32]) {
    for caution in index
        .cautions()
        .0
        .iter()
        .filter(|caution| !caution.tools.is_empty())
    {
        if !query
            .words
            .iter()
            .any(|word| caution.asked_by.contains(&word.stem))
        {
            scale(scores, &caution.tools, caution.factor);
        }
    }
    for word in &query.ruled_out {
        if let Some(headword) = word.headword {
            let expansion = index.expansion(headword);
            scale(scores, &expansion.named_with_word, RULED_OUT);
            scale(scores, &expansion.named_with_synonym, RULED_OUT);
        } else if let Some(term) = word.term {
            scale(scores, &Vec::from_iter(index.named_with(term)), RULED_OUT);
        }
    }
    if query.is_short() {
        for &direction in &query.directions {
            scale(scores, &converting_back(index, direction), OPPOSITE_DIRECTION);
        }
    }
}

fn scale(scores: &mut [f32], tools: &[u32], factor: f32) {
    for &tool in tools {
        scores[tool as usize] *= factor;
    }
}

/// The tools whose name or first sentence leads from `to` to `from`, and not the way that was asked.
fn converting_back(index: &IndexSnapshot, (from, to): (Term, Term)) -> Vec<u32> {
    let (rarer, other) = if index.tools_with(from) < index.tools_with(to) {
        (from, to)
    } else {
        (to, from)
    };
    let is_about = |tool: u32, term: Term| {
        index
            .occurrence(term, tool)
            .is_some_and(|own| own.in_name() || own.in_description())
    };
    let converts_back = |&tool: &u32| {
        let tool = &index.catalog().tools()[tool as usize];
        let texts = [split_server(tool.name()).1, first_sentence(tool.description())];
        let directions = texts
            .map(|text| Query::of_request(text, index).directions)
            .concat();
        directions.contains(&(to, from)) && !directions.contains(&(from, to))
    };
    let tools = index.postings(rarer).0.iter().copied();
    tools
        .filter(|&tool| is_about(tool, other) && is_about(tool, rarer))
        .take(MAX_DIRECTION_CHECKS)
        .filter(converts_back)
        .collect()
}
