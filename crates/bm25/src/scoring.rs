//! Scores tools for a request: BM25F, with a bonus for a name that the request has in full.

use crate::impacts::Impacts;
use crate::query::{Query, Word};
use crate::snapshot::IndexSnapshot;

/// The bonus for a tool if the request has every word of its name. It doubles if the request has no other words.
/// On the training files it is worth half a point of hit@5 to a search by text alone.
const COVERED: f32 = 0.22;

impl IndexSnapshot {
    /// Every tool's score for the request. Tools that it names score above all that it describes.
    pub fn scores(&self, query: &Query) -> Vec<f32> {
        let mut scores = vec![0.0; self.catalog().len()];
        self.add_scores(query.words.iter().chain(&query.background), &mut scores);
        let terms = query.words.iter().filter_map(|word| word.term);
        self.covers.for_each(terms, |tool, words| {
            scores[tool as usize] *= 1.0 + COVERED * (1.0 + words as f32 / query.words.len() as f32);
        });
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
