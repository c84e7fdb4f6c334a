//! What a word of the thesaurus scores together with its synonyms. It is worked out at the word's first use,
//! so a request pays for one posting list, as with any other word.

use std::sync::OnceLock;

use crate::impacts::{Impacts, idf};
use crate::lexicon::{Lexicon, Term};
use crate::simd::highest;
use crate::thesaurus::{Headword, THESAURUS};

/// A synonym's score is multiplied by this, so that it ranks below the word itself.
const SYNONYM_WEIGHT: f32 = 0.6;

#[derive(Debug)]
pub(crate) struct Expansions(Box<[OnceLock<Box<Expansion>>]>);

#[derive(Debug)]
pub(crate) struct Expansion {
    /// A single posting list with each tool's best score for the word or a synonym. `None` if no tool has a
    /// synonym.
    pub(crate) impacts: Option<Impacts>,
}

impl Default for Expansions {
    fn default() -> Self {
        Self(THESAURUS.entries.iter().map(|_| OnceLock::new()).collect())
    }
}

impl Expansions {
    pub(crate) fn get(&self, headword: Headword, new: impl FnOnce() -> Expansion) -> &Expansion {
        self.0[usize::from(headword)].get_or_init(|| Box::new(new()))
    }
}

impl Expansion {
    pub(crate) fn new(headword: Headword, lexicon: &Lexicon, impacts: &Impacts, tool_count: usize) -> Self {
        let entry = THESAURUS.get(headword);
        let term_of = |&stem: &u64| {
            lexicon
                .term(stem)
                .filter(|&term| !impacts.postings(term).0.is_empty())
        };
        let own = term_of(&entry.stem);
        let own_idf = own.map_or_else(|| idf(0, tool_count), |term| impacts.idf(term));
        let mut best = vec![0.0; tool_count];
        for stems in &entry.others {
            let Some(terms) = stems.iter().map(term_of).collect::<Option<Vec<Term>>>() else {
                continue;
            };
            // A rare synonym is no better evidence than the word that was typed.
            let idf = terms.iter().map(|&term| impacts.idf(term)).sum::<f32>();
            let weight = SYNONYM_WEIGHT * (own_idf / idf).min(1.0);
            let (tools, first_scores) = impacts.postings(terms[0]);
            for (&tool, first) in tools.iter().zip(first_scores) {
                let others = terms[1..].iter().map(|&term| impacts.score_of(term, tool));
                if let Some(others) = others.sum::<Option<f32>>() {
                    raise(&mut best, tool, weight * (first + others));
                }
            }
        }
        let has_synonyms = highest(&best) > 0.0;
        if let Some((tools, scores)) = own.map(|term| impacts.postings(term)) {
            for (&tool, &score) in tools.iter().zip(scores) {
                raise(&mut best, tool, score);
            }
        }
        Self {
            impacts: has_synonyms.then(|| Impacts::of_one_term(&best)),
        }
    }
}

fn raise(best: &mut [f32], tool: u32, score: f32) {
    best[tool as usize] = best[tool as usize].max(score);
}
