//! Scores tools for a request: BM25F, times factors for what a sum over words cannot see.

use toolcue_catalog::Tool;
use toolcue_catalog::internal::{first_sentence, is_deprecated, is_destructive, split_server};

use crate::impacts::Impacts;
use crate::lexicon::Term;
use crate::query::{Query, Word, servers_of};
use crate::snapshot::{Caution, IndexSnapshot};
use crate::wordlists::{DEPRECATED_WORDS, DESTRUCTIVE_VERBS, SOFTER_DESTRUCTIVE_VERBS};

/// The factor for a tool whose name the request mentions.
const MENTIONED: f32 = 1.5;
/// The bonus for a tool if the request has every word of its name. It doubles if the request has no other words.
const COVERED: f32 = 0.22;
/// The factors for a name with the request's verb, or a synonym of it. Verbs are common, so BM25 hardly counts
/// them.
const SAME_VERB: f32 = 1.35;
const SYNONYMOUS_VERB: f32 = 1.25;
/// The factor for the tools of a server that the request names. It outweighs another tool's [`COVERED`] bonus.
const NAMED_SERVER: f32 = 1.8;
/// The factor for a name with a word that the request rules out.
const RULED_OUT: f32 = 0.4;
/// The factor for a tool that converts the other way round. It outweighs the [`COVERED`] bonus.
const OPPOSITE_DIRECTION: f32 = 0.3;
/// The factors for destructive and deprecated tools, unless the request asks for one. They put such a tool behind a
/// similar one, but keep it on the list.
const DESTRUCTIVE: f32 = 0.85;
const DEPRECATED: f32 = 0.6;

/// Checking a tool's direction parses its name and description again, so only this many tools are checked.
const MAX_DIRECTION_CHECKS: usize = 32;

impl IndexSnapshot {
    /// Every tool's score for the request. Tools that it names score above all that it describes.
    pub fn scores(&self, query: &Query) -> Vec<f32> {
        let mut scores = vec![0.0; self.catalog().len()];
        self.add_scores(query.words.iter().chain(&query.background), &mut scores);
        promote(self, query, &mut scores);
        self.demote(query, &mut scores);
        let mut raised = hashbrown::HashSet::new();
        let groups = query
            .named
            .iter()
            .map(|group| Vec::from_iter(group.iter().filter(|&&tool| raised.insert(tool))));
        for group in groups.collect::<Vec<_>>().into_iter().rev() {
            let ceiling = scores.iter().copied().fold(1.0, f32::max);
            group
                .into_iter()
                .for_each(|&tool| scores[tool as usize] += 1.25 * ceiling);
        }
        scores
    }

    /// Lowers the tools that have the request's words, but are not what it wants.
    pub fn demote(&self, query: &Query, scores: &mut [f32]) {
        let cautions = self.cautions.get_or_init(|| cautions(self));
        for caution in cautions.iter().filter(|caution| !caution.tools.is_empty()) {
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
                let expansion = self.expansion(headword);
                scale(scores, &expansion.named_with_word, RULED_OUT);
                scale(scores, &expansion.named_with_synonym, RULED_OUT);
            } else if let Some(term) = word.term {
                scale(scores, &Vec::from_iter(self.named_with(term)), RULED_OUT);
            }
        }
        if query.is_short() {
            for &direction in &query.directions {
                scale(scores, &converting_back(self, direction), OPPOSITE_DIRECTION);
            }
        }
    }

    /// Adds what the words score by BM25F alone.
    pub fn add_scores<'a>(&self, words: impl IntoIterator<Item = &'a Word>, scores: &mut [f32]) {
        let weighted = |word: &Word| Some((self.impacts_of(word.scored_by?), word.weight));
        Impacts::add_all(words.into_iter().filter_map(weighted), scores);
    }

    /// The words of the request that the tool has, each with what it adds to the score.
    pub fn matches<'a>(&'a self, query: &'a Query, tool: u32) -> impl Iterator<Item = (&'a Word, f32)> {
        let words = query.words.iter().chain(&query.background);
        words.filter_map(move |word| Some((word, word.weight * self.score_of(word.scored_by?, tool)?)))
    }
}

/// The destructive tools and the deprecated ones.
fn cautions(index: &IndexSnapshot) -> [Caution; 2] {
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
    [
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
    ]
}

/// Raises the tools whose names fit the request as a whole.
fn promote(index: &IndexSnapshot, query: &Query, scores: &mut [f32]) {
    let terms = query.words.iter().filter_map(|word| word.term);
    index.covers.for_each(terms, |tool, words| {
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
            scale(scores, &servers_of(index).get(server).tools, NAMED_SERVER);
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
