//! What recent history says, kept up to date one episode at a time.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use toolcue_bm25::internal::Compiled;
use toolcue_cooccur::internal::{Episode, NameId};

use super::cases::{CaseIndex, Neighbour};
use super::lesson::{Case, Lesson};
use super::moment::{Moment, OPEN_WORD};
use super::tallies::{Context, Row, Tallies};
use crate::binding::Binding;

/// A session, and which stretch of it.
pub(crate) type EpisodeKey = (u64, u32);

#[derive(Debug, Default)]
pub(crate) struct Memory {
    lessons: BTreeMap<EpisodeKey, Lesson>,
    tallies: Tallies,
    cases: CaseIndex,
}

impl Memory {
    pub(crate) fn new(episodes: &[Arc<Episode>], index: &Compiled, binding: &Binding) -> Self {
        let mut memory = Self::default();
        for episode in episodes {
            memory.set((episode.session, episode.part), Some(Lesson::new(episode, index, binding)));
        }
        memory
    }

    pub(crate) fn len(&self) -> usize {
        self.lessons.len()
    }

    /// Replaces what is known of one episode.
    pub(crate) fn set(&mut self, key: EpisodeKey, lesson: Option<Lesson>) {
        if let Some(old) = self.lessons.remove(&key) {
            old.for_each_count(|context, name| self.tallies.remove(context, name));
            old.cases.iter().for_each(|case| self.cases.remove(case));
        }
        if let Some(new) = lesson {
            new.for_each_count(|context, name| self.tallies.add(context, name));
            new.cases.iter().for_each(|case| self.cases.add(case));
            self.lessons.insert(key, new);
        }
    }

    /// The stretch of a session that is still growing.
    pub(crate) fn latest_of(&self, session: u64) -> Option<EpisodeKey> {
        self.lessons.range((session, 0)..=(session, u32::MAX)).next_back().map(|(&key, _)| key)
    }

    /// History apart from the episode being predicted, which would otherwise be its own best precedent.
    pub(crate) fn without(&self, episodes: &[EpisodeKey]) -> Recall<'_> {
        let (mut own, mut own_cases) = (Tallies::default(), Vec::new());
        for lesson in episodes.iter().filter_map(|key| self.lessons.get(key)) {
            lesson.for_each_count(|context, name| own.add(context, name));
            own_cases.extend(lesson.cases.iter().map(|case| &**case));
        }
        Recall { memory: self, own, own_cases }
    }
}

pub(crate) struct Recall<'a> {
    memory: &'a Memory,
    own: Tallies,
    own_cases: Vec<&'a Case>,
}

impl Recall<'_> {
    pub(crate) fn row(&self, context: Context) -> Cow<'_, Row> {
        self.memory.tallies.row_without(context, &self.own)
    }

    /// One tool's count in a context, and that of all tools.
    pub(crate) fn count(&self, context: Context, name: NameId) -> (u32, u32) {
        let (all, own) = (self.memory.tallies.count(context, name), self.own.count(context, name));
        (all.0 - own.0, all.1 - own.1)
    }

    pub(crate) fn cases(&self) -> usize {
        self.memory.cases.len() - self.own_cases.len()
    }

    pub(crate) fn cases_with(&self, stem: u64) -> usize {
        let own = self.own_cases.iter().filter(|case| case.stems.contains(&stem)).count();
        self.memory.cases.cases_with(stem) - own
    }

    /// The past turns whose words are most like those that are open now, the nearest first.
    pub(crate) fn neighbours(&self, moment: &Moment) -> Vec<Neighbour<'_>> {
        let cases = self.cases() as f32 + 1.0;
        let stems = moment.words.iter().filter(|word| moment.is_open(word)).map(|word| {
            // The cap keeps one new word, such as a person's name, from making a request unlike all others.
            let rarity = (cases / (self.cases_with(word.stem) as f32 + 0.5)).ln().min(0.8 * cases.ln());
            (word.stem, rarity * if word.turns & 1 == 1 { 1.0 } else { OPEN_WORD })
        });
        if self.cases() == 0 {
            Vec::new()
        } else {
            self.memory.cases.nearest(&stems.collect::<Vec<_>>(), &self.own_cases)
        }
    }
}
