//! What a word of the thesaurus scores together with its synonyms. It is worked out at the word's first use,
//! so a request pays for one posting list, as with any other word.

use std::sync::OnceLock;

use crate::impacts::Impacts;
use crate::lexicon::Term;
use crate::simd::highest;
use crate::snapshot::IndexSnapshot;
use crate::thesaurus::{Headword, THESAURUS};

/// What a synonym counts for beside the word itself.
const SYNONYM_WEIGHT: f32 = 0.6;

#[derive(Debug)]
pub(crate) struct Expansions(Box<[OnceLock<Box<Expansion>>]>);

#[derive(Debug)]
pub(crate) struct Expansion {
    /// For its one term, each tool's best score among the word and its synonyms. `None` if no tool has a synonym.
    pub(crate) impacts: Option<Impacts>,
    /// The tools whose names have the word, and those whose names have only a synonym.
    pub(crate) named_with_word: Vec<u32>,
    pub(crate) named_with_synonym: Vec<u32>,
}

impl Default for Expansions {
    fn default() -> Self {
        Self(THESAURUS.entries.iter().map(|_| OnceLock::new()).collect())
    }
}

impl Expansions {
    pub(crate) fn get(&self, headword: Headword, index: &IndexSnapshot) -> &Expansion {
        self.0[usize::from(headword)].get_or_init(|| Box::new(Expansion::new(headword, index)))
    }
}

impl Expansion {
    fn new(headword: Headword, index: &IndexSnapshot) -> Self {
        let entry = THESAURUS.get(headword);
        let term_of = |&stem: &u64| {
            index
                .lexicon
                .term(stem)
                .filter(|&term| index.tools_with(term) > 0)
        };
        let own = term_of(&entry.stem);
        let named_with_word: Vec<u32> = own.iter().flat_map(|&term| index.named_with(term)).collect();
        let (mut best, mut named_with_synonym) = (vec![0.0; index.catalog().len()], Vec::new());
        for stems in &entry.others {
            let Some(terms) = stems.iter().map(term_of).collect::<Option<Vec<Term>>>() else {
                continue;
            };
            // A rare synonym is no better evidence than the word that was typed.
            let idf = terms.iter().map(|&term| index.idf(Some(term))).sum::<f32>();
            let weight = SYNONYM_WEIGHT * (index.idf(own) / idf).min(1.0);
            let (tools, first_scores) = index.postings(terms[0]);
            for (&tool, first) in tools.iter().zip(first_scores) {
                let others = terms[1..].iter().map(|&term| index.score_of(term, tool));
                if let Some(others) = others.sum::<Option<f32>>() {
                    raise(&mut best, tool, weight * (first + others));
                }
            }
            if let [term] = terms[..] {
                let lacks_word = |tool: &u32| named_with_word.binary_search(tool).is_err();
                named_with_synonym.extend(index.named_with(term).filter(lacks_word));
            }
        }
        named_with_synonym.sort_unstable();
        named_with_synonym.dedup();
        let has_synonyms = highest(&best) > 0.0;
        if let Some((tools, scores)) = own.map(|term| index.postings(term)) {
            for (&tool, &score) in tools.iter().zip(scores) {
                raise(&mut best, tool, score);
            }
        }
        Self {
            impacts: has_synonyms.then(|| Impacts::of_one_term(&best)),
            named_with_word,
            named_with_synonym,
        }
    }
}

fn raise(best: &mut [f32], tool: u32, score: f32) {
    best[tool as usize] = best[tool as usize].max(score);
}
