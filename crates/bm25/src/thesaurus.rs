//! Everyday synonyms and short forms, so that "remove my booking" finds `delete_booking`.

use std::sync::LazyLock;

use hashbrown::HashMap;

use crate::stem::stem_of;

const GROUPS: &str = include_str!("synonyms.txt");

pub(crate) static THESAURUS: LazyLock<Thesaurus> = LazyLock::new(Thesaurus::new);

/// The number of a word in the thesaurus.
pub(crate) type Headword = u16;

#[derive(Debug, Default)]
pub(crate) struct Thesaurus {
    pub(crate) entries: Vec<Synonyms>,
    by_stem: HashMap<u64, Headword>,
    /// Each phrase written as one word, which is how a request's words find it.
    pub(crate) joined_phrases: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Synonyms {
    pub(crate) stem: u64,
    /// The stems of each synonym's words.
    pub(crate) others: Vec<Vec<u64>>,
}

impl Thesaurus {
    fn new() -> Self {
        let mut thesaurus = Self::default();
        for line in GROUPS.lines().filter(|line| !line.starts_with('#')) {
            for word in line.split_whitespace() {
                let others = line.split_whitespace().filter(|&other| other != word);
                let others = others.map(|phrase| phrase.split('_').map(stem_of).collect());
                thesaurus.entry(word).others.extend(others);
            }
        }
        thesaurus
    }

    fn entry(&mut self, word: &str) -> &mut Synonyms {
        let joined = word.replace('_', "");
        let stem = stem_of(&joined);
        if joined != word {
            self.joined_phrases.push(joined);
        }
        let number = *self.by_stem.entry(stem).or_insert_with(|| {
            self.entries.push(Synonyms {
                stem,
                others: Vec::new(),
            });
            (self.entries.len() - 1) as Headword
        });
        &mut self.entries[usize::from(number)]
    }

    pub(crate) fn find(&self, stem: u64) -> Option<Headword> {
        self.by_stem.get(&stem).copied()
    }

    pub(crate) fn get(&self, headword: Headword) -> &Synonyms {
        &self.entries[usize::from(headword)]
    }
}
