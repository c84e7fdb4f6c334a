//! Words that the catalog spells otherwise: typos, other endings, and compounds written apart or together.

use super::{Query, Word};
use crate::lexicon::Entry;
use crate::snapshot::IndexSnapshot;
use crate::tokenizer::for_each_word;
use crate::wordlists::EUROPEAN_ENDINGS;

/// The weight of a corrected word. It is below 1 because the correction is a guess.
const CORRECTED_WEIGHT: f32 = 0.8;
/// The weight of each half of a compound.
const HALF_WEIGHT: f32 = 0.5;
/// Shorter roots and halves are too often other words by chance.
const MIN_ROOT: usize = 4;
const MIN_HALF: usize = 3;

impl Query {
    /// For each word that no tool has, takes the catalog's word that is likely meant.
    pub(super) fn correct_unknown_words(&mut self, index: &IndexSnapshot) {
        for at in 0..self.words.len() {
            if self.words[at].scored_by.is_some() || self.words[at].light {
                continue;
            }
            let mut typed = String::new();
            for_each_word(self.spelling(&self.words[at]), |word, _| {
                word.clone_into(&mut typed)
            });
            let meant = most_used(index.lexicon.corrections(&typed), index)
                .or_else(|| most_used(with_other_endings(&typed, index), index));
            if let Some(meant) = meant {
                if self.words.iter().all(|word| word.term != meant.term) {
                    let word = &mut self.words[at];
                    (word.term, word.scored_by) = (meant.term, meant.term);
                    word.weight *= CORRECTED_WEIGHT;
                }
            } else if let Some(halves) = halves(&typed, index) {
                let whole = self.words[at].clone();
                self.words[at].weight = 0.0;
                for half in halves {
                    let mut half = Word::new(half, whole.span.clone(), whole.sentences, index);
                    half.add_synonyms(index);
                    half.weight *= HALF_WEIGHT;
                    self.add_if_new(half);
                }
            }
        }
    }

    /// Adds `webhook` to "web hook", if a tool or the thesaurus has it.
    pub(super) fn join_compounds(&mut self, index: &IndexSnapshot) {
        let mut joined = String::new();
        for at in 0..self.words.len() {
            // The second half may be a stop word, as in "sign in".
            let first = self.words[at].clone();
            let Some(rest) = self.text[first.span.end..].strip_prefix([' ', '-']) else {
                continue;
            };
            let second = rest
                .split(|c: char| !c.is_ascii_alphabetic())
                .next()
                .unwrap_or_default();
            if second.len() < 2 {
                continue;
            }
            let span = first.span.start..first.span.end + 1 + second.len();
            joined.clear();
            joined.extend([
                self.spelling(&first),
                second.strip_suffix('s').unwrap_or(second),
                "s",
            ]);
            joined.make_ascii_lowercase();
            let forms = [&joined[..], &joined[..joined.len() - 1]];
            let Some(entry) = forms.into_iter().find_map(|form| index.lexicon.spelt(form)) else {
                continue;
            };
            let mut compound = Word::new(entry, span.clone(), first.sentences, index);
            compound.add_synonyms(index);
            if compound.scored_by.is_some() && self.add_if_new(compound) {
                let is_half = |word: &&mut Word| word.span != span && span.contains(&word.span.start);
                for half in self.words.iter_mut().filter(is_half) {
                    half.weight *= HALF_WEIGHT;
                }
            }
        }
    }

    fn add_if_new(&mut self, word: Word) -> bool {
        let is_new = self.words.iter().all(|known| known.stem != word.stem);
        if is_new {
            self.words.push(word);
        }
        is_new
    }
}

fn most_used(options: impl Iterator<Item = Entry>, index: &IndexSnapshot) -> Option<Entry> {
    let tools = |entry: &Entry| entry.term.map_or(0, |term| index.tools_with(term));
    options
        .filter(|entry| !entry.light && tools(entry) > 0)
        .max_by_key(|entry| (tools(entry), entry.stem))
}

/// The catalog's words that differ from this one by a European ending. This stands in for stemming, because a word
/// in Latin script does not show its language.
fn with_other_endings<'a>(word: &'a str, index: &'a IndexSnapshot) -> impl Iterator<Item = Entry> + 'a {
    let roots = EUROPEAN_ENDINGS
        .iter()
        .filter_map(|ending| word.strip_suffix(ending));
    let mut form = String::new();
    roots
        .filter(|root| root.len() >= MIN_ROOT)
        .flat_map(|root| EUROPEAN_ENDINGS.map(|ending| [root, ending]))
        .filter_map(move |parts| {
            form.clear();
            form.extend(parts);
            index.lexicon.spelt(&form)
        })
}

/// Two words of the catalog that this one is made of.
fn halves(word: &str, index: &IndexSnapshot) -> Option<[Entry; 2]> {
    let is_used = |entry: &Entry| entry.term.is_some_and(|term| index.tools_with(term) > 0);
    // Text without spaces has already been split into character pairs, so only ASCII words are halved.
    let word = if word.is_ascii() { word } else { "" };
    (MIN_HALF..=word.len().saturating_sub(MIN_HALF)).find_map(|at| {
        let (first, second) = word.split_at_checked(at)?;
        let halves = [index.lexicon.spelt(first)?, index.lexicon.look_up(second)?];
        halves.iter().all(is_used).then_some(halves)
    })
}

#[cfg(test)]
mod tests {
    use toolcue_catalog::{Catalog, Tool};

    use crate::Index;

    #[test]
    fn a_typo_is_corrected_in_a_short_request_without_spaces() {
        let index = Index::new(Catalog::new([Tool::new("invoice", ""), Tool::new("parcel", "")]));
        let found = index.search("请帮我查询一下昨天的那个 invoce", 2);
        assert_eq!(
            Vec::from_iter(found.iter().map(|found| found.tool().name())),
            ["invoice"]
        );
    }
}
